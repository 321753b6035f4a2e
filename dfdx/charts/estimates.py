"""Charts with a line for each term: `dfbeta` and `sensitivity`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas, pinned
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array

_MOST_LINES = 60


def lines(canvas: Canvas, rows: Array, words: list[str], fields: dict[str, Any]) -> alt.Chart:
    """A chart with these labels down its side, in the table's order."""
    fields |= {"term": words, "term_order": rows.tolist()}
    axis = style.axis(
        labelLimit=260, grid=True, tickCount=alt.Undefined, ticks=False, labelPadding=6
    )
    return alt.Chart().encode(y=alt.Y("term:N", title=None, sort=style.in_order("term"), axis=axis))


def _strongest(canvas: Canvas, rows: Array, strength: Array) -> tuple[Array, str]:
    """The rows of the terms that matter most, if there are too many to read; and a note."""
    term = canvas.rank("term")[rows]
    if (count := len(np.unique(term))) <= _MOST_LINES:
        return rows, ""
    peak = np.zeros(term.max() + 1)
    np.maximum.at(peak, term, np.nan_to_num(np.abs(strength[rows])))
    shown = np.isin(term, np.argsort(-peak, kind="stable")[:_MOST_LINES])
    return rows[shown], f"The {_MOST_LINES} strongest of {count:,} terms."


def dfbeta(canvas: Canvas) -> Any:
    fields: dict[str, Any] = canvas.numbers("pattern", "dfbeta", "dfbetas")
    shift = fields["dfbetas"]
    rows, cut = _strongest(canvas, np.flatnonzero(~np.isnan(shift)), shift)
    large, states = np.abs(shift) > 1, ("Within one standard error", "More than one")
    rows = np.sort(canvas.thin(rows, (shift, canvas.rank("term")), apart=large))
    fields["status"] = [states[flag] for flag in large[rows].tolist()]
    base = lines(canvas, rows, canvas.words("term", rows), fields)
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
    rows, cut = _strongest(canvas, np.flatnonzero(~np.isnan(change)), change)
    joint, states = np.isnan(fields["pattern"]), ("Without one pattern", "Without all of them")
    rows = np.sort(canvas.thin(rows, (change, canvas.rank("term")), apart=joint))
    fields["status"] = [states[flag] for flag in joint[rows].tolist()]
    base = lines(canvas, rows, canvas.words("term", rows), fields)
    points = base.mark_point(filled=True, size=50, opacity=0.7).encode(
        x=style.number(alt.X, "shown", "Change in the coefficient (% of its size)"),
        tooltip=style.number_tooltips("pattern", "estimate", "estimate_without", "percent_change"),
        **style.status(*states),
    )
    chart = canvas.compose([style.rule(x=0), points], 380, alt.Step(26))
    infinite = "Infinite changes are drawn at the edge." * bool(
        np.isinf(fields["percent_change"]).any()
    )
    which = "All of them: those chosen, or else the outliers and influential patterns."
    title = style.title("Coefficients after leaving patterns out", which, cut, infinite)
    return canvas.finish(chart, canvas.data(rows, fields), title)


DFBETA = Chart("pattern term dfbeta dfbetas", {"dfbeta": dfbeta})
_REFITS = "pattern term estimate estimate_without percent_change"
SENSITIVITY = Chart(_REFITS, {"sensitivity": sensitivity})
