"""Dates that are held as text."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?")


def read_dates(column: Column) -> Column:
    """Dates that were read as text, as from a CSV file, become dates."""
    if not column.coded:
        return column
    used = column.used_codes()
    words = (column.levels[code] for code in used)
    if not all(isinstance(word, str) and _ISO_DATE.fullmatch(word.strip()) for word in words):
        return column
    times = ticks_of([column.levels[code] for code in used])
    if np.isnat(times).any():
        return column
    ticks = np.zeros(len(column.levels), np.int64)
    ticks[used] = times.view(np.int64)
    return Column(column.name, "time", ticks[column.values], column.missing, tick="M8[us]")


def ticks_of(words: Sequence[str]) -> Array:
    times = pd.to_datetime([w.strip() for w in words], format="ISO8601", errors="coerce", utc=True)
    return times.tz_localize(None).to_numpy().astype("M8[us]")
