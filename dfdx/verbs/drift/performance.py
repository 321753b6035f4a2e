"""The AUC, O/E ratio and Brier score of each period, from the rows whose outcome is known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.clusters import Clustering
from dfdx.counts.grouped import Grouped
from dfdx.counts.points import Points
from dfdx.counts.scores import given_scores
from dfdx.frames.source import Table
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.reading.rows import Rows
from dfdx.stats import drift, paired
from dfdx.stats.drift import ClusterPeriods
from dfdx.verbs.drift.periods import Periods, mass

MEASURES = {"auc": paired.auc, "oe_ratio": paired.oe_ratio, "brier": paired.brier}


def performance(
    known: Assessment, periods: Periods, measures: Sequence[str], clustering: Clustering | None
) -> list[Table]:
    """A table for each measure, with a row for each period. The groups of `known` are periods."""
    grouped, p, request = known.grouped, known.p, known.counted.request
    period = periods.tally.match(grouped.keys)
    own = np.full(len(periods.tally), -1)
    own[period] = np.arange(len(period))
    within = np.flatnonzero(periods.is_baseline[period])
    baselines, items, members = _pooled(grouped, within, periods.groups.index[period[within]])
    base = np.full(len(periods.groups), -1)
    base[members] = np.arange(len(members))
    base = periods.groups.repeat(base)

    placed, signed = clustering is not None, request.ranks_only
    sides = [given_scores(grouped, p, placed, signed)]
    if len(within):
        sides.append(given_scores(baselines, p[items], placed, signed))
    pairs, influences = [], []
    for name in measures:
        estimates = [MEASURES[name](scores) for scores in sides]
        found = [drift.measured(name, *pair) for pair in zip(sides, estimates, strict=True)]
        pairs.append((found[0].at(own), found[-1].at(base)))
        if placed:  # a row of the baseline counts towards that, and not its own period
            influence = estimates[0].influence[:, sides[0].place]
            if len(within):
                influence[:, items] = estimates[1].influence[:, sides[1].place]
            influences.append(np.nan_to_num(influence))

    tests = [drift.change_p_value(*pair, 0, np.inf) for pair in pairs]
    if clustering is not None:
        reader = known.counted.reader
        parts = _by_cluster(replace(clustering, reader=reader), grouped, period, influences)
        layout = clustering.clusters.groups, periods.groups, periods.is_baseline
        shares = ClusterPeriods(parts.group, parts.value.astype(int), parts.sums["events"], *layout)
        for i, pair in enumerate(pairs):
            variances, covariance, df = shares.variances(parts.sums[i])
            one, other = (
                side._replace(variance=v) for side, v in zip(pair, variances, strict=True)
            )
            tests[i] = drift.change_p_value(one, other, covariance, df)
    sizes = grouped.subjects * grouped.mean_weight, grouped.subjects
    n, drawn = (np.append(size, 0)[own] for size in sizes)
    return [
        {"n": n, "n_drawn": drawn, "baseline": other.value, "value": one.value, "p_value": p_value}
        for (one, other), p_value in zip(pairs, tests, strict=True)
    ]


def _pooled(grouped: Grouped, chosen: Array, group: Array) -> tuple[Grouped, Array | slice, Array]:
    """The `chosen` periods as one for each `group`; their items; and which groups have any."""
    periods, items = grouped.groups.only(chosen)
    members, first = np.unique(group, return_index=True)
    groups = Groups(np.append(periods.starts[first], periods.height))
    return replace(grouped.only(chosen), groups=groups), items, members


def _by_cluster(
    clustering: Clustering, grouped: Grouped, period: Array, influences: list[Array]
) -> Points:
    """One pass: the events, and each measure's influence, of each cluster in each period."""
    tally, clusters = grouped.tally, clustering.clusters.tally
    item_of = grouped.on_tally(np.arange(grouped.groups.height), -1)
    period_of = grouped.groups.repeat(period).astype(float)

    def kernel(rows: Rows) -> Points:
        item, n = item_of[tally.locate(rows)], mass(rows)
        events = rows.events * (1.0 if rows.weight is None else rows.weight)
        others = (1.0 if n is None else n) - events
        sums = [u[0, item] * events + u[1, item] * others for u in influences]
        return Points.of(
            clusters.locate(rows), period_of[item], {"events": events, **dict(enumerate(sums))}
        )

    return clustering.reader.fold(kernel, Points.merge)
