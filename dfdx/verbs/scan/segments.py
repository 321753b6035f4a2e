"""Split any column into a few cells, in which to look for misfit."""

import decimal
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dfdx.frames.labels import labels
from dfdx.kernels.arrays import Array, run_starts
from dfdx.kernels.column import Column
from dfdx.kernels.numbering import number_rows
from dfdx.kernels.sums import sum_by
from dfdx.reading.dates import read_dates
from dfdx.reading.values import as_numbers, parse_number

MOST_LEVELS = 1_000
_MOST_VALUES = 24  # of a number, for each to get a cell of its own
_TAIL = 0.01  # of a large sample, which gets a cell at each end
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|key|uuid|subject|subj|patient|participant|respondent)$|[a-z]I[dD]$|^(?i:id[\W_]|(row)?names$|index$)"
    r"|^(?i:case|child|fam|family|hh|pat|patient|person|school|student|subj|subject|user)id$"
)
_CALENDAR_NAME = re.compile(r"(^|[\W_])(?i:year|yr|date|month|period|quarter|vintage)($|[\W_])")
LIKE_AN_ID = "it looks like an id or free text"


@dataclass(frozen=True)
class Segments:
    """Cells of levels, or of rising values. Missing values, if any, are one more cell."""

    column: Column
    codes: Array
    n: Array
    first: Sequence[Any]  # the least value in each cell that is not the missing one
    last: Sequence[Any]
    centres: Array | None  # the mean of each such cell; None for levels
    distinct: int  # values or levels
    from_text: bool = False

    @property
    def is_time(self) -> bool:
        """Dates, periods, or numbers such as 2024 and 202403 under a name such as year."""
        column, low, high = self.column, self.first[0], self.last[-1]
        if column.kind == "time":
            return np.dtype(column.tick).kind == "M"
        if column.kind != "number" or low is None:
            return isinstance(low, pd.Period)
        is_year = any(1800 * unit <= low and high < 2200 * unit for unit in (1, 100, 10_000))
        return is_year and bool(_CALENDAR_NAME.search(str(column.name)))

    @property
    def has_missing(self) -> bool:
        return len(self.n) > len(self.first)

    @property
    def is_ordered(self) -> bool:
        """Whether a run of neighbouring cells means something, as it does for months."""
        in_sequence = isinstance(self.first[0], pd.Period | pd.Interval) and len(self.first) <= 60
        return in_sequence or self.centres is not None

    def describe(self, cells: Array) -> str:
        """One cell, or a run of them, in words."""
        name, start, end = self.column.name, cells[0], cells[-1]
        if start == len(self.first):
            return f"{name} is missing"
        if self.first[start] is None or (
            self.has_missing and 0 == start < end == len(self.first) - 1
        ):
            return f"{name} is not missing"
        if self.first[start] == self.last[end]:
            return f"{name} = {_word(self.first[start])}"
        low, high = map(_in_full, self.bounds(start, end))
        if start == 0:
            return f"{name} ≤ {high}"
        return f"{name} ≥ {low}" if end == len(self.first) - 1 else f"{name} is {low} to {high}"

    def bounds(self, start: int, end: int) -> tuple[Any, Any]:
        """Of a run of cells, in as few digits as keep the neighbouring cells out."""
        low, high = self.first[start], self.last[end]
        if start > 0:
            low = _rounded(low, self.last[start - 1], decimal.ROUND_FLOOR)
        if end < len(self.first) - 1:
            high = _rounded(high, self.first[end + 1], decimal.ROUND_CEILING)
        return low, high


def _rounded(value: Any, neighbour: Any, towards: str) -> Any:
    if not isinstance(value, float):
        return value
    short = float(f"{value:.6g}")  # as it was typed, before single precision gave it a tail
    tail = 1e-7 if float(np.float32(value)) == value else 1e-12
    if abs(short - value) < min(tail * abs(value), abs(neighbour - value) / 20):
        return int(short) if short.is_integer() else short
    for digits in range(3, 17):
        short = float(decimal.Context(digits, towards).create_decimal(repr(value)))
        if abs(short - value) < abs(neighbour - value):
            return int(short) if short.is_integer() else short
    return value


def _word(value: object) -> str:
    return _in_full(float(f"{value:.7g}") if isinstance(value, float) else value)


def _in_full(value: object) -> str:
    if isinstance(value, float) and (value == 0 or 1e-12 < abs(value) < 1e16):
        return np.format_float_positional(value, trim="-")
    return str(value)


def is_named_like_an_id(column: Column) -> bool:
    return bool(_ID_NAME.search(str(column.name)))


def is_of_periods(column: Column) -> bool:
    """Whether it holds dates or periods, or is named as if it did."""
    is_time = read_dates(column).kind == "time" or isinstance(labels(column[:1])[0], pd.Period)
    return is_time or bool(_CALENDAR_NAME.search(str(column.name)))


def segment(column: Column, n: Array, events: Array, bins: int) -> Segments | str:
    """The column's cells, for rows of `n` subjects, in about `bins` at most; or why it has none."""
    if column.missing is not None and column.missing.all():
        return "it is empty"
    from_text = _spells_numbers(column)
    column = as_numbers(column) if from_text else read_dates(column)
    if column.coded or column.kind == "boolean":
        found = _of_levels(column, n)
    else:
        found = _of_values(column, n, events, bins, from_text)
    if found == LIKE_AN_ID and column.missing is not None:  # that it is filled in may still tell
        codes = column.missing.view(np.int8)
        return Segments(column, codes, np.bincount(codes, n), [None], [None], None, 1)
    return "it is constant" if isinstance(found, Segments) and len(found.n) < 2 else found


def _of_levels(column: Column, n: Array) -> Segments | str:
    codes, examples = number_rows([column], len(n))
    (mass,) = sum_by(codes, len(examples), [n])
    distinct = len(examples) - (column.missing is not None)
    if distinct > MOST_LEVELS or distinct > max(_MOST_VALUES, mass[:distinct].sum() / 3):
        return LIKE_AN_ID
    levels = labels(column[examples[:distinct]])
    return Segments(column, codes, mass, levels, levels, None, distinct)


def _of_values(
    column: Column, n: Array, events: Array, bins: int, from_text: bool
) -> Segments | str:
    rows = slice(None) if column.missing is None else ~column.missing
    present, sizes = column.values[rows], n[rows]
    order = None if sizes.max() == 1 else np.argsort(present)
    ordered = np.sort(present) if order is None else present[order]
    first = run_starts(ordered)
    mass = (
        np.diff(first, append=len(ordered))
        if order is None
        else np.add.reduceat(sizes[order], first)
    )
    distinct = replace(column, values=ordered[first], missing=None)
    values = distinct.values.astype(float, copy=False)
    if np.isinf(values[[0, -1]]).any():
        return "it has infinite values"
    if column.kind == "number" and _is_id(column, values, mass):
        return LIKE_AN_ID
    ends = np.arange(len(values))
    if len(values) > _MOST_VALUES:
        divide = np.searchsorted(distinct.values, _divide(present, sizes, events[rows]))
        ends = np.unique(np.concatenate([_cuts(mass, bins), divide, ends[-1:]]))
    starts = np.append(0, ends[:-1] + 1)
    totals = np.add.reduceat(mass, starts).astype(float)
    centres = np.add.reduceat((values - values[0]) * mass, starts) / totals
    codes = np.zeros(len(n), np.int8)
    for cut in distinct.values[ends[:-1]]:
        codes += (column.values > cut).view(np.int8)
    if column.missing is not None:
        codes[column.missing], totals = len(ends), np.append(totals, n[column.missing].sum())
    lows, highs = labels(distinct[starts]), labels(distinct[ends])
    return Segments(column, codes, totals, lows, highs, centres, len(values), from_text)


def _cuts(mass: Array, most: int) -> Array:
    """The last value of each cell."""
    running = np.cumsum(mass)
    bins = int(np.clip(running[-1] / 10, 6, most))
    shares = np.arange(1, bins) / bins
    if running[-1] * _TAIL >= 10:
        shares = np.append(shares, [_TAIL, 1 - _TAIL])
    cuts = np.searchsorted(running, shares * running[-1] - 1e-6)
    # A value as common as a whole cell, such as zero, gets a cell to itself.
    common = cuts[mass[cuts] * bins > running[-1]]
    return np.append(cuts, common[common > 0] - 1)


def _divide(values: Array, n: Array, events: Array) -> Array:
    """The value, if there is one, that has all of one outcome above it and the other not."""
    for rows in (slice(1000), slice(None)):  # the first rows nearly always rule it out
        ones, zeros = (values[rows][count > 0] for count in (events[rows], n[rows] - events[rows]))
        if len(ones) and len(zeros) and ones.min() <= zeros.max() and zeros.min() <= ones.max():
            return values[:0]
    return np.array([min(ones.max(), zeros.max())]) if len(ones) and len(zeros) else values[:0]


def _spells_numbers(column: Column) -> bool:
    """Many levels that are all numbers, and are not whole ones few enough to be codes."""
    if column.kind != "text" or len(used := column.used_codes()) <= _MOST_VALUES:
        return False
    if parse_number(column.levels[used[0]]) is None:
        return False
    numbers = [parse_number(column.levels[code]) for code in used]
    return None not in numbers and (len(used) > MOST_LEVELS or any(v and v % 1 for v in numbers))


def _is_id(column: Column, values: Array, mass: Array) -> bool:
    """Many whole numbers that are named like an id, or too dense never to repeat by chance."""
    if len(values) <= _MOST_VALUES or values[1] % 1 or (values % 1).any():
        return False
    is_dense = values[-1] - values[0] < len(values) ** 2 / 12  # chance would give six ties
    runs_on = mass.max() == 1 and is_dense and np.diff(values).min() == 1
    return runs_on or is_named_like_an_id(column)
