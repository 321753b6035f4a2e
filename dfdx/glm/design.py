"""A design matrix that is described whole but exists only a block of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdx.glm.block import Block
from dfdx.kernels.arrays import Array
from dfdx.kernels.memo import memo
from dfdx.kernels.scratch import Scratch

_BLOCK_VALUES = 3 << 17


class Lookup(NamedTuple):
    """A value for each level, read through the level of each row."""

    table: Array
    codes: Array


class Entry(NamedTuple):
    """One value in each row, the product of `parts`. It lies in `column`, plus any `shifts`.

    With shifts, one entry stands for all the columns of a wide factor.
    """

    column: int
    parts: tuple[Array | Lookup | float, ...] = ()
    shifts: tuple[Lookup, ...] = ()


@dataclass(frozen=True)
class Design:
    entries: Sequence[Entry]
    names: Sequence[str]
    terms: Sequence[str]  # of each column
    height: int
    rows: Array | None = None  # a subset of the rows of the entries

    @staticmethod
    def constant(height: int) -> "Design":
        return Design([Entry(0)], ["Intercept"], ["Intercept"], height)

    @staticmethod
    def of(*columns: Array) -> "Design":
        """An intercept and these columns."""
        return Design.constant(len(columns[0])).beside(columns)

    def beside(self, columns: Sequence[Array | Lookup]) -> "Design":
        entries, names = [Entry(i, (c,)) for i, c in enumerate(columns)], [""] * len(columns)
        return self.plus(Design(entries, names, names, self.height))

    @property
    def width(self) -> int:
        return len(self.names)

    @memo
    def intercept(self) -> int | None:
        return next((e.column for e in self.entries if not e.parts and not e.shifts), None)

    @memo
    def _dense(self) -> tuple[list[Entry], Array]:
        entries = [entry for entry in self.entries if not entry.shifts]
        return entries, np.array([entry.column for entry in entries], np.intp)

    @property
    def block_rows(self) -> int:
        return max(_BLOCK_VALUES // max(len(self.entries), 8), 2048)

    def take(self, rows: Array) -> "Design":
        return replace(self, height=len(rows), rows=rows if self.rows is None else self.rows[rows])

    def gathered(self) -> "Design":
        """The same matrix with its own copy of the rows, so that columns can be added to it."""
        if (rows := self.rows) is None:
            return self
        copies: dict[int, Array] = {}

        def gather(part: Any) -> Any:
            if isinstance(part, Lookup):
                return Lookup(part.table, gather(part.codes))
            if isinstance(part, float):
                return part
            if id(part) not in copies:
                copies[id(part)] = part[rows]
            return copies[id(part)]

        entries = [
            Entry(e.column, tuple(map(gather, e.parts)), tuple(map(gather, e.shifts)))
            for e in self.entries
        ]
        return replace(self, entries=entries, rows=None)

    def plus(self, other: "Design") -> "Design":
        """The columns of both, which must have the same rows, not taken from others."""
        moved = [entry._replace(column=entry.column + self.width) for entry in other.entries]
        names, terms = [*self.names, *other.names], [*self.terms, *other.terms]
        return replace(self, entries=[*self.entries, *moved], names=names, terms=terms)

    def block(self, at: slice, scratch: Scratch | None = None) -> Block:
        """With a `scratch`, it is valid only until the next block is made."""
        rows, size = at if self.rows is None else self.rows[at], at.stop - at.start
        entries, dense_at = self._dense
        room = scratch.matrix("dense", (len(entries), size)) if scratch else None
        dense = _values(entries, rows, size, room)
        wide = [entry for entry in self.entries if entry.shifts]
        if not wide:
            return Block(dense, dense_at, scratch=scratch)
        sparse_at = np.setdiff1d(np.arange(self.width), dense_at)
        columns = np.empty((size, len(wide)), np.int32)
        for i, entry in enumerate(wide):
            # A term is all sparse or all dense, so shifts carry over to the sparse columns.
            first = np.searchsorted(sparse_at, entry.column)
            columns[:, i] = first + sum(_read(shift, rows) for shift in entry.shifts)
        pointers = np.arange(0, columns.size + 1, len(wide), dtype=np.int32)
        stored = _values(wide, rows, size).T.ravel(), columns.ravel(), pointers
        sparse = scipy.sparse.csr_array(stored, shape=(size, len(sparse_at)))
        return Block(dense, dense_at, sparse, sparse_at, scratch)

    def centred(
        self, at: slice, centre: Array, scratch: Scratch | None = None
    ) -> tuple[Block, Array]:
        """The block less `centre`, and the rest of `centre`: sparse columns cannot be moved."""
        block, rest = self.block(at, scratch), centre.copy()
        if centre.any():
            for row in np.flatnonzero(shifts := centre[block.dense_at]):
                block.dense[row] -= shifts[row]
            rest[block.dense_at] = 0
        return block, rest


def _read(part: Array | Lookup | float, rows: Array | slice) -> Array | float:
    if isinstance(part, Lookup):
        return part.table.take(part.codes[rows])
    return part if isinstance(part, float) else part[rows]


def _values(
    entries: Sequence[Entry], rows: Array | slice, size: int, into: Array | None = None
) -> Array:
    values = np.empty((len(entries), size)) if into is None else into
    codes, own = None, np.empty(0, np.intp)
    for out, entry in zip(values, entries, strict=True):
        first = entry.parts[0] if entry.parts else 1.0
        if isinstance(first, Lookup) and first.table.dtype == float:
            if first.codes is not codes:  # a factor's columns come together, and share them
                codes, own = first.codes, first.codes[rows].astype(np.intp, copy=False)
            first.table.take(own, out=out, mode="wrap")
        else:
            out[:] = _read(first, rows)
        for part in entry.parts[1:]:
            out *= _read(part, rows)
    return values
