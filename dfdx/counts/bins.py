"""Bins of probabilities, of another column's values, or of its levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dfdx import limits
from dfdx.counts.condense import Survey, condense
from dfdx.counts.moments import Scored
from dfdx.counts.points import Points, Quantiles
from dfdx.counts.tally import Tally, merge_tallies, tally_rows
from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array, lay_out, run_starts
from dfdx.kernels.column import Label
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows


@dataclass(frozen=True)
class Uniform:
    bins: int | None
    span: tuple[float, float] | None  # None for each group's own range


Rule: TypeAlias = Quantiles | Uniform | Array  # an array holds given edges


@dataclass(frozen=True)
class Bins:
    group: Array  # counted from 0, in sorted order
    lower: Array
    upper: Array
    sums: dict[Label, Array]

    def only(self, kept: Array) -> "Bins":
        sums = {name: term[kept] for name, term in self.sums.items()}
        return Bins(self.group[kept], self.lower[kept], self.upper[kept], sums)


def bin_points(points: Points, rule: Rule) -> Bins:
    """Bin values that are all at hand."""
    subjects = np.add.reduceat(points.sums.get("drawn", points.sums["n"]), run_starts(points.group))
    edges = _edges(rule, subjects, lambda: points, np.dtype(float))
    return _cut(points.including(*edges) if edges else points, rule, subjects, edges)


def bin_rows(reader: Reader, found: Survey, score: Callable[[Rows], Scored], rule: Rule) -> Bins:
    """Bin the frame on the column that was surveyed."""
    if not found.rows:
        return _no_bins()
    subjects, ends_only = found.groups.sums["n"], Quantiles(1)
    edges = _edges(
        rule, subjects, lambda: condense(reader, found, score, ends_only), found.sample.dtype
    )
    quantiles = rule if isinstance(rule, Quantiles) else ends_only
    points = condense(reader, found, score, quantiles, edges)
    return _cut(points, rule, subjects, edges)


def bin_levels(
    reader: Reader, by: Sequence[Label], on: Label, score: Callable[[Rows], Scored]
) -> tuple[Tally, Bins]:
    """A bin for each level of `on`. Also returns the keys of the bins."""
    names = list(dict.fromkeys([*by, on]))

    def checked(tally: Tally) -> Tally:
        if len(tally) > limits.BINS and len(tally.columns[on].used_codes()) > limits.BINS:
            raise DfdxError(
                f"on={on!r} has more levels than the limit of {limits.BINS:,} bins. "
                "Group them, or convert the column to numbers."
            )
        return tally

    tally = reader.fold(
        lambda rows: checked(tally_rows(rows, names, score(rows).moments())),
        lambda parts: checked(merge_tallies(parts)),
    )
    if not len(tally):
        return tally, _no_bins()
    group = np.zeros(len(tally), np.int64)
    for number, members in enumerate(tally.split(by)):
        group[members] = number
    undefined = np.full(len(tally), np.nan)
    return tally, Bins(group, undefined, undefined.copy(), tally.sums)


def _no_bins() -> Bins:
    none = np.empty(0)
    sums = dict.fromkeys(Scored(none, none, on=none).moments(), none)
    return Bins(np.empty(0, np.int64), none, none, sums)


def _edges(
    rule: Rule, subjects: Array, extremes: Callable[[], Points], dtype: np.dtype
) -> tuple[Array, Array] | None:
    """The (group, value) of every edge, for a rule that fixes them in advance."""
    if isinstance(rule, Quantiles):
        return None
    groups = len(subjects)
    if isinstance(rule, Uniform):
        bins = np.full(groups, rule.bins) if rule.bins else Quantiles().counts(subjects)
    else:
        bins = np.full(groups, len(rule) - 1)
    if bins.sum() > 100 * limits.BINS:
        raise DfdxError(
            f"{groups:,} groups of {bins.max():,} bins are past the limit of "
            f"{100 * limits.BINS:,} bins in all. Use fewer bins or groups."
        )
    group, k = lay_out(bins + 1)
    if not isinstance(rule, Uniform):
        values = rule[k]
    else:
        if rule.span:
            low, high = (np.full(len(group), end) for end in rule.span)
        else:
            points = extremes()
            starts = run_starts(points.group)
            low, high = points.value[starts][group], points.value[np.roll(starts - 1, -1)][group]
        values = np.where(k == bins[group], high, low + (high - low) * k / bins[group])
        values = np.where(np.isfinite(values), values, low)
    # A Float32 0.1 lies above the edge 0.1 unless both are rounded alike.
    return group, values.astype(dtype).astype(float) if dtype.kind == "f" else values


def _cut(points: Points, rule: Rule, subjects: Array, edges: tuple[Array, Array] | None) -> Bins:
    starts = run_starts(points.group)
    if edges is None:
        assert isinstance(rule, Quantiles)
        cuts = rule.positions(points.sums["n"], starts, subjects)
    else:
        cuts = points.find(*edges)
        if len(cuts) > len(starts):  # a lowest edge with nothing below it opens the first bin
            cuts = cuts[cuts != starts[edges[0]]]
    is_end = np.zeros(len(points.value), bool)
    is_end[cuts] = is_end[starts - 1] = True
    last = np.flatnonzero(is_end)
    first = np.concatenate([[0], last[:-1] + 1])
    group = points.group[last]
    lower = points.value[np.maximum(first - 1, starts[group])]
    sums = {name: np.add.reduceat(term, first) for name, term in points.sums.items()}
    return Bins(group, lower, points.value[last], sums).only(sums["n"] > 0)
