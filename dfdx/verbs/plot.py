"""`plot`: the chart of a verb's table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from dfdx import accessor
from dfdx.charts import draw
from dfdx.core.signature import strict
from dfdx.frames.tidy import Tidy

if TYPE_CHECKING:
    import altair as alt


@accessor.bind
@strict
def plot(
    frame: object, kind: str | None = None, *, x: Literal["fitted", "leverage"] = "fitted"
) -> alt.LayerChart | alt.FacetChart | alt.ConcatChart:
    """Draw the result of a verb, which is known by its columns.

    Groups become facets and models become colours. Past 5,000 rows, points that would cover each
    other are drawn once, and the extremes are always kept.

    Args:
        frame: The table that a verb returned, filtered or not. That of `check` has no chart.
        kind: For `thresholds`, "decision" (the default), "rates", "precision_recall", "gains" or
            "cost". For `binned`, "residual" (the default) or "calibration". For `patterns`
            and `augment`, "panels" (the default, which has the next four), "delta_chisq",
            "delta_deviance", "delta_beta", "leverage" or "bubble". For `effects`, "odds_ratio"
            (the default) or "probability".
        x: For `patterns` and `augment`, what to plot against.

    Returns:
        An Altair chart. Its `save` writes PNG, SVG, PDF or HTML.

    Examples:
        >>> import dfdx
        >>> chart = dfdx.datasets.clinic().logdx.binned("y", "p", on="bmi").logdx.plot()
        >>> chart.title.text
        'Binned residuals by bmi'
    """
    return draw(Tidy(frame), kind, x)
