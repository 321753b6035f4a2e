"""The rows that `scan` searches, each joined to its place in the fit."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import scipy

from dfdx.counts.tally import subject_sums, tally_subjects
from dfdx.glm.design import Design
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.numbering import members
from dfdx.progress import tracked
from dfdx.reading.reader import rows_changed
from dfdx.stats.sampling import row_inflation
from dfdx.study.parts import FittedGroup
from dfdx.study.run import Run
from dfdx.verbs.scan.search import Search


def searches(run: Run, names: Sequence[Label]) -> Iterator[tuple[Search, dict[Label, Column]]]:
    """For each part of the run, its search and its values of these columns."""
    if not run.parts:
        return
    columns, sums, place = _read(run, names)
    group, within = np.empty(len(run.tally), np.intp), np.empty(len(run.tally), np.intp)
    for number, each in enumerate(run.groups):
        group[each.rows] = number
        within[each.rows] = np.arange(len(within[each.rows]))
    rows_of: Sequence[Array | slice] = members(group[place]) if run.by else [slice(None)]
    for part in tracked(run.parts, "groups"):
        rows = rows_of[group[part.key]]
        own, index = {name: term[rows] for name, term in sums.items()}, within[place[rows]]
        if isinstance(part, FittedGroup):
            search = _of_fit(part, index, own)
        else:
            search = _of_scores(part.numbers(part.model)[index], own)
        yield search, {name: columns[name][rows] for name in names}


def _read(
    run: Run, names: Sequence[Label]
) -> tuple[Mapping[Label, Column], dict[Label, Array], Array]:
    """Columns and sums of rows, and each row's place in the run's tally."""
    reader = run.reader_with({}, dict.fromkeys(names))
    if reader.source.whole is None:
        tally = tally_subjects(reader, list(dict.fromkeys([*run.keys, *names])), exact=False)
        columns, sums, place = tally.columns, tally.sums, run.tally.match(tally.keys)
    else:
        rows = reader.fold(lambda rows: rows, lambda parts: parts[0])
        terms = subject_sums(rows, grouped=False)
        sums = {name: np.ones(len(rows)) if t is None else t for name, t in terms.items()}
        columns, place = dict(rows.columns), run.tally.locate(rows)
    if sums["n"].sum() != run.tally.sums["n"].sum():
        raise rows_changed()
    return columns, {name: term.astype(float, copy=False) for name, term in sums.items()}, place


def _where(mask: Array) -> Array | slice:
    return slice(None) if mask.all() else np.flatnonzero(mask)


def _of_fit(part: FittedGroup, patterns: Array, sums: Mapping[Label, Array]) -> Search:
    n, events, eta = sums["n"], sums["events"], part.fit.eta[patterns]
    offset = part.fit.counts.offset
    tested = _where(np.isfinite(eta))
    counts = Counts(n, events, None if offset is None else offset[patterns])
    fit = part.fit.on_rows(patterns[tested], counts[tested])
    totals = np.array([n, events, n * scipy.special.expit(eta)])
    return Search(fit, tested, None, n, totals, part.coding.formula)


def _of_scores(p: Array, sums: Mapping[Label, Array]) -> Search:
    drawn = sums["n"]
    n, events = (sums["w1"] + sums["w0"], sums["w1"]) if "w1" in sums else (drawn, sums["events"])
    tested, scale = _where((p > 0) & (p < 1)), drawn.sum() / n.sum()
    counts = Counts(n * scale, events * scale)[tested]
    fit = fit_counts(Design.of(scipy.special.logit(p[tested])), counts)
    inflation = None
    if "w1" in sums:
        totals, squares = (np.array([sums[w + "1"], sums[w + "0"]])[:, tested] for w in ("w", "ww"))
        inflation = scale * row_inflation(scipy.special.expit(fit.eta), totals, squares)
    return Search(fit, tested, inflation, drawn, np.array([n, events, n * p]), None)
