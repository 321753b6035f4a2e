"""The x axis of one of the user's columns: numbers, times or levels."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.kernels.arrays import Array

_LETTER = 6.5  # pixels
_FEW_VALUES = 12


def across(canvas: Canvas, is_level: bool, rows: Array, fields: dict[str, Any], width: int) -> Any:
    """The x channel of `canvas.on`. Adds the fields that it reads."""
    on = canvas.on
    column, words = canvas.table.column(on), style.plain(on)
    fields["label"] = canvas.words(on, rows)
    if is_level:
        fields["label_order"] = canvas.rank(on)
        labels = set(fields["label"])
        angle = 0 if _LETTER * sum(map(len, labels)) <= width else -45
        angle = -90 if 20 * len(labels) > width and angle else angle
        axis = style.axis(labelAngle=angle, labelOverlap=True, tickCount=alt.Undefined)
        return alt.X("label:N", title=words, sort=style.in_order("label"), axis=axis)
    values, ticks = canvas.table.numbers(on), max(width // 70, 4)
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
    axis = style.axis(tickCount=ticks)
    if len(distinct) and (distinct % 1 == 0).all():  # such as months, or years without a comma
        own = {"values": distinct.tolist()} if len(distinct) <= _FEW_VALUES else {}
        format_ = "d" if np.abs(distinct).max() < 10_000 or own else alt.Undefined
        axis = style.axis(tickCount=len(distinct) if own else ticks, format=format_, **own)
    return style.number(alt.X, "on", words, zero=False, nice=False, padding=14).axis(axis)
