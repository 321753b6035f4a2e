"""Bins of probabilities, or of another column's values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dfdx import limits
from dfdx.counts.condense import Overview, Passes, condense
from dfdx.counts.moments import ScoredRows
from dfdx.counts.points import Points
from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array, map_columns, run_starts
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.quantiles import Quantiles
from dfdx.reading.rows import Rows


@dataclass(frozen=True)
class Cuts:
    """Where bins end: at quantiles, at equal distances, or at given edges."""

    bins: int | None = None
    uniform: bool = False
    span: tuple[float, float] | None = None  # of uniform bins; None for each group's own range
    edges: Array | None = None
    each_value: bool = False  # whether no more distinct values than bins get a bin each

    def counts(self, subjects: Array) -> Array:
        if self.edges is not None:
            return np.full(len(subjects), len(self.edges) - 1)
        if self.uniform and self.bins:
            return np.full(len(subjects), self.bins)
        return Quantiles(self.bins).counts(subjects)


@dataclass(frozen=True)
class Bins:
    group: Array  # in sorted order
    lower: Array
    centre: Array
    upper: Array
    top: Array  # the greatest value that it can hold
    sums: dict[Label, Array]

    def at(self, rows: Array) -> "Bins":
        sums = {name: term[rows] for name, term in self.sums.items()}
        places = self.lower[rows], self.centre[rows], self.upper[rows], self.top[rows]
        return Bins(self.group[rows], *places, sums)

    @staticmethod
    def joined(parts: Sequence["Bins"]) -> "Bins":
        """In each group, those of an earlier part come first."""
        places = np.concatenate([[b.lower, b.centre, b.upper, b.top] for b in parts], axis=1)
        sums = {name: np.concatenate([b.sums[name] for b in parts]) for name in parts[0].sums}
        group = np.concatenate([part.group for part in parts])
        return Bins(group, places[0], places[1], places[2], places[3], sums).at(
            np.argsort(group, kind="stable")
        )


def bin_points(points: Points, cuts: Cuts) -> Bins:
    """Bin values that are all at hand."""
    subjects = np.add.reduceat(points.sums.get("drawn", points.sums["n"]), run_starts(points.group))
    edges = _edges(cuts, subjects, lambda: points, np.dtype(float))
    points = points.including(*edges) if edges else points
    return _cut(points, cuts, subjects, edges, np.ones(len(subjects), bool))[0]


def bin_rows(
    reader: Passes, found: Overview, score: Callable[[Rows], ScoredRows], cuts: Cuts
) -> tuple[Bins, Array]:
    """Bin the frame on the column of the overview. Also says which groups got a bin a value."""
    subjects, ends_only = found.groups.sums["n"], Quantiles(1)
    edges = _edges(
        cuts, subjects, lambda: condense(reader, found, score, ends_only)[0], found.sample.dtype
    )
    quantiles = ends_only if edges else Quantiles(cuts.bins)
    few = cuts.counts(subjects) * cuts.each_value
    points, complete = condense(reader, found, score, quantiles, edges, few)
    return _cut(points, cuts, subjects, edges, complete)


def _edges(
    cuts: Cuts, subjects: Array, extremes: Callable[[], Points], dtype: np.dtype
) -> tuple[Array, Array] | None:
    """The (group, value) of every edge, where they are fixed in advance."""
    if cuts.edges is None and not cuts.uniform:
        return None
    bins = cuts.counts(subjects)
    if bins.sum() > 100 * limits.BINS:
        raise DfdxError(
            f"{len(bins):,} groups of {bins.max():,} bins are past the limit of "
            f"{100 * limits.BINS:,} bins in all. Use fewer bins or groups."
        )
    edges = Groups.of_sizes(bins + 1)
    group, k = edges.index, edges.places()
    if cuts.edges is not None:
        values = cuts.edges[k]
    else:
        if cuts.span:
            low, high = (np.full(len(group), end) for end in cuts.span)
        else:
            points = extremes()
            starts = run_starts(points.group)
            low, high = points.value[starts][group], points.value[np.roll(starts - 1, -1)][group]
        values = np.where(k == bins[group], high, low + (high - low) * k / bins[group])
        values = np.where(np.isfinite(values), values, low)
    # A Float32 0.1 lies above the edge 0.1 unless both are rounded alike.
    return group, values.astype(dtype).astype(float) if dtype.kind == "f" else values


def _cut(
    points: Points, cuts: Cuts, subjects: Array, edges: tuple[Array, Array] | None, complete: Array
) -> tuple[Bins, Array]:
    """In a `complete` group, every distinct value is a point."""
    starts, filled = run_starts(points.group), points.sums["n"] > 0
    if edges is None:
        ends = Quantiles(cuts.bins).positions(points.sums["n"], starts, subjects)
    else:
        ends = points.find(*edges)
        if len(ends) > len(starts):  # a lowest edge with nothing below it opens the first bin
            ends = ends[ends != starts[edges[0]]]
    values = np.add.reduceat(filled, starts, dtype=np.int64)
    few = complete & (values <= cuts.counts(subjects)) & cuts.each_value
    is_end = few[points.group] & filled
    is_end[ends] = is_end[starts - 1] = True
    last = np.flatnonzero(is_end)
    first = np.concatenate([[0], last[:-1] + 1])
    group = points.group[last]
    lower, upper = points.value[np.maximum(first - 1, starts[group])], points.value[last]
    terms = list(points.sums.values())
    totals = map_columns(lambda term: np.add.reduceat(term, first), terms, len(filled))
    sums = dict(zip(points.sums, totals, strict=True))
    mean = (sums.pop("on", sums["expected"]) / sums["n"]).clip(lower, upper)
    return Bins(group, lower, np.where(few[group], upper, mean), upper, upper, sums).at(
        sums["n"] > 0
    ), few
