"""Find the cell that holds a score, and its part of a cell that is being split."""

from dataclasses import dataclass, replace

import numpy as np

from dfdx.counts.score_cells import ScoreCells
from dfdx.kernels.arrays import Array, map_blocks
from dfdx.kernels.groups import Groups
from dfdx.kernels.ordering import sorting

_SLOTS = 1 << 19
_NONE, _SEVERAL = -1, -2
_BLOCK = 1 << 16


def search(groups: Groups, high: Array, group: Array, key: Array) -> Array:
    """The first cell of each group that reaches each ordinal, or else its last."""
    found = np.empty(len(key), np.intp)

    def work(at: slice) -> None:
        order = sorting(group[at], key[at])  # which makes the search far quicker
        found[at][order] = groups.search(high, group[at][order], key[at][order])

    map_blocks(work, len(key))
    return np.minimum(found, groups.lasts[group], out=found)


def _slot(group: Array, key: Array, groups: int, spare_bits: int) -> Array:
    slot = key >> spare_bits
    if groups > 1:
        slot += group * (_SLOTS // groups | 1)
    slot &= _SLOTS - 1
    return slot


@dataclass(frozen=True)
class Splitting:
    """Some cells, each cut into parts of equal width. All the parts are numbered in order."""

    groups: Groups
    low: Array
    high: Array
    bits: Array  # the last ones of an ordinal, which a cell's parts ignore
    first: Array  # of each cell's parts
    spare_bits: int  # the last ones that the first pass ignored
    slots: Array  # the cell that has some leading bits, which spares most rows a search

    @staticmethod
    def of(cells: ScoreCells, parts: Array, groups: int, spare_bits: int) -> "Splitting":
        """Into at most so many parts, or else so finely that each score has its own."""
        width = cells.high - cells.low
        parts = np.where(cells.total("n") <= parts, 2**61 // len(cells), parts)
        bits = np.frexp(width // parts)[1].astype(np.int8)
        slot, slots = (
            _slot(cells.group, cells.low, groups, spare_bits),
            np.full(_SLOTS, _NONE, "i4"),
        )
        slots[slot] = np.arange(len(cells))
        slots[np.bincount(slot, minlength=_SLOTS) > 1] = _SEVERAL
        own = Groups.of_sizes(np.bincount(cells.group, minlength=groups))
        first = Groups.of_sizes((width >> bits) + 1).starts
        return Splitting(own, cells.low, cells.high, bits, first, spare_bits, slots)

    def parts_of(self, rows: ScoreCells) -> ScoreCells:
        """Those of the rows that are in these cells, pooled with each part as a group."""

        def number(at: slice) -> tuple[Array, Array]:
            group, key = rows.group[at], rows.low[at]
            cell = self.slots.take(_slot(group, key, len(self.groups), self.spare_bits))
            kept = np.flatnonzero(cell != _NONE)
            group, key, cell = group[kept], key[kept], cell[kept].astype(np.intp)
            unsure = cell == _SEVERAL
            if len(self.groups) > 1:
                unsure |= self.groups.index[cell.clip(0)] != group
            if len(lost := np.flatnonzero(unsure)):
                cell[lost] = search(self.groups, self.high, group[lost], key[lost])
            step = key - self.low.take(cell)
            inside = (key >= self.low.take(cell)) & (key <= self.high.take(cell))
            part = self.first.take(cell) + (step >> self.bits.take(cell))
            return kept[inside] + at.start, part[inside]

        kept, part = map(np.concatenate, zip(*map_blocks(number, len(rows), _BLOCK), strict=True))
        return replace(rows if len(kept) == len(rows) else rows[kept], group=part).pooled()

    def in_groups(self, parts: ScoreCells) -> ScoreCells:
        cell = np.searchsorted(self.first, parts.group, "right") - 1
        return replace(parts, group=self.groups.index[cell])
