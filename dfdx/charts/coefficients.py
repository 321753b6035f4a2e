"""The chart of `coefficients`, which draws only the odds ratios that can be read alone."""

from typing import Any

import numpy as np

from dfdx.charts import style
from dfdx.charts.canvas import Canvas
from dfdx.charts.forest import ODDS, Lines, Scale, forest, p_words, strongest, with_interval
from dfdx.charts.term_names import parts, readings
from dfdx.core.table import Chart


def coefficients(canvas: Canvas) -> Any:
    table, every = canvas.table, np.arange(len(canvas.table))
    terms = canvas.words("term", every)
    states = table.labels("status", every) if "status" in table.names else ["ok"] * len(terms)
    read = readings(list(dict.fromkeys(terms)))
    is_read = np.array([not read[term][1] for term in terms], bool)
    slopes = np.array([term != "Intercept" for term in terms], bool)
    fields: dict[str, Any] = canvas.numbers(*ODDS)
    odds = np.where(is_read, list(fields.values()), np.nan)
    rows = every[slopes] if slopes.any() else every
    shown, cut = strongest(canvas.rank("term")[rows], odds[:, rows])
    rows = rows[shown]

    def numbers(row: int) -> str:
        if not is_read[row]:
            return read[terms[row]][1]
        if np.isnan(odds[0, row]):
            return str(states[row])
        words = with_interval(*odds[:, row])
        return words if states[row] == "ok" else f"{words} ({states[row]})"

    cells = {"Odds ratio (CI)": [numbers(row) for row in rows]}
    if "p_value" in table.names:
        cells["p"] = [p_words(p) for p in np.where(is_read, table.numbers("p_value"), np.nan)[rows]]
    fields["term"] = [terms[row] for row in rows]
    notes = [f"A level against the baseline, or one unit more of a number. {cut}"]
    if any(len(parts(terms[row])) > 1 for row in rows[is_read[rows]]):
        notes.append("For a product (×), it is a ratio of odds ratios.")
    if not is_read[rows].all():
        notes.append("Coefficients that mean little alone are not drawn: see effects().")
    lines = Lines(rows, [read[term][0] for term in fields["term"]], cells)
    title = style.title("Odds ratios", *notes)
    return forest(canvas, lines, Scale.of_odds(odds, rows), fields, title)


CHART = Chart(" ".join(["term", *ODDS]), {"coefficients": coefficients})
