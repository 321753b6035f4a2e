"""The problems that `check` looks for. Each finder yields them with the number of their group."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.cohorts import cohorts_of
from dfdx.core.request import Request
from dfdx.errors import counted, listing
from dfdx.formula.anatomy import powers
from dfdx.formula.cohorts import Cohort
from dfdx.formula.factors import Categorical, Factor
from dfdx.formula.parse import Formula
from dfdx.frames.labels import labels
from dfdx.glm.fit import null_vectors
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.numbering import number_rows
from dfdx.kernels.sums import sum_by
from dfdx.reading.levels import describe_similar, similar_levels
from dfdx.verbs.vif import inflation

_HIGH_VIF = 10
_EVENTS_PER_COEFFICIENT = 10


class Problem(NamedTuple):
    problem: str
    term: str | None
    value: float
    detail: str


Found: TypeAlias = Iterator[tuple[int, Problem]]


def model_problems(assessment: Assessment) -> Found:
    for finder in (_separation, _zero_cells, _aliased, _collinearity, _few_events, _similar_levels):
        yield from finder(assessment)


def missing_problems(lost: Mapping[Label, Array], request: Request) -> Found:
    for name, counts in lost.items():
        if name == request.roles.outcome:
            advice = (
                "The fit is biased if whether the outcome is known depends on the outcome itself, "
                "as when events are recorded sooner. Find out why it is missing."
            )
        elif name in request.formulas[0].covariates:
            advice = (
                "The fit is biased if whether it is known depends on the outcome. Impute it, or "
                "compare with the fit that lacks this covariate."
            )
        else:
            advice = "The result does not speak for them. Supply the values, if they are known."
        for group in np.flatnonzero(counts).tolist():
            detail = (
                f"Left out {counted(counts[group], 'row')} with no value for {name!r}. {advice}"
            )
            yield group, Problem("missing_rows", str(name), counts[group], detail)


def _separation(assessment: Assessment) -> Found:
    for group, rows, fit in assessment.fits.placed:
        for column in np.flatnonzero(fit.status == "separated").tolist():
            subjects = assessment.grouped.sums["n"][rows][np.isinf(fit.eta)].sum()
            kind = "Complete" if np.isinf(fit.eta).all() else "Quasi-complete"
            name, limit = fit.design.names[column], fit.estimate[column]
            fate = "has no defined value" if np.isnan(limit) else f"tends to {limit:+}"
            detail = (
                f"{kind} separation fits {counted(subjects, 'subject')} perfectly, and {name} "
                f"{fate}. Merge sparse levels, drop the term, or use method='firth'."
            )
            yield group, Problem("separation", name, subjects, detail)


def _or_firth(assessment: Assessment) -> str:
    return "" if assessment.counted.request.method == "firth" else ", or use method='firth'"


def _as_levels(name: str, factor: Factor, groups: Groups) -> tuple[Column, Array]:
    """The factor's levels, and the groups in which it has some: a number must be only 0 and 1."""
    if isinstance(factor, Categorical):
        column = Column(name, "category", factor.codes, None, factor.levels)
        return column, np.ones(len(groups), bool)
    values, *others = factor.columns.values()
    binary = (groups.sum((values != 0) & (values != 1)) == 0) & (not others)
    return Column(name, "category", (values == 1).view(np.int8), None, [0, 1]), binary


def _zero_cells(assessment: Assessment) -> Found:
    sums = assessment.counted.grouped.sums
    for cohort, groups, number in cohorts_of(assessment):
        n, events = sums["n"][cohort.rows], sums["events"][cohort.rows]
        has_both = (groups.sum(events) > 0) & (groups.sum(events) < groups.sum(n)) & (number >= 0)
        levels = {name: _as_levels(name, factor, groups) for name, factor in cohort.factors.items()}
        for term in assessment.counted.request.formulas[0].terms:
            applies = np.logical_and.reduce([has_both, *(levels[name][1] for name in term.factors)])
            if not term.factors or not applies.any():
                continue
            columns = [levels[name][0] for name in term.factors]
            codes, examples = number_rows([Column("", "number", groups.index), *columns], len(n))
            size, count = sum_by(codes, len(examples), [n, events])
            empty = ((count == 0) | (count == size)) & applies[groups.index[examples]]
            for cell, row in zip(np.flatnonzero(empty), examples[empty], strict=True):
                where = " and ".join(f"{c.name} is {labels(c[row[None]])[0]!r}" for c in columns)
                detail = (
                    f"Where {where}, there is no {'non-event' if count[cell] else 'event'} among "
                    f"{counted(size[cell], 'subject')}. Merge levels{_or_firth(assessment)}."
                )
                yield number[groups.index[row]], Problem("zero_cell", term.name, size[cell], detail)


def _aliased(assessment: Assessment) -> Found:
    for group, _, fit in assessment.fits.placed:
        names, dropped = fit.design.names, fit.full.dropped
        for place, column in enumerate(dropped):
            vector = null_vectors(fit.full, dropped[[place]])
            others = [names[i] for i in np.flatnonzero(vector).tolist() if i != column]
            cause = f"is a combination of {listing(others)}" if others else "is zero in every row"
            term = fit.design.terms[column]
            if term not in (fit.design.terms[kept] for kept in fit.full.kept):
                advice = f"Drop {term}, which adds nothing."
            elif others:
                advice = f"The fit is the same without it. Keep {term} for its other columns."
            else:
                advice = "Merge levels, or the model cannot predict where it is not zero."
            detail = f"{names[column]} {cause}, so it has no estimate. {advice}"
            yield group, Problem("aliased", names[column], np.nan, detail)
    for cohort, _, number in cohorts_of(assessment):
        for name, factor in cohort.factors.items():
            if isinstance(factor, Categorical) and len(factor.levels) == 1:
                detail = (
                    f"{name} has only the level {factor.levels[0]!r}, so it has no effect. Drop it."
                )
                for group in number[number >= 0]:
                    yield group, Problem("aliased", name, np.nan, detail)


def _collinearity(assessment: Assessment) -> Found:
    formula = assessment.counted.request.formulas[0]
    terms = formula.predictors
    table = inflation(assessment.fits, terms, _margins(formula, assessment.fitted.cohorts[0])).table
    for row in np.flatnonzero(table["gvif_adjusted"] ** 2 > _HIGH_VIF).tolist():
        term, adjusted = table["term"][row], table["gvif_adjusted"][row]
        detail = (
            f"Other terms nearly determine {term}, which makes its standard error "
            f"{adjusted:.1f} times as large. Predictions do not suffer. To read its coefficient, "
            "drop or combine the terms that measure the same thing."
        )
        yield row // len(terms), Problem("collinearity", term, adjusted**2, detail)


def _margins(formula: Formula, cohort: Cohort) -> list[list[int]]:
    """For each term, those that take up a change in the origin of its covariates."""
    terms = [term.factors for term in formula.terms if term.factors]
    of_factor = {name: powers(expression) for name, expression in formula.expressions.items()}
    degrees = [sum((of_factor[name] for name in term), Counter[object]()) for term in terms]
    constant = []
    if len(terms) == len(formula.terms):  # a factor stands in for the intercept
        spans = [all(cohort.factors[name].spans_intercept for name in term) for term in terms]
        constant = np.flatnonzero(spans)[:1].tolist()
    return [
        [] if i in constant else [*constant, *(j for j, low in enumerate(degrees) if low < own)]
        for i, own in enumerate(degrees)
    ]


def _few_events(assessment: Assessment) -> Found:
    fits, n = assessment.fits, assessment.grouped.subjects
    events = fits.groups.sum(assessment.grouped.sums["events"])
    rarer = np.minimum(events, n - events)
    slopes = np.maximum(fits.rank - fits.per_group(lambda fit: fit.design.intercept is not None), 1)
    for group in np.flatnonzero(rarer < _EVENTS_PER_COEFFICIENT * slopes).tolist():
        outcome = "event" if rarer[group] == events[group] else "non-event"
        detail = (
            f"With {counted(rarer[group], outcome)} for {counted(slopes[group], 'coefficient')}, "
            f"estimates may be unstable. Use fewer terms or more data{_or_firth(assessment)}."
        )
        yield group, Problem("few_events", None, rarer[group] / slopes[group], detail)


def _similar_levels(assessment: Assessment) -> Found:
    grouped, covariates = assessment.grouped, assessment.counted.request.formulas[0].covariates
    doubtful = [name for name in covariates if similar_levels(grouped.tally.columns[name])]
    for name, column in grouped.columns(doubtful).items():
        for group in range(len(grouped.groups)):
            for words in similar_levels(column[grouped.groups.items(group)]):
                detail = describe_similar(column, words)
                yield group, Problem("similar_levels", str(name), len(words), detail)
