"""A total that does not depend on the order of the rows, and that changes when they do."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from dfdx.kernels.arrays import Array, map_blocks, sum_blocks
from dfdx.kernels.column import Column
from dfdx.kernels.scratch import Scratch

_ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 1 << 16
_MOST_JOINED = 1 << 13  # combinations of levels in one table


def checksum(columns: Sequence[Column], rows: int) -> int:
    """The sum of a 32-bit hash of each row, so it also sees values that swap rows."""
    hashes = _hasher(columns, is_thorough=False)
    return sum_blocks(lambda at: [int(hashes(at).sum())], rows, _BLOCK)[0]


def row_hashes(columns: Sequence[Column], rows: int) -> Array:
    """Of 32 bits, and even enough to count the distinct rows by."""
    hashes = _hasher(columns, is_thorough=True)
    return np.concatenate(map_blocks(lambda at: hashes(at).astype(np.uint32), rows, _BLOCK))


def _hasher(columns: Sequence[Column], is_thorough: bool) -> Callable[[slice], Array]:
    """A row's values are first added up, each times a factor of its column's."""

    def term(bits: Array, place: int, out: Array | None = None) -> Array:
        if is_thorough:  # a round number has only high bits, which a product never carries down
            bits = np.bitwise_xor(bits, np.right_shift(bits, 32, out=out), out=out)
        return np.multiply(bits, np.uint64(pow(int(_ODD), place + 1, 2**64)), out=out)

    joined: list[_Joined] = []
    for place, column in enumerate(columns):
        if column.coded:
            bits = _level_bits(column)
            table = term(bits if column.missing is None else np.append(bits, _ODD), place)
            fits = joined and len(joined[-1].table) * len(table) <= _MOST_JOINED
            joined.append((joined.pop() if fits else _Joined()).beside(column, table))
    scratch = Scratch()

    def hashes(at: slice) -> Array:
        mixed, part = (scratch(name, at.stop - at.start, np.uint64) for name in ("mixed", "part"))
        mixed[:] = 0
        for place, column in enumerate(columns):
            if not column.coded:
                bits = scratch.cast("floats", column.values[at], float).view("u8")
                bits = bits if column.missing is None else np.where(column.missing[at], _ODD, bits)
                mixed += term(bits, place, part)
        for each in joined:
            codes = scratch.cast("codes", each.codes(at), np.intp)
            mixed += each.table.take(codes, out=part, mode="clip")
        mixed ^= np.right_shift(mixed, 32, out=part)
        mixed *= _ODD
        mixed >>= 32
        return mixed

    return hashes


class _Joined(NamedTuple):
    """Columns of levels, with what each combination of them adds. That saves lookups."""

    columns: tuple[tuple[Column, int], ...] = ()  # each with its number of codes
    table: Array = np.zeros(1, np.uint64)

    def beside(self, column: Column, table: Array) -> "_Joined":
        return _Joined((*self.columns, (column, len(table))), (self.table[:, None] + table).ravel())

    def codes(self, at: slice) -> Array:
        codes = np.zeros(at.stop - at.start, np.min_scalar_type(len(self.table)))
        for column, count in self.columns:
            own = column.values[at].astype(codes.dtype)
            codes *= count
            codes += own if column.missing is None else np.where(column.missing[at], count - 1, own)
        return codes


def _level_bits(column: Column) -> Array:
    """Codes differ from batch to batch, so it is the levels that count."""
    if all(isinstance(level, int | float | Decimal) for level in column.levels):
        return np.array(column.levels, float).view("u8")
    return pd.util.hash_array(np.array(list(map(str, column.levels)), object), categorize=False)
