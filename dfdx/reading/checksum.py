"""A total that does not depend on the order of the rows, and that changes when they do."""

from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from dfdx.kernels.arrays import Array, map_blocks, sum_blocks
from dfdx.kernels.column import Column

_ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 1 << 16


def checksum(columns: Sequence[Column], rows: int) -> int:
    """The sum of a 32-bit hash of each row, so it also sees values that swap rows."""
    hashes = _hasher(columns, is_thorough=False)
    return sum_blocks(lambda at: [int(hashes(at).sum())], rows, _BLOCK)[0]


def row_hashes(columns: Sequence[Column], rows: int) -> Array:
    """Of 32 bits, and even enough to count the distinct rows by."""
    hashes = _hasher(columns, is_thorough=True)
    return np.concatenate(map_blocks(lambda at: hashes(at).astype(np.uint32), rows, _BLOCK))


def _hasher(columns: Sequence[Column], is_thorough: bool) -> Callable[[slice], Array]:
    tables = [_level_bits(column) if column.coded else None for column in columns]

    def hashes(at: slice) -> Array:
        mixed = np.zeros(at.stop - at.start, np.uint64)
        for column, table in zip(columns, tables, strict=True):
            values = column.values[at]
            bits = values.astype(float, copy=False).view("u8") if table is None else table[values]
            mixed += bits if column.missing is None else np.where(column.missing[at], _ODD, bits)
            if is_thorough:  # a round number has only high bits, which a product never carries down
                mixed ^= mixed >> 32
            mixed *= _ODD
        mixed ^= mixed >> 32
        mixed *= _ODD
        mixed >>= 32
        return mixed

    return hashes


def _level_bits(column: Column) -> Array:
    """Codes differ from batch to batch, so it is the levels that count."""
    if all(isinstance(level, int | float | Decimal) for level in column.levels):
        return np.array(column.levels, float).view("u8")
    return pd.util.hash_array(np.array(list(map(str, column.levels)), object), categorize=False)
