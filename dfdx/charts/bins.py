"""Charts of `binned`."""

from typing import Any

import altair as alt
import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label

_STATUS = "Inside the band", "Outside the band"
_FEW_BINS = 8


def binned(canvas: Canvas, kind: str) -> Any:
    table = canvas.table
    between = table.names[table.names.index("bin") + 1 :]
    on = between[0] if "lower" in between[1:] and between[0] != "lower" else None
    fields: dict[str, Any] = canvas.numbers(
        "bin", "n", "observed", "expected", "observed_rate", "expected_rate", "residual", "z"
    )
    residual, outside = kind == "residual", table.flags("outside")
    centre = 0 if residual else fields["expected_rate"]
    fields |= {name: centre + table.numbers(name) for name in ("band_low", "band_high")}
    height = "residual" if residual else "observed_rate"
    is_level = on is not None and table.column("lower").missing is not None
    across = (
        fields["expected_rate"] if on is None else fields["bin"] if is_level else table.numbers(on)
    )
    views = [(across, fields[name]) for name in (height, "band_high")]
    rows = canvas.thin(np.arange(len(table)), *views, apart=outside)
    fields["status"] = [_STATUS[flag] for flag in outside[rows].tolist()]
    x = _across(canvas, on, is_level, rows, fields)

    words = "Observed minus expected event rate" if residual else "Observed event rate"
    y = style.number(alt.Y, height, words)
    base = alt.Chart().encode(x=x)
    shade = canvas.colour() if canvas.has_models else alt.value(style.BAND)
    few = is_level or len(table) < _FEW_BINS * (canvas.series.max(initial=0) + 1)
    opacity = 0.2 if canvas.has_models else 0.4
    band = (
        base.mark_rule(strokeWidth=12, opacity=opacity) if few else base.mark_area(opacity=opacity)
    )
    layers = [band.encode(y=style.number(alt.Y, "band_low", words), y2="band_high:Q", color=shade)]
    if residual:
        layers.append(style.rule(y=0))
    elif on is None:
        layers.append(style.diagonal(float(fields["expected_rate"].max(initial=0))))
    else:
        expected = (
            base.mark_tick(size=18) if few else base.mark_line(strokeDash=[4, 3], strokeWidth=1)
        )
        colour = shade if canvas.has_models else alt.value(style.GREY)
        layers.append(expected.encode(y=style.number(alt.Y, "expected_rate", words), color=colour))

    marks = style.status(*_STATUS) | ({"color": shade} if canvas.has_models else {})
    tips = style.tooltips({"label": on} if on is not None else {})
    tips += style.number_tooltips("n", "observed", "expected", "expected_rate", "residual", "z")
    points = base.mark_point(filled=True, size=45, opacity=0.9).encode(y=y, tooltip=tips, **marks)
    chart = canvas.compose([*layers, points])
    name = "Binned residuals" if residual else "Calibration"
    heading = name if on is None else f"{name} by {on}"
    reading = "Above the line" if residual or on is None else "Above the expected rate"
    note = f"{reading}, the model underpredicts. Shaded: the range that chance explains."
    return canvas.finish(chart, canvas.data(rows, fields), style.title(heading, note))


def _across(canvas: Canvas, on: Label, is_level: bool, rows: Array, fields: dict[str, Any]) -> Any:
    """The x channel. Adds the fields that it reads."""
    if on is None:
        return style.number(alt.X, "expected_rate", "Mean predicted probability")
    column, words = canvas.table.column(on), style.plain(on)
    fields["label"] = canvas.words(on, rows)
    if is_level:
        fields["label_order"] = canvas.rank(on)
        long = sum(map(len, set(fields["label"]))) > (70 if canvas.groups < 2 else 40)
        axis = style.axis(labelAngle=-45 if long else 0, labelOverlap=True, tickCount=alt.Undefined)
        return alt.X("label:N", title=words, sort=style.in_order("label"), axis=axis)
    if column.kind != "time":
        fields["on"] = canvas.table.numbers(on)
        return style.number(alt.X, "on", words, zero=False)
    ticks = column.values.view(column.tick)
    if ticks.dtype.kind == "m":
        fields["on"] = ticks / np.timedelta64(1, "D")
        return style.number(alt.X, "on", f"{words} (days)", zero=False)
    fields["on"] = (ticks - np.datetime64(0, "s")) / np.timedelta64(1, "ms")
    words += " (UTC)" * bool(column.zone)
    return alt.X("on:T", title=words, scale=alt.Scale(type="utc", padding=12), axis=style.axis())
