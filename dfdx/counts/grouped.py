"""A tally, seen with its groups end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dfdx.counts.tally import Tally
from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array, map_columns, run_starts, stable_order
from dfdx.kernels.column import Column, Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import number_rows


@dataclass(frozen=True)
class Grouped:
    tally: Tally
    by: Sequence[Label]
    groups: Groups  # in sorted order
    rows: Array | slice  # of the tally, group by group

    @staticmethod
    def of(tally: Tally, by: Sequence[Label]) -> "Grouped":
        if not by:
            return Grouped(tally, by, Groups.of_sizes([len(tally)]), slice(None))
        codes = number_rows([tally.columns[name] for name in by], len(tally)).codes
        if (codes[1:] >= codes[:-1]).all():
            return Grouped(tally, by, Groups(np.append(run_starts(codes), len(codes))), slice(None))
        return Grouped(tally, by, Groups.of_sizes(np.bincount(codes)), stable_order(codes))

    def _in_tally(self, items: Array | slice) -> Array | slice:
        return items if isinstance(self.rows, slice) else self.rows[items]

    def only(self, members: Array) -> "Grouped":
        groups, items = self.groups.only(members)
        return replace(self, groups=groups, rows=self._in_tally(items))

    @memo
    def keys(self) -> Batch:
        """The `by` columns, with a row for each group."""
        return self.tally.keys.take(self.by, np.asarray(self._in_tally(self.groups.starts)))

    def columns(self, names: Sequence[Label]) -> dict[Label, Column]:
        columns, rows = self.tally.columns, self.rows
        found = map_columns(lambda name: columns[name][rows], names, self.groups.height)
        return dict(zip(names, found, strict=True))

    @memo
    def sums(self) -> dict[Label, Array]:
        # A sum that is one throughout is a broadcast number, which needs no gathering.
        return {
            name: term[: self.groups.height] if term.strides == (0,) else term[self.rows]
            for name, term in self.tally.sums.items()
        }

    @memo
    def weighted(self) -> tuple[Array, Array, Array | None]:
        """Σw of events and of non-events, and under sampling weights their Σw²."""
        sums = self.sums
        if "w1" not in sums:
            return sums["events"], sums["n"] - sums["events"], None
        return sums["w1"], sums["w0"], np.array([sums["ww1"], sums["ww0"]])

    @memo
    def subjects(self) -> Array:
        """Of each group, as drawn."""
        n = self.sums["n"]
        return self.groups.sizes.astype(float) if n.strides == (0,) else self.groups.sum(n)

    @memo
    def mean_weight(self) -> Array:
        if "w1" not in self.sums:
            return np.ones(len(self.groups))
        return self.groups.sum(self.sums["w1"] + self.sums["w0"]) / self.subjects

    def on_tally(self, values: Array, fill: float = np.nan) -> Array:
        """In the tally's own order, with `fill` for its rows that are in no group here."""
        if isinstance(self.rows, slice):
            return values
        placed = np.full(len(self.tally), fill)
        placed[self.rows] = values
        return placed
