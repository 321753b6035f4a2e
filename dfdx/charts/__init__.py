"""Altair charts of the verbs' tables, which are known by the names of their columns."""

from typing import Any

import numpy as np

from dfdx.charts.canvas import MOST_POINTS, Canvas
from dfdx.charts.keys import find_keys, find_on, find_period
from dfdx.core.table import Chart, Shape
from dfdx.core.verb import SHAPES
from dfdx.errors import DfdxError, listing, require_choice
from dfdx.frames.tidy import Tidy


def _recognise(table: Tidy) -> tuple[Shape, Chart, str | None]:
    """The shape of the verb that made the table, and its prefix if that was `augment`."""
    names, charts = set(table.names), {v: s.chart for v, s in SHAPES.items() if s.chart}
    lacking = {v: [n for n in c.reads.split() if n not in names] for v, c in charts.items()}
    for name in reversed(table.names):
        prefix = str(name).removesuffix("leverage_cutoff")
        rows = {prefix + own for own in charts["patterns"].reads.split()} <= names
        if rows and prefix != str(name) and (prefix or not {"n", "observed"} <= names):
            return SHAPES["augment"], charts["patterns"], prefix
    closest = max(charts, key=lambda v: (not lacking[v], len(names & SHAPES[v].columns.keys())))
    if lacking[closest]:
        raise DfdxError(
            f"plot draws the result of augment, {', '.join(charts)}. To be that of {closest}, "
            f"this frame would need {listing(lacking[closest])}."
        )
    return SHAPES[closest], charts[closest], None


@np.errstate(all="ignore")
def draw(table: Tidy, kind: str | None = None, x: str = "fitted", points: int = MOST_POINTS) -> Any:
    shape, chart, prefix = _recognise(table)
    require_choice("kind", kind := next(iter(chart.kinds)) if kind is None else kind, chart.kinds)
    require_choice("x", x, ["fitted", "leverage"] if "leverage" in chart.kinds else ["fitted"])
    others = [name for name in table.names if name not in {*shape.columns, "n_drawn"}]
    others = [name for name in others if table.kind(name) != "nested"]
    on = find_on(table, others) if "bin" in shape.columns else None
    keys = table.keys
    if keys is None:
        others = [name for name in others if name != on]
        keys = [] if prefix is not None else find_keys(table, shape, others)
    if "measure" in shape.columns:
        on = find_period(table, others, keys)
        keys = [name for name in keys if name != on]
    others = [name for name in others if name not in keys]
    canvas = Canvas(table, keys, points, chart.colours_models, others, on, x, prefix, chart.facets)
    return chart.kinds[kind](canvas)
