"""`binned`: observed against expected events, in bins of risk or of any column."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfdx import limits
from dfdx.counts.bins import Rule, Uniform
from dfdx.counts.points import Quantiles
from dfdx.errors import DfdxError, listing, require_choice
from dfdx.frames.source import Like, Schema, Table, Type
from dfdx.kernels.arrays import lay_out
from dfdx.kernels.column import Label
from dfdx.reading.values import as_finite
from dfdx.stats.residuals import binned_residuals
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
    column_name,
    require_count,
    require_level,
)
from dfdx.study.output import floats, free_names
from dfdx.study.study import Study, open_study
from dfdx.study.verb import verb
from dfdx.verbs.binned.routes import Axis, Binned, bin_model

_RATES = (
    "expected observed_rate expected_rate residual count_residual se z band_low band_high p_value"
)


@verb
def binned(
    frame: Any,
    y: Label,
    p: Labels = None,
    *,
    bins: int | Iterable[Any] | None = None,
    strategy: Literal["quantile", "uniform"] = "quantile",
    on: Label = None,
    band: Literal["exact", "normal"] = "exact",
    level: float = 0.95,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    sampling_weights: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """Binned residuals: do events happen as often as predicted, at every level of risk?

    Bins are right-closed, tied values never split, and no row is left out.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        y: The outcome column; or, with no `p`, a formula to fit.
        p: A column of predicted probabilities, or a list of them.
        bins: How many, by default min(√n, 100); or a list of edges.
        strategy: "quantile" for equal counts, or "uniform" for equal widths: from 0 to 1 for
            probabilities, and over the range of `on`.
        on: A column to bin on instead of p. A category gets a bin for each level.
        band: "exact" holds its level with rare events; "normal" is ± z `se`.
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
    options = Options(by, event, trials, freq, offset, missing, method, context, sampling_weights)
    study = open_study(frame, y, p, options)
    require_choice("band", band, ["exact", "normal"])
    require_level(level)
    axis = _axis(study, on)
    rule = _rule(bins, strategy, on, axis)

    limit: Type = Like(on) if axis == "time" else "float"
    columns: dict[Label, Type] = {"lower": limit, "upper": limit}
    columns |= {"n": study.count_type, "observed": study.count_type, **floats(_RATES)}
    columns["outside"] = "bool"
    on_name = free_names([on], study.with_keys({"bin": "int", **columns}))[on]
    centre: Schema = {} if on is None else {on_name: "float" if axis == "number" else Like(on)}
    schema = study.with_keys({"bin": "int", **centre, **columns})

    def compute() -> Table:
        run, models = study.run(), study.models or [None]
        found = [bin_model(run, model, on, axis, rule) for model in models]
        table = _interleaved([_table(each, band, level) for each in found], models)
        keys, example = found[0].keys, found[0].example
        user_columns = study.key_columns(schema, keys, table["key"])
        if axis == "level":
            user_columns[on_name] = keys.pick(on, table["key"])
        elif axis == "time":
            ticks = {on_name: "on", "lower": "lower", "upper": "upper"}
            user_columns |= {name: example.times(on, table[own]) for name, own in ticks.items()}
        elif on is not None:
            user_columns[on_name] = table["on"]
        return table | user_columns

    return study.deliver(schema, compute)


def _axis(study: Study, on: Label) -> Axis:
    """What kind of values are binned. Also has the study read them."""
    if on is None:
        return "number"
    kind = study.source.kind(column_name(study.source, on, "on="))
    study.require({on: as_finite})
    if kind == "number" or on in study.models:
        return "number"
    return "time" if kind == "time" else "level"


def _rule(bins: Any, strategy: str, on: Label, axis: Axis) -> Rule:
    require_choice("strategy", strategy, ["quantile", "uniform"])
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        count = None if bins is None else require_count("bins", bins, limits.BINS)
        span = (0.0, 1.0) if on is None else None
        return Quantiles(count) if strategy == "quantile" else Uniform(count, span)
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
    return edges


def _table(found: Binned, band: str, level: float) -> Table:
    bins = found.bins
    _, place = lay_out(np.bincount(bins.group))
    table = binned_residuals(bins.sums, bins.group, band, level)
    table |= {"bin": place, "lower": bins.lower, "upper": bins.upper}
    if "on" in bins.sums:
        table["on"] = (bins.sums["on"] / bins.sums["n"]).clip(bins.lower, bins.upper)
    return table | {"group": bins.group, "key": found.key_rows}


def _interleaved(tables: list[Table], models: list[Label]) -> Table:
    """The models' tables as one, ordered by group and then by model."""
    table = {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
    names = np.array([str(model) for model in models], object)
    table["model"] = np.repeat(names, [len(each["bin"]) for each in tables])
    order = np.argsort(table["group"], kind="stable") if len(tables) > 1 else slice(None)
    return {name: values[order] for name, values in table.items()}
