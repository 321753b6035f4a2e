"""`binned`: observed against expected events, in bins of risk or of any column."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from dfdx import limits
from dfdx.charts import bins as charts
from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnLike
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_count, require_level
from dfdx.core.request import Request
from dfdx.core.table import (
    Plan,
    Result,
    Shape,
    free_names,
    typed,
    with_keys,
)
from dfdx.core.verb import verb
from dfdx.counts.bins import Cuts
from dfdx.errors import DfdxError, listing, require_choice
from dfdx.frames.source import Like, Schema
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.reading.values import as_finite
from dfdx.stats.residuals import binned_residuals
from dfdx.verbs.binned.routes import Axis, bin_model, inflation

_STATISTICS: Schema = {
    **typed("int", "n observed"),
    **typed("float", "expected observed_rate expected_rate residual count_residual se z"),
    **typed("float", "band_low band_high p_value"),
    "outside": "bool",
}
SHAPE = Shape({"bin": "int", **typed("float", "lower upper"), **_STATISTICS}, "bin", charts.CHART)
_SIDES = {"two-sided": 0, "underpredicts": 1, "overpredicts": -1}


@verb(SHAPE)
def binned(
    request: Request,
    *,
    bins: int | Iterable[Any] | None = None,
    strategy: Literal["quantile", "uniform"] = "quantile",
    on: ColumnLike = None,
    band: Literal["exact", "normal", "jeffreys"] = "exact",
    alternative: Literal["two-sided", "underpredicts", "overpredicts"] = "two-sided",
    level: float = 0.95,
    **_: Unpack[Options],
) -> Plan:
    """Binned residuals: do events happen as often as predicted, at every level of risk?

    Bins are right-closed, tied values never split, and no row is left out.

    Args:
        bins: How many, or a list of edges. By default min(√n, 100), and dates go by the finest of
            day, week, month, quarter and year that gives at most 400. Without `bins`, or with
            `on`, no more distinct values than bins get a bin each.
        strategy: "quantile" for equal counts, or "uniform" for equal widths: from 0 to 1 for
            probabilities, and over the range of `on`.
        on: A column to bin on instead of p. A category gets a bin for each level. Rows that
            lack it form a last bin.
        band: "exact" holds its level with rare events; "normal" is ± z `se`; "jeffreys" is the
            ECB's test of a grade, which marks too many bins where under 5 events are expected.
        alternative: "underpredicts" tests only for too many events, and "overpredicts" only for
            too few. The band's other limit is then infinite.
        level: The share of a right model's bins that the band holds.

    Returns:
        A row for each bin: `bin`, the mean or level of `on`, `lower`, `upper`, `n`, `observed`,
            `expected` (Σp), `observed_rate`, `expected_rate`, `residual`, `count_residual`,
            `se` (√Σp(1 − p) / n), `z`, `band_low`, `band_high`, `p_value`, `outside`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.binned("y", "p", on="site").query("outside")["site"].tolist()
        ['East']
    """
    require_choice("band", band, ["exact", "normal", "jeffreys"])
    require_choice("alternative", alternative, _SIDES)
    require_level(level)
    name = request.columns.one(on, "on=")
    source, axis = request.columns.source, _axis(request, name)
    cuts = _cuts(bins, strategy, name, axis)
    free = free_names([name], with_keys(request, SHAPE.columns))[name]
    centre: Schema = {} if name is None else {free: "float" if axis == "number" else Like(name)}
    ends = typed(Like(name) if axis == "time" else "float", "lower upper")

    def compute(assessment: Assessment) -> Result:
        found, keys, values = whole = bin_model(assessment, source, name, axis, cuts)
        wider = inflation(assessment, source, name, axis, whole)
        groups = Groups.of_sizes(np.bincount(found.group, minlength=keys.height))
        table = binned_residuals(found.sums, found.group, band, level, wider, _SIDES[alternative])
        table |= {"bin": groups.places(), "lower": found.lower, "upper": found.upper}
        if axis == "level":
            table[free] = values.pick(name, found.centre.astype(int))
        elif name is not None:
            table[free] = found.centre
        if axis == "time":
            table |= {own: values.times(name, table[own]) for own in (free, "lower", "upper")}
        return Result(table, groups, keys)

    withheld = typed("bool?", "outside") if request.cluster else {}
    needs = Needs(columns={} if name is None else {name: as_finite}, streams=True)
    return Plan({"bin": "int", **centre, **ends, **_STATISTICS, **withheld}, compute, needs)


def _axis(request: Request, on: Label) -> Axis:
    kind = "number" if on in (None, *request.models) else request.columns.source.kind(on)
    return kind if kind == "number" or kind == "time" else "level"


def _cuts(bins: Any, strategy: str, on: Label, axis: Axis) -> Cuts:
    require_choice("strategy", strategy, ["quantile", "uniform"])
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        count = None if bins is None else require_count("bins", bins, limits.BINS)
        each_value, span = count is None or on is not None, (0.0, 1.0) if on is None else None
        return Cuts(count, strategy == "uniform", span, each_value=each_value)
    if axis == "level":
        raise DfdxError(f"on={on!r} gets a bin for each level, so leave out the edges in bins=.")
    listed = list(bins)
    require_count("the number of bins", max(len(listed) - 1, 1), limits.BINS)
    try:
        edges = np.array(listed, object if axis == "time" else float)
        rising = len(edges) and (edges[1:] > edges[:-1]).all() and not pd.isna(edges).any()
    except (TypeError, ValueError):
        rising = False
    if not rising or edges.ndim != 1:
        raise DfdxError(f"The edges in bins= must be a rising list of {axis}s: {listing(listed)}.")
    if on is None and (np.isfinite(edges) & (edges > 2)).any():
        raise DfdxError(f"The edges {listing(listed)} are not probabilities. Are they percentages?")
    return Cuts(edges=edges)
