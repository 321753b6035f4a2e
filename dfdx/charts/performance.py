"""Charts of `metrics` and `validate`: a panel for each measure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array

# The title of each measure, and its value for a calibrated model.
_MEASURES = {
    "auc": ("AUC", np.nan),
    "brier": ("Brier score", np.nan),
    "log_loss": ("Log loss", np.nan),
    "nagelkerke": ("Nagelkerke's R²", np.nan),
    "oe_ratio": ("Observed / expected", 1),
    "calibration_intercept": ("Calibration intercept", 0),
    "calibration_slope": ("Calibration slope", 1),
}
_MOST_LINES = 60
_PANEL = 170  # pixels
_IDEAL = "Dashed: a calibrated model."


def metrics(canvas: Canvas) -> Any:
    table = canvas.table

    def numbers(name: str) -> Array:
        return table.numbers(name) if name in table.names else np.full(len(table), np.nan)

    shown = [name for name in ("oe_ratio", "calibration_slope") if f"{name}_low" in table.names]
    shown = [name for name in ["auc", "brier", *shown] if np.isfinite(numbers(name)).any()]
    dates = [name for name in canvas.by if table.kind(name) == "time"]
    over_time = len(dates) == 1 and len(np.unique(canvas.rank(dates[0]))) > 2
    rows, cut = (np.arange(len(table)), "") if over_time else _largest(canvas, numbers("n"))
    data = []
    for name in shown or ["auc"]:
        fields: dict[str, Any] = {"value": numbers(name)}
        fields |= {end: numbers(f"{name}_{end}") for end in ("low", "high")}
        if over_time:
            others = [key for key in canvas.keys if key != dates[0]]
            fields["date"] = [_instant(day) for day in table.labels(dates[0], rows)]
            fields["series"] = _labels(canvas, others, rows)
        data += _records(canvas, rows, [name] * len(rows), fields)
    notes = [_IDEAL] if {"oe_ratio", "calibration_slope"} & {*shown} else []
    title = style.title("Performance", " ".join(["With confidence intervals.", *notes]), cut)
    if over_time:
        return canvas.finish(_over_time(dates[0], len(canvas.keys) > 1), data, title)
    return canvas.finish(_forest(canvas, []), data, title)


def validate(canvas: Canvas) -> Any:
    table = canvas.table
    rows, cut = _largest(canvas, np.zeros(len(table)))
    rows = rows[np.isin(canvas.words("metric", rows), list(_MEASURES))]
    names = {"value": "corrected", "low": "conf_low", "high": "conf_high", "apparent": "apparent"}
    fields = {field: table.numbers(name) for field, name in names.items()}
    data = _records(canvas, rows, canvas.words("metric", rows), fields)
    apparent = alt.Chart().mark_point(size=55, strokeWidth=1.5, opacity=1, fill="white")
    notes = "Squares: corrected, with confidence intervals. Circles: apparent.", _IDEAL
    title = style.title("Performance corrected for optimism", " ".join(notes), cut)
    return canvas.finish(_forest(canvas, [(apparent, "apparent")]), data, title)


def _instant(day: object) -> float | None:
    """In milliseconds, by the column's own clock."""
    return None if day is None else float(np.datetime64(str(day)[:19], "ms").astype(float))


def _largest(canvas: Canvas, size: Array) -> tuple[Array, str]:
    """The rows of the groups that there is room for, and a note."""
    if canvas.groups <= _MOST_LINES:
        return np.arange(len(size)), ""
    totals = np.bincount(canvas.group, np.nan_to_num(size))
    kept = np.isin(canvas.group, np.argsort(-totals, kind="stable")[:_MOST_LINES])
    which = "largest" if totals.any() else "first"
    return np.flatnonzero(kept), f"The {which} {_MOST_LINES} of {canvas.groups:,} groups."


def _labels(canvas: Canvas, keys: Sequence[Any], rows: Array) -> list[str]:
    return canvas.words(keys[0], rows) if len(keys) == 1 else canvas.table.captions(keys, rows)


def _records(
    canvas: Canvas, rows: Array, measures: Sequence[str], fields: Mapping[str, Any]
) -> list[dict[str, Any]]:
    order = list(_MEASURES)
    more = {
        "measure": [_MEASURES[name][0] for name in measures],
        "measure_order": [order.index(name) for name in measures],
        "ideal": [None if np.isnan(v := _MEASURES[name][1]) else v for name in measures],
        "line": _labels(canvas, canvas.by or canvas.keys, rows),
        "line_order": rows.tolist(),
        "figures": _figures(measures, *(fields[name][rows] for name in ("value", "low", "high"))),
    }
    return canvas.data(rows, {**fields, **more})


def _figures(measures: Sequence[str], value: Array, low: Array, high: Array) -> list[str]:
    """Each measure has the decimals that its usual interval calls for."""
    decimals = {}
    for name in set(measures):
        widths = (high - low)[np.equal(measures, name) & (high > low)]
        usual = np.median(widths) if len(widths) else 0.05
        decimals[name] = int(np.clip(1 - np.floor(np.log10(usual)), 2, 6))

    def words(name: str, *numbers: float) -> str:
        middle, *ends = (f"{x:z,.{decimals[name]}f}".replace("-", "−") for x in numbers)
        if not np.isfinite(numbers).all():
            return middle if np.isfinite(numbers[0]) else ""
        return f"{middle} ({ends[0]} to {ends[1]})"

    return [words(*row) for row in zip(measures, value, low, high, strict=True)]


def _ideal() -> Any:
    line = alt.Chart().transform_aggregate(ideal="max(ideal)")
    return line.mark_rule(color=style.GREY, strokeDash=[4, 3])


def _panels(layers: Sequence[Any], free: str, **size: Any) -> Any:
    header = alt.Header(labelFontSize=12, title=None, labelPadding=4)
    facet = alt.Facet("measure:N", sort=style.in_order("measure"), header=header)
    chart: Any = alt.layer(*layers).properties(**size)
    chart = chart.facet(facet, data={"values": []}, columns=2)
    chart.data = alt.Undefined
    return chart.resolve_scale(**{free: "independent"})


def _along(channel: Any, field: str) -> Any:
    scale = alt.Scale(zero=False, padding=8)
    axis = style.axis(tickCount=4, labelFlush=False, labelOverlap=True, labelSeparation=8)
    return channel(field, type="quantitative", title=None, scale=scale, axis=axis)


def _forest(canvas: Canvas, more: Sequence[tuple[Any, str]]) -> Any:
    """`more` are further marks, each with the field that places it."""
    name = style.plain(canvas.by[0]) if len(canvas.by) == 1 else None
    axis = style.axis(labelLimit=260, grid=True, tickCount=alt.Undefined, ticks=False, domain=False)
    place: dict[str, Any] = {
        "y": alt.Y("line:N", title=name, sort=style.in_order("line"), axis=axis),
        "color": canvas.colour() if canvas.by else alt.value(style.BLUE),
    }
    if canvas.has_models and canvas.by:
        place["yOffset"] = alt.YOffset("model:N", sort=style.in_order("model"))
    base = alt.Chart().encode(**place)
    points = base.mark_point(shape="square", filled=True, size=50, opacity=1)
    layers = [
        _ideal().encode(x=_along(alt.X, "ideal")),
        base.mark_rule(strokeWidth=1.5).encode(x=_along(alt.X, "low"), x2="high:Q"),
        *(mark.encode(x=_along(alt.X, field), **place) for mark, field in more),
        points.encode(
            x=_along(alt.X, "value"), tooltip=style.number_tooltips("value", "low", "high")
        ),
        base.mark_text(align="left", fontSize=11).encode(
            x=alt.value(_PANEL + 8), text="figures:N", color=alt.value("black")
        ),
    ]
    return _panels(layers, "x", width=_PANEL, height=alt.Step(14 if len(place) > 2 else 24))


def _over_time(name: object, has_series: bool) -> Any:
    x = alt.X("date:T", title=style.plain(name), axis=style.axis(), scale=alt.Scale(type="utc"))
    colour: Any = alt.value(style.BLUE)
    if has_series:
        colour = alt.Color("series:N", scale=alt.Scale(range=style.PALETTE), legend=style.legend())
    base = alt.Chart().encode(x=x, color=colour)
    tips = style.tooltips({"group": "group"}) + style.number_tooltips("value", "low", "high")
    layers = [
        base.mark_area(opacity=0.18).encode(y=_along(alt.Y, "low"), y2="high:Q"),
        _ideal().encode(y=_along(alt.Y, "ideal")),
        base.mark_line(strokeWidth=1.5).encode(y=_along(alt.Y, "value")),
        base.mark_point(filled=True, size=14).encode(y=_along(alt.Y, "value"), tooltip=tips),
    ]
    return _panels(layers, "y", width=330, height=150)


METRICS = Chart("auc auc_low auc_high", {"metrics": metrics}, colours_models=True, facets=False)
_CORRECTED = "metric apparent corrected conf_low conf_high"
VALIDATE = Chart(_CORRECTED, {"validate": validate}, facets=False)
