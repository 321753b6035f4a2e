"""The rows that `scan` searches, each joined to its place in the fit."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.counted import Counted
from dfdx.counts.tally import subject_sums, tally_subjects
from dfdx.formula.parse import Formula
from dfdx.frames.source import Source
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.logit import expit, logit
from dfdx.kernels.numbering import members
from dfdx.progress import tracked
from dfdx.stats.sampling import row_inflation
from dfdx.verbs.scan.search import Search


def searches(
    assessment: Assessment, source: Source, names: Sequence[Label]
) -> Iterator[tuple[Search, dict[Label, Column]]]:
    """For each group, its search and its values of these columns."""
    grouped, p = assessment.grouped, assessment.p
    groups = grouped.groups
    columns, sums, place = _read(assessment.counted, source, names)
    rows_of: Sequence[Array | slice] = [slice(None)]
    if grouped.by:
        place = np.nan_to_num(grouped.on_tally(np.arange(groups.height)), nan=-1).astype(int)[place]
        rows_of = members(np.append(groups.index, len(groups))[place])
    for group in tracked(range(len(groups)), "groups"):
        rows = rows_of[group]
        own = {name: term[rows] for name, term in sums.items()}
        if formula := assessment.formula:
            patterns = place[rows] - groups.starts[group]
            search = _of_fit(assessment.fits.alone(group), formula, patterns, own)
        else:
            search = _of_scores(p[place[rows]].astype(float, copy=False), own)
        yield search, {name: columns[name][rows] for name in names}


def _read(
    counted: Counted, source: Source, names: Sequence[Label]
) -> tuple[Mapping[Label, Column], dict[Label, Array], Array]:
    """Columns and sums of rows, and each row's place in the tally."""
    reader = counted.reader_with(source, dict.fromkeys(names))
    if reader.source.whole is None:
        keys = list(dict.fromkeys([*counted.request.keys, *names]))
        tally = tally_subjects(reader, keys, distinct=False)
        columns, sums, place = tally.columns, tally.sums, counted.tally.match(tally.keys)
    else:
        rows = reader.fold(lambda rows: rows, lambda parts: parts[0])
        terms = subject_sums(rows, grouped=False)
        sums = {name: np.ones(len(rows)) if t is None else t for name, t in terms.items()}
        columns, place = dict(rows.columns), counted.tally.locate(rows)
    return columns, {name: term.astype(float, copy=False) for name, term in sums.items()}, place


def _where(mask: Array) -> Array | slice:
    return slice(None) if mask.all() else np.flatnonzero(mask)


def _of_fit(fit: Fit, formula: Formula, patterns: Array, sums: Mapping[Label, Array]) -> Search:
    n, events, eta = sums["n"], sums["events"], fit.eta[patterns]
    offset = fit.counts.offset
    tested = _where(np.isfinite(eta))
    counts = Counts(n, events, None if offset is None else offset[patterns])
    fit = fit.on_rows(patterns[tested], counts[tested])
    totals = np.array([n, events, n * expit(eta)])
    return Search(fit, tested, None, n, totals, formula)


def _of_scores(p: Array, sums: Mapping[Label, Array]) -> Search:
    drawn = sums["n"]
    n, events = (sums["w1"] + sums["w0"], sums["w1"]) if "w1" in sums else (drawn, sums["events"])
    tested, scale = _where((p > 0) & (p < 1)), drawn.sum() / n.sum()
    counts = Counts(n * scale, events * scale)[tested]
    fit = fit_counts(Design.of(logit(p[tested])), counts)
    inflation = None
    if "w1" in sums:
        totals, squares = (np.array([sums[w + "1"], sums[w + "0"]])[:, tested] for w in ("w", "ww"))
        inflation = scale * row_inflation(expit(fit.eta), totals, squares)
    return Search(fit, tested, inflation, drawn, np.array([n, events, n * p]), None)
