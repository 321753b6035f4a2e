"""Charts of `patterns` and `augment`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas, pinned
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.errors import counted
from dfdx.kernels.arrays import Array

_STATUS = "Not flagged", "Flagged"
_WORDS = {
    "fitted": "Fitted probability",
    "delta_chisq": "Change in Pearson chi-square (ΔX²)",
    "delta_deviance": "Change in deviance (ΔD)",
    "delta_beta": "Change in coefficients (Δβ)",
    "leverage": "Leverage (h)",
}
PANELS = ["delta_chisq", "delta_deviance", "delta_beta", "leverage"]
_MOST_COVARIATES = 6


def influence(canvas: Canvas, kind: str) -> Any:
    table, x, prefix = canvas.table, canvas.x, canvas.prefix
    start = prefix or ""
    values = {name: pinned(table.numbers(start + name)) for name in _WORDS}
    flagged = table.flags(start + "flagged")
    panels = {"panels": PANELS, "bubble": ["delta_chisq"]}.get(kind, [kind])
    # Against leverage, the fourth panel shows what the other axis would have.
    pairs = [("fitted" if y == x else x, y) for y in panels]
    in_fit = ~np.isnan(values["fitted"])
    drawable = np.logical_or.reduce([~np.isnan(values[y]) for y in panels])
    views = [(values[a], values[b]) for a, b in pairs]
    views += [(values[x], values["delta_beta"])] * (kind == "bubble")
    rows = canvas.thin(np.flatnonzero(drawable), *views, apart=flagged)
    rows = rows[np.argsort(flagged[rows], kind="stable")]  # flagged points are drawn on top

    named = [name for name in canvas.others if not (start and str(name).startswith(start))]
    covariates = {f"covariate{i}": name for i, name in enumerate(named[:_MOST_COVARIATES])}
    counts = ["pattern"] if prefix is not None else ["pattern", "n", "observed"]
    fields: dict[str, Any] = values | {name: table.numbers(start + name) for name in counts}
    fields |= {field: canvas.words(name, rows) for field, name in covariates.items()}
    fields["status"] = [_STATUS[flag] for flag in flagged[rows].tolist()]
    fields["cutoff"] = table.numbers(start + "leverage_cutoff")
    tips = style.tooltips(dict(covariates)) + style.number_tooltips(*counts, *_WORDS)

    def panel(across: str, up: str) -> Any:
        # A point that stands for many is as dark as they would be together.
        size, opacity = 40 if len(rows) < 1000 else 26, 0.95 if len(rows) < drawable.sum() else 0.7
        points = alt.Chart().mark_point(filled=True, size=size, opacity=opacity)
        points = points.encode(
            x=style.number(alt.X, across, _WORDS[across]),
            y=style.number(alt.Y, up, _WORDS[up]),
            tooltip=tips,
            **style.status(*_STATUS),
        )
        if kind == "bubble":
            key = alt.Legend(title="Δβ", symbolFillColor=style.GREY, tickCount=4)
            area = alt.Size("delta_beta:Q", scale=alt.Scale(range=[8, 900]), legend=key)
            points = points.mark_point(filled=True, opacity=0.55).encode(size=area)
        lines = _cutoff_lines(canvas, start, up, values, fields["cutoff"])
        return canvas.compose([*lines, points], *((300, 210) if len(pairs) > 1 else ()))

    charts = [panel(*pair) for pair in pairs]
    chart = (
        charts[0]
        if len(charts) == 1
        else alt.concat(*charts, columns=1 if canvas.groups > 1 else 2)
    )
    hidden = int((in_fit & np.isnan(values[panels[0]])).sum())
    unit = "row" if prefix is not None else "covariate pattern"
    heading = {"panels": "Fit and influence", "bubble": "Poor fit and influence"}.get(kind)
    notes = [
        "Area shows the change in coefficients (Δβ). " * (kind == "bubble")
        + "A point is flagged if any of its statistics passes its cut-off (dashed, if near).",
        f"Not shown: {counted(hidden, unit)} with separation or a leverage of 1." * bool(hidden),
    ]
    title = style.title(f"{heading or _WORDS[kind]} by {unit}", *notes)
    return canvas.finish(chart, canvas.data(rows, fields), title)


def _cutoff_lines(
    canvas: Canvas, start: str, name: str, values: dict[str, Array], leverage_cutoff: Array
) -> list[Any]:
    """The cut-off, if it is near the points. The table holds only leverage's, so the usual one
    for the others is drawn only where the flags bear it out.
    """
    reach = 3 * np.nanmax(values[name], initial=0)
    if name == "leverage":
        line = alt.Chart().mark_rule(color=style.GREY, strokeDash=[4, 3])
        line = line.transform_aggregate(cutoff="max(cutoff)")
        near = np.nanmin(leverage_cutoff, initial=np.inf) <= reach
        return [line.encode(y=style.number(alt.Y, "cutoff", _WORDS[name]))] * bool(near)
    if name == "delta_beta":
        usual, flag, passed = 1, "influential", values[name] > 1
    else:
        usual, flag = 4, "poor_fit"
        passed = (values["delta_chisq"] > 4) | (values["delta_deviance"] > 4)
    holds = (
        start + flag in canvas.table.names and (passed == canvas.table.flags(start + flag)).all()
    )
    return [style.rule(y=usual)] * bool(holds and usual <= reach)


CHART = Chart(
    " ".join(["pattern", "fitted", *PANELS, "leverage_cutoff", "flagged"]),
    {kind: partial(influence, kind=kind) for kind in ("panels", *PANELS, "bubble")},
)
