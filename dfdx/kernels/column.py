"""One form for a column, whichever library it came from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from dfdx.kernels.arrays import Array, extremes
from dfdx.kernels.memo import memo

Label: TypeAlias = Hashable
# "text" has its levels in code-point order; "category" has an order of its own.
Kind: TypeAlias = Literal["number", "boolean", "time", "text", "category", "nested"]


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
        used = np.zeros(len(self.levels), bool)
        used[self.present()] = True
        return np.flatnonzero(used)


def any_or_none(mask: Array) -> Array | None:
    return mask if mask.any() else None


def number_column(name: Label, values: Array, null: Array | None = None) -> Column:
    """A column of numbers or booleans, in which NaN is missing like null."""
    column = Column(name, "boolean" if values.dtype == bool else "number", values, null)
    if values.dtype.kind != "f" or not np.isnan(column.span[0]):
        return column
    return replace(column, missing=np.isnan(values) if null is None else null | np.isnan(values))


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
    return Column(name, kind, codes, null, levels or [""])
