"""The AUC, O/E ratio and Brier score of each period, from the rows whose outcome is known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.clusters import Clustering
from dfdx.counts.grouped import Grouped
from dfdx.counts.points import Points
from dfdx.counts.scores import given_scores
from dfdx.counts.summary import Summary, summarise
from dfdx.frames.source import Table
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.reading.rows import Rows
from dfdx.stats import drift, paired
from dfdx.stats.drift import ClusterPeriods, Measured
from dfdx.verbs.drift.periods import Periods, mass

MEASURES = {"auc": paired.auc, "oe_ratio": paired.oe_ratio, "brier": paired.brier}


class _Baselines(NamedTuple):
    periods: Array  # among those with a known outcome
    first: Array  # of these, in each group that has any
    summary: Summary | None  # where the periods' own cells cannot be pooled


class _Lot(NamedTuple):
    of_periods: list[Measured]  # for each measure
    of_baselines: list[Measured]
    sizes: Array  # weighted, and as drawn
    by_cluster: Any


def performance(
    known: Assessment, periods: Periods, measures: Sequence[str], clustering: Clustering | None
) -> list[Table]:
    """A table for each measure, with a row for each period. The groups of `known` are periods."""
    period = periods.tally.match(known.keys)
    own = np.full(len(periods.tally), -1)
    own[period] = np.arange(len(period))
    within = np.flatnonzero(periods.is_baseline[period])
    members, first = np.unique(periods.groups.index[period[within]], return_index=True)
    base = np.full(len(periods.groups), -1)
    base[members] = np.arange(len(members))
    base = periods.groups.repeat(base)

    if clustering is not None:
        clustering = replace(clustering, reader=known.counted.reader)
    baselines = _Baselines(within, first, _summary_of_baselines(known, periods, within, first))
    lots = [_of_lot(lot, baselines, period, measures, clustering) for lot in known.lots()]
    of_periods = np.concatenate([lot.of_periods for lot in lots], axis=-1)
    pairs = [
        (Measured(*one).at(own), Measured(*other).at(base))
        for one, other in zip(of_periods, lots[0].of_baselines, strict=True)
    ]
    tests = [drift.change_p_value(*pair, 0, np.inf) for pair in pairs]
    if clustering is not None:
        parts = Points.merge([lot.by_cluster for lot in lots]) if lots[1:] else lots[0].by_cluster
        layout = clustering.clusters.groups, periods.groups, periods.is_baseline
        shares = ClusterPeriods(parts.group, parts.value.astype(int), parts.sums["events"], *layout)
        for i, pair in enumerate(pairs):
            variances, covariance, df = shares.variances(parts.sums[i])
            one, other = (
                side._replace(variance=v) for side, v in zip(pair, variances, strict=True)
            )
            tests[i] = drift.change_p_value(one, other, covariance, df)
    sizes = np.concatenate([lot.sizes for lot in lots], axis=1)
    n, drawn = (np.append(size, 0)[own] for size in sizes)
    return [
        {"n": n, "n_drawn": drawn, "baseline": other.value, "value": one.value, "p_value": p_value}
        for (one, other), p_value in zip(pairs, tests, strict=True)
    ]


def _summary_of_baselines(
    known: Assessment, periods: Periods, within: Array, first: Array
) -> Summary | None:
    outline, model, request = (
        known.counted.outlines.get(known.model),
        known.model,
        known.counted.request,
    )
    if outline is None or not outline.spare_bits or not len(within):
        return None
    if len(first) == len(within):
        return outline.only(within).refined if outline.lots()[1:] else outline.refined.only(within)

    def score(rows: Rows) -> Array:
        is_baseline = periods.is_baseline[periods.tally.locate(rows)]
        return np.where(is_baseline, rows.columns[model].values, np.nan)

    return summarise(known.counted.reader, request.by[:-1], [score], request.ranks_only)[0]


def _of_lot(
    lot: Assessment,
    baselines: _Baselines,
    period: Array,
    measures: Sequence[str],
    clustering: Clustering | None,
) -> _Lot:
    grouped, p, apart = lot.grouped, lot.p, baselines.summary
    placed, signed = clustering is not None, lot.counted.request.ranks_only
    sides = [lot.scores if lot.summary else given_scores(grouped, p, placed, signed)]
    items: Array | slice | None = None
    if apart:
        sides.append(apart.scores)
    elif len(baselines.periods):
        chosen, items = grouped.groups.only(baselines.periods)
        groups = Groups(np.append(chosen.starts[baselines.first], chosen.height))
        pooled = replace(grouped.only(baselines.periods), groups=groups)
        sides.append(given_scores(pooled, p[items], placed, signed))
    found, influences = [], []
    for name in measures:
        pairs = [(scores, MEASURES[name](scores)) for scores in sides]
        found.append([drift.measured(name, *pair) for pair in pairs])
        if placed:  # a row of the baseline counts towards that, and not its own period
            parts = [estimate.influence[:, scores.place] for scores, estimate in pairs]
            if items is not None:
                parts[0][:, items] = parts.pop()
            influences.append(np.nan_to_num(np.hstack(parts), copy=False))
    sums = clustering and _by_cluster(clustering, grouped, period[lot.members], influences, apart)
    sizes = np.array([grouped.subjects * grouped.mean_weight, grouped.subjects])
    return _Lot([each[0] for each in found], [each[-1] for each in found], sizes, sums)


def _by_cluster(
    clustering: Clustering,
    grouped: Grouped,
    period: Array,
    influences: list[Array],
    baselines: Summary | None,
) -> Points:
    """One pass: the events, and each measure's influence, of each cluster in each period.

    The influences at the cells of `baselines` follow those of the items of `grouped`.
    """
    tally, clusters = grouped.tally, clustering.clusters.tally
    item_of = grouped.on_tally(np.arange(grouped.groups.height), -1)
    period_of = grouped.groups.repeat(period).astype(float)
    cells = None if baselines is None else baselines.grouped.tally

    def kernel(rows: Rows) -> Points:
        if (found := tally.locate(rows)).min(initial=0) < 0:  # in another lot
            rows, found = rows.where(np.flatnonzero(found >= 0)), found[found >= 0]
        at = item = item_of[found]
        if cells is not None:
            cell = cells.locate(rows)
            at = np.where(cell < 0, item, len(item_of) + cell)
        n, events = mass(rows), rows.events * (1.0 if rows.weight is None else rows.weight)
        others = (1.0 if n is None else n) - events
        sums = [u[0, at] * events + u[1, at] * others for u in influences]
        return Points.of(
            clusters.locate(rows), period_of[item], {"events": events, **dict(enumerate(sums))}
        )

    return clustering.reader.fold(kernel, Points.merge)
