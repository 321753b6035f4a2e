"""A forest plot: a line for each row, with its words on the left and its numbers on the right."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.kernels.arrays import Array

MOST_LINES = 60
ODDS = "odds_ratio", "odds_ratio_low", "odds_ratio_high"
_WIDEST_LOG_ODDS = np.log(1e6)
_LINE, _LETTER, _GAP, _INDENT, _LONGEST = 18, 6.3, 16, 10, 330  # in pixels
_MARKS = {
    "Estimate": "square",
    "Reference": "circle",
    "Above the scale": "triangle-right",
    "Below the scale": "triangle-left",
}


class Lines(NamedTuple):
    """Each has an item for each of `rows`."""

    rows: Array
    labels: Sequence[str]
    cells: Mapping[str, Sequence[str]]  # by the heading of their column
    headings: Sequence[str] | None = None  # lines with the same one stand together under it
    reference: Array | None = None


class Scale(NamedTuple):
    """What the points show. `values` has rows for the estimate and its limits, over the table."""

    values: Array
    ends: tuple[float, float]
    title: str
    is_log: bool

    @staticmethod
    def of_odds(values: Array, rows: Array) -> Scale:
        logs = np.log(values[:, rows])
        finite = logs[np.isfinite(logs)].clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
        low, high = finite.min(initial=0), finite.max(initial=0)
        margin = 0.08 * (high - low) or 1.0
        ends = float(np.exp(low - margin)), float(np.exp(high + margin))
        return Scale(values, ends, "Odds ratio (log scale)", True)

    @staticmethod
    def of_probabilities(values: Array, rows: Array) -> Scale:
        top = min(1.08 * float(np.nan_to_num(values[:, rows]).max(initial=0)), 1) or 1
        return Scale(values, (0, top), "Mean predicted probability", False)

    def channel(self, kind: Any, field: str) -> Any:
        scale = alt.Scale(type="log" if self.is_log else "linear", domain=self.ends, nice=False)
        axis = style.axis(format=",~r")
        if self.is_log:
            ticks = _log_ticks(*np.log(self.ends))
            axis = style.axis(format=",~r", values=ticks, tickCount=20, labelOverlap=False)
        return kind(field, type="quantitative", title=self.title, scale=scale, axis=axis)


def forest(canvas: Canvas, lines: Lines, scale: Scale, fields: dict[str, Any], title: Any) -> Any:
    """Its columns of numbers are drawn as text, so a tooltip only adds digits: those `fields`."""
    rows, width = lines.rows, 260 if canvas.groups > 1 else 300
    tips = style.number_tooltips(*(n for n, v in fields.items() if isinstance(v, np.ndarray)))
    places, headings = _layout(canvas.group[rows], lines.headings or [""] * len(rows))
    estimate = scale.values[0, rows]
    mark = np.select([estimate > scale.ends[1], estimate < scale.ends[0]], [2, 3])
    mark = mark if lines.reference is None else np.where(lines.reference, 1, mark)
    fields |= dict(zip(["at", "low", "high"], scale.values.clip(*scale.ends), strict=True))
    fields |= {"place": places, "heading": headings, "words": list(lines.labels)}
    fields |= {"status": [list(_MARKS)[code] for code in mark]}

    count = max(places, default=0) + 1
    down = alt.Scale(domain=[count - 0.4, -0.6], nice=False, zero=False)
    base = alt.Chart().encode(y=alt.Y("place:Q", axis=None, scale=down))

    def text(field: str, x: float, **look: Any) -> Any:
        marks = base.mark_text(align="left", fontSize=11, limit=_LONGEST, **look)
        return marks.encode(x=alt.value(x), text=f"{field}:N")

    indent = _INDENT if lines.headings else 0
    left = -max(_pixels(lines.labels) + indent, 1.08 * _pixels(headings) - _GAP) - _GAP
    layers = [text("words", left + indent), text("heading", left, fontWeight="bold", dy=-_LINE)]
    right = width + float(_GAP)
    for number, (heading, cells) in enumerate(lines.cells.items()):
        fields[f"cell{number}"] = list(cells)
        above = alt.Chart().transform_aggregate(rows="count()")
        above = above.mark_text(align="left", fontSize=11, fontWeight="bold", text=heading)
        layers += [text(f"cell{number}", right), above.encode(x=alt.value(right), y=alt.value(-8))]
        right += 0.9 * _pixels([heading, *cells]) + _GAP

    kinds = list(_MARKS)
    key = style.legend() if (mark > 1).any() else None
    if key is not None:
        key.values = [kinds[code] for code in np.unique(mark)]
    colours = [style.BLUE, style.GREY, style.VERMILION, style.VERMILION]
    shapes = alt.Scale(domain=kinds, range=list(_MARKS.values()))
    points = base.mark_point(filled=True, size=50, opacity=1).encode(
        x=scale.channel(alt.X, "at"),
        shape=alt.Shape("status:N", scale=shapes, legend=key),
        color=alt.Color("status:N", scale=alt.Scale(domain=kinds, range=colours), legend=key),
        tooltip=tips,
    )
    intervals = base.mark_rule(color=style.BLUE, strokeWidth=1.5)
    intervals = intervals.transform_filter("isValid(datum.high)")
    layers += [style.rule(x=1)] if scale.is_log else []
    layers += [intervals.encode(x=scale.channel(alt.X, "low"), x2="high:Q"), points]
    chart = canvas.compose(layers, width, _LINE * (count + 0.2))
    if canvas.by:
        chart.columns, chart.spacing = min(canvas.groups, 2) or 1, 36
    return canvas.finish(chart, canvas.data(rows, fields), title)


def _layout(groups: Array, headings: Sequence[str]) -> tuple[list[float], list[str]]:
    """Each line's place in its panel, and its heading if it is the first under it."""
    places, shown = [], []
    last: dict[int, tuple[float, str]] = {}
    for group, heading in zip(groups.tolist(), headings, strict=True):
        place, above = last.get(group, (-1.0, ""))
        if heading != above:
            place += 1.25 if above else 1
        places.append(place + 1)
        shown.append(heading if heading != above else "")
        last[group] = place + 1, heading
    return places, shown


def _pixels(texts: Sequence[str]) -> float:
    return min(_LETTER * max(map(len, texts), default=0), _LONGEST)


def strongest(line: Array, odds: Array) -> tuple[Array, str]:
    estimate, low, high = np.log(odds)
    strength = np.where(np.isinf(estimate), np.inf, np.abs(estimate) / (high - low))
    return strongest_lines(line, strength)


def strongest_lines(line: Array, strength: Array) -> tuple[Array, str]:
    """Which rows to show, if they make too many distinct lines to read; and a note."""
    if (count := len(np.unique(line))) <= MOST_LINES:
        return np.ones(len(line), bool), ""
    peak = np.full(line.max() + 1, -1.0)
    np.maximum.at(peak, line, np.nan_to_num(strength))
    shown = np.isin(line, np.argsort(-peak, kind="stable")[:MOST_LINES])
    return shown, f"The {MOST_LINES} strongest of {count:,} are shown."


def with_interval(estimate: float, low: float, high: float) -> str:
    """Such as "1.70 (1.49 to 1.94)", with as many decimals as tell the limits apart."""
    decimals = 2
    if 0 < high - low < 0.1 and low > 0.1:
        decimals = min(1 - int(np.floor(np.log10(high - low))), 8)
    if np.isnan(low) and np.isnan(high):
        return _figure(estimate, decimals)
    return f"{_figure(estimate, decimals)} ({_figure(low, decimals)} to {_figure(high, decimals)})"


def _figure(value: float, decimals: int) -> str:
    if not np.isfinite(value):
        return "∞" if value > 0 else "?"
    if not 1e-4 <= value < 1e6:
        return "0" if not value else "<0.0001" if value < 1 else ">1,000,000"
    if value < 0.1:
        return f"{value:#.2g}"
    return f"{value:,.{decimals if value < 10 else 1 if value < 100 else 0}f}"


def p_words(p: float) -> str:
    if np.isnan(p):
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def _log_ticks(low: float, high: float) -> Any:
    """Round ticks that suit the range; Vega's own crowd together on a log scale."""
    decades = (high - low) / np.log(10)
    if decades < 0.4:
        step = 10 ** np.floor(np.log10((high - low) / 3))
        step *= 1 if high - low < 7 * step else 2 if high - low < 14 * step else 5
        ticks = (1 + step * np.arange(-8, 9)).round(12).clip(step)
    else:
        powers = 10.0 ** np.arange(-6, 7, 1 if decades < 6 else 2 if decades < 9 else 3)
        steps = [1, 1.5, 2, 3, 5, 7] if decades < 1.2 else [1, 2, 5] if decades < 2.5 else [1]
        ticks = np.outer(powers, steps).ravel().round(9)
    return ticks[(np.log(ticks) >= low) & (np.log(ticks) <= high)].tolist()
