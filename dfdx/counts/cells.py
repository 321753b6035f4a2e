"""Counts in cells of neighbouring scores. They merge to the same cells in any order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.counts.tally import Sums
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.numbering import number_rows
from dfdx.kernels.ordinals import LINEAR_BITS
from dfdx.kernels.sums import Terms, sum_blocks_by


@dataclass(frozen=True)
class Cells:
    """Each has a group, its least and greatest score as ordinals, and the sums of a tally."""

    group: Array
    low: Array
    high: Array
    sums: Sums
    # Σw d of events and of non-events, then their Σw d², where d is a subject's ordinal less
    # `low`. None if each cell has one score.
    moments: Array | None = None

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, at: Array | slice) -> "Cells":
        sums = {name: None if term is None else term[at] for name, term in self.sums.items()}
        low = self.low[at]
        if self.moments is None:
            return Cells(self.group[at], low, low, sums)
        return Cells(self.group[at], low, self.high[at], sums, self.moments[:, at])

    def total(self, name: Label) -> Array:
        term = self.sums[name]
        return np.broadcast_to(1.0, len(self)) if term is None else term

    @property
    def masses(self) -> tuple[Array, Array]:
        """Σw of events and of non-events."""
        if "w1" in self.sums:
            return self.total("w1"), self.total("w0")
        events = self.total("events").astype(float, copy=False)
        return events, self.total("n") - events

    @staticmethod
    def joined(parts: Sequence["Cells"]) -> "Cells":
        sums = {name: np.concatenate([p.total(name) for p in parts]) for name in parts[0].sums}
        group, low = (
            np.concatenate([p.group for p in parts]),
            np.concatenate([p.low for p in parts]),
        )
        if all(part.moments is None for part in parts):
            return Cells(group, low, low, sums)
        moments = [np.zeros((4, len(p))) if p.moments is None else p.moments for p in parts]
        return Cells(group, low, np.concatenate([p.high for p in parts]), sums, np.hstack(moments))

    def pooled(self, label: Array | None = None) -> "Cells":
        """A cell for each group and label, in their order. Without labels, for each score."""
        keys = [self.low if label is None else label]
        if self.group.any():
            keys.insert(0, self.group)
        codes, examples = number_rows([Column("", "number", key) for key in keys], len(self))
        size = len(examples)
        low, high = self.low[examples], self.high[examples]
        if label is not None:
            np.minimum.at(low, codes, self.low)
            np.maximum.at(high, codes, self.high)

        def block(at: slice) -> tuple[Array, Terms]:
            part = self[at]
            moments = [] if label is None else part.moments_about(low.take(codes[at]))
            return codes[at], [*part.sums.values(), *moments]

        totals = sum_blocks_by(block, len(self), size)
        sums = dict(zip(self.sums, totals, strict=False))
        if label is None:
            return Cells(self.group[examples], low, low, sums)
        return Cells(self.group[examples], low, high, sums, np.array(totals[len(sums) :]))

    def moments_about(self, origin: Array) -> list[Array]:
        step = (self.low - origin).astype(float)
        first = [mass * step for mass in self.masses]
        if self.moments is None:
            return [*first, *(moment * step for moment in first)]
        first, own = first + self.moments[:2], self.moments[:2]
        return [*first, *(self.moments[2:] + (first + own) * step)]

    def spare_bits(self, most: int) -> int:
        """The fewest last bits to ignore, for these pooled cells to become at most so many."""
        if len(self) <= most:
            return 0
        differences = (self.low[1:] ^ self.low[:-1]).view(np.uint64)
        differences[self.group[1:] != self.group[:-1]] = 2**63
        return min(int(np.partition(differences, -most)[-most]).bit_length(), LINEAR_BITS)

    def positions(self) -> tuple[Array, Array]:
        """The mean and the standard deviation of each outcome, as shares of the cell's width."""
        assert self.moments is not None
        masses, width = np.array(self.masses), np.maximum(self.high - self.low, 1).astype(float)
        mean, square = self.moments.reshape(2, 2, -1) / np.where(masses > 0, masses, 1)
        return mean / width, np.sqrt(np.maximum(square - mean**2, 0)) / width
