"""Bin a run's rows under one model, by whichever route suits the values."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import scipy

from dfdx.counts.bins import Bins, Rule, bin_levels, bin_points, bin_rows
from dfdx.counts.condense import survey
from dfdx.counts.moments import Scored
from dfdx.counts.points import Points
from dfdx.frames.labels import as_ticks
from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.reading.levels import question_numbers_as_text
from dfdx.reading.rows import Rows
from dfdx.reading.values import as_finite
from dfdx.study.run import Run

Axis: TypeAlias = Literal["number", "time", "level"]


class Binned(NamedTuple):
    bins: Bins
    keys: Batch  # the user's values of `by`, and of `on` if it has levels
    key_rows: Array  # each bin's row in `keys`
    example: Batch  # has a value of `on`, for its dtype


def bin_model(run: Run, model: Label, on: Label, axis: Axis, rule: Rule) -> Binned:
    """`model` is a column of probabilities, or None for the run's formula."""
    if run.formula and on is None:
        return _of_patterns(run, rule)
    score = _scorer(run, model, None if axis == "level" else on)
    reader = run.reader if on is None else run.reader_with({on: as_finite}, {})
    if axis == "level":
        tally, bins = bin_levels(reader, run.by, on, score)
        rows, example = np.arange(len(tally)), tally.keys
    else:
        found = survey(reader, run.by, model if on is None else on)
        if axis == "time" and isinstance(rule, np.ndarray) and found.rows:
            rule = as_ticks(rule, found.example.column(on))
        bins = bin_rows(reader, found, score, rule)
        tally, rows, example = found.groups, bins.group, found.example

    if axis == "level" and on not in run.questioned:
        question_numbers_as_text(tally.columns[on], "to a categorical for levels")
    run.question_levels(tally.columns.values())
    fitted = ~np.isnan(bins.sums["expected"])  # false in a group that could not be fitted
    return Binned(bins.only(fitted), tally.keys, rows[fitted], example)


def _of_patterns(run: Run, rule: Rule) -> Binned:
    """Fitted values are known for each pattern, so the rows need not be read again."""
    scores = [part.scores for part in run.fits]
    group = np.repeat(np.arange(len(scores)), [len(each.p) for each in scores])
    p, events, others = np.concatenate([[s.p, s.events, s.others] for s in scores], axis=1)
    bins = bin_points(
        Points.of_sorted(group, p, Scored(p, events, events + others).moments()), rule
    )
    key_rows = np.array([part.key for part in run.fits])[bins.group]
    return Binned(bins, run.tally.keys, key_rows, run.tally.keys)


def _scorer(run: Run, model: Label, on: Label) -> Callable[[Rows], Scored]:
    """Gives rows their probabilities. It may go to a cluster, so it refers to no frame."""
    tally = run.tally if run.formula else None
    fitted = np.full(len(tally or ()), np.nan)
    for part in run.fits if run.formula else ():
        fitted[part.rows] = scipy.special.expit(part.fit.eta)

    def score(rows: Rows) -> Scored:
        p = rows.columns[model].values if tally is None else fitted[tally.locate(rows)]
        values = None if on is None else rows.columns[on].values
        return Scored(p, rows.events, rows.size, rows.weight, values)

    return score
