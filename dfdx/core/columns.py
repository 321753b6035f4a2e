"""From what a user gives for a column to a column of the source."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from dfdx.errors import DfdxError
from dfdx.frames.source import Source
from dfdx.kernels.column import Label

ColumnLike: TypeAlias = Label
ColumnsLike: TypeAlias = ColumnLike | Sequence[ColumnLike]


@dataclass
class Columns:
    """Every argument that names a column comes through here, before any row is read."""

    source: Source

    def one(self, given: object, role: str) -> Label:
        if given is None:
            return None
        if isinstance(given, pl.Expr) or not isinstance(given, Hashable):
            raise DfdxError(
                f"{role} must be the name of a column, but is of type {type(given).__name__}. "
                "Add the values to the frame first."
            )
        self.source.require(given, role)
        return given

    def is_list(self, given: object) -> bool:
        """A tuple is one name if pandas has a column of that name."""
        if isinstance(given, tuple):
            return given not in self.source.names
        return isinstance(given, Iterable) and not isinstance(given, str | bytes)

    def several(self, given: Any, role: str) -> list[Label]:
        listed = given if self.is_list(given) else [given]
        return list(dict.fromkeys(self.one(each, role) for each in listed if each is not None))
