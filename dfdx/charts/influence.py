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
from dfdx.kernels.numbering import members

_STATUS = "Within the panel's cut-off", "Beyond it"
_FLAGS = {
    "delta_chisq": "poor_fit",
    "delta_deviance": "poor_fit",
    "delta_beta": "influential",
    "leverage": "high_leverage",
}
_USUAL = {"delta_chisq": 4, "delta_deviance": 4, "delta_beta": 1}
_LABELLED = 3  # points in each panel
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
    for name in panels:
        beyond = _beyond(canvas, start, name, values)[rows]
        fields[f"{name}_status"] = [_STATUS[flag] for flag in beyond.tolist()]
    for across, up in pairs:
        fields[f"{up}_label"] = _labels(canvas, rows, values[across], values[up], fields["pattern"])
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
            **style.status(*_STATUS, field=f"{up}_status"),
        )
        names = alt.Chart().transform_filter(f"datum.{up}_label")
        names = names.mark_text(align="left", dx=7, dy=-4, fontSize=10, color=style.GREY).encode(
            x=f"{across}:Q", y=f"{up}:Q", text=f"{up}_label:N"
        )
        if kind == "bubble":
            key = alt.Legend(title="Δβ", symbolFillColor=style.GREY, tickCount=4)
            area = alt.Size("delta_beta:Q", scale=alt.Scale(range=[8, 900]), legend=key)
            points = points.mark_point(filled=True, opacity=0.55).encode(size=area)
        lines = _cutoff_lines(canvas, start, up, values, fields["cutoff"])
        return canvas.compose([*lines, points, names], *((300, 210) if len(pairs) > 1 else ()))

    charts = [panel(*pair) for pair in pairs]
    chart = (
        charts[0]
        if len(charts) == 1
        else alt.concat(*charts, columns=1 if canvas.groups > 1 else 2)
    )
    hidden = int((in_fit & np.isnan(values[panels[0]])).sum())
    unit = "row" if prefix is not None else "covariate pattern"
    heading = {"panels": "Fit and influence", "bubble": "Poor fit and influence"}.get(kind)
    notes = ["The highest points have their pattern's number. Dashed: the cut-off, if near."]
    if kind == "bubble":
        notes.append("Area shows the change in coefficients (Δβ).")
    if len(rows) < drawable.sum():
        notes.append(f"Of {drawable.sum():,} points, those that others would cover are left out.")
    if hidden:
        notes.append(f"Not shown: {counted(hidden, unit)} with separation or a leverage of 1.")
    title = style.title(f"{heading or _WORDS[kind]} by {unit}", *notes)
    return canvas.finish(chart, canvas.data(rows, fields), title)


def _is_usual(canvas: Canvas, start: str, name: str, values: dict[str, Array]) -> bool:
    """The table holds only leverage's cut-off. Do its flags bear out the usual one for this?"""
    flag = _FLAGS[name]
    passed = np.any([values[n] > usual for n, usual in _USUAL.items() if _FLAGS[n] == flag], axis=0)
    return start + flag in canvas.table.names and (passed == canvas.table.flags(start + flag)).all()


def _beyond(canvas: Canvas, start: str, name: str, values: dict[str, Array]) -> Array:
    """Whether each row breaks the rule for this statistic."""
    if name in _USUAL and _is_usual(canvas, start, name, values):
        return values[name] > _USUAL[name]
    flag = _FLAGS[name] if start + _FLAGS[name] in canvas.table.names else "flagged"
    return canvas.table.flags(start + flag)


def _labels(canvas: Canvas, rows: Array, x: Array, y: Array, pattern: Array) -> list[str]:
    """The pattern's number for the highest points of each group, unless labels would collide."""
    labels, x, y = [""] * len(rows), np.nan_to_num(x[rows]), np.nan_to_num(y[rows])
    width, height = x.max(initial=0), y.max(initial=0)
    for own in members(canvas.series[rows]) if len(rows) else []:
        placed: list[int] = []
        for at in own[np.argsort(-y[own], kind="stable")[:_LABELLED]].tolist():
            near = (abs(x[placed] - x[at]) < 0.12 * width) & (y[placed] - y[at] < 0.06 * height)
            if y[at] > 0 and not near.any():
                placed.append(at)
                labels[at] = f"{pattern[rows[at]]:.0f}"
    return labels


def _cutoff_lines(
    canvas: Canvas, start: str, name: str, values: dict[str, Array], leverage_cutoff: Array
) -> list[Any]:
    """The cut-off, if it is known and near the points."""
    reach = 3 * np.nanmax(values[name], initial=0)
    if name != "leverage":
        is_drawn = _is_usual(canvas, start, name, values) and _USUAL[name] <= reach
        return [style.rule(y=_USUAL[name])] if is_drawn else []
    reach = min(reach, 1)  # which no leverage can pass
    if not np.nanmin(leverage_cutoff, initial=np.inf) < reach:
        return []
    line = alt.Chart().mark_rule(color=style.GREY, strokeDash=[4, 3])
    line = line.transform_aggregate(cutoff="max(cutoff)").transform_filter("datum.cutoff < 1")
    return [line.encode(y=style.number(alt.Y, "cutoff", _WORDS[name]))]


CHART = Chart(
    " ".join(["pattern", "fitted", *PANELS, "leverage_cutoff", "flagged"]),
    {kind: partial(influence, kind=kind) for kind in ("panels", *PANELS, "bubble")},
)
