"""A column's values as plain Python objects, the same for every library and dtype."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column


def time_series(column: Column) -> Any:
    series = pd.Series(column.values.view(column.tick))
    return series.dt.tz_localize("UTC").dt.tz_convert(column.zone) if column.zone else series


def as_ticks(times: Iterable[Any], like: Column) -> Array:
    """Dates or durations on the scale of a time column, in its zone unless they have their own."""
    is_duration = np.dtype(like.tick).kind == "m"
    tick = np.ones((), f"m8[{np.datetime_data(like.tick)[0]}]")

    def since_epoch(time: Any) -> Any:
        if isinstance(time, int | float):
            raise ValueError(f"{time!r} is a number")
        if is_duration:
            return pd.Timedelta(time).to_numpy()
        stamp = pd.Timestamp(time)
        stamp = stamp if stamp.tz else stamp.tz_localize(like.zone)
        return stamp.to_numpy() - np.datetime64(0, "s")

    try:
        return np.array([since_epoch(time) / tick for time in times])
    except (TypeError, ValueError) as error:
        raise DfdxError(
            f"The edges for {like.name!r} must be times like its own: {error}."
        ) from None


def labels(column: Column) -> list[Any]:
    """2 and not 2.0, a date and not its midnight, and None where missing."""
    values: list[Any]
    if column.coded:
        values = [column.levels[code] for code in column.values]
    elif column.kind == "time":
        naive = np.dtype(column.tick).kind == "M" and not column.zone
        values = [
            time.date() if naive and time is not pd.NaT and time == time.normalize() else time
            for time in time_series(column)
        ]
    elif column.values.dtype.kind == "f":
        values = [
            int(value) if value.is_integer() else float(str(value)) for value in column.values
        ]
    else:
        values = column.values.tolist()
    if column.missing is None:
        return values
    return [None if gap else value for value, gap in zip(values, column.missing, strict=True)]


def is_in_sequence(column: Column) -> bool:
    """Text such as 2026-01 or Q1 sorts as time runs, but Jan, 01/2026 and train do not."""
    if not column.coded or column.ordered:
        return True
    values = [column.levels[code] for code in sorted(column.used_codes())]
    if len(values) < 2 or not all(isinstance(value, str) for value in values):
        return True
    if values != sorted(values):  # the user put them so
        return True
    shape, *more = {re.sub(r"\d", "0", value) for value in values}
    return not more and (len(re.findall("0+", shape)) < 2 or bool(re.match(r"\D*0000", shape)))
