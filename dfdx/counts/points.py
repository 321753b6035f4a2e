"""Sums in order of group and value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.counts.tally import Sums
from dfdx.kernels.arrays import Array, map_columns, run_starts
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.ordering import sorting as sorting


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
        """The points may keep these arrays as their own."""
        starts = run_starts(group, value)
        are_distinct = len(starts) == len(value)

        def total(term: Array | None) -> Array:
            if term is None:
                return np.diff(starts, append=len(value)).astype(float)
            if are_distinct:
                return term.astype(float, copy=np.may_share_memory(term, value))
            return np.add.reduceat(term.astype(float, copy=False), starts)

        totals = dict(zip(sums, map_columns(total, list(sums.values()), len(value)), strict=True))
        return (
            Points(group, value, totals)
            if are_distinct
            else Points(group[starts], value[starts], totals)
        )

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
