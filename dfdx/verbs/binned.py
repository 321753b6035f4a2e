"""`binned`: observed against expected events, in bins of risk or of any column."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from dfdx import limits
from dfdx.arrays import Array, run_starts
from dfdx.counts.bins import Bins, Rule, Uniform, bin_levels, bin_points, bin_rows
from dfdx.counts.condense import survey
from dfdx.counts.levels import question_numbers_as_text, warn_of_levels
from dfdx.counts.moments import Scored
from dfdx.counts.points import Points, Quantiles
from dfdx.counts.rows import Rows
from dfdx.counts.values import as_finite
from dfdx.errors import DfdxError, listing, require_choice
from dfdx.frames.column import Label
from dfdx.frames.labels import as_ticks
from dfdx.frames.source import Batch, Like, Schema, Table, Type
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
from dfdx.study.output import free_names
from dfdx.study.run import Run
from dfdx.study.study import open_study
from dfdx.study.verb import verb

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
    kind = "number"
    if on is not None:
        kind = study.source.kind(column_name(study.source, on, "on="))
        kind = "number" if on in study.models else kind if kind in ("number", "time") else "level"
        study.require({on: as_finite})
    rule = _rule(bins, strategy, on, kind)

    count = study.count_type
    limit: Type = Like(on) if kind == "time" else "float"
    columns: dict[Label, Type] = {"lower": limit, "upper": limit, "n": count, "observed": count}
    columns |= dict.fromkeys(_RATES.split(), "float") | {"outside": "bool"}
    statistics = ["bin", *columns, *["model"] * study.several]
    on_name = free_names([on], [*statistics, *free_names(study.by, statistics).values()])[on]
    centre: Schema = {} if on is None else {on_name: "float" if kind == "number" else Like(on)}
    schema = study.with_keys({"bin": "int", **centre, **columns})

    def compute() -> Table:
        run = study.run()
        found = [_bin(run, model, on, kind, rule) for model in study.models or [None]]
        tables = [binned_residuals(bins.sums, bins.group, band, level) for bins, *_ in found]
        for table, (bins, _, key_rows, _), model in zip(
            tables, found, study.models or [None], strict=True
        ):
            starts = run_starts(bins.group)
            sizes = np.diff(starts, append=len(bins.group))
            table["bin"] = np.arange(len(bins.group)) - np.repeat(starts, sizes)
            table |= {
                "lower": bins.lower,
                "upper": bins.upper,
                "group": bins.group,
                "key": key_rows,
            }
            if study.several:
                table["model"] = np.full(len(key_rows), str(model), object)
            if "on" in bins.sums:
                table["on"] = (bins.sums["on"] / bins.sums["n"]).clip(bins.lower, bins.upper)
        order = np.argsort(np.concatenate([table["group"] for table in tables]), kind="stable")
        result: Table = {
            n: np.concatenate([table[n] for table in tables])[order] for n in tables[0]
        }
        _, keys, _, example = found[0]
        added = study.key_columns(schema, keys, result["key"])
        if kind == "level":
            added[on_name] = keys.pick(on, result["key"])
        elif kind == "time":
            named = {on_name: "on", "lower": "lower", "upper": "upper"}
            added |= {name: example.times(on, result[ticks]) for name, ticks in named.items()}
        elif on is not None:
            added[on_name] = result["on"]
        return result | added

    return study.deliver(schema, compute)


def _rule(bins: Any, strategy: str, on: Label, kind: str) -> Rule:
    require_choice("strategy", strategy, ["quantile", "uniform"])
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        count = None if bins is None else require_count("bins", bins, limits.BINS)
        span = (0.0, 1.0) if on is None else None
        return Quantiles(count) if strategy == "quantile" else Uniform(count, span)
    if kind == "level":
        raise DfdxError(f"on={on!r} gets a bin for each level, so leave out the edges in bins=.")
    listed = list(bins)
    require_count("the number of bins", max(len(listed) - 1, 1), limits.BINS)
    try:
        edges = np.array(listed, object if kind == "time" else float)
        rising = len(edges) and (edges[1:] > edges[:-1]).all() and not pd.isna(edges).any()
    except (TypeError, ValueError):
        rising = False
    if not rising or edges.ndim != 1:
        raise DfdxError(f"The edges in bins= must be a rising list of {kind}s: {listing(listed)}.")
    if on is None and (np.isfinite(edges) & (edges > 1.5)).any():
        raise DfdxError(f"The edges {listing(listed)} are not probabilities. Are they percentages?")
    return edges


def _bin(
    run: Run, model: Label, on: Label, kind: str, rule: Rule
) -> tuple[Bins, Batch, Array, Batch]:
    """The bins of one model; a batch of keys and each bin's row in it; and a value of `on`."""
    if run.formula and on is None:
        parts = run.fits
        scores = [part.scores for part in parts]
        group = np.repeat(np.arange(len(parts)), [len(each.p) for each in scores])
        p, events, others = (
            np.concatenate([getattr(each, name) for each in scores])
            for name in ("p", "events", "others")
        )
        sums: Any = Scored(p, events, events + others).moments()
        bins = bin_points(Points(group, p, sums), rule)
        keys = run.tally.keys
        return bins, keys, np.array([part.key for part in parts])[bins.group], keys

    score = _scorer(run, model, None if kind == "level" else on)
    reader = run.reader if on is None else run.reader_with({on: as_finite}, {})
    if kind == "level":
        tally, bins = bin_levels(reader, run.by, on, score)
        keys, rows, example = tally.keys, np.arange(len(tally)), tally.keys
    else:
        found = survey(reader, run.by, model if on is None else on)
        if kind == "time" and isinstance(rule, np.ndarray) and found.rows:
            rule = as_ticks(rule, found.example.column(on))
        bins = bin_rows(reader, found, score, rule)
        tally, keys, rows, example = found.groups, found.groups.keys, bins.group, found.example
    if model == (run.models or [None])[0]:
        if kind == "level":
            question_numbers_as_text(tally.columns[on], "to a categorical for levels")
        for name in tally.columns.keys() - (run.keys if run.formula else ()):
            warn_of_levels(tally.columns[name])
    fitted = ~np.isnan(bins.sums["expected"])  # false in a group that could not be fitted
    return bins.only(fitted), keys, rows[fitted], example


def _scorer(run: Run, model: Label, on: Label) -> Callable[[Rows], Scored]:
    """Gives rows their probabilities. It may go to a cluster, so it refers to no frame."""
    tally = fitted = None
    if run.formula:
        tally, fitted = run.tally, np.full(len(run.tally), np.nan)
        for part in run.fits:
            fitted[part.rows] = scipy.special.expit(part.fit.eta)

    def score(rows: Rows) -> Scored:
        p = (
            rows.columns[model].values
            if fitted is None or tally is None
            else fitted[tally.locate(rows)]
        )
        values = None if on is None else rows.columns[on].values
        return Scored(p, rows.events, rows.size, rows.weight, values)

    return score
