"""What every kind of frame offers: batches of columns in, a table of the same kind out."""

import difflib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, TypeVar

from dfdx.errors import DfdxError, listing
from dfdx.kernels.arrays import Array, map_columns
from dfdx.kernels.column import Column, Kind, Label, plain_spelling

T = TypeVar("T")


@dataclass(frozen=True)
class Like:
    """The type of an output column that has the dtype of the input column `name`."""

    name: Label


# In the array behind a type with "?", and behind "float", NaN stands for null.
Type: TypeAlias = Literal["float", "int", "int?", "bool", "bool?", "text"] | Like
Schema: TypeAlias = Mapping[Label, Type]
# Arrays by output name; for `Like`, a column of the frame's own library.
Table: TypeAlias = dict[Label, Any]


class Batch(ABC):
    """Rows in memory."""

    def __init__(self, series: Mapping[Label, Any], height: int) -> None:
        self.series = series
        self.height = height

    @abstractmethod
    def column(self, name: Label) -> Column: ...

    @abstractmethod
    def pick(self, name: Label, rows: Array | slice) -> Any:
        """The user's own values at these rows, with null at row -1. Always a copy."""

    @abstractmethod
    def times(self, name: Label, ticks: Array) -> Any:
        """Ticks (NaN for null) as values of the time column `name`."""

    @staticmethod
    @abstractmethod
    def chain(series: Sequence[Any]) -> Any: ...

    @staticmethod
    @abstractmethod
    def as_series(numbers: Column) -> Any: ...

    @abstractmethod
    def absent(self, name: Label) -> Array:
        """Where the column is null or NaN."""

    @abstractmethod
    def to_frame(self, names: Sequence[Label]) -> Any:
        """These columns as a frame of their own library."""

    def to_pandas(self, names: Sequence[Label]) -> Any:
        return self.to_frame(names)

    def with_numbers(self, numbers: Column) -> Self:
        """These rows, with the column of that name replaced."""
        return type(self)({**self.series, numbers.name: self.as_series(numbers)}, self.height)

    def take(self, names: Sequence[Label], rows: Array) -> Self:
        picked = map_columns(lambda name: self.pick(name, rows), names, len(rows))
        return type(self)(dict(zip(names, picked, strict=True)), len(rows))

    def columns(self, names: Sequence[Label]) -> dict[Label, Column]:
        return dict(zip(names, map_columns(self.column, names, self.height), strict=True))

    def followed_by(self, others: Sequence["Batch"]) -> Self:
        batches: list[Batch] = [self, *others]
        series = {name: self.chain([b.series[name] for b in batches]) for name in self.series}
        return type(self)(series, sum(batch.height for batch in batches))


class Source(ABC):
    """The user's frame. Nothing here reads a row except `fold`, `result` and `extend`."""

    names: Sequence[Label]
    distributed = False
    stable = False  # whether it is sure to give the same rows each time it is read
    whole: Batch | None = None  # all the rows, once they are known to be in memory

    @abstractmethod
    def kind(self, name: Label) -> Kind: ...

    @abstractmethod
    def select(self, names: Sequence[Label]) -> "Source":
        """These columns alone, for one run of a verb."""

    @abstractmethod
    def fold(
        self, kernel: Callable[[Batch], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        """Run `kernel` on at least one batch, which may be empty, and merge the results.

        `grows` says whether a merged result can be larger than each of its parts.
        """

    @abstractmethod
    def build(self, schema: Schema, table: Table) -> Any:
        """The table as a frame in memory."""

    def result(self, schema: Schema, compute: Callable[[], Table]) -> Any:
        """The computed table, as the kind of frame that the caller gets back."""
        return self.build(schema, compute())

    @abstractmethod
    def extend(self, schema: Schema, reads: Sequence[Label], prepare: "Prepare") -> Any:
        """The frame, with more columns that are computed from `reads` a batch at a time."""

    @abstractmethod
    def assigned(self, columns: Mapping[str, Any]) -> Any:
        """A new frame, with more columns: Series, or expressions of the frame's own library."""

    def without(self, frame: Any, names: Sequence[Label]) -> Any:
        """A frame of this kind, less these columns."""
        return frame.drop(*names)

    def detached(self) -> "Source":
        """The frame as it is now, whatever the user does to theirs later."""
        return self

    def require(self, name: Label, role: str) -> Kind:
        """The kind of a column that must exist and hold plain values."""
        matches = sum(bool(name == other) for other in self.names)
        if matches == 0:
            raise DfdxError(
                f"The frame has no column {name!r} ({role}). {_hint(name, self.names)}"
                f"Its columns are {listing(self.names, 20)}."
            )
        if matches > 1:
            raise DfdxError(f"The frame has {matches} columns named {name!r}. Rename or drop one.")
        return self.require_plain_values(name, role)

    def require_plain_values(self, name: Label, role: str) -> Kind:
        kind = self.kind(name)
        if kind == "nested":
            raise DfdxError(
                f"Column {name!r} ({role}) holds lists, structs or other compound values. "
                "Use a column of numbers, booleans, dates or text."
            )
        return kind


def _hint(wanted: Label, names: Sequence[Label]) -> str:
    """The likely reason that a column is absent."""
    spelled, word = {plain_spelling(name): name for name in names}, plain_spelling(wanted)
    if word in spelled:
        return f"Did you mean {spelled[word]!r}? Case and spaces count in a name. "
    if any(word in map(plain_spelling, re.split(r"[;,|\t\r]", str(name))) for name in names):
        return "Several names are run together: was the file read with the wrong separator? "
    if close := difflib.get_close_matches(word, spelled, n=1):
        return f"Did you mean {spelled[close[0]]!r}? "
    if any(name.startswith(("unnamed: ", "_duplicated_")) for name in list(spelled)[1:]):
        return "Some columns have no name: does the file have rows above its header? "
    return ""


class Annotator(ABC):
    @abstractmethod
    def columns(self, batch: Batch) -> Table: ...

    def finish(self) -> None:  # noqa: B027
        """Called after the last batch of a stream."""


Prepare: TypeAlias = Callable[[Source], Annotator]  # given the frame to learn from


class MemorySource(Source):
    """A frame that is a single batch."""

    whole: Batch
    stable = True

    def select(self, names: Sequence[Label]) -> Source:
        return self

    def fold(
        self, kernel: Callable[[Batch], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        return kernel(self.whole)


def merge_stream(parts: Iterable[T], merge: Callable[[list[T]], T], grows: bool) -> list[T]:
    """Merge results as they arrive. Growing ones merge in a tree, and so only log(n) times each.

    Returns the one result in a list, which is empty if no part arrived.
    """
    levels: list[list[T]] = []
    for part in parts:
        if levels and not grows:
            levels[0][0] = merge([levels[0][0], part])
            continue
        for waiting in levels:
            waiting.append(part)
            if len(waiting) < 4:
                break
            part = merge(waiting)
            waiting.clear()
        else:
            levels.append([part])
    left = [part for waiting in reversed(levels) for part in waiting]
    return [merge(left)] if len(left) > 1 else left
