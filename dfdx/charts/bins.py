"""Charts of `binned`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label

_STATUS = "Inside the band", "Outside the band"
_FEW_BINS = 8
_POINT: dict[str, Any] = {"filled": True, "size": 45, "opacity": 0.9}
_GAP = 42  # pixels from the frame to the bin of missing values


def binned(canvas: Canvas, kind: str) -> Any:
    table, on = canvas.table, canvas.on
    fields: dict[str, Any] = canvas.numbers(
        "bin", "n", "observed", "expected", "observed_rate", "expected_rate", "residual", "z"
    )
    residual, outside = kind == "residual", table.flags("outside")
    centre = 0 if residual else fields["expected_rate"]
    fields |= {name: centre + table.numbers(name) for name in ("band_low", "band_high")}
    height = "residual" if residual else "observed_rate"
    is_level = on is not None and bool(np.isnan(table.numbers("lower")).all())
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
    if "lacks" in fields:
        base = base.transform_filter("!datum.lacks")
    shade = canvas.colour() if canvas.has_models else alt.value(style.BAND)
    few = is_level or len(table) < _FEW_BINS * (canvas.series.max(initial=0) + 1)
    opacity = 0.2 if canvas.has_models else 0.4
    band = (
        base.mark_rule(strokeWidth=12, opacity=opacity) if few else base.mark_area(opacity=opacity)
    )
    limits = {"y": style.number(alt.Y, "band_low", words), "y2": "band_high:Q", "color": shade}
    layers = [band.encode(**limits)]
    if residual:
        layers.append(style.rule(y=0))
        reference = {"y": alt.datum(0), "color": alt.value(style.GREY)}
    elif on is None:
        layers.append(style.diagonal(float(fields["expected_rate"].max(initial=0))))
    else:
        expected = (
            base.mark_tick(size=18, orient="horizontal")
            if few
            else base.mark_line(strokeDash=[4, 3], strokeWidth=1)
        )
        colour = shade if canvas.has_models else alt.value(style.GREY)
        reference = {"y": style.number(alt.Y, "expected_rate", words), "color": colour}
        layers.append(expected.encode(**reference))

    marks = style.status(*_STATUS) | ({"color": shade} if canvas.has_models else {})
    tips = style.tooltips({"label": on} if on is not None else {})
    tips += style.number_tooltips("n", "observed", "expected", "expected_rate", "residual", "z")
    marks |= {"y": y, "tooltip": tips}
    layers.append(base.mark_point(**_POINT).encode(**marks))
    if "lacks" in fields:  # beyond the frame, where no value of the axis can be read into it
        apart = alt.Chart().transform_filter("datum.lacks").encode(x=alt.value("width"))
        label = apart.transform_aggregate(rows="count()").encode(y=alt.value(0))
        layers += [
            apart.mark_rule(strokeWidth=12, opacity=opacity, xOffset=_GAP).encode(**limits),
            apart.mark_tick(size=18, orient="horizontal", xOffset=_GAP).encode(**reference),
            apart.mark_point(**_POINT, xOffset=_GAP).encode(**marks),
            label.mark_text(text="missing", dx=_GAP, dy=-8),
        ]
    chart = canvas.compose(layers)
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
    values = canvas.table.numbers(on)
    channel = style.number(alt.X, "on", words, zero=False, padding=12)
    if column.kind == "time":
        tick = np.ones((), f"m8[{np.datetime_data(column.tick)[0]}]")
        if np.dtype(column.tick).kind == "m":
            values = values * (tick / np.timedelta64(1, "D"))
            channel = style.number(alt.X, "on", f"{words} (days)", zero=False, padding=12)
        else:
            values = values * (tick / np.timedelta64(1, "ms"))
            words, scale = (
                f"{words} (UTC)" if column.zone else words,
                alt.Scale(type="utc", padding=12),
            )
            channel = alt.X("on:T", title=words, scale=scale, axis=style.axis())
    if column.missing is not None:
        fields["lacks"] = column.missing
    fields["on"] = values
    return channel


CHART = Chart(
    "bin n observed expected observed_rate expected_rate residual z band_low band_high outside",
    {kind: partial(binned, kind=kind) for kind in ("residual", "calibration")},
    colours_models=True,
)
