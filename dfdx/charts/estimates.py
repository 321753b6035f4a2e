"""Charts with a line for each term: `dfbeta`, `sensitivity` and `scan`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas, pinned
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array

_MOST_LINES = 60
_MOST_FINDINGS = 20


def _lines(canvas: Canvas, rows: Array, words: list[str], fields: dict[str, Any]) -> alt.Chart:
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
    base = _lines(canvas, rows, canvas.words("term", rows), fields)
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
    base = _lines(canvas, rows, canvas.words("term", rows), fields)
    points = base.mark_point(filled=True, size=50, opacity=0.7).encode(
        x=style.number(alt.X, "shown", "Change in the coefficient (% of its size)"),
        tooltip=style.number_tooltips("pattern", "estimate", "estimate_without", "percent_change"),
        **style.status(*states),
    )
    chart = canvas.compose([style.rule(x=0), points], 380, alt.Step(26))
    infinite = "Infinite changes are drawn at the edge." * bool(
        np.isinf(fields["percent_change"]).any()
    )
    title = style.title("Coefficients after leaving patterns out", cut, infinite)
    return canvas.finish(chart, canvas.data(rows, fields), title)


def scan(canvas: Canvas) -> Any:
    table = canvas.table
    fields: dict[str, Any] = canvas.numbers("p_value", "p_adjusted", "observed", "expected")
    tested = np.flatnonzero(~np.isnan(fields["p_value"]))
    place = np.zeros(len(table), int)
    for series in np.unique(canvas.series[tested]):
        own = tested[canvas.series[tested] == series]
        place[own] = np.arange(len(own))
    rows = tested[place[tested] < _MOST_FINDINGS]
    fields["evidence"] = -np.log10(np.maximum(fields["p_adjusted"], 1e-300)) + 0.0
    states = "Not flagged", "Flagged"
    fields["status"] = [states[flag] for flag in table.flags("flagged")[rows].tolist()]
    fields |= {name: canvas.words(name, rows) for name in ("segment", "suggestion")}
    names = zip(table.labels("column", rows), table.labels("other", rows), strict=True)
    base = _lines(canvas, rows, [a if b is None else f"{a} × {b}" for a, b in names], fields)

    x = style.number(
        alt.X, "evidence", "Evidence of misfit (−log10 of the adjusted p-value)", type="sqrt"
    )
    marks = style.status(*states) | ({"color": canvas.colour()} if canvas.has_models else {})
    tips = style.tooltips({name: name for name in ("segment", "suggestion")})
    tips += style.number_tooltips("observed", "expected", "p_value", "p_adjusted")
    points = base.mark_point(filled=True, size=65, opacity=0.9).encode(x=x, tooltip=tips, **marks)
    chart = canvas.compose([style.rule(x=float(-np.log10(0.05))), points], 380, alt.Step(20))
    cut = f"The strongest {_MOST_FINDINGS} are shown." * (len(rows) < len(tested))
    title = style.title("Columns that explain the residuals", f"Dashed: adjusted p = 0.05. {cut}")
    return canvas.finish(chart, canvas.data(rows, fields), title)


DFBETA = Chart("pattern term dfbeta dfbetas", {"dfbeta": dfbeta})
_REFITS = "pattern term estimate estimate_without percent_change"
SENSITIVITY = Chart(_REFITS, {"sensitivity": sensitivity})
_FINDINGS = "column other p_value p_adjusted flagged segment observed expected suggestion"
SCAN = Chart(_FINDINGS, {"scan": scan}, colours_models=True)
