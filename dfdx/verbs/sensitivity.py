"""`sensitivity`: exact refits without the flagged patterns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Unpack

import numpy as np

from dfdx import limits
from dfdx.charts import estimates
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.flags import Cutoffs, Leverage
from dfdx.core.options import Options, require_count
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import formula_verb
from dfdx.errors import DfdxError, listing, warn
from dfdx.frames.source import Schema, Table
from dfdx.glm.fit import Fit, null_vectors
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.progress import tracked
from dfdx.stats.influence import pattern_residuals

_NUMBERS = "estimate estimate_without change percent_change deviance_drop"
COLUMNS: Schema = {"pattern": "int?", "term": "text", **typed("float", _NUMBERS)}


@formula_verb(Shape(COLUMNS, "pattern term", estimates.SENSITIVITY))
def sensitivity(
    request: Request,
    *,
    patterns: Iterable[int] | None = None,
    max_refits: int = 50,
    leverage: Leverage = "pattern",
    cutoffs: Mapping[str, float] | None = None,
    level: float = 0.95,
    **_: Unpack[Options],
) -> Plan:
    """Refit without each flagged pattern, and without the outliers and influential ones together.

    Most flagged patterns are chance, and leaving them all out would select on the outcome, which
    inflates every coefficient. So a right model usually has no joint refit.

    Knots, centring and baselines stay those of the full data, so that a coefficient means the
    same in every refit. One that the remaining rows do not determine is null.

    Args:
        patterns: Pattern numbers to leave out instead, singly and together.
        max_refits: The most flagged patterns that get a refit of their own, taken by falling
            `delta_beta`.
        leverage: As in `patterns`.
        cutoffs: As in `patterns`.
        level: As in `patterns`.

    Returns:
        A row for each refit and coefficient: `pattern` (null for the joint refit), `term`,
            `estimate`, `estimate_without`, `change` (without, less with), `percent_change`
            (of the estimate's size), `deviance_drop`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.sensitivity("y ~ age + smoker + diabetes")
        >>> table.query("pattern == 156")[["term", "estimate", "estimate_without"]].round(2)
                     term  estimate  estimate_without
        44      Intercept     -4.40             -4.39
        45            age      0.04              0.04
        46  smoker[T.yes]      0.56              0.53
        47       diabetes      0.81              0.82
    """
    rules = Cutoffs(leverage, cutoffs, level)
    max_refits = require_count("max_refits", max_refits, limits.REFITS)
    given = None if patterns is None else _pattern_numbers(patterns)

    def compute(assessment: Assessment) -> Result:
        fits, tables, sizes = assessment.fits, [], []
        flags = rules.apply(assessment) if given is None else {}
        for group in tracked(range(len(fits.groups)), "groups"):
            fit, at = fits.alone(group), fits.groups.items(group)
            if given is None:
                together = np.flatnonzero(flags["outlier"][at] | flags["influential"][at])
                is_flagged = flags["flagged"][at] | flags["outlier"][at]
                singly = _strongest(is_flagged, flags["delta_beta"][at], max_refits)
            else:
                together = singly = given[given < fit.design.height]
                if len(together) < len(given) and not request.by:
                    last = fit.design.height - 1
                    raise DfdxError(f"There is no pattern {given[-1]}: they run from 0 to {last}.")
            refits = [(number, np.array([number])) for number in singly]
            refits += [(np.nan, together)] if len(together) else []
            deviance = _deviance(fit)
            tables += [_refit(fit, deviance, *refit) for refit in tracked(refits, "refits")]
            sizes.append(len(refits) * fit.design.width)
        table = {name: np.concatenate([[], *(each[name] for each in tables)]) for name in COLUMNS}
        return Result(table, Groups.of_sizes(sizes))

    return Plan(COLUMNS, compute, Needs(patterns=True))


def _pattern_numbers(patterns: Any) -> Array:
    listed = list(patterns) if isinstance(patterns, Iterable) else [patterns]
    if not all(
        isinstance(n, Real) and not isinstance(n, bool) and 0 <= float(n) < 2**53 and n % 1 == 0
        for n in listed
    ):
        raise DfdxError(f"patterns= must list numbers from the pattern column: {listing(listed)}.")
    require_count("the number of patterns", max(len(set(listed)), 1), limits.REFITS)
    return np.unique(np.array(listed, np.int64))


def _strongest(is_flagged: Array, delta_beta: Array, most: int) -> Array:
    """The most influential of the flagged patterns."""
    flagged = np.flatnonzero(is_flagged)
    if len(flagged) > most:
        warn(
            f"Of {len(flagged):,} flagged patterns, the {most:,} most influential get a refit of "
            "their own. Raise max_refits=, or choose with patterns=."
        )
    order = np.argsort(-delta_beta[flagged].round(12), kind="stable")
    return np.sort(flagged[order[:most]])


def _deviance(fit: Fit) -> float:
    return float((pattern_residuals(fit.counts.n, fit.counts.events, fit.eta)[2] ** 2).sum())


def _refit(fit: Fit, deviance: float, label: float, left_out: Array) -> Table:
    rows = np.delete(np.arange(fit.design.height), left_out)
    without, drop = np.full(fit.design.width, np.nan), np.nan
    if len(rows):
        method = "firth" if fit.penalised else "mle"
        start = None if fit.is_separated else fit.basis.coefficients(fit.state.beta)
        refit = fit_counts(fit.design.take(rows), fit.counts[rows], method, start)
        lost = np.setdiff1d(refit.full.dropped, fit.full.dropped)
        without = np.where(null_vectors(refit.full, lost).any(axis=1), np.nan, refit.estimate)
        drop = deviance - _deviance(refit)
    change = without - fit.estimate
    return {
        "pattern": np.full(len(change), label),
        "term": np.array(fit.design.names, object),
        "estimate": fit.estimate,
        "estimate_without": without,
        "change": change,
        "percent_change": 100
        * change
        / np.where(abs(fit.estimate) > 1e-12, abs(fit.estimate), np.nan),
        "deviance_drop": np.full(len(change), drop),
    }
