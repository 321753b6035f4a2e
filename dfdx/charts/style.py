"""What all charts share: colours, marks, and users' text kept as text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from dfdx.kernels.arrays import Array

if TYPE_CHECKING:
    import altair as alt
else:
    from dfdx.charts import lazy_altair as alt

__all__ = ["alt"]

# From the palette of Okabe and Ito, which stays distinct under colour blindness.
BLUE, VERMILION = "#0072B2", "#D55E00"
PALETTE = [BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", VERMILION, "#000000", "#F0E442"]
GREY, BAND = "#555555", "#9DB4C4"
_TRIANGLE = "M0,-1.45L1.4,1.05L-1.4,1.05Z"  # Vega's own looks smaller than its circle
_MARKUP = re.compile(r"<(?=[/!]|script)", re.IGNORECASE)


def plain(text: object) -> str:
    """A title that Vega's expressions and Altair's HTML page cannot take for code.

    The word joiner is invisible, and the other stand-ins look like what they replace.
    """
    text = " ".join(str(text).replace("\\", "∖").replace('"', "”").split())
    return _MARKUP.sub("<\u2060", text)


def title(text: str, *notes: str) -> alt.TitleParams:
    return alt.TitleParams(
        plain(text),
        subtitle=[plain(note) for note in notes if note] or alt.Undefined,
        anchor="start",
        fontSize=14,
        subtitleColor=GREY,
        subtitleFontSize=11,
        offset=10,
    )


def axis(**more: Any) -> alt.Axis:
    shared = {"titleFontWeight": "normal", "titleFontSize": 12, "labelFontSize": 11}
    return alt.Axis(**{**shared, "gridColor": "#EEEEEE", "tickCount": 6, **more})


def number(channel: Any, field: str, words: str, **scale: Any) -> Any:
    return channel(
        field, type="quantitative", title=plain(words), axis=axis(), scale=alt.Scale(**scale)
    )


def needs_log(values: Array) -> bool:
    """Whether a linear axis would squash most of these into its first tenth."""
    values = values[np.isfinite(values)]
    return len(values) > 2 and values.min() > 0 and bool(np.median(values) < values.max() / 10)


def log_number(channel: Any, field: str, words: str, values: Array, margin: float = 1.3) -> Any:
    """A log axis that holds the positive `values`, with round ticks. Any others lie on its end."""
    values = values[np.isfinite(values) & (values > 0)]
    low, high = float(values.min() / margin), float(values.max() * margin)
    first, last = np.floor(np.log10([low, high])).astype(int)
    decades = np.log10(high / low)
    powers = range(first, last + 1, 1 + int(decades // 8))
    ticks = [float(f"{k}e{e}") for e in powers for k in ([1, 2, 5] if decades < 3 else [1])]
    ticks = [tick for tick in ticks if low <= tick <= high]
    return channel(
        field,
        type="quantitative",
        title=plain(f"{words} (log scale)"),
        axis=axis(values=ticks, format="~g", labelOverlap=True, tickCount=alt.Undefined),
        scale=alt.Scale(type="log", domain=[low, high], nice=False, clamp=True),
    )


def lines(field: str, labels: bool = True) -> alt.Y:
    """Labels down the side, in the table's order."""
    side = axis(labelLimit=260, grid=True, tickCount=alt.Undefined, ticks=False, labelPadding=6)
    return alt.Y(f"{field}:N", title=None, sort=in_order(field), axis=side if labels else None)


def p_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def legend(**more: Any) -> alt.Legend:
    return alt.Legend(
        title=None, orient="bottom", labelFontSize=11, labelLimit=300, symbolOpacity=1, **more
    )


def status(usual: str, flagged: str, *untested: str, field: str = "status") -> dict[str, Any]:
    """Flagged points differ in both shape and colour."""
    domain = [usual, flagged, *untested]
    return {
        name: channel(f"{field}:N", scale=alt.Scale(domain=domain, range=values), legend=legend())
        for name, channel, values in [
            ("color", alt.Color, [BLUE, VERMILION, GREY][: len(domain)]),
            ("shape", alt.Shape, ["circle", _TRIANGLE, "square"][: len(domain)]),
        ]
    }


def in_order(field: str) -> alt.EncodingSortField:
    """Sort a label by its position in the table."""
    return alt.EncodingSortField(f"{field}_order", op="min")


def rule(**at: float) -> alt.Chart:
    """A reference line at a fixed x or y, drawn once."""
    line = alt.Chart().transform_aggregate(rows="count()").mark_rule(color=GREY, strokeDash=[4, 3])
    return line.encode(**{channel: alt.datum(value) for channel, value in at.items()})


def diagonal(top: float) -> alt.Chart:
    return rule(x=0, y=0, x2=top, y2=top)


def tooltips(titles: dict[str, object]) -> list[alt.Tooltip]:
    """A tooltip line called "image" would load a picture, so each gets a harmless colon."""
    return [alt.Tooltip(field, type="nominal", title=f"{plain(t)}:") for field, t in titles.items()]


def number_tooltips(*fields: str) -> list[alt.Tooltip]:
    return [
        alt.Tooltip(
            field,
            type="quantitative",
            title=f"{field}:",
            format=",.10~r" if field in ("n", "observed", "pattern", "bin") else ".4~g",
        )
        for field in fields
    ]
