"""The problems that `check` looks for in one fitted group."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dfdx.errors import counted, listing
from dfdx.formula.factors import Categorical, Factor
from dfdx.frames.labels import labels
from dfdx.glm.fit import Fit, null_vectors
from dfdx.kernels.column import Column, Label
from dfdx.kernels.numbering import number_rows
from dfdx.kernels.sums import sum_by
from dfdx.reading.levels import describe_similar, similar_levels
from dfdx.stats.inference import term_inflation
from dfdx.study.parts import FittedGroup

_HIGH_VIF = 10
_EVENTS_PER_COEFFICIENT = 10


class Problem(NamedTuple):
    problem: str
    term: str | None
    value: float
    detail: str


def model_problems(part: FittedGroup) -> list[Problem]:
    finders = _separation, _zero_cells, _aliased, _collinearity, _few_events, _similar_levels
    return [problem for finder in finders for problem in finder(part)]


def missing_problems(lost: Mapping[Label, float]) -> Iterator[Problem]:
    for name, count in lost.items():
        if count:
            detail = (
                f"Left out {counted(count, 'row')} with no value for {name!r}. If they differ "
                "from the others the fit is biased: impute them, or drop the column."
            )
            yield Problem("missing_rows", str(name), count, detail)


def _separation(part: FittedGroup) -> Iterator[Problem]:
    fit = part.fit
    subjects = fit.counts.n[np.isinf(fit.eta)].sum()
    kind = "Complete" if subjects == fit.counts.n.sum() else "Quasi-complete"
    for column in np.flatnonzero(fit.status == "separated").tolist():
        name, limit = fit.design.names[column], fit.estimate[column]
        fate = "has no defined value" if np.isnan(limit) else f"tends to {limit:+}"
        detail = (
            f"{kind} separation fits {counted(subjects, 'subject')} perfectly, and {name} "
            f"{fate}. Merge sparse levels, drop the term, or use method='firth'."
        )
        yield Problem("separation", name, subjects, detail)


def _as_levels(name: str, factor: Factor) -> Column | None:
    """A factor that is categorical, or a number with only the values 0 and 1."""
    if isinstance(factor, Categorical):
        return Column(name, "category", factor.codes, None, factor.levels)
    values = next(iter(factor.columns.values()))
    binary = len(factor.columns) == 1 and ((values == 0) | (values == 1)).all()
    return Column(name, "category", values.astype(np.int8), None, [0, 1]) if binary else None


def _zero_cells(part: FittedGroup) -> Iterator[Problem]:
    counts = part.fit.counts
    if not 0 < counts.events.sum() < counts.n.sum():
        return
    levels = {name: _as_levels(name, factor) for name, factor in part.factors.items()}
    for term in part.coding.formula.terms:
        columns = [column for name in term.factors if (column := levels[name])]
        if not columns or len(columns) < len(term.factors):
            continue
        codes, examples = number_rows(columns, len(counts.n))
        n, events = sum_by(codes, len(examples), [counts.n, counts.events])
        for cell in np.flatnonzero((events == 0) | (events == n)):
            where = " and ".join(f"{c.name} is {labels(c[examples[[cell]]])[0]!r}" for c in columns)
            detail = (
                f"Where {where}, there is no {'non-event' if events[cell] else 'event'} among "
                f"{counted(n[cell], 'subject')}. Merge levels, or use method='firth'."
            )
            yield Problem("zero_cell", term.name, n[cell], detail)


def _aliased(part: FittedGroup) -> Iterator[Problem]:
    fit, names = part.fit, part.fit.design.names
    for column, vector in zip(
        fit.full.dropped, null_vectors(fit.full, fit.full.dropped).T, strict=True
    ):
        others = [names[i] for i in np.flatnonzero(vector).tolist() if i != column]
        cause = f"is a combination of {listing(others)}" if others else "is zero in every row"
        detail = f"{names[column]} {cause}, so it has no estimate. Drop one term, or merge levels."
        yield Problem("aliased", names[column], np.nan, detail)
    for name, factor in part.factors.items():
        if isinstance(factor, Categorical) and len(factor.levels) == 1:
            detail = (
                f"{name} has only the level {factor.levels[0]!r}, so it has no effect. Drop it."
            )
            yield Problem("aliased", name, np.nan, detail)


def _collinearity(part: FittedGroup) -> Iterator[Problem]:
    table = term_inflation(part.fit, part.coding.formula.predictors)
    for term, adjusted in zip(table["term"], table["gvif_adjusted"], strict=True):
        if adjusted**2 > _HIGH_VIF:
            detail = (
                f"Other terms nearly determine {term}, which makes its standard error "
                f"{adjusted:.1f} times as large. Drop or combine related terms; if it is part of "
                "an interaction or a power, centre the numbers first."
            )
            yield Problem("collinearity", term, adjusted**2, detail)


def _few_events(part: FittedGroup) -> Iterator[Problem]:
    fit: Fit = part.fit
    events, n = fit.counts.events.sum(), fit.counts.n.sum()
    rarer, outcome = (events, "event") if 2 * events <= n else (n - events, "non-event")
    slopes = max(fit.full.rank - (fit.design.intercept is not None), 1)
    if rarer < _EVENTS_PER_COEFFICIENT * slopes:
        detail = (
            f"With {counted(rarer, outcome)} for {counted(slopes, 'coefficient')}, estimates may "
            "be exaggerated. Use fewer terms or more data, or method='firth'."
        )
        yield Problem("few_events", None, rarer / slopes, detail)


def _similar_levels(part: FittedGroup) -> Iterator[Problem]:
    for name in part.coding.formula.covariates:
        column = part.column(name)
        for words in similar_levels(column):
            yield Problem("similar_levels", str(name), len(words), describe_similar(column, words))
