"""The charts of `effects`: a forest plot, or for a fine grid, a panel of curves for each column."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.forest import ODDS, Lines, Scale, forest, p_words, strongest, with_interval
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.kernels.arrays import Array
from dfdx.kernels.numbering import members, number_rows

_PROBABILITIES = "probability", "probability_low", "probability_high"
_MOST_VALUES = 12  # of one number in a forest plot
_MOST_PANELS, _MOST_CURVES, _MOST_LEVELS = 24, 6, 20
_AVERAGED = "The mean prediction with every subject set to that value."


def effects(canvas: Canvas, is_odds: bool) -> Any:
    table = canvas.table
    if not is_odds:
        for name in _PROBABILITIES:
            table.source.require(name, "for this chart")
    fields: dict[str, Any] = canvas.numbers(*(ODDS if is_odds else _PROBABILITIES))
    block = _number(canvas, *canvas.by, "column", "when")
    is_curve = (np.bincount(block, ~np.isnan(table.numbers("value"))) > _MOST_VALUES)[block]
    if is_curve.any():
        return _curves(canvas, fields, is_curve, is_odds)
    return _forest(canvas, fields, block, is_odds)


def _number(canvas: Canvas, *names: Any) -> Array:
    """A number for each distinct row of these columns, in the order of their first rows."""
    table = canvas.table
    codes = number_rows([table.column(name) for name in names], len(table)).codes
    return np.argsort(np.argsort(np.unique(codes, return_index=True)[1]))[codes]


def _labels(canvas: Canvas, rows: Array) -> list[str]:
    levels, values = canvas.table.labels("level", rows), canvas.table.numbers("value")[rows]
    sizes = np.nan_to_num(np.abs(values))
    return [
        str(level) if level is not None else f"{value:.4g}" if size < 100 else _large(value)
        for level, value, size in zip(levels, values, sizes, strict=True)
    ]


def _large(value: float) -> str:
    return f"{value:{',' if abs(value) >= 1e4 else ''}.1f}".removesuffix(".0")


def _forest(canvas: Canvas, fields: dict[str, Any], block: Array, is_odds: bool) -> Any:
    table, values = canvas.table, np.array(list(fields.values()))
    reference = table.flags("reference")
    contrasts = np.flatnonzero(~reference)
    line = np.zeros(len(table), int)
    for own in members(canvas.group[contrasts]) if len(contrasts) else ():
        line[contrasts[own]] = np.arange(len(own))
    odds = np.array(list(canvas.numbers(*ODDS).values()))
    shown, cut = strongest(line[contrasts], odds[:, contrasts])
    is_shown = reference & ~np.isin(block, np.setdiff1d(block[contrasts], block[contrasts[shown]]))
    is_shown[contrasts[shown]] = True
    rows = np.flatnonzero(is_shown)
    rows = rows[np.argsort(block[rows], kind="stable")]

    def numbers(row: int) -> str:
        if np.isnan(values[0, row]):
            return "not determined"
        return "1 (reference)" if is_odds and reference[row] else with_interval(*values[:, row])

    cells, note = {}, ""
    if {"n", "observed"} <= {*table.names} and (table.numbers("n") >= 0).any():
        counts = zip(table.numbers("observed")[rows], table.numbers("n")[rows], strict=True)
        cells["Events / n"] = [f"{k:,.0f} / {n:,.0f}" if n >= 0 else "" for k, n in counts]
        counted = table.numbers("n") >= 0
        alike = _number(canvas, *canvas.by, "column", "level", "value", "n", "observed")[counted]
        if len(np.unique(alike)) < len(alike):
            note = "Counts are over all values of a number that is named after “when”."
    cells["Odds ratio (CI)" if is_odds else "Probability (CI)"] = [
        numbers(row) for row in rows.tolist()
    ]
    if is_odds and "p_value" in table.names:
        cells["p"] = [p_words(p) for p in table.numbers("p_value")[rows]]
    names = zip(canvas.words("column", rows), table.labels("when", rows), strict=True)
    headings = [name if when is None else f"{name}, when {when}" for name, when in names]
    lines = Lines(rows, _labels(canvas, rows), cells, headings, reference[rows] & is_odds)
    scale = (Scale.of_odds if is_odds else Scale.of_probabilities)(values, rows)
    against = "Each against its reference, with the other covariates held fixed."
    return forest(canvas, lines, scale, fields, _title(is_odds, against, note, cut))


def _title(is_odds: bool, against: str, *notes: str) -> Any:
    if is_odds:
        return style.title("Adjusted odds ratios", against, *notes)
    return style.title("Adjusted probabilities", _AVERAGED, *notes)


def _curves(canvas: Canvas, fields: dict[str, Any], is_curve: Array, is_odds: bool) -> Any:
    table, values = canvas.table, np.array(list(fields.values()))
    panel, series = _number(canvas, "column"), _number(canvas, "column", "when")
    levels, reference = _number(canvas, "column", "level", "value"), table.flags("reference")
    is_shown = panel < _MOST_PANELS
    for own in members(panel):
        is_shown[own] &= np.unique(series[own], return_inverse=True)[1] < _MOST_CURVES
        if not is_curve[own].any():
            is_shown[own] &= np.unique(levels[own], return_inverse=True)[1] < _MOST_LEVELS
    rows = np.flatnonzero(is_shown)
    scale = (Scale.of_odds if is_odds else Scale.of_probabilities)(values, rows)
    if is_odds:  # the band closes at the reference
        values = np.where(reference, values[0], values)
    fields |= dict(zip(["at", "low", "high"], values.clip(*scale.ends), strict=True))
    fields |= {"panel": panel, "value": table.numbers("value"), "label": _labels(canvas, rows)}
    fields |= {"reference": 1 * (reference & is_odds), "label_order": np.arange(len(table))}
    fields["when"] = list(map(style.plain, canvas.words("when", rows)))
    panels = [
        _panel(canvas, own, int(panel[own[0]]), scale, bool(is_curve[own].any()))
        for own in members(panel)[:_MOST_PANELS]
    ]
    across = 1 if canvas.groups > 1 else 2 if len(panels) in (2, 4) else 3
    chart = alt.concat(*panels, columns=across).resolve_scale(
        color="independent", strokeDash="independent", shape="independent", xOffset="independent"
    )
    note = "Against the reference (a ring), with the other covariates held fixed."
    cut = (
        "" if is_shown.all() else "Only the first are shown: choose with columns=, values= or at=."
    )
    return canvas.finish(chart, canvas.data(rows, fields), _title(is_odds, note, cut))


def _panel(canvas: Canvas, rows: Array, number: int, scale: Scale, is_curve: bool) -> Any:
    table, name = canvas.table, style.plain(canvas.words("column", rows[:1])[0])
    base = alt.Chart().transform_filter(f"datum.panel == {number}")
    colour: Any = alt.value(style.BLUE)
    apart: dict[str, Any] = {}
    if table.labels("when", rows[:1])[0] is not None:
        # One list for both channels lets Vega merge their legends.
        order = list(dict.fromkeys(map(style.plain, canvas.words("when", rows))))[:_MOST_CURVES]
        key, same = style.legend(), alt.Scale(domain=order)
        key.direction, key.symbolType = "vertical", "stroke" if is_curve else alt.Undefined
        colour = alt.Color("when:N", scale=alt.Scale(domain=order, range=style.PALETTE), legend=key)
        if is_curve:
            apart = {"strokeDash": alt.StrokeDash("when:N", scale=same, legend=key)}
        else:
            apart = {"shape": alt.Shape("when:N", scale=same, legend=key)}
            base = base.encode(xOffset=alt.XOffset("when:N", scale=same))
    if not is_curve:
        axis = style.axis(labelAngle=0 if len(rows) < 7 else -40, tickCount=alt.Undefined)
        band = alt.Scale(type="band", paddingInner=0.4, paddingOuter=0.2)
        x = alt.X("label:N", title=name, sort=style.in_order("label"), axis=axis, scale=band)
    elif not re.match(r"\d{4}-\d\d", canvas.words("level", rows[:1])[0]):
        x = style.number(alt.X, "value", name, zero=False, nice=False)
    else:  # a date, whose value is in days
        base = base.transform_calculate(date="datum.value * 864e5")
        x = alt.X("date:T", title=name, axis=style.axis(), scale=alt.Scale(type="utc"))
    base = base.encode(x=x, color=colour)
    limits = base.encode(y=scale.channel(alt.Y, "low"), y2="high:Q")
    tips = style.tooltips({"label": name}) + style.number_tooltips(
        *(ODDS if scale.is_log else _PROBABILITIES)
    )
    estimates = base.encode(y=scale.channel(alt.Y, "at"), tooltip=tips)
    if is_curve:
        layers = [limits.mark_area(opacity=0.15), estimates.mark_line().encode(**apart)]
    else:
        points = estimates.mark_point(filled=True, size=45, opacity=1).encode(**apart)
        layers = [limits.mark_rule(strokeWidth=1.5), points]
    ring = estimates.transform_filter("datum.reference").encode(color=alt.value(style.GREY))
    layers.append(ring.mark_point(size=55, fill="white", opacity=1))
    return canvas.compose([style.rule(y=1), *layers] if scale.is_log else layers, 250, 190)


CHART = Chart(
    " ".join(["column level value reference when", *ODDS]),
    {
        "odds_ratio": partial(effects, is_odds=True),
        "probability": partial(effects, is_odds=False),
    },
)
