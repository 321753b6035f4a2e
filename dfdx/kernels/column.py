"""One form for a column, whichever library it came from."""

import unicodedata
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from dfdx.kernels.arrays import Array, extremes
from dfdx.kernels.memo import memo

Label: TypeAlias = Hashable
# "text" has its levels in code-point order; "category" has an order of its own.
Kind: TypeAlias = Literal["number", "boolean", "time", "text", "category", "nested"]

SAS_ZERO = 16.0**-65  # what pandas.read_sas makes of a zero in a transport file
EXACT_FLOATS = 2**53  # from here on, floats skip whole numbers
_GLANCE = 4096  # rows, which usually show every level


@dataclass(frozen=True)
class Column:
    """Numbers, booleans, integer ticks of time, or codes into `levels`.

    `values` is arbitrary where `missing` is true, and may be a view of the user's data.
    """

    name: Label
    kind: Kind
    values: Array
    missing: Array | None = None
    levels: Sequence[Any] = ()
    tick: str = ""  # of a time: its numpy dtype, such as "M8[us]"
    zone: str | None = None
    blanks: bool = False  # whether any missing value was blank text
    wide: bool = False  # numbers that are coded, since 64 bits would not tell them apart
    ordered: bool = False  # a category whose order the user declared

    @property
    def coded(self) -> bool:
        return self.kind in ("text", "category")

    def __getitem__(self, rows: Array | slice) -> "Column":
        if isinstance(rows, slice) and rows.indices(len(self.values)) == (0, len(self.values), 1):
            return self
        missing = None if self.missing is None else any_or_none(self.missing[rows])
        return replace(self, values=self.values[rows], missing=missing)

    def present(self) -> Array:
        return self.values if self.missing is None else self.values[~self.missing]

    @memo
    def span(self) -> tuple[Any, Any]:
        """The least and greatest value present, or zeros if there is none."""
        present = self.present()
        return extremes(present) if len(present) else (np.int8(0), np.int8(0))

    def used_codes(self) -> Array:
        return self._used.copy()

    @memo
    def _used(self) -> Array:
        used, present = np.zeros(len(self.levels), bool), self.present()
        used[present[:: len(present) // _GLANCE + 1]] = True
        if len(present) >= _GLANCE and not used.all():
            used[present] = True
        return np.flatnonzero(used)


def any_or_none(mask: Array) -> Array | None:
    return mask if mask.any() else None


def number_column(name: Label, values: Array, null: Array | None = None) -> Column:
    """A column of numbers or booleans, in which NaN is missing like null."""
    column = Column(name, "boolean" if values.dtype == bool else "number", values, null)
    if values.dtype.kind != "f":
        return column
    if np.isnan(column.span[0]):
        null = np.isnan(values) if null is None else null | np.isnan(values)
        column = replace(column, missing=null)
    if float(column.span[0]) == SAS_ZERO:
        return replace(column, values=np.where(values == SAS_ZERO, 0, values))
    return column


def exact_column(rounded: Column, present: Callable[[], list[Any]]) -> Column:
    """Decimals or integers, given as floats and as themselves. Long whole numbers stay apart."""
    if not EXACT_FLOATS <= max(map(abs, rounded.span)) < np.inf:
        return rounded
    exact = present()
    if any(value != int(value) for value in exact):
        return rounded
    exact = list(map(int, exact))
    values = np.zeros(len(rounded.values), np.int64)
    rows = slice(None) if rounded.missing is None else ~rounded.missing
    if max(map(abs, exact)) < 2**63:
        values[rows] = exact
        return replace(rounded, values=values)
    code = {level: i for i, level in enumerate(sorted(set(exact)))}
    values[rows] = [code[value] for value in exact]
    return replace(rounded, kind="category", values=values, levels=list(code), wide=True)


def coded_column(
    name: Label, kind: Kind, codes: Array, levels: Sequence[Any], null: Array | None
) -> Column:
    """A column of levels, in which blank text is missing like null."""
    blank = [i for i, level in enumerate(levels) if isinstance(level, str) and not level.strip()]
    if blank:
        is_blank = np.isin(codes, blank)
        null = any_or_none(is_blank if null is None else null | is_blank)
    if null is not None:
        codes = np.where(null, 0, codes)
    # An accent can be stored within its letter or after it. To Unicode, both are the same text.
    composed = [unicodedata.normalize("NFC", v) if isinstance(v, str) else v for v in levels]
    if composed != list(levels):
        merged = list(dict.fromkeys(composed))
        levels = sorted(merged, key=str) if kind == "text" else merged
        code = {level: i for i, level in enumerate(levels)}
        codes = np.array([code[level] for level in composed], np.int32)[codes]
    return Column(name, kind, codes, null, levels or [""], blanks=bool(blank))


def plain_spelling(value: object) -> str:
    """The text without what a reader overlooks: case, extra spaces and invisible characters."""
    text = unicodedata.normalize("NFKC", str(value))
    if not text.isprintable():
        text = "".join(sign for sign in text if sign.isprintable() or sign.isspace())
    return " ".join(text.split()).casefold()
