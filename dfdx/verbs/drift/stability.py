"""The PSI of each column: count every period in the baseline's bins, and compare."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, TypeVar

import numpy as np
import scipy

from dfdx import limits
from dfdx.core.counted import Counted
from dfdx.counts.condense import condense, overview
from dfdx.counts.moments import ScoredRows
from dfdx.counts.points import Points
from dfdx.counts.tally import Tally
from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array, add_up, blocks, in_threads, run_starts
from dfdx.kernels.column import Column, Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.quantiles import Quantiles
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows
from dfdx.stats import drift
from dfdx.stats.drift import Histograms
from dfdx.verbs.drift.periods import Periods, mass

T = TypeVar("T")
_DECILES = 10
_MOST_SORTED = 4_000_000  # baseline values that are held at once, to find all deciles in one pass
_BLOCK = 1 << 16  # rows, which stay in the cache while they are compared with each edge
_HUGE = 1e300  # stands for infinity among the baseline's values


def stability(
    counted: Counted, periods: Periods, names: Sequence[Label]
) -> dict[Label, tuple[Array, Array]]:
    """For each column, every period's PSI and its p-value."""
    edges = _edges(counted, periods, [name for name in names if name not in periods.levels])
    widths = [len(edges[n]) + 2 if n in edges else len(periods.levels[n]) for n in names]
    if (count := len(periods.tally)) * sum(widths) > 100 * limits.BINS:
        raise DfdxError(
            f"{count:,} periods of {sum(widths):,} bins are past the limit of "
            f"{100 * limits.BINS:,} bins in all. Use fewer groups, periods or levels."
        )
    clustering = counted.clustering
    clusters = None if clustering is None else clustering.clusters.tally

    def kernel(rows: Rows) -> list[list[Any]]:
        period, weight = periods.tally.locate(rows), mass(rows)
        terms = (
            [weight] if weight is None or rows.weight is None else [weight, weight * rows.weight]
        )
        group = periods.groups.index[period] if len(periods.groups) > 1 else None
        cluster = None if clusters is None else clusters.locate(rows)

        def work(i: int) -> list[Any]:
            name, width = names[i], widths[i]
            if name in edges:
                bin_ = _bins(rows.columns[name], edges[name], group)
            else:
                bin_ = periods.levels[name].locate(rows)
            cell = np.multiply(period, width, dtype=np.intp)
            cell += bin_
            sums = [np.bincount(cell, term, count * width).reshape(count, width) for term in terms]
            if clusters is None:
                return [sums[0], sums[-1], 0]
            # Periods are numbered within their group here, since a cluster is in only one.
            place = periods.groups.places()[period] * width + bin_
            shape = len(clusters), periods.groups.sizes.max() * width
            values = np.ones(len(rows)) if weight is None else weight
            return [sums[0], sums[-1], scipy.sparse.csr_array((values, (cluster, place)), shape)]

        return in_threads(work, range(len(names)))

    def merge(parts: list[list[list[Any]]]) -> list[list[Any]]:
        return [add_up(column) for column in zip(*parts, strict=True)]

    found = {}
    totals = counted.reader.fold(kernel, merge, grows=False)
    for name, (sums, squares, by_cluster) in zip(names, totals, strict=True):
        own = Histograms(sums, squares)
        baseline = Histograms(*map(periods.of_baseline, own))
        into = drift.tested_bins(own, baseline, clustering is not None)
        if clustering is None:
            p_value = drift.homogeneity(own.merged(into), baseline.merged(into))
        else:
            p_value = _clustered(by_cluster, into, periods, clustering.clusters.groups)
        found[name] = drift.psi(own, baseline), p_value
    return found


def _bins(column: Column, edges: Array, group: Array | None) -> Array:
    """Right-closed, and a last one for missing values."""
    found = np.zeros(len(column.values), np.int8)
    for at in blocks(len(found), _BLOCK):
        values = column.values[at].astype(float, copy=False)
        for edge in edges:
            found[at] += (values > (edge[0] if group is None else edge[group[at]])).view(np.int8)
    if column.missing is not None:
        found[column.missing] = len(edges) + 1
    return found


def _clustered(sums: Any, into: Array, periods: Periods, clusters: Groups) -> Array:
    p_value, width = np.full(len(into), np.nan), into.shape[1]
    for group in np.flatnonzero(periods.groups.sum(periods.is_baseline)).tolist():
        rows, members = sums[clusters.items(group)].tocsc(), periods.groups.items(group)
        is_baseline = periods.is_baseline[members]
        parts = [rows[:, k * width : (k + 1) * width] for k in range(len(is_baseline))]
        baseline = reduce(add, [parts[k] for k in np.flatnonzero(is_baseline)])
        for k in np.flatnonzero(~is_baseline):
            target = np.unique(into[members][k], return_inverse=True)[1]
            merging = np.eye(target.max() + 1)[target]
            p_value[members][k] = drift.clustered_homogeneity(
                parts[k] @ merging, baseline @ merging
            )
    return p_value


def _baseline_rows(rows: Rows, periods: Periods) -> tuple[Rows, Array]:
    """And the group of each."""
    period = periods.tally.locate(rows)
    kept = np.flatnonzero(periods.is_baseline.take(period))
    return rows.where(kept), periods.groups.index[period[kept]]


def _present(rows: Rows, name: Label) -> Array | slice:
    return slice(None) if (gaps := rows.columns[name].missing) is None else np.flatnonzero(~gaps)


def _scored(rows: Rows, name: Label) -> ScoredRows:
    values = rows.columns[name].values.astype(float).clip(-_HUGE, _HUGE)
    return ScoredRows(values, rows.events, rows.size, rows.weight)


def _edges(counted: Counted, periods: Periods, names: Sequence[Label]) -> dict[Label, Array]:
    """For each column, a row for each edge and a column for each group."""
    groups = len(periods.groups)
    if periods.tally.sums["rows"][periods.is_baseline].sum() * len(names) > _MOST_SORTED:
        return {name: _deciles(*_condensed(counted, periods, name), groups) for name in names}

    def kernel(every: Rows) -> list[Points]:
        rows, group = _baseline_rows(every, periods)

        def work(name: Label) -> Points:
            scored = _scored(rows, name).at(at := _present(rows, name))
            sums: dict[Label, Array | None] = {"n": scored.mass}
            sums |= {} if rows.weight is None else {"drawn": scored.size}
            return Points.of(group[at], scored.value, sums)

        return in_threads(work, names)

    def merge(parts: list[list[Points]]) -> list[Points]:
        return [Points.merge(column) for column in zip(*parts, strict=True)]

    found = counted.reader.fold(kernel, merge) if names else []
    return {n: _deciles(points, True, groups) for n, points in zip(names, found, strict=True)}


class _Baseline:
    """A reader of the baseline's rows that have the column `name`."""

    def __init__(self, reader: Reader, periods: Periods, name: Label) -> None:
        def select(every: Rows) -> Rows:
            rows = _baseline_rows(every, periods)[0]
            return rows if isinstance(at := _present(rows, name), slice) else rows.where(at)

        self.reader, self.select = reader, select
        self.rows = None if reader.rows is None else select(reader.rows)

    def fold(
        self, kernel: Callable[[Rows], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        if self.rows is not None:
            return kernel(self.rows)
        select = self.select
        return self.reader.fold(lambda rows: kernel(select(rows)), merge, grows)


def _condensed(counted: Counted, periods: Periods, name: Label) -> tuple[Points, Array | bool]:
    """A few points that have the deciles of a large baseline; and whether they are all there is."""
    reader = _Baseline(counted.reader, periods, name)
    seen = overview(reader, counted.request.by, name)
    if not seen.rows:
        return Points.empty(["n"]), True
    seen = seen._replace(sample=seen.sample.astype(float).clip(-_HUGE, _HUGE))
    points, complete = condense(
        reader, seen, lambda rows: _scored(rows, name), Quantiles(_DECILES), few=_DECILES
    )
    group = Tally(periods.keys, {}).match(seen.groups.keys)
    return Points(group[points.group], points.value, points.sums), complete


def _deciles(points: Points, complete: Array | bool, groups: int) -> Array:
    """Ten values or fewer get a bin each, between two for what lies beyond them all."""
    if not len(points.value):
        return np.empty((0, groups))
    starts = run_starts(points.group)
    present = Groups(np.append(starts, len(points.value)))
    is_few = complete & (present.sizes <= _DECILES)
    subjects = present.sum(points.sums.get("drawn", points.sums["n"]))
    is_edge = present.repeat(is_few)
    is_edge[Quantiles(_DECILES).positions(points.sums["n"], starts, subjects)] = True
    chosen = np.flatnonzero(is_edge)
    row = present.among(chosen).places() + is_few[present.index[chosen]]
    edges = np.full((row.max() + 1, groups), np.inf)
    edges[0, points.group[starts]] = np.nextafter(points.value[starts], -np.inf)
    edges[row, points.group[chosen]] = points.value[chosen]
    return np.where(edges >= _HUGE, np.inf, np.where(edges < -_HUGE, -np.inf, edges))
