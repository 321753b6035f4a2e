"""`thresholds`: what acting on the scores would do, at each threshold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Unpack

import numpy as np
import scipy

from dfdx import limits
from dfdx.charts import decisions as charts
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_count, require_level
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, in_lots, typed
from dfdx.core.verb import verb
from dfdx.errors import DfdxError, listing
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats import decisions
from dfdx.stats.decisions import CELLS, RATES, ClusterSlices, Slices
from dfdx.stats.threshold_grid import along_curve, probability_grid, rank_grid
from dfdx.stats.variance import Records

_RATES = " ".join(f"{name} {name}_low {name}_high" for name in RATES)
_COLUMNS = typed("float", f"threshold tp fp fn tn alert_rate {_RATES} f1")
_COLUMNS |= typed("float", "net_benefit net_benefit_all")
SHAPE = Shape(_COLUMNS | {"cost": "float"}, "threshold", charts.CHART)
_FIT_ROUNDING = 1e-9  # a fitted 10 / 50 reaches the threshold 0.2


@verb(SHAPE)
def thresholds(
    request: Request,
    *,
    at: float | Iterable[float] | None = None,
    costs: Mapping[str, float] | None = None,
    level: float = 0.95,
    ranks_only: bool = False,
    **_: Unpack[Options],
) -> Plan:
    """What happens if you act on every p ≥ threshold? Is it better than acting on all, or none?

    Args:
        at: The thresholds. By default about 100 round ones that suit each group's scores.
        costs: What one "fp" and one "fn" cost, and if you wish one "tp" and one "tn".
        level: The confidence level of the intervals, which are Clopper and Pearson's.
        ranks_only: Whether p is any number, or an ordered category, that rises with risk.
            A category's threshold is the place of its level, from 0. Net benefit is then null.

    Returns:
        A row for each threshold t, rising: `threshold`, `tp`, `fp`, `fn`, `tn`, `alert_rate`;
            `sensitivity`, `specificity`, `ppv` and `npv`, each with its `_low` and `_high`;
            `f1`, `net_benefit` ((tp − fp t / (1 − t)) / n), `net_benefit_all` (that of acting on
            everyone), and with `costs` the mean `cost` of a subject.

    Examples:
        >>> import dfdx
        >>> table = dfdx.datasets.clinic().logdx.thresholds("y", "p", at=[0.1, 0.3])
        >>> table[["threshold", "sensitivity", "ppv", "net_benefit", "net_benefit_all"]].round(2)
           threshold  sensitivity   ppv  net_benefit  net_benefit_all
        0        0.1         0.91  0.23         0.11             0.10
        1        0.3         0.26  0.44         0.02            -0.15
    """
    require_level(level)
    ranks_only = ranks_only and not request.formulas
    given = None if at is None else _listed(at, ranks_only)
    prices = None if costs is None else _prices(costs)

    @in_lots
    def compute(assessment: Assessment) -> Result:
        if given is None and ranks_only:
            assessment = assessment.resolved(along_curve)
        scores = assessment.scores
        if given is None:
            threshold, groups = rank_grid(scores) if ranks_only else probability_grid(scores)
        else:
            groups = Groups.of_sizes(np.full(len(scores.groups), len(given)))
            threshold = np.tile(given, len(groups))
        cuts = _comparable(assessment, threshold)
        assessment = assessment.resolved(lambda each: each.straddling(groups.index, cuts))
        scores = assessment.scores
        slices = Slices.of(scores, cuts, groups)
        counts, squares = slices.cells(scores)
        inflation, lumps = np.ones_like(counts), np.ones_like(counts[:2])
        if request.cluster:
            inflation = _inflation(assessment, slices, level)
            at_medians = _inflation(assessment, decisions.median_slices(scores), level)
            lumps = groups.repeat(at_medians[:2].reshape(2, -1, 2).max(axis=2))
        table = decisions.rates(counts, threshold * np.nan if ranks_only else threshold)
        table |= decisions.rate_intervals(counts, squares, inflation, lumps, level)
        if prices is not None:
            table["cost"] = prices @ counts / counts.sum(axis=0)
        return Result(table | {"threshold": threshold}, groups)

    whole = typed("int", " ".join(CELLS)) if request.roles.weights is None else {}
    columns = _COLUMNS | whole | ({} if costs is None else typed("float", "cost"))
    return Plan(columns, compute, Needs(streams=True))


def _listed(at: Any, ranks_only: bool) -> Array:
    listed = list(at) if np.iterable(at) and not isinstance(at, str) else [at]
    if not listed or not all(isinstance(each, Real) and each == each for each in listed):
        hint = " For an ordered category, give the place of a level, from 0." if ranks_only else ""
        raise DfdxError(f"at= must be one or more numbers, but is [{listing(listed)}].{hint}")
    require_count("the number of thresholds", len(listed), limits.BINS)
    values = np.unique(np.array(listed, float))
    if not ranks_only and (values[0] < 0 or values[-1] > 1):
        raise DfdxError(f"at= has {listing(listed)}, not all from 0 to 1. Are they percentages?")
    return values


def _prices(costs: Any) -> Array:
    if (
        not isinstance(costs, Mapping)
        or not {"fp", "fn"} <= costs.keys() <= set(CELLS)
        or not all(isinstance(cost, Real) and np.isfinite(float(cost)) for cost in costs.values())
    ):
        raise DfdxError(
            f"costs= must be like {{'fp': 1, 'fn': 9}}, with 'tp' and 'tn' if they cost anything, "
            f"but is {listing([costs])}."
        )
    return np.array([costs.get(name, 0) for name in CELLS], float)


def _comparable(assessment: Assessment, threshold: Array) -> Array:
    if assessment.formula:
        return threshold * (1 - _FIT_ROUNDING)
    # A Float32 0.7 is below the threshold 0.7 unless that is one too.
    dtype = (assessment.summary or assessment.p).dtype
    return threshold.astype(dtype).astype(float) if dtype.kind == "f" else threshold


def _inflation(assessment: Assessment, slices: Slices, level: float) -> Array:
    """One pass, for the counts of each cluster in each slice."""
    clustering = assessment.counted.clustering
    assert clustering is not None
    tally, shape = (
        assessment.grouped.tally,
        (clustering.clusters.groups.height, slices.groups.height),
    )
    of_key = assessment.grouped.on_tally(slices.scores.index[assessment.scores.place], -1)

    def count(records: Records) -> Any:
        both = records.events + 1j * (records.n - records.events)  # one matrix holds both sums
        return scipy.sparse.coo_array((both, (records.cluster, records.item)), shape).tocsr()

    of_key = np.append(of_key, -1)  # for a row that the tally passes over
    total = clustering.add_up(lambda rows: (of_key[tally.locate(rows)], None), count)
    total.sort_indices()
    counts = np.array([total.data.real, total.data.imag])
    found = ClusterSlices(Groups(np.unique(total.indptr)), total.indices, counts)
    df = assessment.score_variance.df
    return decisions.rate_inflation(found, slices, assessment.scores, df, level)
