"""The search behind `scan`, in one group: each column and pair against the fit's residuals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.errors import DfdxError
from dfdx.formula.parse import Formula
from dfdx.glm.design import Design, Lookup
from dfdx.glm.fit import Fit
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array, map_columns
from dfdx.kernels.column import Column, Label
from dfdx.kernels.memo import memo
from dfdx.progress import tracked
from dfdx.stats.cell_tests import Cells, Result, log_chi_square_tail
from dfdx.stats.variance import FEWEST_CLUSTERS
from dfdx.verbs.scan.cells import cell_scores
from dfdx.verbs.scan.segments import Segments, segment
from dfdx.verbs.scan.terms import Candidate, candidates

_FEW_LEVELS = 12
_SPARSE = 1.0  # a level with less variance than this joins the other rare ones
_NOTHING_LEFT = "the model already accounts for it"


class Finding(NamedTuple):
    column: Label
    other: Label
    result: Result | None
    segment: str  # or why there was no test
    totals: tuple[float, ...] = (np.nan,) * 4
    suggestion: str | None = None


def skipped(column: Label, reason: str, other: Label = None) -> Finding:
    return Finding(column, other, None, f"skipped: {reason}")


@dataclass
class Search:
    fit: Fit  # to the rows `tested`
    tested: Array | slice
    drawn: Array  # subjects in each row
    totals: Array  # a row each for the subjects, events, expected events and subjects drawn
    formula: Formula | None
    weights: Array | None = None  # of each tested row: Σw and Σw², of events and of non-events
    cluster: Array | None = None  # of each tested row

    def run(self, columns: Mapping[Label, Column], pairs: bool) -> list[Finding]:
        information = self.fit.moments[1].sum()
        if not information > 0:
            return [skipped(name, "the fit leaves no residual") for name in columns]
        if self.cluster is not None and len(np.unique(self.cluster)) < FEWEST_CLUSTERS:
            return [skipped(name, "there are too few clusters") for name in columns]
        bins = int(np.clip(information / 4, 6, 20))

        listed = list(columns.values())
        found = map_columns(lambda c: segment(c, self.drawn, bins), listed, len(self.drawn))
        usable = [each for each in found if isinstance(each, Segments)]
        findings = [
            skipped(c.name, why)
            for c, why in zip(listed, found, strict=True)
            if isinstance(why, str)
        ]
        if usable:
            partitions = [(each.codes[self.tested], len(each.n)) for each in usable]
            scores = cell_scores(self.fit, partitions, self.weights, self.cluster)
            findings += map(self._single, usable, scores)
        if pairs:
            sides = [_Side.of(each) for each in usable]
            findings += [
                self._pair(*pair) for pair in tracked(list(combinations(sides, 2)), "pairs")
            ]
        return findings

    def _single(self, segments: Segments, cells: Cells) -> Finding:
        name, terms = segments.column.name, candidates(segments)
        sets = _runs(segments)
        worst, z_squared = _worst(cells, sets, segments.n)
        if segments.centres is None:
            rare = cells.variance < _SPARSE
            pooled = (
                np.column_stack([np.eye(len(rare))[:, ~rare], rare]) if rare.sum() > 1 else None
            )
            terms[-1] = terms[-1] if pooled is None else terms[-1]._replace(contrasts=pooled)
        results = [cells.test(term.contrasts) for term in terms]
        # A line in the model's own covariate would test only what binning has rounded away.
        in_model = self.formula is not None and name in self.formula.covariates
        ignored = ["wiggle", *["line"] * in_model] if len(terms) > 1 else []
        tests = [
            r for term, r in zip(terms, results, strict=True) if r and term.shape not in ignored
        ]
        if segments.centres is None and z_squared and (rare.any() or len(rare) > _FEW_LEVELS):
            one_level = log_chi_square_tail(z_squared, 1) + np.log(len(sets))
            tests.append(Result(z_squared, 1, one_level))
        if not tests:
            return skipped(name, _NOTHING_LEFT)
        best = min(tests, key=lambda test: round(test.log_p, 6))
        best = best._replace(log_p=min(best.log_p + np.log(len(tests)), 0))
        offered = [
            (term, result)
            for term, result in zip(terms, results, strict=True)
            if result and not (in_model and term.shape == "line")
        ]
        term = _simplest(offered) if offered else terms[-1]
        words = segments.describe(np.flatnonzero(sets[worst]))
        return self._finding(name, None, best, words, sets[worst][segments.codes], term.text)

    @memo
    def _design(self) -> Design:
        return self.fit.design.gathered()

    def _pair(self, a: "_Side", b: "_Side") -> Finding:
        """Refit with both columns, and test their product against that fit."""
        first, second = a.segments.column.name, b.segments.column.name
        effects = [
            Lookup(np.ascontiguousarray(values), side.codes[self.tested])
            for side in (a, b)
            for values in side.effects.T
        ]
        start = np.append(self.fit.basis.coefficients(self.fit.state.beta), np.zeros(len(effects)))
        try:
            fit = fit_counts(self._design.beside(effects), self.fit.counts, start=start)
            codes = a.codes.astype(np.int32) * len(b.n) + b.codes
            partition = codes[self.tested], len(a.n) * len(b.n)
            (cells,) = cell_scores(fit, [partition], self.weights, self.cluster)
        except DfdxError:
            return skipped(first, "the two columns could not be fitted", second)
        if not (result := cells.test(np.kron(a.scores, b.scores))):
            return skipped(first, _NOTHING_LEFT, second)
        sets = np.kron(a.sets, b.sets)
        worst, _ = _worst(cells, sets, np.bincount(codes, self.drawn, partition[1]))
        words = f"{a.words[worst // len(b.sets)]} and {b.words[worst % len(b.sets)]}"
        present = {term.name.strip("`") for term in self.formula.terms} if self.formula else set()
        sign = ":" if {a.text.strip("`"), b.text.strip("`")} <= present else "*"
        text = sign.join(f"({side.text})" if " + I(" in side.text else side.text for side in (a, b))
        return self._finding(first, second, result, words, sets[worst][codes], text)

    def _finding(
        self, name: Label, other: Label, result: Result, words: str, member: Array, term: str
    ) -> Finding:
        n, observed, expected, drawn = self.totals @ member
        if self.formula is None:
            columns = f"{name}" if other is None else f"the interaction of {name} and {other}"
            direction = "under" if observed > expected else "over"
            term = (
                f"Give the model {columns}, or recalibrate where {words}: it {direction}predicts."
            )
        return Finding(name, other, result, words, (n, observed, expected, drawn), term)


def _simplest(offered: list[tuple[Candidate, Result]]) -> Candidate:
    """The first term that leaves nothing clear for a richer one to explain."""

    def explains(result: Result) -> bool:
        return all(
            scipy.special.chdtrc(richer.df - result.df, max(richer.statistic - result.statistic, 0))
            > 0.005
            or result.statistic > 0.99 * richer.statistic
            for _, richer in offered
            if richer.df > result.df
        )

    return next(term for term, result in offered if explains(result))


def _runs(segments: Segments) -> Array:
    """Memberships of the segments worth naming: a level, or any run of neighbouring values."""
    cells, present = len(segments.n), len(segments.first)
    if not segments.is_ordered:
        return np.eye(cells)
    start, end = np.triu_indices(present)
    inside = (np.arange(cells) >= start[:, None]) & (np.arange(cells) <= end[:, None])
    return np.vstack([inside, np.eye(cells)[present:]])


def _worst(cells: Cells, sets: Array, n: Array) -> tuple[int, float]:
    """The set that departs most. A set and the rest mirror each other, so the smaller is named."""
    z, strength = cells.departures(sets)
    size = sets @ n
    eligible = (size > 0) & (2 * size <= n.sum())
    order = np.lexsort([size, z.round(6) < 0, -np.abs(z).round(6), -strength.round(6), ~eligible])
    return int(order[0]), float(strength[order[0]])


@dataclass(frozen=True)
class _Side:
    """A column as one half of a pair, with its rarer levels pooled."""

    segments: Segments
    codes: Array
    n: Array
    effects: Array  # its own effect, which the pair is tested beyond
    scores: Array  # what is multiplied
    sets: Array
    words: list[str]
    text: str

    @staticmethod
    def of(segments: Segments) -> "_Side":
        terms = {term.shape: term for term in candidates(segments)}
        cells, present = len(segments.n), len(segments.first)
        if segments.centres is None:
            common = np.sort(np.argsort(-segments.n, kind="stable")[:_FEW_LEVELS])
            pool = np.full(cells, len(common))
            pool[common] = np.arange(len(common))
            n = np.bincount(pool, segments.n)
            words = [segments.describe(cell[None]) for cell in common]
            effects, sets = np.eye(len(n))[:, 1:], np.eye(len(n))[: len(common)]
            text = terms["levels"].text
            return _Side(segments, pool[segments.codes], n, effects, effects, sets, words, text)
        line = terms.get("line") or terms["missing"]
        smooth = terms.get("curve") or terms.get("levels") or line
        third = max(present // 3, 1)
        runs: Iterable[Array] = [np.arange(third), np.arange(present - third, present)]
        runs = [*runs, *np.arange(present, cells)[:, None]]
        sets = np.array([np.isin(np.arange(cells), run) for run in runs], float)
        words = [segments.describe(run) for run in runs]
        return _Side(
            segments,
            segments.codes,
            segments.n,
            smooth.contrasts,
            line.contrasts,
            sets,
            words,
            line.text,
        )
