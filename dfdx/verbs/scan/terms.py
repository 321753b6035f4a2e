"""The term that `scan` suggests for a column, as text to paste into a formula."""

import keyword
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdx.errors import DfdxError
from dfdx.formula.cohorts import learn
from dfdx.formula.parse import Formula, parse_formula
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.memo import memo
from dfdx.kernels.sums import sum_by
from dfdx.reading.values import parse_number
from dfdx.stats.cell_tests import Result
from dfdx.verbs.scan.cells import cell_scores, on_cells
from dfdx.verbs.scan.rows import Sample
from dfdx.verbs.scan.trials import FEW_LEVELS, Trial, spline

_FEWEST_SUBJECTS = 10  # of a level with its own coefficient; a rarer one may be new in other rows
_MOST_LEVELS = 24  # that each get a coefficient, or that one indicator lists
_MOST_STEPS = 4
_SPIKE = 0.05  # the least share of the subjects at one value, among many values
_CLEAR = 0.005  # the p-value at which a richer term is preferred
_STRONG = 0.03  # a gain
_KNOTS = 4, 5, 7, 12
# Up to here a term is fitted before it is suggested. Beyond, its score test is a close guide.
_MOST_REFITTED = 50_000


class Term(NamedTuple):
    text: str
    contrasts: Array  # a row for each cell


def quoted(name: object) -> str:
    text = str(name)
    if text.isidentifier() and text.isascii() and not keyword.iskeyword(text):
        return text
    return f"Q({text!r})" if "`" in text or text == "." else f"`{text}`"


def suggest(trial: Trial) -> str | None:
    """The simplest term that leaves nothing clear for a richer one, and that works when fitted."""
    writer, sample = Writer(trial), trial.sample
    terms = list(writer.terms())
    offered = [(term.text, trial.cells.test(term.contrasts)) for term in terms]
    tested = [(text, result) for text, result in offered if result]
    tested.sort(key=lambda each: each[1].df)
    enough = [text for text, result in tested if _is_enough(result, [r for _, r in tested])]
    if trial.gain > _STRONG and "line" in trial.shapes and _is_straight(trial, terms):
        enough = [writer.line.text]
    others = [text for text, _ in sorted(tested, key=lambda each: -round(each[1].drop, 6))]
    return first_that_works(sample, [trial.name], [*enough[:1], *others, *writer.indicators()])


def _is_straight(trial: Trial, terms: Sequence[Term]) -> bool:
    """The residuals of a strong effect follow an S even if it is a line, so the line is fitted."""
    sample, segments = trial.sample, trial.segments
    codes = segments.codes[sample.tested]
    try:
        fit = sample.refit(on_cells(trial.shapes["line"], codes))
    except DfdxError:
        return False
    if not np.isfinite(fit.eta).any():
        return True
    (cells,) = cell_scores(fit, [(codes, len(segments.n))], sample.weights, sample.cluster)
    results = (cells.test(term.contrasts) for term in terms)
    return all(result.log_p > np.log(_CLEAR) for result in results if result)


def _is_enough(result: Result, others: Sequence[Result]) -> bool:
    def beats(other: Result) -> bool:
        more_df, gap = other.df - result.df, other.drop - result.drop
        if more_df <= 0:
            return more_df == 0 and gap > 2 * result.design_effect
        if gap > max(result.drop, more_df * other.design_effect):  # twice the drop, and a lower AIC
            return True
        statistic = max(gap / other.design_effect + more_df, 0)
        return scipy.special.chdtrc(more_df, statistic) < _CLEAR and result.drop < 0.99 * other.drop

    return not any(map(beats, others))


def first_that_works(sample: Sample, names: Sequence[Label], texts: Sequence[str]) -> str | None:
    """It must be new and lower the AIC. One whose estimates are all finite is preferred."""
    fallback, loglik = None, -sample.deviance / 2
    for text in dict.fromkeys(texts):
        if (formula := _new_part(sample, names, text)) is None:
            continue
        new = formula.text.partition("~")[2].strip()
        if sample.drawn.sum() > _MOST_REFITTED:
            return new
        columns = {name: sample.columns[name][sample.tested] for name in formula.covariates}
        n = sample.fit.counts.n
        try:
            cohorts, _ = learn(formula, columns, n, np.array([0, len(n)]))
            fit = sample.refit(cohorts[0].design) if cohorts else None
        except DfdxError:
            continue
        if fit and 0 < fit.full.rank - sample.fit.basis.rank < fit.state.loglik - loglik:
            if not fit.is_separated:
                return new
            fallback = fallback or new
    return fallback


def _new_part(sample: Sample, names: Sequence[Label], text: str) -> Formula | None:
    """A formula of those of the terms, which are joined by line breaks, that the model lacks."""
    outcome = "_" + "_" * max(len(str(name)) for name in names)
    known = {frozenset(term.factors) for term in sample.formula.terms} if sample.formula else set()

    def parse(terms: str) -> Formula:
        return parse_formula(f"{outcome} ~ {terms}", [outcome, *names], [], None)

    try:
        parts = text.split("\n")
        new = [part for part in parts if frozenset(parse(part).terms[-1].factors) not in known]
        return parse(" + ".join(new)) if new else None
    except DfdxError:
        return None


class Writer:
    """Spells the terms of one column. Those that go together are joined by line breaks."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.segments = trial, trial.segments
        self.name, self.present = quoted(trial.name), len(trial.segments.first)

    @memo
    def is_safe(self) -> Array:
        """Whether each cell has both outcomes, and subjects enough for a coefficient."""
        sample, n = self.trial.sample, self.segments.n
        terms = [sample.events, sample.n - sample.events]
        ones, zeros = sum_by(self.segments.codes, len(n), terms)
        return (ones > 0) & (zeros > 0) & (n >= min(_FEWEST_SUBJECTS, n.sum() / 10))

    @memo
    def commonest(self) -> int:
        return int(np.argmax((self.segments.n * (self.is_safe + 1e-9))[: self.present]))

    def literal(self, value: Any) -> str:
        if isinstance(value, bool) and self.segments.has_missing:
            return repr(int(value))
        return repr(value if isinstance(value, int | float) else str(value))

    @memo
    def value(self) -> str:
        """The column, with a usual value in place of a missing one."""
        segments, text = self.segments, self.name
        if segments.has_missing:
            middle = np.searchsorted(np.cumsum(segments.n), segments.n[: self.present].sum() / 2)
            usual = self.commonest if segments.centres is None else middle
            filler = segments.first[usual]
            if isinstance(filler, float) and segments.distinct > self.present:
                filler = float(f"{filler:.4g}")
            text += f".fillna({self.literal(filler)})"
        return f"{text}.astype(float)" if segments.from_text else text

    @property
    def plain(self) -> str:
        return self.value if self.value == self.name else f"I({self.value})"

    @memo
    def missing(self) -> str:
        return f"I({self.name}.isna())"

    def _term(self, text: str, values: Array) -> Term:
        """With an indicator of missing values, unless they are too few to have a coefficient."""
        contrasts = self.trial.beside_missing(values)
        if self.segments.has_missing and (self.is_safe[-1] or self.trial.worst[-1]):
            text = f"{self.missing}\n{text}"
        return Term(text, contrasts)

    @property
    def line(self) -> Term:
        return self._term(self.plain, spline(self.segments, 2))

    def terms(self) -> Iterator[Term]:
        segments = self.segments
        if segments.has_missing:
            yield Term(self.missing, self.trial.shapes["missing"])
        if self.present < 2:
            return
        if segments.centres is not None:
            yield from self._curves()
        is_few = self.present <= (_MOST_LEVELS if segments.centres is None else FEW_LEVELS)
        if is_few and self.present == segments.distinct and self.is_safe[: self.present].all():
            yield self._term(self._steps() or self.factor, np.eye(self.present))
        elif segments.centres is None or self._may_be_codes:
            yield from self._departing()

    @property
    def _may_be_codes(self) -> bool:
        """Too many for a factor, and numbered from 0 or 1, as sites are."""
        values = list(self.segments.first)
        is_run = any(values == list(range(start, start + self.present)) for start in (0, 1))
        return is_run and self.present == self.segments.distinct > FEW_LEVELS and not self._held()

    @property
    def factor(self) -> str:
        segments = self.segments
        if segments.column.kind == "boolean" or (
            segments.centres is not None and self.present == 2
        ):
            return self.plain
        # Every coefficient is a contrast with the baseline, so a small one would blur them all.
        if segments.n[0] < segments.n[self.commonest] / 10:
            return f"C({self.value}, ref={self.literal(segments.first[self.commonest])})"
        is_bare = self.value == self.name and parse_number(segments.first[0]) is None
        return self.name if is_bare and segments.column.coded else f"C({self.value})"

    def _steps(self) -> str | None:
        """For a number with a few values. Unlike a factor, steps can predict at a new one."""
        if self.segments.centres is None or not 2 < self.present <= _MOST_STEPS:
            return None
        return "\n".join(f"I({self.value} >= {self.literal(v)})" for v in self.segments.first[1:])

    def _curves(self) -> Iterator[Term]:
        """A line and natural splines, each alone and with an indicator of a spike."""
        segments, trial, held = self.segments, self.trial, self._held()
        most = max(_KNOTS[0], segments.distinct / 2)  # more would be a factor in disguise
        shapes = [] if held else [(self.plain, spline(segments, 2))]
        shapes += [
            (f"rcs({self.value}, {knots})", trial.curve(knots)[: self.present])
            for knots in _KNOTS
            if held < knots - 1 and knots < self.present and knots <= most
        ]
        yield from (self._term(text, values) for text, values in shapes)
        n = segments.n[: self.present] * np.equal(segments.first, segments.last)
        is_spike = n >= max(_SPIKE * segments.n.sum(), 2 * np.median(n))
        # Inside the range, a common value is mostly rounding, unless it is 0 or fits worst.
        is_worst = trial.worst[: self.present] & (trial.worst.sum() == 1)
        is_spike[1:-1] &= (is_worst | [value == 0 for value in segments.first])[1:-1]
        if self.present > 3 and is_spike.any():
            strength = trial.cells.departures(np.eye(len(segments.n))[: self.present])[1]
            spike = int(np.argmax(np.where(is_spike, strength.round(6), -1)))
            flag = f"I({self.value} == {self.literal(segments.first[spike])})"
            at = np.eye(self.present)[:, [spike]]
            yield self._term(flag, at)
            for text, values in shapes:
                yield self._term(f"{flag}\n{text}", np.column_stack([values, at]))

    def _held(self) -> int:
        """The coefficients of the model's richest term in this column alone."""
        formula, design = self.trial.sample.formula, self.trial.sample.fit.design
        if formula is None:
            return 0
        own = [
            name
            for name, expression in formula.expressions.items()
            if list(expression.columns.values()) == [self.trial.name]
        ]
        widths = [list(design.terms).count(name) for name in own]
        is_line = self.name.strip("`") in own or self.plain in own
        return max(widths, default=0) if is_line or max(widths, default=0) > 1 else 0

    def _departing(self) -> Iterator[Term]:
        """For levels that are many or rare: one indicator of the high ones, and one of the low."""
        z, strength = self.trial.cells.departures(np.eye(len(self.segments.n))[: self.present])
        order = np.argsort(-strength.round(6), kind="stable")
        for bar in (2 * np.log(self.present) + 2, 3.0):
            chosen = order[: max(np.count_nonzero(strength > bar), 1)]
            sides = [np.sort(chosen[sign * z[chosen] > 0][:_MOST_LEVELS]) for sign in (1, -1)]
            sides = [side for side in sides if len(side)]
            if sum(map(len, sides)) == self.present:
                sides = sides[:1]
            if sides:
                values = np.array([np.isin(np.arange(self.present), side) for side in sides], float)
                yield self._term("\n".join(map(self._among, sides)), values.T)

    def _among(self, cells: Array) -> str:
        levels = [self.literal(self.segments.first[cell]) for cell in cells]
        value = self.value
        if not isinstance(self.segments.first[0], str | int | float):
            value += ".astype(str)"
        if len(levels) == 1:
            return f"I({value} == {levels[0]})"
        return f"I({value}.isin([{', '.join(levels)}]))"

    def indicators(self) -> Iterator[str]:
        """Of the worst segment: the last resort."""
        segments, cells = self.segments, np.flatnonzero(self.trial.worst)
        start, end = cells[0], cells[-1]
        if start == self.present or segments.first[0] is None:
            yield self.missing
        elif segments.centres is None or segments.first[start] == segments.last[end]:
            yield self._among(cells)
        else:
            low, high = map(self.literal, segments.bounds(start, end))
            if start == 0:
                yield f"I({self.value} <= {high})"
            elif end == self.present - 1:
                yield f"I({self.value} >= {low})"
            else:
                yield f"I({self.value}.between({low}, {high}))"
