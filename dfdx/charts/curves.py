"""Charts of `roc` and `reliability`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas, Records
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array
from dfdx.kernels.numbering import members

_BARS, _BAR_PIXELS, _MIDLINE = 50, 22, -28
_FEW_SCORES = 8  # too few for a line alone to show where they lie


def roc(canvas: Canvas) -> Any:
    fields = canvas.numbers("threshold", "fpr", "tpr")
    fpr, tpr = fields["fpr"], fields["tpr"]
    fields["along"] = fpr + tpr
    rows = canvas.thin(
        np.flatnonzero(~np.isnan(fields["along"])), (fpr, tpr), (fields["along"], tpr)
    )
    curve = (
        alt.Chart()
        .mark_line(strokeWidth=2, strokeJoin="round")
        .encode(
            x=style.number(alt.X, "fpr", "False positive rate (1 − specificity)", domain=[0, 1]),
            y=style.number(alt.Y, "tpr", "True positive rate (sensitivity)", domain=[0, 1]),
            order="along:Q",
            color=canvas.colour(),
            tooltip=style.number_tooltips("threshold", "fpr", "tpr"),
        )
    )
    corner = _side(canvas) - 8
    area = alt.Chart().transform_filter("datum.area").mark_text(align="right", baseline="bottom")
    area = area.encode(
        x=alt.value(corner),
        y=alt.value({"expr": f"{corner} - 15 * datum.line"}),
        text="area:N",
        color=canvas.colour(),
    )
    chart = _square(canvas, [style.diagonal(1), curve, area])
    title = style.title("ROC curve", "Dashed: a model that ranks by chance.")
    return canvas.finish(chart, canvas.data(rows, fields | _areas(canvas, rows, fpr, tpr)), title)


def _areas(canvas: Canvas, rows: Array, fpr: Array, tpr: Array) -> dict[str, Any]:
    """The AUC of each curve that runs from corner to corner, beside one of its `rows`."""
    words: list[str | None] = [None] * len(rows)
    line, lines = np.zeros(len(fpr), int), np.zeros(canvas.groups, int)
    for place in np.sort(np.unique(canvas.series[rows], return_index=True)[1])[::-1]:
        own = np.flatnonzero(canvas.series == canvas.series[rows[place]])
        own = own[np.argsort(fpr[own] + tpr[own], kind="stable")]
        if (fpr[own] + tpr[own])[[0, -1]].tolist() == [0, 2]:
            words[place] = f"AUC {np.trapezoid(tpr[own], fpr[own]):.3f}"
            line[rows[place]] = lines[group := canvas.group[own[0]]]
            lines[group] += 1
    return {"area": words, "line": line}


def _square(canvas: Canvas, layers: Sequence[Any]) -> Any:
    return canvas.compose(layers, _side(canvas), _side(canvas))


def _side(canvas: Canvas) -> int:
    return 190 if canvas.groups > 1 else 320


def reliability(canvas: Canvas) -> Any:
    if {"conf_low", "conf_high", "observed"} <= {*canvas.table.names}:
        return _smooth(canvas)
    fields = canvas.numbers(
        "lower", "upper", "n", "expected_rate", "calibrated", "band_low", "band_high"
    )
    rows = canvas.thin(
        np.arange(len(canvas.table)), (fields["expected_rate"], fields["calibrated"])
    )
    top = _top(fields["upper"], fields["calibrated"])

    def x(field: str) -> Any:
        return style.number(alt.X, field, "Predicted probability", domain=[0, top])

    def y(field: str) -> Any:
        return style.number(alt.Y, field, "Event rate (isotonic fit)", domain=[0, top])

    colour = canvas.colour()
    steps = (
        alt.Chart().transform_fold(["lower", "upper"], as_=["end", "p"]).mark_line(strokeWidth=2)
    )
    tips = style.number_tooltips("lower", "upper", "n", "calibrated")
    centres = alt.Chart().mark_point(filled=True, size=14, opacity=1)
    layers = [
        _band(canvas).encode(x=x("expected_rate"), y=y("band_low"), y2="band_high:Q"),
        style.diagonal(top),
        steps.encode(x=x("p"), y=y("calibrated"), color=colour),
        centres.encode(x=x("expected_rate"), y=y("calibrated"), color=colour, tooltip=tips),
    ]
    note = "Shaded: where a calibrated model's curve would lie."
    if np.isnan(fields["band_high"]).all():
        note = "No band: too few clusters."
    title = style.title("Reliability curve", note)
    return canvas.finish(_square(canvas, layers), canvas.data(rows, fields), title)


def _band(canvas: Canvas) -> Any:
    shade = canvas.colour() if canvas.has_models else alt.value(style.BAND)
    band = alt.Chart().mark_area(opacity=0.2 if canvas.has_models else 0.4, clip=True)
    return band.encode(color=shade)


def _top(*values: Array) -> float:
    """A round end for both axes."""
    most = float(np.nanmax(np.concatenate(values), initial=1e-9))
    step = 10 ** np.floor(np.log10(most))
    return min(float(np.ceil(most / step) * step), 1.0)


def _smooth(canvas: Canvas) -> Any:
    names = "lower upper n observed expected_rate calibrated conf_low conf_high"
    fields = canvas.numbers(*names.split())
    risk, n = fields["expected_rate"], fields["n"]
    ends = [0.0, _top(fields["upper"], fields["calibrated"])]
    # Where most subjects would be squashed into a corner, both axes are logarithmic.
    is_log = n[risk < min(ends[1] / 20, 0.02)].sum() > 0.6 * n.sum() and (risk > 0).any()
    if is_log:  # they begin about where events do
        order = np.argsort(risk)[(risk == 0).sum() :]
        events = np.cumsum((fields["observed"] + n * risk)[order])
        least = risk[order][np.searchsorted(events, min(2, 0.02 * events[-1]))]
        ends[0] = float(10 ** np.floor(np.log10(min(least, ends[1] / 10))))
    scale: dict[str, Any] = {"domain": ends, "type": "log" if is_log else "linear", "nice": False}
    axis = style.axis()
    if is_log:
        powers = np.arange(np.log10(ends[0]), np.log10(ends[1]) + 1e-9)
        axis = style.axis(values=(10 ** powers[:: len(powers) // 7 + 1]).tolist(), format="~g")
    floor = np.where(risk == 0, ends[0], ends[0] / 10)  # on a log scale, 0 sits on the axis
    drawn = {"x": "expected_rate", "y": "calibrated", "low": "conf_low", "high": "conf_high"}
    fields |= {place: np.maximum(fields[name], floor) for place, name in drawn.items()}

    def at(channel: Any, field: str) -> Any:
        words = "Predicted probability" if channel is alt.X else "Observed event rate"
        words += " (log scale)" if is_log else ""
        return channel(field, type="quantitative", title=words, axis=axis, scale=alt.Scale(**scale))

    shown = np.flatnonzero((risk >= ends[0] / 2) | (risk == 0))
    rows = canvas.thin(shown, (risk, fields["calibrated"]))
    inner, certain = (
        alt.Chart().transform_filter(f"isValid(datum.n) && {test}(datum.upper % 1 > 0)")
        for test in ("", "!")
    )
    x, y, colour = at(alt.X, "x"), at(alt.Y, "y"), canvas.colour()
    limits = {"x": x, "y": at(alt.Y, "low"), "y2": "high:Q"}
    tips = style.number_tooltips("expected_rate", "calibrated", "conf_low", "conf_high", "n")
    layers = [
        _band(canvas).transform_filter("datum.upper % 1 > 0").encode(**limits),
        style.rule(x=ends[0], y=ends[0], x2=ends[1], y2=ends[1]),
        inner.mark_line(strokeWidth=2, clip=True).encode(x=x, y=y, color=colour),
        inner.mark_point(filled=True, opacity=int(len(rows) < _FEW_SCORES), clip=True).encode(
            x=x, y=y, color=colour, tooltip=tips
        ),
        certain.mark_rule(strokeWidth=2, clip=True).encode(color=colour, **limits),
        certain.mark_point(filled=True, opacity=1).encode(x=x, y=y, color=colour, tooltip=tips),
        *_spread_layers(canvas, at(alt.X, "from")),
    ]
    edges = (np.geomspace if is_log else np.linspace)(ends[0], ends[1], _BARS + 1)
    data = canvas.data(rows, fields) + _spread(canvas, fields, edges)
    band = "No band." if np.isnan(fields["conf_high"]).all() else "Shaded: its confidence band."
    notes = [
        f"{band} Dashed: a calibrated model.",
        "Bars: the spread of risk.",
    ]
    if (risk < ends[0]).any():
        notes[1] += " The first, cut to fit, has all lower risks too."
    return canvas.finish(_square(canvas, layers), data, style.title("Calibration curve", *notes))


def _spread(canvas: Canvas, fields: Mapping[str, Array], edges: Array) -> Records:
    """Histograms back to back above the frame, in pixels. Each outcome has its own scale."""
    bars: Records = []
    for own in members(canvas.series):
        own = own[np.argsort(fields["lower"][own])]
        # Each slice is spread evenly between its ends. The nudge keeps round scores off the edges.
        knots = np.column_stack([fields["lower"][own], fields["upper"][own]]).ravel() * (1 + 1e-9)
        events, heights = fields["observed"][own], []
        for count in (events, fields["n"][own] - events):
            running = np.cumsum(count)
            below = np.interp(edges, knots, np.column_stack([running - count, running]).ravel(), 0)
            within = np.diff(np.concatenate([[0], below[1:-1], running[-1:]]))
            tallest = within[int(knots[0] < edges[0]) :].max()
            heights.append(_BAR_PIXELS * np.minimum(within / max(tallest, 1e-300), 1))
        places = {"from": edges[:-1], "to": edges[1:]}
        places |= {"up": _MIDLINE - heights[0], "down": _MIDLINE + heights[1]}
        bars += canvas.data(own[:1].repeat(_BARS), {k: v.tolist() for k, v in places.items()})
    return bars


def _spread_layers(canvas: Canvas, x: Any) -> list[Any]:
    bars = alt.Chart().transform_filter("isValid(datum.up)")
    once, layers = alt.Chart().transform_aggregate(rows="count()"), []
    for field, words, side in (("up", "Events", -1), ("down", "Non-events", 1)):
        is_plain = side > 0 and not canvas.has_models
        layers += [
            bars.mark_rect(opacity=0.45 if canvas.has_models else 0.75).encode(
                x=x,
                x2="to:Q",
                y=alt.value({"expr": f"datum.{field}"}),
                y2=alt.value(_MIDLINE + side / 2),
                color=alt.value(style.GREY) if is_plain else canvas.colour(),
            ),
            once.mark_text(text=words, align="left", fontSize=10, color=style.GREY).encode(
                x=alt.value(_side(canvas) + 5), y=alt.value(_MIDLINE + 8 * side)
            ),
        ]
    return layers


ROC = Chart("threshold fpr tpr", {"roc": roc}, colours_models=True)
_STEPS = "lower upper n expected_rate calibrated band_low band_high"
RELIABILITY = Chart(_STEPS, {"reliability": reliability}, colours_models=True)
