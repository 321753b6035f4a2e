"""The rows that `scan` searches, each joined to its place in the fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.counted import Counted
from dfdx.counts.tally import Tally, subject_sums, tally_subjects
from dfdx.formula.parse import Formula
from dfdx.formula.transforms import LOGIT
from dfdx.frames.source import Source
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array, map_columns
from dfdx.kernels.column import Column, Label
from dfdx.kernels.logit import Binomial, expit
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import members, number_rows
from dfdx.progress import tracked
from dfdx.reading.reader import Reader
from dfdx.reading.values import as_numbers
from dfdx.stats.cell_tests import Cells
from dfdx.verbs.scan.cells import cell_scores
from dfdx.verbs.scan.segments import Segments, segment
from dfdx.verbs.scan.thinning import thinned_rows


class Stream(NamedTuple):
    """Where to find all the rows of a group."""

    reader: Reader
    keys: Tally  # of all the groups
    model: Label
    group: int


@dataclass(frozen=True)
class Sample:
    """One group's rows. For probabilities, the fit is their recalibration."""

    fit: Fit  # to the rows `tested`
    tested: Array | slice  # those that are not separated
    columns: Mapping[Label, Column]
    drawn: Array  # subjects in each row
    n: Array  # the same, weighted
    events: Array
    expected: Array  # by the user's model
    adjusted: Array  # by the fit
    formula: Formula | None
    weights: Array | None = None  # of each tested row: Σw and Σw², of events and of non-events
    cluster: Array | None = None  # of each tested row
    stream: Stream | None = None  # if these are only a share of the group's rows
    # Then each column also has a small sample, which counts them all in the same cells.
    whole: dict[Label, tuple["Sample", Segments]] = field(default_factory=dict)

    @memo
    def segments(self) -> dict[Label, Segments | str]:
        """Each column's cells, or the reason that it has none."""
        events = np.where(self.events == self.n, 1, self.events / self.n) * self.drawn
        listed = list(self.columns.values())

        def cut(column: Column) -> Segments | str:
            # Beside the model's exact line, coarse cells would hide much of a bend.
            return segment(column, self.drawn, events, 40 if self.has(column.name) else 20)

        found = map_columns(cut, listed, len(self.n))
        return dict(zip(self.columns, found, strict=True))

    @memo
    def deviance(self) -> float:
        counts = self.fit.counts
        return -2 * float(Binomial(self.fit.state.eta, counts.n, counts.events).loglik())

    @memo
    def _design(self) -> Design:
        return self.fit.design.gathered()

    def has(self, name: Label) -> bool:
        return self.formula is not None and name in self.formula.covariates

    def cells(self, each: Sequence[Segments]) -> list[Cells]:
        partitions = [(segments.codes[self.tested], len(segments.n)) for segments in each]
        return cell_scores(self.fit, partitions, self.weights, self.cluster) if each else []

    def refit(self, more: Design) -> Fit:
        """With more columns, which have a value for each tested row."""
        start = np.append(self.fit.basis.coefficients(self.fit.state.beta), np.zeros(more.width))
        return fit_counts(self._design.plus(more), self.fit.counts, start=start)

    def within(self, keys: Sequence[Column]) -> "Sample":
        """The same rows, taken to be dependent within these columns."""
        sample = replace(self, cluster=number_rows(keys, len(self.n)).codes[self.tested])
        vars(sample).update(vars(self) | {"cluster": sample.cluster})  # with what is worked out
        return sample


def samples(assessment: Assessment, source: Source, names: Sequence[Label]) -> Iterator[Sample]:
    """One for each group, with its values of these columns."""
    counted, model, cluster = (
        assessment.counted,
        assessment.model,
        assessment.counted.request.cluster,
    )
    outline = counted.outlines.get(model)
    reader = counted.reader_with(source, dict.fromkeys(names))
    keys = list(dict.fromkeys([*counted.request.keys, *cluster, *names]))
    columns: Mapping[Label, Column]
    if outline:
        tally, group_of, is_thinned = thinned_rows(reader, keys, outline)
        columns, sums, count = tally.columns, tally.sums, len(is_thinned)
        p, place = as_numbers(columns[model]).values, np.arange(len(tally))
    else:
        grouped, p, count = assessment.grouped, assessment.p, len(assessment.grouped.groups)
        columns, sums, place = _read(counted, reader, keys)
        if grouped.by:
            place = grouped.on_tally(np.arange(grouped.groups.height), -1)[place]
            group_of = np.append(grouped.groups.index, count)[place]
    rows_of: Sequence[Array | slice] = members(group_of) if counted.request.by else [slice(None)]
    for group in tracked(range(count), "groups"):
        rows = rows_of[group]
        own = {name: term[rows] for name, term in sums.items()}
        given = p[place[rows]].astype(float, copy=False)
        values = {name: columns[name][rows] for name in names}
        fitted = None
        if assessment.formula:
            patterns = place[rows] - grouped.groups.starts[group]
            fitted = assessment.formula, assessment.fits.alone(group), patterns
        sample = of_probabilities(own, given, values, fitted)
        if outline and is_thinned[group]:
            sample = replace(sample, stream=Stream(reader, outline.group_keys, model, group))
        yield sample.within([columns[name][rows] for name in cluster]) if cluster else sample


def of_probabilities(
    sums: Mapping[Label, Array],
    given: Array,
    values: Mapping[Label, Column],
    fitted: tuple[Formula, Fit, Array] | None = None,
) -> Sample:
    """Where a formula gave them, `fitted` also has its fit and each row's pattern."""
    n, events = (
        (sums["w1"] + sums["w0"], sums["w1"]) if "w1" in sums else (sums["n"], sums["events"])
    )
    scale = sums["n"].sum() / n.sum() if "w1" in sums else 1.0
    counts, formula = Counts(n * scale, events * scale), None
    if fitted:
        formula, fit, patterns = fitted
        counts = replace(counts, offset=fit.counts[patterns].offset)
    else:
        fit = fit_counts(Design.of(LOGIT.apply(given, **LOGIT.learn(n, given))), counts)
        patterns = np.arange(len(n))
    eta, weights = fit.eta[patterns], None
    tested = np.flatnonzero(np.isfinite(eta)) if fit.is_separated else slice(None)
    if formula or fit.is_separated:
        fit = fit.on_rows(patterns[tested], counts[tested])
    if "w1" in sums:
        parts = [[sums[w + outcome] * scale ** len(w) for outcome in "10"] for w in ("w", "ww")]
        weights = np.array(parts)[..., tested]
    totals = sums["n"], n, events, n * given, n * expit(eta)
    return Sample(fit, tested, values, *totals, formula, weights)


def _read(
    counted: Counted, reader: Reader, keys: Sequence[Label]
) -> tuple[Mapping[Label, Column], dict[Label, Array], Array]:
    """Columns and sums of rows, and each row's place in the tally."""
    if reader.source.whole is None:
        tally = tally_subjects(reader, keys, distinct=False)
        columns, sums, place = tally.columns, tally.sums, counted.tally.match(tally.keys)
    else:
        rows = reader.fold(lambda rows: rows, lambda parts: parts[0])
        terms = subject_sums(rows, grouped=False)
        sums = {name: np.ones(len(rows)) if t is None else t for name, t in terms.items()}
        columns, place = dict(rows.columns), counted.tally.locate(rows)
    return columns, {name: term.astype(float, copy=False) for name, term in sums.items()}, place
