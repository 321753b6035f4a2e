"""The chart of `scan`: how much each column would gain, and what kind of finding it is."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array

_MOST_FINDINGS = 20
_MARKS = {  # the colour and shape of each kind of row
    "Misfit": (style.VERMILION, "triangle-up"),
    "Leak": ("#000000", "diamond"),
    "Cluster": ("#009E73", "square"),
    "Drift": ("#CC79A7", "triangle-right"),
    "Explained by another": ("#E69F00", "cross"),
    "Not flagged": (style.BLUE, "circle"),
}


def scan(canvas: Canvas) -> Any:
    table = canvas.table
    fields: dict[str, Any] = canvas.numbers("p_value", "p_adjusted", "observed", "expected")
    tested = np.flatnonzero(~np.isnan(fields["p_value"]))
    place = np.zeros(len(table), int)
    for series in np.unique(canvas.series[tested]):
        own = tested[canvas.series[tested] == series]
        place[own] = np.arange(len(own))
    rows = tested[place[tested] < _MOST_FINDINGS]
    fields["status"] = _kinds(canvas, rows)
    fields |= {name: canvas.words(name, rows) for name in ("segment", "suggestion")}
    names = zip(table.labels("column", rows), table.labels("other", rows), strict=True)
    fields["term"] = [a if b is None else f"{a} × {b}" for a, b in names]
    fields["term_order"] = rows.tolist()
    base = alt.Chart().encode(y=style.lines("term"))

    if "gain" in table.names:
        fields["size"], words = 100 * table.numbers("gain"), "Share of the deviance (%)"
        notes = ["What each would remove beyond chance, on a square-root scale."]
    else:  # a table of release 0.1.0 has no sizes
        fields["size"] = -np.log10(np.maximum(fields["p_adjusted"], 1e-300)) + 0.0
        words, notes = "Evidence of misfit (−log10 of the adjusted p-value)", []
    if len(rows) < len(tested):
        notes.append(f"The first {_MOST_FINDINGS} are shown.")
    x = style.number(alt.X, "size", words, type="sqrt")
    x = x.axis(style.axis(values=_ticks(fields["size"][rows].max(initial=0)), format=",.3~r"))
    shown = [kind for kind in _MARKS if kind in fields["status"]]
    colours, shapes = (alt.Scale(domain=shown, range=[_MARKS[k][i] for k in shown]) for i in (0, 1))
    colour = alt.Color("status:N", scale=colours, legend=style.legend())
    tips = style.tooltips({name: name for name in ("segment", "suggestion")})
    points = base.mark_point(filled=True, size=80, opacity=1).encode(
        x=x,
        color=canvas.colour() if canvas.has_models else colour,
        shape=alt.Shape("status:N", scale=shapes, legend=style.legend()),
        tooltip=tips + style.number_tooltips("observed", "expected", "p_value", "p_adjusted"),
    )
    stems = base.mark_rule(color=style.BAND, strokeWidth=1.5).encode(x=x, x2=alt.datum(0))
    chart = canvas.compose([stems, points], 380, alt.Step(20))
    title = style.title("Columns that explain the residuals", " ".join(notes))
    return canvas.finish(chart, canvas.data(rows, fields), title)


def _kinds(canvas: Canvas, rows: Array) -> list[str]:
    table = canvas.table
    kinds = np.full(len(rows), "Misfit", object)
    if "role" in table.names:
        kinds[:] = [role.capitalize() for role in canvas.words("role", rows)]
    if "explained_by" in table.names:
        is_explained = [name is not None for name in table.labels("explained_by", rows)]
        kinds[np.array(is_explained, bool)] = "Explained by another"
    kinds[~table.flags("flagged")[rows]] = "Not flagged"
    return list(kinds)


def _ticks(top: float) -> list[float]:
    """Round values that are spread evenly enough on a square-root scale."""
    ticks = np.outer(10.0 ** np.arange(-4, 3), [1, 2, 5]).ravel().round(4)
    return [0.0, *ticks[ticks > top / 25].tolist()]


CHART = Chart(
    "column other p_value p_adjusted flagged segment observed expected suggestion",
    {"scan": scan},
    colours_models=True,
)
