"""Bins of dates: by day, week, month, quarter or year."""

import numpy as np
import pandas as pd

from dfdx.counts.bins import Bins
from dfdx.counts.points import Points
from dfdx.frames.labels import time_series
from dfdx.kernels.arrays import Array, run_starts
from dfdx.kernels.column import Column
from dfdx.kernels.groups import Groups

MOST_BINS = 400


def local_days(column: Column) -> Array:
    """Days since 1970 on the column's own clock, and a half more if it is not midnight."""
    times = column.values.view(column.tick)
    if column.zone:
        times = time_series(column).dt.tz_localize(None).to_numpy()
    days = times.astype("M8[D]")
    return days.view(np.int64) + 0.5 * (days != times)


def _periods(days: Array) -> Array:
    """The first day of each one's period, and of the next period, from the finest unit up."""
    monday = days - (days + 3) % 7
    months = days.astype("M8[D]").astype("M8[M]").view(np.int64)
    found = [[days, days + 1], [monday, monday + 7]]
    for length in (1, 3, 12):
        first = months - months % length
        found.append(
            [m.astype("M8[M]").astype("M8[D]").view(np.int64) for m in (first, first + length)]
        )
    return np.array(found)


def calendar_bins(points: Points, like: Column) -> Bins:
    """From points at local days. Each group takes the finest unit that gives few enough bins."""
    groups = Groups(np.append(run_starts(points.group), len(points.group)))
    periods = _periods(np.floor(points.value).astype(np.int64))
    counts = np.array([groups.among(groups.runs(np.diff(first) > 0)).sizes for first, _ in periods])
    unit = np.minimum((counts > MOST_BINS).sum(axis=0), len(periods) - 1)
    first, following = periods[groups.repeat(unit), :, np.arange(groups.height)].T
    starts = groups.runs(np.diff(first) > 0)
    sums = {
        name: np.add.reduceat(term, starts) for name, term in points.sums.items() if name != "on"
    }
    lower, upper = _ticks(first[starts], like), _ticks(following[starts] - 1, like)
    top = np.nextafter(_ticks(following[starts], like), -np.inf)
    return Bins(points.group[starts], lower, lower.copy(), upper, top, sums)


def _ticks(days: Array, like: Column) -> Array:
    times = days.astype("M8[D]")
    if like.zone:
        earlier = np.ones(len(days), bool)
        local = pd.DatetimeIndex(times).tz_localize(like.zone, earlier, "shift_forward")
        times = local.tz_convert(None).to_numpy()
    return times.astype(like.tick).view(np.int64).astype(float)
