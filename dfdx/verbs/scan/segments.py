"""Split any column into a few cells, in which to look for misfit."""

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
from dfdx.kernels.quantiles import Quantiles
from dfdx.kernels.sums import sum_by
from dfdx.reading.values import as_numbers, parse_number

MOST_LEVELS = 1_000
_MOST_VALUES = 24  # of a number, for each to get a cell of its own
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|key|index|uuid)$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Segments:
    """Cells of levels, or of rising values. Missing values, if any, are one more cell."""

    column: Column
    codes: Array
    n: Array
    first: Sequence[Any]  # the least value in each cell that is not the missing one
    last: Sequence[Any]
    centres: Array | None  # the mean of each such cell; None for levels
    from_text: bool = False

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
        low, high = _word(self.first[start]), _word(self.last[end])
        if self.first[start] == self.last[end]:
            return f"{name} = {low}"
        if start == 0:
            return f"{name} ≤ {high}"
        return f"{name} ≥ {low}" if end == len(self.first) - 1 else f"{name} from {low} to {high}"


def _word(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def segment(column: Column, n: Array, bins: int) -> Segments | str:
    """The column's cells, for rows of `n` subjects; or the reason that it has none."""
    from_text = _spells_numbers(column)
    column = as_numbers(column) if from_text else column
    if column.missing is not None and column.missing.all():
        return "it is empty"
    if column.coded or column.kind == "boolean":
        found = _of_levels(column, n)
    else:
        found = _of_values(column, n, bins, from_text)
    return "it is constant" if isinstance(found, Segments) and len(found.n) < 2 else found


def _of_levels(column: Column, n: Array) -> Segments | str:
    codes, examples = number_rows([column], len(n))
    (mass,) = sum_by(codes, len(examples), [n])
    distinct = len(examples) - (column.missing is not None)
    if distinct > MOST_LEVELS or distinct > max(_MOST_VALUES, mass[:distinct].sum() / 3):
        return "it looks like an id or free text"
    levels = labels(column[examples[:distinct]])
    return Segments(column, codes, mass, levels, levels, None)


def _of_values(column: Column, n: Array, bins: int, from_text: bool) -> Segments | str:
    present, sizes = column.present(), n if column.missing is None else n[~column.missing]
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
        return "it looks like an id"
    ends = np.arange(len(values))
    if len(values) > _MOST_VALUES:
        cuts = Quantiles(bins).positions(mass, np.zeros(1, int), mass.sum(keepdims=True))
        # A value as common as a whole cell, such as zero, gets a cell to itself.
        common = cuts[mass[cuts] * bins > mass.sum()]
        ends = np.unique(np.concatenate([cuts, common[common > 0] - 1, ends[-1:]]))
    starts = np.append(0, ends[:-1] + 1)
    totals = np.add.reduceat(mass, starts).astype(float)
    centres = np.add.reduceat((values - values[0]) * mass, starts) / totals
    codes = np.zeros(len(n), np.int8)
    for cut in distinct.values[ends[:-1]]:
        codes += (column.values > cut).view(np.int8)
    if column.missing is not None:
        codes[column.missing], totals = len(ends), np.append(totals, n[column.missing].sum())
    lows, highs = labels(distinct[starts]), labels(distinct[ends])
    return Segments(column, codes, totals, lows, highs, centres, from_text)


def _spells_numbers(column: Column) -> bool:
    """Many levels that are all numbers, and are not whole ones few enough to be codes."""
    if column.kind != "text" or len(used := column.used_codes()) <= _MOST_VALUES:
        return False
    if parse_number(column.levels[used[0]]) is None:
        return False
    numbers = [parse_number(column.levels[code]) for code in used]
    return None not in numbers and (len(used) > MOST_LEVELS or any(v and v % 1 for v in numbers))


def _is_id(column: Column, values: Array, mass: Array) -> bool:
    """Whole numbers that never repeat, and that run on or are named like an id."""
    if len(values) <= _MOST_VALUES or mass.max() > 1 or values[1] % 1 or (values % 1).any():
        return False
    return values[-1] - values[0] < 2 * len(values) or bool(_ID_NAME.search(str(column.name)))
