"""The chart of `drift`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx import limits
from dfdx.charts import style
from dfdx.charts.axes import across
from dfdx.charts.canvas import Canvas
from dfdx.charts.style import alt
from dfdx.core.table import Chart
from dfdx.errors import DfdxError
from dfdx.frames.labels import is_in_sequence

_MEASURES = {"auc": "AUC", "oe_ratio": "Observed over expected events", "brier": "Brier score"}
_STATUS = "Within chance of the baseline, or not tested", "Differs from it (p < 0.05)"
_NOTABLE_PSI = 0.1


def drift(canvas: Canvas) -> Any:
    """A panel for each measure: the model's first, and then each input's PSI."""
    table = canvas.table
    if canvas.on is None:
        raise DfdxError("To draw the result of drift, keep its column of periods.")
    fields: dict[str, Any] = canvas.numbers("n", "baseline", "value", "p_value")
    tips = style.tooltips({"label": canvas.on}) + style.number_tooltips(*fields)
    rows = np.flatnonzero(np.isfinite(fields["value"]))
    measures, columns = canvas.words("measure", rows), canvas.words("column", rows)
    models = canvas.words("model", rows) if canvas.has_models else [""] * len(rows)
    names = [
        _MEASURES.get(measure, "PSI of the scores" if column == model else f"PSI of {column}")
        for measure, column, model in zip(measures, columns, models, strict=True)
    ]
    groups = table.captions(canvas.by, rows)
    fields["panel"] = [f"{g}: {name}" if g else name for g, name in zip(groups, names, strict=True)]
    if (panels := len(set(fields["panel"]))) > limits.FACETS:
        raise DfdxError(
            f"The groups and measures make {panels:,} panels, past the limit of {limits.FACETS} "
            "in a chart. Filter the table first."
        )
    is_psi = np.array([measure == "psi" for measure in measures], bool)
    fields["panel_order"] = ((2 * canvas.group[rows] + is_psi) * len(table) + rows).tolist()
    fields["mark"] = np.where(is_psi, _NOTABLE_PSI, fields["baseline"][rows]).tolist()
    fields["mark"] = [mark if np.isfinite(mark) else None for mark in fields["mark"]]
    fields["status"] = [_STATUS[flag] for flag in (fields["p_value"][rows] < 0.05).tolist()]

    width = 400 if panels == 1 else 230
    is_level = table.kind(canvas.on) not in ("number", "time")
    base = alt.Chart().encode(x=across(canvas, is_level, rows, fields, width))
    y = style.number(alt.Y, "value", "", zero=False, padding=10).axis(style.axis(tickCount=4))
    colour = canvas.colour()
    marks = style.status(*_STATUS) | ({"color": colour} if canvas.has_models else {})
    reference = alt.Chart().mark_rule(strokeDash=[4, 3], color=style.GREY)
    layers = [
        reference.encode(y="mean(mark):Q", **({"color": colour} if canvas.has_models else {})),
        base.mark_point(filled=True, size=40, opacity=1).encode(
            y=y.title(None), tooltip=tips, **marks
        ),
    ]
    if is_in_sequence(table.column(canvas.on)):  # or a line would show a trend that is not there
        layers.insert(1, base.mark_line(strokeWidth=1.3).encode(y=y.title(None), color=colour))
    header = alt.Header(labelFontSize=12, labelLimit=width + 30, title=None)
    facet = alt.Facet("panel:N", sort=style.in_order("panel"), header=header)
    chart: Any = alt.layer(*layers).properties(width=width, height=220 if panels == 1 else 120)
    chart = chart.facet(facet, data={"values": []}, columns=2 if panels == 4 else 3)
    chart = chart.resolve_scale(y="independent").resolve_axis(x="independent")
    note = f"Dashed: the baseline's value or, for PSI, the customary mark of {_NOTABLE_PSI}."
    title = style.title(f"Drift by {canvas.on}", note)
    return canvas.finish(chart, canvas.data(rows, fields), title)


CHART = Chart("measure column n baseline value p_value", {"drift": drift}, colours_models=True)
