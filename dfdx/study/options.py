"""The options that every verb takes, and checks on plain arguments."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from dfdx.errors import DfdxError
from dfdx.frames.source import Source
from dfdx.kernels.column import Label

Labels: TypeAlias = Label | Sequence[Label]
Missing: TypeAlias = Literal["drop", "raise"]
Method: TypeAlias = Literal["mle", "firth"]
Context: TypeAlias = Mapping[str, Any] | None


class Options(NamedTuple):
    by: Labels
    event: object
    trials: Label
    freq: Label
    offset: Label
    missing: str
    method: str
    context: Context
    sampling_weights: Label = None


def column_name(source: Source, name: object, role: str) -> Label:
    if isinstance(name, pl.Expr) or not isinstance(name, Hashable):
        raise DfdxError(
            f"{role} must be the name of a column, but is of type {type(name).__name__}. "
            "Add the values to the frame first."
        )
    source.require(name, role)
    return name


def is_list(source: Source, names: object) -> bool:
    """A tuple is one name if pandas has a column of that name."""
    if isinstance(names, tuple):
        return names not in source.names
    return isinstance(names, Iterable) and not isinstance(names, str | bytes)


def column_names(source: Source, names: Any, role: str) -> list[Label]:
    if names is None:
        return []
    listed = names if is_list(source, names) else [names]
    return list(dict.fromkeys(column_name(source, name, role) for name in listed))


def require_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise DfdxError(f"level={level!r} must lie between 0 and 1, such as 0.95.")


def require_count(option: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise DfdxError(f"{option}={value!r} must be a whole number of at least 1.")
    if int(value) > most:
        raise DfdxError(f"{option}={int(value):,} is past the limit of {most:,}. Use fewer.")
    return int(value)
