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
from dfdx.kernels.numbering import members, number_rows
from dfdx.progress import tracked
from dfdx.verbs.scan.search import Search


def searches(
    assessment: Assessment, source: Source, names: Sequence[Label]
) -> Iterator[tuple[Search, dict[Label, Column]]]:
    """For each group, its search and its values of these columns."""
    grouped, p = assessment.grouped, assessment.p
    groups = grouped.groups
    columns, sums, place = _read(assessment.counted, source, names)
    cluster = assessment.counted.request.cluster
    rows_of: Sequence[Array | slice] = [slice(None)]
    if grouped.by:
        place = grouped.on_tally(np.arange(groups.height), -1)[place]
        rows_of = members(np.append(groups.index, len(groups))[place])
    for group in tracked(range(len(groups)), "groups"):
        rows = rows_of[group]
        own = {name: term[rows] for name, term in sums.items()}
        if formula := assessment.formula:
            patterns = place[rows] - groups.starts[group]
            search = _of_fit(assessment.fits.alone(group), formula, patterns, own)
        else:
            search = _of_scores(p[place[rows]].astype(float, copy=False), own)
        if "w1" in own:
            scale = 1 / grouped.mean_weight[group]
            parts = [[own[w + outcome] * scale ** len(w) for outcome in "10"] for w in ("w", "ww")]
            search.weights = np.array(parts)[..., search.tested]
        if cluster:
            keys = [columns[name][rows] for name in cluster]
            search.cluster = number_rows(keys, len(own["n"])).codes[search.tested]
        yield search, {name: columns[name][rows] for name in names}


def _read(
    counted: Counted, source: Source, names: Sequence[Label]
) -> tuple[Mapping[Label, Column], dict[Label, Array], Array]:
    """Columns and sums of rows, and each row's place in the tally."""
    reader = counted.reader_with(source, dict.fromkeys(names))
    if reader.source.whole is None:
        keys = list(dict.fromkeys([*counted.request.keys, *counted.request.cluster, *names]))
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


def _counts(sums: Mapping[Label, Array]) -> tuple[Array, Array, float]:
    """Weighted subjects and events, and what scales them to the number drawn."""
    if "w1" not in sums:
        return sums["n"], sums["events"], 1.0
    n = sums["w1"] + sums["w0"]
    return n, sums["w1"], sums["n"].sum() / n.sum()


def _of_fit(fit: Fit, formula: Formula, patterns: Array, sums: Mapping[Label, Array]) -> Search:
    (n, events, scale), eta, offset = _counts(sums), fit.eta[patterns], fit.counts.offset
    tested = _where(np.isfinite(eta))
    counts = Counts(n * scale, events * scale, None if offset is None else offset[patterns])
    fit = fit.on_rows(patterns[tested], counts[tested])
    return Search(fit, tested, sums["n"], np.array([n, events, n * expit(eta), sums["n"]]), formula)


def _of_scores(p: Array, sums: Mapping[Label, Array]) -> Search:
    (n, events, scale), tested = _counts(sums), _where((p > 0) & (p < 1))
    fit = fit_counts(Design.of(logit(p[tested])), Counts(n * scale, events * scale)[tested])
    return Search(fit, tested, sums["n"], np.array([n, events, n * p, sums["n"]]), None)
