"""Number the distinct rows of some columns, in sorted order with missing values last."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from dfdx.kernels.arrays import (
    BLOCK,
    Array,
    in_threads,
    map_blocks,
    run_starts,
    spread_sample,
    stable_order,
)
from dfdx.kernels.column import Column
from dfdx.kernels.grid import Grid
from dfdx.kernels.ordering import sorting

_STEPS = 1 << 14


class Numbering(NamedTuple):
    codes: Array  # for each row, the number of its distinct row
    examples: Array  # for each number, a row that has it


def number_rows(columns: Sequence[Column], rows: int) -> Numbering:
    if not columns or not rows:
        return Numbering(np.zeros(rows, np.int32), np.arange(min(rows, 1)))
    if columns[0].values.dtype.kind == "f" and columns[0].missing is None:
        numbering = _number_values(columns[0].values)
        if len(columns) == 1 or len(numbering.examples) == rows:
            return numbering
        if 2 * len(numbering.examples) > rows:
            return _break_ties(numbering, columns[1:])
        columns = [Column("", "number", numbering.codes), *columns[1:]]
    # Leading columns are the digits of one integer, until they tell nearly all rows apart.
    digits, size = [], 1
    for column in columns:
        codes, base = _digit(column)
        if size * base >= 2**62:
            break
        digits.append((codes, base))
        size *= base
        if size > 64 * rows:
            break
    numbering = _number_integers(_combine(digits, size), size)
    if len(digits) == len(columns) or len(numbering.examples) == rows:
        return numbering
    return _break_ties(numbering, columns[len(digits) :])


def members(codes: Array) -> list[Array]:
    """The rows that have each number."""
    return np.split(stable_order(codes), np.cumsum(np.bincount(codes))[:-1])


def _break_ties(numbering: Numbering, columns: Sequence[Column]) -> Numbering:
    """Refine by later columns, looking only at the rows that are still tied."""
    codes, examples = numbering
    tied = np.flatnonzero(np.bincount(codes)[codes] > 1)
    peers = examples[codes[tied]]
    varying = [
        column[tied]
        for column in columns
        if column.missing is not None or (column.values[tied] != column.values[peers]).any()
    ]
    if not varying:
        return numbering
    # The first of them joins the old number as one digit, so that every round uses up a column.
    digit, base = _digit(varying[0])
    lead = Column("", "number", codes[tied].astype(np.int64) * base + digit)
    finer = number_rows([lead, *varying[1:]], len(tied))
    key = codes.astype(np.int64) * len(finer.examples)
    key[tied] += finer.codes
    return _number_integers(key, len(examples) * len(finer.examples))


def _digit(column: Column) -> tuple[Array, int]:
    """Codes in the column's order, and a bound on them."""
    values, missing = column.values, column.missing
    if column.coded or column.kind == "boolean":
        codes, base = values, len(column.levels) if column.coded else 2
    else:
        present = column.present()
        if not len(present):
            return np.zeros(len(values), np.int32), 1
        if missing is not None:
            values = np.where(missing, present[0], values)
        low, high = map(int, column.span) if values.dtype.kind != "f" else (0, 2**63)
        if high - low < len(values) and high < 2**63:
            codes = values if low == 0 else np.subtract(values, low, dtype=np.int64)
            base = high - low + 1
        else:
            codes, examples = _number_values(values)
            base = len(examples)
    if missing is None:
        return codes, base
    return np.where(missing, np.int64(base), codes.astype(np.int64)), base + 1


def _combine(digits: Sequence[tuple[Array, int]], size: int) -> Array:
    key = np.empty(len(digits[0][0]), np.int32 if size < 2**31 else np.int64)

    def fill(at: slice) -> None:
        part = digits[0][0][at].astype(np.uint16 if size < 2**16 else key.dtype)
        for codes, base in digits[1:]:
            part *= base
            np.add(part, codes[at], out=part, casting="unsafe", dtype=part.dtype)
        key[at] = part

    map_blocks(fill, len(key))
    return key


def _number_integers(key: Array, size: int) -> Numbering:
    if size > 4 * len(key) + 1024:
        return _number_values(key)
    examples = np.full(size, -1)
    sample = spread_sample(len(key), max(8 * size, BLOCK // 4))
    examples[key[sample]] = sample
    if (examples >= 0).all():
        return Numbering(key, examples)
    codes = np.empty_like(key)

    def renumber(at: slice) -> Array:
        """Returns the rows whose key has no example yet."""
        part = dense.take(key[at], out=codes[at], mode="wrap")
        return np.flatnonzero(part < 0) + at.start

    while True:  # twice at most
        used = examples >= 0
        dense = np.where(used, np.cumsum(used) - 1, -1).astype(key.dtype)
        rare = np.concatenate(map_blocks(renumber, len(key)))
        if not len(rare):
            return Numbering(codes, examples[used])
        examples[key[rare]] = rare


def _number_values(values: Array) -> Numbering:
    rows = len(values)
    if values.dtype.kind == "f":
        values = values.astype(float, copy=False)
    if rows > BLOCK and has_many_ties([Column("", "number", values)], rows):
        return _number_integers(*_tied_key(values))
    order = sorting(None, values)
    starts = run_starts(values[order])
    codes = np.empty(rows, np.int64)
    if len(starts) == rows:
        codes[order] = starts
        return Numbering(codes, order)
    codes[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=rows))
    return Numbering(codes, order[starts])


def _tied_key(values: Array) -> tuple[Array, int]:
    """Integers in the order of values that repeat a lot, and a bound on them, with no sort."""
    sample = values[spread_sample(len(values), _STEPS)].astype(float)
    low, high = sample.min(), sample.max()
    if values.dtype.kind == "f" and 0 < high - low < np.inf:
        # Rounded numbers usually each get a step of a fine grid to themselves.
        grid = Grid(_STEPS, low=low - (high - low) / 2, scale=_STEPS / 2 / (high - low))
        key, owner = np.empty(len(values), np.int32), np.full(_STEPS, np.nan)
        owner[grid.locate(sample)] = sample

        def place(at: slice) -> Array:
            key[at] = step = grid.locate(values[at])
            return np.flatnonzero(owner.take(step) != values[at]) + at.start

        if (owner[grid.locate(sample)] == sample).all():
            unseen = np.concatenate(map_blocks(place, len(values)))
            free = np.isnan(owner[key[unseen]]).all()
            owner[key[unseen]] = values[unseen]
            if free and (owner[key[unseen]] == values[unseen]).all():
                return key, _STEPS
    halves = in_threads(pd.factorize, np.array_split(values, 2))
    distinct = np.unique(np.concatenate([found for _, found in halves]))
    ranks = [np.searchsorted(distinct, found).astype(np.int32)[codes] for codes, found in halves]
    return np.concatenate(ranks), len(distinct)


def has_many_ties(columns: Sequence[Column], rows: int) -> bool:
    """Whether merging equal rows would shrink them tenfold, judged by repeats in a sample."""
    size = len(sample := _sample(rows))
    distinct = len(number_rows([column[sample] for column in columns], size).examples)
    # Among d equally common values, a sample of s repeats about s² / 2d times.
    return size - distinct > min(5 * size * size / max(rows, 1), 0.9 * size)


@lru_cache(maxsize=8)
def _sample(rows: int) -> Array:
    size = min(rows, 4 * int(rows**0.5) + 64)
    return np.random.default_rng(0).choice(rows, size, replace=False, shuffle=False)
