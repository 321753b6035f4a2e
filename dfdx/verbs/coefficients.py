"""`coefficients`: estimates and odds ratios."""

from __future__ import annotations

from typing import Literal, Unpack

import numpy as np

from dfdx.charts.coefficients import CHART
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_level
from dfdx.core.parameters import Parameters
from dfdx.core.profiles import SAVED_LEVEL, profiles, profiles_by_default
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import formula_verb
from dfdx.errors import DfdxError, require_choice
from dfdx.frames.source import Schema
from dfdx.kernels.arrays import Array
from dfdx.stats.inference import wald

_NUMBERS = "estimate se z p_value conf_low conf_high odds_ratio odds_ratio_low odds_ratio_high"
COLUMNS: Schema = {"term": "text", **typed("float", _NUMBERS), "status": "text"}


@formula_verb(Shape(COLUMNS, "term", CHART), needs_rows=False)
def coefficients(
    request: Request,
    *,
    level: float = 0.95,
    interval: Literal["wald", "profile"] | None = None,
    **_: Unpack[Options],
) -> Plan:
    """The fitted coefficients, with intervals and odds ratios.

    For a covariate that has a spline or an interaction, `effects` gives odds ratios to be read.

    Args:
        level: The confidence level of the intervals.
        interval: "wald"; or "profile", for profile-likelihood limits and likelihood-ratio
            p-values, which a separated coefficient has too. The default is "profile" for Firth's
            method, unless there are clusters or weights, and otherwise "wald".

    Returns:
        A row for each coefficient: `term`, `estimate`, `se`, `z`, `p_value`, `conf_low`,
            `conf_high`, `odds_ratio`, `odds_ratio_low`, `odds_ratio_high`, `status`. The status
            is "ok"; "aliased", with a null estimate; or "separated", with an estimate of ±inf,
            or null where the data fix no direction.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.coefficients("y ~ age + smoker")[["term", "odds_ratio"]].round(2)
                    term  odds_ratio
        0      Intercept        0.02
        1            age        1.04
        2  smoker[T.yes]        1.70
    """
    require_level(level)
    if interval is not None:
        require_choice("interval", interval, ["wald", "profile"])
    if interval == "profile" and not request.is_binomial:
        raise DfdxError(
            "A profile likelihood takes the subjects for a plain sample of independent ones, so "
            "under cluster= or sampling_weights= it misses its level. Use interval='wald'."
        )

    def compute(fitted: Assessment | Parameters) -> Result:
        groups, term, estimate, se, status, df = fitted.estimates
        table = wald(estimate, se, groups.repeat(df), level)
        if interval != "wald" and (found := _profiles(fitted, level, bool(interval))) is not None:
            low, high, p_value = found
            table |= {"conf_low": low, "conf_high": high, "p_value": p_value}
            table |= {"odds_ratio_low": np.exp(low), "odds_ratio_high": np.exp(high)}
        return Result({"term": term, **table, "status": status}, groups)

    return Plan(COLUMNS, compute, Needs(streams=True))


def _profiles(fitted: Assessment | Parameters, level: float, is_asked: bool) -> Array | None:
    if isinstance(fitted, Assessment):
        return profiles(fitted, level) if is_asked or profiles_by_default(fitted) else None
    if not is_asked and fitted.profiles is None:
        return None
    if fitted.profiles is None or level != SAVED_LEVEL:
        raise DfdxError(
            "These profile limits need the rows that were fitted. A saved or pickled model keeps "
            f"only those of Firth's method at level={SAVED_LEVEL}. Fit it again, or use "
            "interval='wald'."
        )
    return fitted.profiles
