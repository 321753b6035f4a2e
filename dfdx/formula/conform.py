"""Make a new column mean what the fitted one meant, whatever dtype it arrives in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dfdx.errors import DfdxError, listing
from dfdx.frames.labels import labels
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Kind
from dfdx.reading.values import as_numbers


class BadTermError(DfdxError):
    """A term is wrong for the data, as opposed to a group being too poor to fit."""


class ColumnType(NamedTuple):
    """What a fitted column was, without its values."""

    kind: Kind
    levels: Sequence[Any] = ()  # of a category, whose order a formula may rely on
    tick: str = ""
    zone: str | None = None


def conform(new: Column, fitted: ColumnType) -> Column:
    if fitted.kind in ("text", "category"):
        codes, found = used_levels(new)
        if fitted.kind == "category":
            codes, found = recode(str(new.name), codes, found, fitted.levels), list(fitted.levels)
        return Column(new.name, fitted.kind, codes, new.missing, found or [""])
    if fitted.kind == "time":
        if new.kind != "time" or np.dtype(new.tick).kind != np.dtype(fitted.tick).kind:
            raise BadTermError(
                f"Column {new.name!r} held dates or times when the model was fitted, and now "
                "holds something else. Convert it."
            )
        return replace(new, zone=fitted.zone if new.zone and fitted.zone else new.zone)
    numbers = as_numbers(new)
    if fitted.kind == "boolean" and not np.isin(numbers.present(), [0, 1]).all():
        raise BadTermError(
            f"Column {new.name!r} was boolean when the model was fitted. Convert it."
        )
    if fitted.kind == numbers.kind:
        return numbers
    dtype = bool if fitted.kind == "boolean" else np.int8
    return replace(numbers, kind=fitted.kind, values=numbers.values.astype(dtype))


def used_levels(column: Column) -> tuple[Array, list[Any]]:
    """Codes into the values that occur, and those values in order. Missing ones get code 0."""
    if column.coded:
        used = column.used_codes()
        if len(used) == len(column.levels):
            return column.values, list(column.levels)
        rank = np.zeros(len(column.levels), np.int32)
        rank[used] = np.arange(len(used))
        return rank[column.values], [column.levels[code] for code in used]
    distinct = np.unique(column.present())
    codes = np.searchsorted(distinct, column.values)
    codes = codes if column.missing is None else codes * ~column.missing
    return codes, labels(replace(column, values=distinct, missing=None))


def recode(name: str, codes: Array, found: Sequence[Any], levels: Sequence[Any]) -> Array:
    """From codes into `found` to codes into `levels`."""
    position = {level: i for i, level in enumerate(levels)}
    if unseen := [level for level in found if level not in position]:
        raise BadTermError(
            f"The factor {name} has {listing(unseen)}, which the model does not know. "
            f"Its levels are {listing(levels)}. Filter or recode those rows."
        )
    return np.array([position[level] for level in found] or [0])[codes]
