"""`anova`: a test of each term, and of each curve against a straight line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import scipy

from dfdx.charts.anova import CHART
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import Options
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import formula_verb
from dfdx.formula.anatomy import straight_line
from dfdx.frames.source import Schema, Table
from dfdx.glm.constrained import Likelihood
from dfdx.glm.fits import Fits
from dfdx.glm.nested import departure, is_within
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.inference import joint_wald
from dfdx.verbs.anova.hypotheses import Hypothesis, hypotheses
from dfdx.verbs.anova.submodels import StreamedSubmodels, Submodels, Terms

COLUMNS: Schema = {
    **{"term": "text", "df": "int", **typed("float", "statistic p_value")},
    **{"nonlinear_df": "int?", **typed("float", "nonlinear_statistic nonlinear_p_value")},
}
# From this many patterns, it is quicker to climb from the fit than to fit each model afresh.
_MANY_PATTERNS = 20_000


@formula_verb(Shape(COLUMNS, "term", CHART))
def anova(request: Request, **_: Unpack[Options]) -> Plan:
    """Which terms matter, and does a curve fit better than a straight line?

    The tests are of type II, as from R's `car::Anova`: each term is added to the model of all the
    others that do not contain it. They are likelihood-ratio tests, penalised under Firth's method,
    and Wald tests under `cluster=` or `sampling_weights=`.

    Returns:
        A row for each term but the intercept: `term`, `df`, `statistic` (a chi-square) and
            `p_value`. A term that adds nothing has `df` 0 and no test. `nonlinear_df`,
            `nonlinear_statistic` and `nonlinear_p_value` test a spline or `poly` against a
            straight line in its argument.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.anova("y ~ rcs(age, 4) + rcs(bmi, 4) + smoker")
        >>> table[["term", "df", "statistic", "nonlinear_p_value"]].round(2)
                  term  df  statistic  nonlinear_p_value
        0  rcs(age, 4)   3     204.64               0.66
        1  rcs(bmi, 4)   3     231.40               0.00
        2       smoker   1      52.08                NaN
    """
    return Plan(COLUMNS, _compute, Needs(streams=True))


def _compute(assessment: Assessment) -> Result:
    formula = assessment.counted.request.formulas[0]
    lines = {name: line for name, e in formula.expressions.items() if (line := straight_line(e))}
    kind = StreamedSubmodels if assessment.is_streamed else Submodels
    models, terms = kind(assessment, list(lines.values())), formula.predictors
    groups = len(assessment.fits.groups)
    found = np.full((2, 3, groups, len(terms)), np.nan)
    factors = {
        name: factor for name, factor in models.factors.items() if name in formula.expressions
    }
    by_model = hypotheses(formula, factors, lines)

    def fill(outer: Terms) -> None:
        tests = by_model[outer]
        fits = assessment.fits if outer == formula.terms else models.fits(outer)
        test = _likelihood_ratios if assessment.counted.request.is_binomial else _wald_tests
        for each, results in zip(tests, test(models, fits, tests), strict=True):
            results[1:, results[0] == 0] = np.nan
            for group in range(groups) if each.is_line else ():
                inner = models.design(each.inner, group, fit := fits.alone(group))
                if results[0, group] <= 0 or not is_within(inner, fit):
                    results[:, group] = np.nan
            found[int(each.is_line), :, :, each.term] = results

    assessment.each(fill, list(by_model), "models")
    table: Table = {"term": np.tile(np.array(terms, object), groups)}
    table |= dict(zip(list(COLUMNS)[1:], found.reshape(6, -1), strict=True))
    return Result(table, Groups.of_sizes(np.full(groups, len(terms))))


def _likelihood_ratios(models: Submodels, fits: Fits, tests: Sequence[Hypothesis]) -> Array:
    """For each test, the df, the statistic and the p-value of each group."""
    assessment = models.assessment
    is_firth = assessment.counted.request.method == "firth"
    df, fall = np.full((2, len(tests), len(fits.groups)), np.nan)
    # Firth's penalty stays that of the larger model, so the smaller is never fitted alone.
    is_large = assessment.is_streamed | (fits.groups.sizes >= _MANY_PATTERNS)
    climbs = is_firth | (is_large & ~fits.is_separated)

    def climb(group: int) -> None:
        fit = fits.alone(group)
        parts = [departure(fit, models.design(test.inner, group, fit)) for test in tests]
        df[:, group] = [part[0] for part in parts]
        fall[:, group] = Likelihood(fit).falls(part[1:] for part in parts)

    def refit(place: int) -> None:
        if not is_firth and (left := np.isnan(fall[place])).any():
            inner = models.fits(tests[place].inner, left)
            df[place, left] = (fits.rank - inner.rank)[left]
            fall[place, left] = (fits.loglik - inner.loglik)[left].clip(0)

    assessment.each(climb, np.flatnonzero(climbs).tolist())
    assessment.each(refit, range(len(tests)))
    return np.stack([df, 2 * fall, scipy.special.chdtrc(df, 2 * fall)], axis=1)


def _wald_tests(models: Submodels, fits: Fits, tests: Sequence[Hypothesis]) -> Array:
    """The same. A term with a separated coefficient has no such test."""
    assessment, found = models.assessment, np.full((len(tests), 3, len(fits.groups)), np.nan)
    own = assessment.sandwiches if fits is assessment.fits else assessment.sandwiches_of(fits)
    assert own is not None
    for group, spare in enumerate(assessment.df):
        fit = fits.alone(group)
        for results, test in zip(found, tests, strict=True):
            inner = models.design(test.inner, group, fit)
            results[0, group], estimates, axes = departure(fit, inner)
            if results[0, group] == len(estimates) > 0:
                covariance = own.covariance(group, axes)
                results[1:, group] = joint_wald(estimates, covariance, spare, fit.basis.rank)
    return found
