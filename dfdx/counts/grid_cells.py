"""The cell of each row: by its group and a grid of values, and then by any splits."""

from dataclasses import dataclass, replace

import numpy as np

from dfdx.kernels.arrays import BLOCK, Array, map_blocks
from dfdx.kernels.grid import Grid
from dfdx.kernels.scratch import Scratch


@dataclass(frozen=True)
class Cells:
    """They are in order of group and value."""

    grid: Grid
    groups: int
    size: int
    # For each split: where every cell went, and into how many parts a hot one. A hot cell has
    # -1 less the first of its parts, which the next split knows; a cold one has its final cell.
    splits: tuple[tuple[Array, int], ...] = ()

    @staticmethod
    def of(grid: Grid, groups: int) -> "Cells":
        return Cells(grid, groups, groups * grid.cells)

    def next_of(self, hot: Array) -> Array:
        """For each cell, the place among these of the first that is not before it."""
        ends = np.append(hot[:-1] + 1, self.size)
        return np.repeat(np.arange(len(hot), dtype=np.int32), np.diff(ends, prepend=0))

    def split(self, hot: Array, parts: int) -> "Cells":
        """Each hot cell becomes one that gathers the cold ones before it, and then its parts."""
        moves = self.next_of(hot) * np.int32(parts + 1)
        earlier = [(np.where(to < 0, to, moves[to.clip(0)]), count) for to, count in self.splits]
        moves[hot] = ~(moves[hot] + 1)
        return replace(self, size=len(hot) * (parts + 1), splits=(*earlier, (moves, parts)))

    def locate(self, group: Array, value: Array) -> Array:
        cells, scratch = (
            np.empty(len(value), np.uint16 if self.size <= 2**16 else np.int32),
            Scratch(),
        )

        def fill(at: slice) -> None:
            cells[at] = self._of_block(group[at], scratch.cast("value", value[at], float), scratch)

        map_blocks(fill, len(cells), BLOCK // 2)
        return cells

    def _of_block(self, group: Array, value: Array, scratch: Scratch) -> Array:
        cell = self.grid.locate(value, scratch)
        if self.groups > 1:
            before = scratch("before", len(cell), np.int32)
            cell += np.multiply(
                group, self.grid.cells, out=before, dtype=np.int32, casting="unsafe"
            )
        if not self.splits:
            return cell
        cell = self.splits[0][0].take(cell)
        live = np.flatnonzero(cell < 0)
        along = self.grid.position(value[live]) % 1
        for number, (moves, parts) in enumerate(self.splits):
            own = moves.take(cell[live]) if number else cell[live]
            cell[live], hot = own, np.flatnonzero(own < 0)
            live, (along, part) = live[hot], np.modf(along[hot] * parts)
            cell[live] = ~own[hot] + np.minimum(part, parts - 1).astype(np.int32)
        return cell
