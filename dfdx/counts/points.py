"""Sums in order of value, and where quantile cuts fall among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.counts.tally import Sums
from dfdx.kernels.arrays import Array, lay_out, run_starts, stable_order
from dfdx.kernels.column import Label

# Weighted running totals that should be whole may fall just beside it.
_RANK_SLACK = 1e-4
_MOST_DEFAULT_BINS = 100


@dataclass(frozen=True)
class Points:
    """Sums for each distinct (group, value), in sorted order."""

    group: Array
    value: Array
    sums: dict[Label, Array]

    @staticmethod
    def empty(names: Sequence[Label]) -> "Points":
        return Points(np.empty(0, int), np.empty(0), {name: np.empty(0) for name in names})

    @staticmethod
    def of(group: Array, value: Array, sums: Mapping[Label, Array]) -> "Points":
        order = sorting(group, value)
        return Points.of_sorted(group[order], value[order], {n: t[order] for n, t in sums.items()})

    @staticmethod
    def of_sorted(group: Array, value: Array, sums: Sums) -> "Points":
        terms = [np.ones(len(value)) if t is None else t.astype(float) for t in sums.values()]
        starts = run_starts(group, value)
        if len(starts) < len(value):
            group, value = group[starts], value[starts]
            terms = [np.add.reduceat(term, starts) for term in terms]
        return Points(group, value, dict(zip(sums, terms, strict=True)))

    def find(self, group: Array, value: Array) -> Array:
        """The position of each (group, value), or where it would go."""
        return np.searchsorted(_pairs(self.group, self.value), _pairs(group, value))

    def including(self, group: Array, value: Array) -> "Points":
        """With a point, empty if need be, at each of these."""
        if not len(group):
            return self
        new = Points.of(group, value, {})
        at = self.find(new.group, new.value)
        known = (np.append(self.value, np.nan)[at] == new.value) & (
            np.append(self.group, -1)[at] == new.group
        )
        at = at[~known]
        return Points(
            np.insert(self.group, at, new.group[~known]),
            np.insert(self.value, at, new.value[~known]),
            {name: np.insert(term, at, 0) for name, term in self.sums.items()},
        )

    @staticmethod
    def merge(parts: Sequence["Points"]) -> "Points":
        return Points.of(
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.value for part in parts]),
            {name: np.concatenate([part.sums[name] for part in parts]) for name in parts[0].sums},
        )


def sorting(group: Array, value: Array) -> Array:
    """The order of the rows by group, and then by value."""
    if not (last := group.max(initial=0)):
        return np.argsort(value)
    # The group's bits ahead of the value's leading ones nearly always give the order in one sort.
    spare = int(last).bit_length()
    key = value.view(np.uint64) >> spare | group.astype(np.uint64) << (64 - spare)
    order = np.argsort(key)
    ordered = value[order]
    if np.isin(np.flatnonzero(ordered[1:] < ordered[:-1]) + 1, run_starts(group[order])).all():
        return order
    order = np.argsort(value)
    return order[stable_order(group[order])]


def _pairs(group: Array, value: Array) -> Array:
    """Complex numbers sort by their real part first, so one search serves all groups."""
    return np.column_stack([group, value]).astype(float, copy=False).view(complex)[:, 0]


@dataclass(frozen=True)
class Quantiles:
    bins: int | None = None

    def counts(self, subjects: Array) -> Array:
        """Bins in each group. More bins than subjects would only repeat cuts."""
        default = np.minimum(np.sqrt(subjects), _MOST_DEFAULT_BINS)
        return (default if self.bins is None else np.minimum(subjects, self.bins)).astype(np.int64)

    def positions(self, mass: Array, starts: Array, subjects: Array) -> Array:
        """Where the cuts fall among items sorted by group and value.

        Each group begins at its entry in `starts`. Cut k of B is at rank floor(k (n - 1) / B),
        where sampling weights count as if scaled to add up to the n subjects drawn.
        """
        running = np.cumsum(mass)
        ends = np.append(starts[1:], len(mass)) - 1
        if not np.array_equal(running[ends], np.cumsum(subjects)):
            scale = subjects / np.add.reduceat(mass, starts)
            running = np.cumsum(mass * np.repeat(scale, ends - starts + 1))
        bins = self.counts(subjects)
        group, place = lay_out(np.maximum(bins - 1, 0))
        ranks = (place + 1) * (subjects.astype(np.int64)[group] - 1) // bins[group]
        before = np.concatenate([[0], running[ends[:-1]]])
        found = np.searchsorted(running, before[group] + ranks + _RANK_SLACK, side="right")
        return np.minimum(found, ends[group])
