"""Charts with a line for each term: `dfbeta` and `sensitivity`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas, pinned
from dfdx.charts.forest import strongest_lines
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array


def _strongest(canvas: Canvas, effect: Array) -> tuple[Array, str]:
    rows = np.flatnonzero(~np.isnan(effect))
    shown, note = strongest_lines(canvas.rank("term")[rows], np.abs(effect[rows]))
    return rows[shown], note


def dfbeta(canvas: Canvas) -> Any:
    fields: dict[str, Any] = canvas.numbers("pattern", "dfbeta", "dfbetas")
    shift = fields["dfbetas"]
    rows, cut = _strongest(canvas, shift)
    large, states = np.abs(shift) > 1, ("Within one standard error", "More than one")
    rows = np.sort(canvas.thin(rows, (shift, canvas.rank("term")), apart=large))
    fields["status"] = [states[flag] for flag in large[rows].tolist()]
    fields |= {"term": canvas.words("term", rows), "term_order": rows.tolist()}
    base = alt.Chart().encode(y=style.lines("term"))
    points = base.mark_point(filled=True, size=35, opacity=0.55).encode(
        x=style.number(
            alt.X, "dfbetas", "Estimate with the pattern minus without (standard errors)"
        ),
        tooltip=style.number_tooltips("pattern", "dfbeta", "dfbetas"),
        **style.status(*states),
    )
    chart = canvas.compose([style.rule(x=0), points], 380, alt.Step(26))
    title = style.title("Pull of each covariate pattern on the coefficients", cut)
    return canvas.finish(chart, canvas.data(rows, fields), title)


def sensitivity(canvas: Canvas) -> Any:
    fields: dict[str, Any] = canvas.numbers(
        "pattern", "estimate", "estimate_without", "percent_change"
    )
    fields["shown"] = change = pinned(fields["percent_change"])
    rows, cut = _strongest(canvas, change)
    joint, states = np.isnan(fields["pattern"]), ("Without one pattern", "Without all of them")
    rows = np.sort(canvas.thin(rows, (change, canvas.rank("term")), apart=joint))
    fields["status"] = [states[flag] for flag in joint[rows].tolist()]
    fields |= {"term": canvas.words("term", rows), "term_order": rows.tolist()}
    base = alt.Chart().encode(y=style.lines("term"))
    points = base.mark_point(filled=True, size=50, opacity=0.7).encode(
        x=style.number(alt.X, "shown", "Change in the coefficient (% of its size)"),
        tooltip=style.number_tooltips("pattern", "estimate", "estimate_without", "percent_change"),
        **style.status(*states),
    )
    chart = canvas.compose([style.rule(x=0), points], 380, alt.Step(26))
    is_pinned = np.isinf(fields["percent_change"]).any()
    infinite = "Infinite changes are drawn at the edge." if is_pinned else ""
    which = "All of them: those chosen, or else the outliers and influential patterns."
    title = style.title("Coefficients after leaving patterns out", which, cut, infinite)
    return canvas.finish(chart, canvas.data(rows, fields), title)


DFBETA = Chart("pattern term dfbeta dfbetas", {"dfbeta": dfbeta})
_REFITS = "pattern term estimate estimate_without percent_change"
SENSITIVITY = Chart(_REFITS, {"sensitivity": sensitivity})
