"""The goodness-of-fit tests that do not bin."""

from collections.abc import Callable

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import Binomial
from dfdx.stats.influence import pattern_residuals
from dfdx.stats.scores import Scores
from dfdx.stats.verdicts import NOTHING_LEFT, Test, chi_square, normal

# A direction of which the model explains all but this share is rounding error.
_UNEXPLAINED = 1e-14


def pattern_tests(
    groups: Groups,
    n: Array,
    events: Array,
    eta: Array,
    subject_leverage: Array,
    rank: Array,
    residualise: Callable[[Array], Array],
) -> dict[str, Test]:
    """The tests of a fitted model, on its patterns that are not separated.

    `residualise` takes from each row of its argument the regression on the design.
    """
    terms, df = Binomial(eta, n, events), groups.sizes - rank
    residual, variance = terms.residual, terms.variance
    p, pearson, deviance = pattern_residuals(n, events, eta)
    tests = {
        "pearson": chi_square(groups.dot(pearson, pearson), df),
        "deviance": chi_square(groups.dot(deviance, deviance), df),
    }
    # Sparse patterns widen Pearson's statistic, and raise the deviance by about 1/(6v) each.
    sparseness = groups.sum(1 / variance)
    for name, most in (("pearson", 0.5 * (df + 1)), ("deviance", 0.7 * np.sqrt(2 * df))):
        note = "The patterns are too sparse for a chi-square distribution."
        tests[name] = tests[name].withheld((df > 0) & ~(sparseness <= most), note)

    tilt = 1 - 2 * p
    stukel_terms = [0.5 * np.maximum(eta, 0) ** 2, -0.5 * np.minimum(eta, 0) ** 2]
    columns = np.array([tilt / np.maximum(variance, 1e-150), tilt, *stukel_terms])
    unexplained = residualise(columns)
    raw, left = groups.dot(columns**2, variance), groups.dot(unexplained**2, variance)
    left[left < _UNEXPLAINED * np.maximum(raw, 1e-6 * groups.sum(variance))] = 0

    # Osius and Rojek (1992): the normal limit of Pearson's statistic for many patterns.
    spread = 2 * (groups.sizes - groups.sum(1 / n)) + left[0]
    # It is centred on J - k, but one-subject patterns keep their part of k: a bias of Σh/m.
    off_centre = (spread > 0) & (groups.sum(subject_leverage) > 0.3 * np.sqrt(spread))
    osius_rojek = normal(tests["pearson"].statistic - df, spread).withheld(
        off_centre, "Too few subjects for this many coefficients: the statistic is off centre."
    )
    scale = np.where(left[2:] > 0, left[2:] ** -0.5, 0)
    added = unexplained[2:] * groups.broadcast(scale)
    information = groups.dot(added[:, None] * variance, added)
    others = {
        "osius_rojek": osius_rojek,
        "stukel": score_test(groups.dot(added, residual).T, information.T),
        # le Cessie, van Houwelingen, Copas and Hosmer: Σ (y - p)² - Σ p (1 - p) over subjects.
        "sum_of_squares": normal(groups.dot(tilt, residual), left[1]),
    }
    return tests | {name: test.void(df < 1, NOTHING_LEFT) for name, test in others.items()}


def score_test(score: Array, information: Array) -> Test:
    """Rao's test for each group's scores, whose variances are about 1 or else 0."""
    sizes, axes = np.linalg.eigh(np.nan_to_num(information))
    real, along = sizes > 1e-9, np.einsum("gij,gi->gj", axes, score)
    statistic = np.where(real, along**2 / sizes, 0).sum(axis=1)
    return chi_square(np.where(real.any(axis=1), statistic, np.nan), real.sum(axis=1))


def spiegelhalter(scores: Scores, residual: Array, variance: Array) -> Test:
    groups, tilt = scores.groups, 1 - 2 * scores.p
    spread = groups.dot(tilt**2, variance)
    return normal(groups.dot(tilt, residual), spread, "Every probability is 0, 0.5 or 1.")


def cumulative(groups: Groups, residual: Array, variance: Array) -> Test:
    """The largest cumulative residual, against the largest |Brownian motion| on [0, 1]."""
    total = groups.sum(variance)
    statistic = groups.max(np.abs(groups.cumsum(residual))) / np.sqrt(total)
    k = np.arange(24)
    tail = 4 * scipy.special.ndtr(-np.outer(statistic, 2 * k + 1)) @ (-1.0) ** k
    p_value = np.where(statistic > 0.2, np.minimum(tail, 1), 1.0)
    return Test.of(statistic, p_value).void(total == 0, "Every probability is 0 or 1.")
