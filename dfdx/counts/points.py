"""Sums in order of group and value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.counts.tally import Sums
from dfdx.kernels.arrays import Array, run_starts, stable_order
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups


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
    def of(group: Array, value: Array, sums: Sums) -> "Points":
        order = sorting(group, value)
        ordered = {name: None if term is None else term[order] for name, term in sums.items()}
        return Points.of_sorted(group[order], value[order], ordered)

    @staticmethod
    def of_sorted(group: Array, value: Array, sums: Sums) -> "Points":
        terms = [np.ones(len(value)) if t is None else t.astype(float) for t in sums.values()]
        starts = run_starts(group, value)
        if len(starts) < len(value):
            group, value = group[starts], value[starts]
            terms = [np.add.reduceat(term, starts) for term in terms]
        return Points(group, value, dict(zip(sums, terms, strict=True)))

    def _groups(self, least: int) -> Groups:
        return Groups.of_sizes(np.bincount(self.group, minlength=least))

    def find(self, group: Array, value: Array) -> Array:
        """The position of each (group, value), or where it would go."""
        return self._groups(group.max(initial=0) + 1).search(self.value, group, value)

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
    bits = value.view(np.int64)
    bits = (bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64)  # now in the order of value
    key = bits >> spare | group.astype(np.uint64) << (64 - spare)
    order = np.argsort(key)
    ordered = value[order]
    if np.isin(np.flatnonzero(ordered[1:] < ordered[:-1]) + 1, run_starts(group[order])).all():
        return order
    order = np.argsort(value)
    return order[stable_order(group[order])]
