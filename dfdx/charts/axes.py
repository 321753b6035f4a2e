"""The x axis of one of the user's columns: numbers, times or levels."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.kernels.arrays import Array
from dfdx.reading.dates import read_dates

_LETTER, _LINE = 6.5, 11  # pixels
_FEW_VALUES, _FEW_DAYS = 12, 36


def is_of_days(canvas: Canvas) -> bool:
    """Whether the levels are dates held as text, and too many to be labelled one by one."""
    column = canvas.table.column(canvas.on)
    is_many = column.coded and column.missing is None and len(column.used_codes()) > _FEW_DAYS
    return is_many and read_dates(column).kind == "time"


def across(canvas: Canvas, is_level: bool, rows: Array, fields: dict[str, Any], width: int) -> Any:
    """The x channel of `canvas.on`. Adds the fields that it reads."""
    on = canvas.on
    column, words = canvas.table.column(on), style.plain(on)
    fields["label"] = canvas.words(on, rows)
    if is_level and not is_of_days(canvas):
        fields["label_order"] = canvas.rank(on)
        labels = set(fields["label"])
        angle = 0 if _LETTER * sum(len(label) + 1 for label in labels) <= width else -45
        angle = -90 if 20 * len(labels) > width and angle else angle
        is_crowded = _LINE * len(labels) > width
        axis = style.axis(labelAngle=angle, labelOverlap=is_crowded, tickCount=alt.Undefined)
        return alt.X("label:N", title=words, sort=style.in_order("label"), axis=axis)
    column, ticks = read_dates(column), max(width // 70, 4)
    values = column.values.astype(float) if is_level else canvas.table.numbers(on)
    if column.kind == "time":
        tick = np.ones((), f"m8[{np.datetime_data(column.tick)[0]}]")
        if np.dtype(column.tick).kind == "M":
            fields["on"] = values * (tick / np.timedelta64(1, "ms"))
            words, scale = (
                f"{words} (UTC)" if column.zone else words,
                alt.Scale(type="utc", padding=12),
            )
            return alt.X("on:T", title=words, scale=scale, axis=style.axis(tickCount=ticks))
        values, words = values * (tick / np.timedelta64(1, "D")), f"{words} (days)"
    fields["on"], distinct = values, np.unique(values[np.isfinite(values)])
    if len(distinct) > _FEW_VALUES / 2 and (squashed := _of_skewed(distinct, words)):
        return squashed
    is_short = np.abs(distinct).max(initial=0) < 10_000  # such as years, which take no comma
    axis = style.axis(tickCount=ticks, format="~f" if is_short else alt.Undefined)
    if 0 < len(distinct) <= _FEW_VALUES and (distinct % 1 == 0).all():  # such as months
        axis = style.axis(tickCount=len(distinct), format="d", values=distinct.tolist())
    elif len(distinct) == 1:  # an axis without a span would round its one label to 0
        axis = style.axis(format=".4~r", values=distinct.tolist())
    padding = max(14, width / 2 / max(len(distinct), 2))
    return style.number(alt.X, "on", words, zero=False, nice=False, padding=padding).axis(axis)


def _of_skewed(values: Array, words: str) -> Any:
    """None, unless a linear axis would squash most of these rising values against its left end."""
    if values[0] < 0 or not style.needs_log(values[values > 0]):
        return None
    if values[0] > 0:
        return style.log_number(alt.X, "on", words, values)
    least, most = 10 ** np.floor(np.log10(values[1:][[0, -1]]))
    powers = np.geomspace(least, most, round(np.log10(most / least)) + 1)
    ticks = [0.0, *(float(f"{power:.0e}") for power in powers[:: 1 + len(powers) // 8])]
    scale = {"type": "symlog", "constant": least, "nice": False, "padding": 14}
    axis = style.axis(values=ticks, format=",~r", labelOverlap=True, tickCount=alt.Undefined)
    return style.number(alt.X, "on", f"{words} (compressed scale)", **scale).axis(axis)
