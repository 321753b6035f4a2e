"""Charts of `compare`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart

_MEASURES = {
    "auc": "AUC (higher is better)",
    "brier": "Brier score (lower is better)",
    "log_loss": "Log loss (lower is better)",
}


def formulas(canvas: Canvas) -> Any:
    rows = np.arange(len(canvas.table))
    fields: dict[str, Any] = canvas.numbers("delta_aic", "n_parameters", "auc", "lr_p_value")
    tips = style.tooltips({"line": "model"}) + style.number_tooltips(*fields)
    fields |= {"line": canvas.words("model", rows), "line_order": rows.tolist()}
    fields["label"] = [
        f"{gap:,.1f}" if np.isnan(p) else f"{gap:,.1f} ({style.p_words(p)})"
        for gap, p in zip(fields["delta_aic"], fields["lr_p_value"], strict=True)
    ]
    room = 1.45 * float(np.nan_to_num(fields["delta_aic"]).max(initial=2))
    x = style.number(alt.X, "delta_aic", "AIC above the lowest", domain=[0, room], padding=8)
    base = alt.Chart().encode(x=x, y=style.lines("line"))
    layers = [
        base.mark_rule(color=style.BAND, strokeWidth=2).encode(x2=alt.datum(0)),
        base.mark_point(filled=True, size=60, opacity=1, color=style.BLUE).encode(tooltip=tips),
        base.mark_text(align="left", dx=9, fontSize=11).encode(text="label:N"),
    ]
    note = "Lower is better. A p-value tests a model against the one above it, if they are nested."
    chart = canvas.compose(layers, 380, alt.Step(26))
    return canvas.finish(chart, canvas.data(rows, fields), style.title("Models by AIC", note))


def scores(canvas: Canvas) -> Any:
    """A panel for each measure. Groups are lines, so that their differences can be compared."""
    table, every = canvas.table, np.arange(len(canvas.table))
    known = {
        name: ~np.isnan(table.numbers(f"{name}_diff"))
        for name in _MEASURES
        if f"{name}_diff_high" in table.names
    }
    compared = np.any(list(known.values()), axis=0)
    rows, measures = every[compared], [name for name in known if known[name].any()] or ["auc"]
    ends = "diff", "diff_low", "diff_high", "p_value"
    fields: dict[str, Any] = canvas.numbers(*(f"{m}_{end}" for m in measures for end in ends))
    words = zip(table.captions(canvas.by, rows), canvas.words("model", rows), strict=True)
    fields["line"] = [f"{group}: {model}" if group else model for group, model in words]
    fields["line_order"] = rows.tolist()

    def panel(name: str) -> Any:
        def x(end: str) -> Any:
            channel = style.number(alt.X, f"{name}_{end}", _MEASURES[name], padding=10)
            return channel.axis(style.axis(tickCount=4, format="~g"))

        base = alt.Chart().encode(y=style.lines("line", labels=name == measures[0]))
        tips = style.number_tooltips(*(f"{name}_{end}" for end in ends))
        interval = base.mark_rule(color=style.BLUE, strokeWidth=1.5)
        point = base.mark_point(filled=True, size=55, opacity=1, color=style.BLUE, shape="square")
        chart: Any = alt.layer(
            style.rule(x=0),
            interval.encode(x=x("diff_low"), x2=f"{name}_diff_high:Q"),
            point.encode(x=x("diff"), tooltip=tips),
        ).properties(width=190 if len(measures) > 1 else 380, height=alt.Step(26))
        chart.data = alt.Undefined
        return chart

    first = set(canvas.words("model", every[~compared]))
    heading = f"Difference from {first.pop() if len(first) == 1 else 'the first model'}"
    title = style.title(heading, "On the same subjects, with paired confidence intervals.")
    chart = alt.concat(*map(panel, measures), spacing=22).resolve_scale(y="shared")
    return canvas.finish(chart, canvas.data(rows, fields), title)


FORMULAS = Chart("model n_parameters auc delta_aic lr_p_value", {"compare": formulas})
SCORES = Chart("model auc_diff auc_diff_low auc_diff_high auc_p_value", {"compare": scores})
