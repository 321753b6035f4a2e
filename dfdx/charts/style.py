"""What all charts share: colours, marks, and users' text kept as text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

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


def legend() -> alt.Legend:
    return alt.Legend(
        title=None, orient="bottom", labelFontSize=11, labelLimit=300, symbolOpacity=1
    )


def status(usual: str, flagged: str) -> dict[str, Any]:
    """Flagged points differ in both shape and colour."""
    domain = [usual, flagged]
    return {
        name: channel("status:N", scale=alt.Scale(domain=domain, range=values), legend=legend())
        for name, channel, values in [
            ("color", alt.Color, [BLUE, VERMILION]),
            ("shape", alt.Shape, ["circle", _TRIANGLE]),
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
