"""Charts of `binned`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.axes import across, is_of_days
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array

_STATUS = "Inside the band", "Outside the band", "No band: too few clusters"
_MOST_BARS = 60  # with more bins, their bands are joined into one area
_POINT: dict[str, Any] = {"filled": True, "size": 45, "opacity": 0.9}
_GAP = 42  # pixels from the frame to the bin of missing values
_WIDTH, _SQUARE, _WIDEST, _LEVEL = 460, 340, 1320, 12  # pixels
_RISK = "Mean predicted probability"


def binned(canvas: Canvas, kind: str) -> Any:
    table, on = canvas.table, canvas.on
    fields: dict[str, Any] = canvas.numbers(
        "bin", "n", "observed", "expected", "observed_rate", "expected_rate", "residual", "z"
    )
    residual, outside, risk = kind == "residual", table.flags("outside"), fields["expected_rate"]
    fields |= {n: (0 if residual else risk) + table.numbers(n) for n in ("band_low", "band_high")}
    height = "residual" if residual else "observed_rate"
    is_level = on is not None and bool(np.isnan(table.numbers("lower")).all())
    place = risk if on is None else fields["bin"] if is_level else table.numbers(on)
    views = [(place, np.nan_to_num(fields[name], posinf=0)) for name in (height, "band_high")]
    rows = canvas.thin(np.arange(len(table)), *views, apart=outside)
    untested = np.isnan(fields["band_high"])
    fields["status"] = [_STATUS[flag] for flag in np.where(untested, 2, outside)[rows].tolist()]

    reading = "Above the line" if residual or on is None else "Above the expected rate"
    notes = [f"{reading}, the model underpredicts."]
    if not untested.all():
        notes[0] += " Shaded: the range that chance explains."
    for name, words in (("band_low", "many"), ("band_high", "few")):
        if np.isinf(fields[name]).any():
            notes.append(f"The test is one-sided: only too {words} events count.")
    scale, ends = _residual_scale(fields) if residual else _rate_scale(fields, notes)
    fields |= {name: fields[name].clip(*ends) for name in ("band_low", "band_high")}

    levels = len(np.unique(canvas.rank(on))) if is_level else 0
    is_square = on is None and not residual
    is_wide = is_level and _LEVEL * levels > _WIDTH and not is_of_days(canvas)
    width = _SQUARE if is_square else min(_LEVEL * levels, _WIDEST) if is_wide else _WIDTH
    shown = width if is_wide or canvas.groups < 2 else 260
    if on is not None:
        x = across(canvas, is_level, rows, fields, shown)
        if not is_level and table.column(on).missing is not None:
            fields["lacks"] = table.column(on).missing
    elif is_square:
        x = scale(alt.X, "expected_rate", _RISK)
    elif style.needs_log(risk):
        x = style.log_number(alt.X, "expected_rate", _RISK, risk)
    else:
        is_lone = len(np.unique(risk)) < 2  # an axis without a span is labelled 0
        x = style.number(alt.X, "expected_rate", _RISK, zero=is_lone, nice=False, padding=14)

    def y(field: str) -> Any:
        words = "Observed minus expected event rate" if residual else "Observed event rate"
        return scale(alt.Y, field, words)

    base = alt.Chart().encode(x=x)
    if "lacks" in fields:
        base = base.transform_filter("!datum.lacks")
    shade = canvas.colour() if canvas.has_models else alt.value(style.BAND)
    bins = levels if is_level else int(np.bincount(canvas.series).max(initial=1))
    few = is_level or bins <= _MOST_BARS
    opacity, bar = 0.2 if canvas.has_models else 0.4, min(12, 0.7 * shown / max(bins, 1))
    band = (
        base.mark_rule(strokeWidth=bar, opacity=opacity) if few else base.mark_area(opacity=opacity)
    )
    limits = {"y": y("band_low"), "y2": "band_high:Q", "color": shade}
    layers = [band.encode(**limits)]
    if residual:
        layers.append(style.rule(y=0))
        reference = {"y": alt.datum(0), "color": alt.value(style.GREY)}
    elif on is None:
        layers.append(style.rule(x=ends[0], y=ends[0], x2=ends[1], y2=ends[1]))
    else:
        tick = base.mark_tick(size=1.4 * bar, thickness=1.5, orient="horizontal", opacity=1)
        line = tick if few else base.mark_line(strokeDash=[4, 3], strokeWidth=1)
        colour = shade if canvas.has_models else alt.value(style.GREY)
        reference = {"y": y("expected_rate"), "color": colour}
        layers.append(line.encode(**reference))

    marks = style.status(*_STATUS[: 3 if untested.any() else 2]) | (
        {"color": shade} if canvas.has_models else {}
    )
    tips = style.tooltips({"label": on} if on is not None else {})
    tips += style.number_tooltips("n", "observed", "expected", "expected_rate", "residual", "z")
    marks |= {"y": y(height), "tooltip": tips}
    on_top = base.transform_filter(f"datum.status == '{_STATUS[1]}'")
    below = base.transform_filter(f"datum.status != '{_STATUS[1]}'")
    layers += [each.mark_point(**_POINT).encode(**marks) for each in (below, on_top)]
    if "lacks" in fields:  # beyond the frame, where no value of the axis can be read into it
        apart = alt.Chart().transform_filter("datum.lacks").encode(x=alt.value("width"))
        label = apart.transform_aggregate(rows="count()").encode(y=alt.value(0))
        layers += [
            apart.mark_rule(strokeWidth=12, opacity=opacity, xOffset=_GAP).encode(**limits),
            apart.mark_tick(size=18, orient="horizontal", xOffset=_GAP).encode(**reference),
            apart.mark_point(**_POINT, xOffset=_GAP).encode(**marks),
            label.mark_text(text="missing", dx=_GAP, dy=-8),
        ]
    chart = canvas.compose(layers, width, _SQUARE if is_square else 290, is_wide)
    name = "Binned residuals" if residual else "Calibration"
    title = style.title(name if on is None else f"{name} by {on}", *notes)
    return canvas.finish(chart, canvas.data(rows, fields), title)


Scale = tuple[Callable[[Any, str, str], Any], tuple[float, float]]  # a channel's maker; its ends


def _finite(fields: dict[str, Any], names: str) -> Array:
    values = np.concatenate([fields[name] for name in names.split()])
    return values[np.isfinite(values)]


def _rate_scale(fields: dict[str, Any], notes: list[str]) -> Scale:
    values = _finite(fields, "observed_rate expected_rate band_high")
    # The band of one small grade can squash the others as much as its rate can.
    if not style.needs_log(np.append(fields["expected_rate"], values.max(initial=0))):
        ends = 0.0, min(1.04 * float(values.max(initial=0)), 1) or 1.0
        return partial(style.number, domain=ends, nice=False, padding=0), ends
    if (fields["observed_rate"] == 0).any():
        notes.append("A bin without events lies on the lower edge.")
    values = values[values > 0]
    ends = float(values.min() / 2), min(float(1.3 * values.max()), 1)
    return partial(style.log_number, values=np.array(ends), margin=1), ends


def _residual_scale(fields: dict[str, Any]) -> Scale:
    values = _finite(fields, "residual band_low band_high")
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    usual = float(np.median(np.abs(values))) if len(values) else 0.0
    if not 0 < 15 * usual < max(-low, high):
        margin = 0.05 * (high - low) or 0.1
        ends = low - margin, high + margin
        return partial(style.number, domain=ends, nice=False), ends
    # A few small bins would flatten the rest, so the scale is logarithmic beyond the usual size.
    least, ends = 10 ** np.floor(np.log10(usual)), (1.3 * low - usual, 1.3 * high + usual)
    steps = np.outer(
        10.0 ** np.arange(12), [1, 3] if max(-low, high) < 100 * usual else [1]
    ).ravel()
    sizes = [float(f"{size:.0e}") for size in least * steps if size >= usual / 2]
    ticks = [
        tick
        for tick in sorted([0, *sizes, *np.negative(sizes).tolist()])
        if ends[0] <= tick <= ends[1]
    ]

    def channel(kind: Any, field: str, words: str) -> Any:
        scale = {"type": "symlog", "constant": usual, "domain": ends, "nice": False}
        axis = style.axis(values=ticks, format="~g", tickCount=alt.Undefined)
        return style.number(
            kind, field, f"{words.removesuffix(' event rate')} (compressed scale)", **scale
        ).axis(axis)

    return channel, ends


CHART = Chart(
    "bin n observed expected observed_rate expected_rate residual z band_low band_high outside",
    {kind: partial(binned, kind=kind) for kind in ("residual", "calibration")},
    colours_models=True,
)
