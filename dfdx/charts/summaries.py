"""Charts with one number for each line: `gof` and `vif`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart

TEST_NAMES = {
    "pearson": "Pearson",
    "deviance": "deviance",
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "hosmer_lemeshow_large": "large-sample Hosmer-Lemeshow",
    "osius_rojek": "Osius-Rojek",
    "stukel": "Stukel",
    "sum_of_squares": "sum-of-squares",
    "link": "link",
    "spiegelhalter": "Spiegelhalter",
    "recalibration": "recalibration",
    "cumulative": "cumulative-residual",
}
_SMALLEST_P = 1e-4
_MOST_TERMS = 60
_POINT: dict[str, Any] = {"filled": True, "size": 60, "opacity": 1}


def gof(canvas: Canvas) -> Any:
    rows, fields = (
        np.arange(len(canvas.table)),
        dict[str, Any](canvas.numbers("statistic", "p_value")),
    )
    tips, states = style.number_tooltips(*fields), ("Not rejected", "Rejected at 5%")
    fields["status"] = [states[flag] for flag in (fields["p_value"] < 0.05).tolist()]
    names = [TEST_NAMES.get(test, test) for test in canvas.words("test", rows)]
    fields |= {"line": [name[:1].upper() + name[1:] for name in names], "line_order": rows.tolist()}
    x = style.log_number(alt.X, "p_value", "p-value", np.array([_SMALLEST_P, 1]), margin=1)
    marks = style.status(*states) | ({"color": canvas.colour()} if canvas.has_models else {})
    base = alt.Chart().encode(y=style.lines("line"))
    withheld = base.transform_filter("datum.p_value === null").encode(x=alt.value(6))
    layers = [
        style.rule(x=0.05),
        base.mark_point(**_POINT).encode(x=x, tooltip=tips, **marks),
        withheld.mark_text(text="withheld", align="left", color=style.GREY),
    ]
    note = f"Dashed: p = 0.05. A p-value under {_SMALLEST_P:g} lies on the left edge."
    chart = canvas.compose(layers, 380, alt.Step(24))
    return canvas.finish(chart, canvas.data(rows, fields), style.title("Tests of fit", note))


def vif(canvas: Canvas) -> Any:
    fields: dict[str, Any] = canvas.numbers("df", "gvif", "gvif_adjusted")
    tips, factor = style.number_tooltips(*fields), np.nan_to_num(fields["gvif_adjusted"])
    term = canvas.rank("term")
    worst_first = list(dict.fromkeys(term[np.argsort(-factor, kind="stable")].tolist()))
    rows = np.flatnonzero(np.isin(term, worst_first[:_MOST_TERMS]))
    fields |= {"line": canvas.words("term", rows), "line_order": rows.tolist()}
    top = float(factor.max(initial=2))
    x = style.number(alt.X, "gvif_adjusted", "Inflation of the standard error", domain=[1, top])
    base = alt.Chart().encode(x=x, y=style.lines("line"))
    layers = [
        base.mark_rule(color=style.BAND, strokeWidth=2).encode(x2=alt.datum(1)),
        base.mark_point(**_POINT, color=style.BLUE).encode(tooltip=tips),
    ]
    notes = ["It is 1 for a term that is unrelated to the others, and √VIF for one coefficient."]
    if len(worst_first) > _MOST_TERMS:
        notes.append(f"The {_MOST_TERMS} worst of {len(worst_first):,} terms.")
    chart = canvas.compose(layers, 380, alt.Step(22))
    return canvas.finish(chart, canvas.data(rows, fields), style.title("Collinearity", *notes))


GOF = Chart("test statistic p_value", {"gof": gof}, colours_models=True)
VIF = Chart("term df gvif gvif_adjusted", {"vif": vif})
