"""`coefficients`: estimates and odds ratios."""

from __future__ import annotations

from typing import Unpack

from dfdx.charts.coefficients import CHART
from dfdx.core.assessment import Assessment
from dfdx.core.options import Options, require_level
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import formula_verb
from dfdx.frames.source import Schema
from dfdx.stats.inference import wald

_NUMBERS = "estimate se z p_value conf_low conf_high odds_ratio odds_ratio_low odds_ratio_high"
COLUMNS: Schema = {"term": "text", **typed("float", _NUMBERS), "status": "text"}


@formula_verb(Shape(COLUMNS, "term", CHART), needs_rows=False)
def coefficients(request: Request, *, level: float = 0.95, **_: Unpack[Options]) -> Plan:
    """The fitted coefficients, with Wald intervals and odds ratios.

    Args:
        level: The confidence level of the intervals.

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

    def compute(assessment: Assessment) -> Result:
        groups, term, estimate, se, status, df = assessment.estimates
        table = wald(estimate, se, groups.repeat(df), level)
        return Result({"term": term, **table, "status": status}, groups)

    return Plan(COLUMNS, compute)
