"""Charts of `thresholds`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array

_RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
_DASHES = [[1, 0], [7, 3], [2, 2], [8, 3, 2, 3]]
_FEW = 25  # thresholds, each of which gets a point


def _rows(canvas: Canvas, x: Array, *heights: Array) -> Array:
    return canvas.thin(np.flatnonzero(np.isfinite(x)), *((x, y) for y in heights))


def _across(threshold: Array, words: str) -> Any:
    if style.needs_log(threshold):
        return style.log_number(alt.X, "threshold", words, threshold, margin=1)
    return style.number(alt.X, "threshold", words, zero=False, nice=True)


def _line(canvas: Canvas, base: alt.Chart) -> Any:
    is_few = len(canvas.table) <= _FEW * (canvas.series.max(initial=0) + 1)
    point = {"size": 22, "clip": True} if is_few else False
    return base.mark_line(strokeWidth=2, strokeJoin="round", clip=True, point=point)


def decision(canvas: Canvas) -> Any:
    fields = canvas.numbers("threshold", "net_benefit", "net_benefit_all", "sensitivity", "ppv")
    benefit = fields["net_benefit"]
    if len(benefit) and np.isnan(benefit).all():  # scores that only rank have no net benefit
        return rates(canvas)
    rows = _rows(canvas, fields["threshold"], benefit)
    top = 1.05 * np.nan_to_num([benefit, fields["net_benefit_all"]]).max(initial=0) or 1.0
    # Harm falls without limit, so the axis stops a little below zero.
    bottom = np.clip(1.1 * np.nan_to_num(benefit).min(initial=0), -0.5 * top, -0.1 * top)

    def y(field: str) -> Any:
        words = "Net benefit"
        return style.number(alt.Y, field, words, domain=[bottom, top], nice=False)

    base = alt.Chart().encode(x=_across(fields["threshold"][rows], "Threshold probability"))
    everyone = base.mark_line(color=style.GREY, strokeWidth=1.2, clip=True)
    tips = style.number_tooltips(*fields)
    layers = [
        style.rule(y=0),
        everyone.encode(y=y("net_benefit_all")),
        _line(canvas, base).encode(y=y("net_benefit"), color=canvas.colour(), tooltip=tips),
    ]
    note = "Grey: act on everyone. Dashed: act on no one. The model helps where it is above both."
    title = style.title("Decision curve", note)
    return canvas.finish(canvas.compose(layers), canvas.data(rows, fields), title)


def rates(canvas: Canvas) -> Any:
    limits = [f"{name}_{end}" for name in _RATES for end in ("low", "high")]
    fields = canvas.numbers("threshold", *_RATES, *(n for n in limits if n in canvas.table.names))
    rows = _rows(canvas, fields["threshold"], fields["sensitivity"], fields["ppv"])
    base = (
        alt.Chart()
        .transform_fold(list(_RATES), as_=["key", "rate"])
        .transform_calculate(
            low="datum[datum.key + '_low']",
            high="datum[datum.key + '_high']",
            measure=f"{_RATES}[datum.key]",
        )
        .encode(x=_across(fields["threshold"][rows], "Threshold"))
    )

    def by_measure(channel: Any, values: list[Any]) -> Any:
        scale = alt.Scale(domain=list(_RATES.values()), range=values)
        return channel("measure:N", scale=scale, legend=style.legend(symbolType="stroke"))

    def y(field: str) -> Any:
        return style.number(alt.Y, field, "Rate", domain=[0, 1])

    colour = canvas.colour() if canvas.has_models else by_measure(alt.Color, style.PALETTE[:4])
    lines = _line(canvas, base).encode(
        y=y("rate"),
        color=colour,
        strokeDash=by_measure(alt.StrokeDash, _DASHES),
        tooltip=style.number_tooltips("threshold", *_RATES),
    )
    layers, note = [lines], "A score at or above the threshold is an alert."
    if not canvas.has_models:
        layers.insert(0, base.mark_area(opacity=0.14).encode(y=y("low"), y2="high:Q", color=colour))
        note += " Shaded: confidence intervals."
    title = style.title("Rates at each threshold", note)
    return canvas.finish(canvas.compose(layers), canvas.data(rows, fields), title)


def precision_recall(canvas: Canvas) -> Any:
    limits = [name for name in ("ppv_low", "ppv_high") if name in canvas.table.names]
    fields = canvas.numbers("threshold", "sensitivity", "ppv", *limits)
    tp, fp, fn, tn = canvas.numbers("tp", "fp", "fn", "tn").values()
    fields |= {"event_rate": (tp + fn) / (tp + fp + fn + tn), "along": fn + tn}
    rows = _rows(canvas, fields["ppv"], fields["sensitivity"])
    # With rare events even the best precision is small, and the last few alerts say little.
    top = min(1.15 * float(np.nan_to_num(fields["ppv"]).max(initial=0)), 1) or 1.0

    def y(field: str) -> Any:
        return style.number(alt.Y, field, "Precision (PPV)", domain=[0, top])

    x = style.number(alt.X, "sensitivity", "Recall (sensitivity)", domain=[0, 1])
    base, colour = alt.Chart().encode(x=x), canvas.colour()
    chance = alt.Chart().transform_aggregate(event_rate="max(event_rate)")
    tips = style.number_tooltips("threshold", "sensitivity", "ppv")
    layers = [
        chance.mark_rule(color=style.GREY, strokeDash=[4, 3]).encode(y=y("event_rate")),
        _line(canvas, base).encode(y=y("ppv"), order="along:Q", color=colour, tooltip=tips),
    ]
    note = "Dashed: the event rate."
    if len(limits) == 2 and not canvas.has_models:
        band = base.mark_area(color=style.BAND, opacity=0.4, clip=True)
        layers.insert(0, band.encode(y=y("ppv_low").stack(None), y2="ppv_high:Q"))
        note += " Shaded: the precision's confidence interval."
    title = style.title("Precision and recall", note)
    return canvas.finish(canvas.compose(layers, 320, 320), canvas.data(rows, fields), title)


def cost(canvas: Canvas) -> Any:
    if "cost" not in canvas.table.names:
        raise DfdxError("To draw the cost, give thresholds costs=, such as {'fp': 1, 'fn': 9}.")
    fields: dict[str, Any] = canvas.numbers("threshold", "cost", "sensitivity", "ppv")
    tips, threshold, costs = style.number_tooltips(*fields), fields["threshold"], fields["cost"]
    known = np.flatnonzero(np.isfinite(threshold + costs))
    known = known[np.argsort(costs[known], kind="stable")]
    cheapest = known[np.unique(canvas.series[known], return_index=True)[1]]
    rows = np.union1d(_rows(canvas, threshold, costs), cheapest)
    fields["cheapest"] = [f"{threshold[row]:.4g}" if row in cheapest else None for row in rows]
    y = style.number(alt.Y, "cost", "Mean cost of a subject", zero=False, padding=10)
    base = alt.Chart().encode(x=_across(threshold[rows], "Threshold"), y=y, color=canvas.colour())
    lowest = base.transform_filter("datum.cheapest")
    layers = [
        _line(canvas, base).encode(tooltip=tips),
        lowest.mark_rule(strokeDash=[2, 2]).encode(y2=alt.value(0)),
        lowest.mark_point(size=70, fill="white", opacity=1),
        lowest.mark_text(dy=-8, fontSize=11).encode(y=alt.value(0), text="cheapest:N"),
    ]
    title = style.title("Cost at each threshold", "The ring marks the cheapest on these subjects.")
    return canvas.finish(canvas.compose(layers), canvas.data(rows, fields), title)


def gains(canvas: Canvas) -> Any:
    """The cumulative accuracy profile of credit scoring."""
    fields = canvas.numbers("threshold", "sensitivity", "ppv")
    tp, fp, fn, tn = canvas.numbers("tp", "fp", "fn", "tn").values()
    fields["alert_rate"] = (tp + fp) / (tp + fp + fn + tn)
    rows = _rows(canvas, fields["alert_rate"], fields["sensitivity"])
    curve = _line(canvas, alt.Chart()).encode(
        x=style.number(alt.X, "alert_rate", "Share of subjects, riskiest first", domain=[0, 1]),
        y=style.number(alt.Y, "sensitivity", "Share of events among them", domain=[0, 1]),
        color=canvas.colour(),
        tooltip=style.number_tooltips(*fields),
    )
    chart = canvas.compose([style.diagonal(1), curve], 320, 320)
    title = style.title("Cumulative gains", "Dashed: a model that ranks by chance.")
    return canvas.finish(chart, canvas.data(rows, fields), title)


CHART = Chart(
    "threshold tp fp fn tn sensitivity specificity ppv npv net_benefit net_benefit_all",
    {draw.__name__: draw for draw in (decision, rates, precision_recall, gains, cost)},
    colours_models=True,
)
