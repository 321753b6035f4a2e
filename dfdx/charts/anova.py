"""The chart of `anova`: how much each term adds, the most first."""

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.forest import MOST_LINES, Lines, Scale, forest, p_words
from dfdx.charts.term_names import parts
from dfdx.core.table import Chart
from dfdx.kernels.groups import Groups


def anova(canvas: Canvas) -> Any:
    fields: dict[str, Any] = canvas.numbers("df", "statistic", "p_value", "nonlinear_p_value")
    excess = fields["statistic"] - fields["df"]
    rows = np.lexsort([-excess, canvas.group])
    rows = rows[Groups.of_sizes(np.bincount(canvas.group)).places() < MOST_LINES]
    cells = {
        "χ²": ["" if np.isnan(v) else f"{v:,.1f}" for v in fields["statistic"][rows]],
        "df": [f"{df:,.0f}" for df in fields["df"][rows]],
        "p": [p_words(p) for p in fields["p_value"][rows]],
    }
    if (fields["nonlinear_p_value"][rows] >= 0).any():
        cells["p against a line"] = [p_words(p) for p in fields["nonlinear_p_value"][rows]]
    fields["term"] = canvas.words("term", rows)
    labels = [" × ".join(part.words for part in parts(term)) for term in fields["term"]]
    low, high = (end(excess[rows], initial=0) for end in (np.nanmin, np.nanmax))
    margin = 0.05 * (high - low) or 1.0
    ends, words = (low - margin, high + margin), "χ² beyond its degrees of freedom"
    scale = Scale(np.array([excess, 0 * excess, excess]), ends, words, False)
    cut = f"The {MOST_LINES} strongest are shown." if len(rows) < len(excess) else ""
    note = "Each is added to the other terms that do not contain it (type II tests)."
    title = style.title("What each term adds", note, cut)
    return forest(canvas, Lines(rows, labels, cells), scale, fields, title)


CHART = Chart("term df statistic p_value nonlinear_p_value", {"anova": anova})
