"""Charts of `roc` and `reliability`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart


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
    chart = canvas.compose([style.diagonal(1), curve], 320, 320)
    title = style.title("ROC curve", "Dashed: a model that ranks by chance.")
    return canvas.finish(chart, canvas.data(rows, fields), title)


def reliability(canvas: Canvas) -> Any:
    fields = canvas.numbers(
        "lower", "upper", "n", "expected_rate", "calibrated", "band_low", "band_high"
    )
    rows = canvas.thin(
        np.arange(len(canvas.table)), (fields["expected_rate"], fields["calibrated"])
    )

    def x(field: str) -> Any:
        return style.number(alt.X, field, "Predicted probability")

    def y(field: str) -> Any:
        return style.number(alt.Y, field, "Event rate (isotonic fit)")

    colour = canvas.colour()
    shade = colour if canvas.has_models else alt.value(style.BAND)
    band = alt.Chart().mark_area(opacity=0.2 if canvas.has_models else 0.4)
    steps = (
        alt.Chart().transform_fold(["lower", "upper"], as_=["end", "p"]).mark_line(strokeWidth=2)
    )
    tips = style.number_tooltips("lower", "upper", "n", "calibrated")
    centres = alt.Chart().mark_point(filled=True, size=14, opacity=1)
    layers = [
        band.encode(x=x("expected_rate"), y=y("band_low"), y2="band_high:Q", color=shade),
        style.diagonal(float(fields["upper"].max(initial=0))),
        steps.encode(x=x("p"), y=y("calibrated"), color=colour),
        centres.encode(x=x("expected_rate"), y=y("calibrated"), color=colour, tooltip=tips),
    ]
    note = "Shaded: where a calibrated model's curve would lie."
    chart = canvas.compose(layers, 320, 320)
    return canvas.finish(chart, canvas.data(rows, fields), style.title("Reliability curve", note))


ROC = Chart("threshold fpr tpr", {"roc": roc}, colours_models=True)
_STEPS = "lower upper n expected_rate calibrated band_low band_high"
RELIABILITY = Chart(_STEPS, {"reliability": reliability}, colours_models=True)
