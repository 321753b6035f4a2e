"""Which of a column's terms `scan` suggests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.errors import DfdxError
from dfdx.formula.cohorts import learn
from dfdx.formula.factors import Categorical, Factor
from dfdx.formula.parse import Formula, parse_formula
from dfdx.kernels.column import Label
from dfdx.stats.cell_tests import Result
from dfdx.verbs.scan.cells import cell_scores, on_cells
from dfdx.verbs.scan.rows import Sample
from dfdx.verbs.scan.trials import Trial
from dfdx.verbs.scan.writer import Term, Writer

_CLEAR = 0.005  # the p-value at which a richer term is preferred
_STRONG = 0.03  # a gain
# Up to here a term is fitted before it is suggested. Beyond, its score test is a close guide.
_MOST_REFITTED = 50_000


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
    texts = [*enough[:1], *others, *writer.indicators()]
    return first_that_works(sample, [trial.name], texts, trial.drop)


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


def first_that_works(
    sample: Sample, names: Sequence[Label], texts: Sequence[str], promised: float
) -> str | None:
    """It must be new, lower the AIC, and bring half of the `promised` drop, or of the best one's.

    One whose estimates are all finite is preferred. Where a number separates the outcomes, the fit
    cannot predict in the gap between them, so it gives way to a term with a quarter of the drop.
    """
    working: list[_Fitted] = []
    for text in dict.fromkeys(texts):
        if (formula := _new_part(sample, names, text)) is None:
            continue
        new = formula.text.partition("~")[2].strip()
        if sample.drawn.sum() > _MOST_REFITTED or not sample.columns:  # or holds only counts
            return new
        if fitted := _fit(sample, formula, new):
            if fitted.is_finite and fitted.drop >= promised / 2:
                return new
            working.append(fitted)
    predicting = [each for each in working if each.is_finite or each.is_indicator]
    if any(each.drop >= promised / 4 for each in predicting):
        working = predicting
    enough = min(promised, max((each.drop for each in working), default=0)) / 2
    working = [each for each in working if each.drop >= enough]
    return min(working, key=lambda each: not each.is_finite).text if working else None


class _Fitted(NamedTuple):
    text: str
    drop: float  # in the deviance
    is_finite: bool
    is_indicator: bool


def _fit(sample: Sample, formula: Formula, text: str) -> _Fitted | None:
    """None unless it lowers the AIC."""
    columns = {name: sample.columns[name][sample.tested] for name in formula.covariates}
    n = sample.fit.counts.n
    try:
        cohorts, _ = learn(formula, columns, n, np.array([0, len(n)]))
        fit = sample.refit(cohorts[0].design) if cohorts else None
    except DfdxError:
        return None
    if fit is None:
        return None
    drop, df = sample.deviance + 2 * float(fit.state.loglik), fit.full.rank - sample.fit.basis.rank
    is_indicator = all(map(_is_indicator, cohorts[0].factors.values()))
    return _Fitted(text, drop, not fit.is_separated, is_indicator) if 0 < 2 * df < drop else None


def _is_indicator(factor: Factor) -> bool:
    return isinstance(factor, Categorical) or all(
        np.isin(values, [0, 1]).all() for values in factor.columns.values()
    )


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
