"""Counts in cells of neighbouring scores. They merge to the same cells in any order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.counts.tally import Sums
from dfdx.kernels.arrays import Array, extremes
from dfdx.kernels.column import Column, Label
from dfdx.kernels.numbering import Numbering, number_rows
from dfdx.kernels.ordinals import LINEAR_BITS
from dfdx.kernels.sums import Terms, sum_blocks_by, sum_by

_ORDINALS = np.iinfo(np.int64)


@dataclass(frozen=True)
class ScoreCells:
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

    def __getitem__(self, at: Array | slice) -> "ScoreCells":
        sums = {name: None if term is None else term[at] for name, term in self.sums.items()}
        low = self.low[at]
        if self.moments is None:
            return ScoreCells(self.group[at], low, low, sums)
        return ScoreCells(
            self.group[at],
            low,
            self.high[at],
            sums,
            self.moments[:, at] if isinstance(at, slice) else self.moments.take(at, axis=1),
        )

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
    def joined(parts: Sequence["ScoreCells"]) -> "ScoreCells":
        sums = {name: np.concatenate([p.total(name) for p in parts]) for name in parts[0].sums}
        group, low = (
            np.concatenate([p.group for p in parts]),
            np.concatenate([p.low for p in parts]),
        )
        if all(part.moments is None for part in parts):
            return ScoreCells(group, low, low, sums)
        moments = [np.zeros((4, len(p))) if p.moments is None else p.moments for p in parts]
        return ScoreCells(
            group, low, np.concatenate([p.high for p in parts]), sums, np.hstack(moments)
        )

    def distinct(self) -> "ScoreCells":
        """One for each group and score, in their order. Each must have a single score."""
        codes, examples = _numbered(self.group, self.low)
        totals, low = sum_by(codes, len(examples), list(self.sums.values())), self.low[examples]
        return ScoreCells(self.group[examples], low, low, dict(zip(self.sums, totals, strict=True)))

    def pooled(self, label: Array | None = None) -> "ScoreCells":
        """One for each group, or for each group and label, in their order."""
        codes, group = _places(self.group, label)
        low, high = np.full((2, len(group)), [[_ORDINALS.max], [_ORDINALS.min]])
        np.minimum.at(low, codes, self.low)
        np.maximum.at(high, codes, self.high)
        sums, moments = self._totals(codes, low)
        cells, is_filled = ScoreCells(group, low, high, sums, moments), low <= high
        return cells if is_filled.all() else cells[np.flatnonzero(is_filled)]

    def _totals(self, codes: Array, low: Array) -> tuple[Sums, Array]:
        def block(at: slice) -> tuple[Array, Terms]:
            part = self[at]
            return codes[at], [*part.sums.values(), *part.moments_about(low.take(codes[at]))]

        def by_outcome(at: slice) -> tuple[Array, Terms]:
            step = (self.low[at] - low.take(codes[at])).astype(float)
            return 2 * codes[at] + ~events[at], [None, step, step * step]

        events = self.total("events")
        if events.dtype == bool and self.sums["n"] is None and len(self.sums) == 2:
            # Rows of one subject each need half the sums.
            found = np.array(sum_blocks_by(by_outcome, len(self), 2 * len(low)))
            found = found.reshape(3, -1, 2).swapaxes(1, 2).reshape(6, -1)
            return {"n": found[0] + found[1], "events": found[0].copy()}, found[2:]
        totals = sum_blocks_by(block, len(self), len(low))
        return dict(zip(self.sums, totals, strict=False)), np.array(totals[len(self.sums) :])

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


def _ends(numbers: Array) -> list[int]:
    numbers = numbers if numbers.strides[0] else numbers[:1]  # a broadcast number is read once
    return list(map(int, extremes(numbers))) if len(numbers) else [0, 0]


def _numbered(group: Array, label: Array | None) -> Numbering:
    keys = [group] if label is None else [group, label] if _ends(group)[1] else [label]
    return number_rows([Column("", "number", key) for key in keys], len(group))


def _places(group: Array, label: Array | None) -> tuple[Array, Array]:
    """A rising number for each group and label, and the group of each. Some may go unused."""
    if len(group):
        first, last = _ends(group)
        least, most = (0, 0) if label is None else _ends(label)
        width = most - least + 1
        if (last - first + 1) * width <= 2 * len(group):
            codes = group - first if label is None else label - least
            if label is not None and first < last:
                codes += (group - first) * width
            return codes, np.arange(first, last + 1).repeat(width)
    codes, examples = _numbered(group, label)
    return codes, group[examples]
