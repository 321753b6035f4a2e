"""The goodness-of-fit tests that do not bin."""

from collections.abc import Callable

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import Binomial
from dfdx.stats.dependence import clustered_statistic
from dfdx.stats.influence import pattern_residuals
from dfdx.stats.scores import Scores
from dfdx.stats.variance import Variance
from dfdx.stats.verdicts import FEW_CLUSTERS, NOTHING_LEFT, Test, chi_square, normal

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
    columns = np.array([tilt / np.maximum(variance, 1e-150), tilt, *stukel_columns(eta)])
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
    information = groups.gram(added, variance)
    others = {
        "osius_rojek": osius_rojek,
        "stukel": score_test(groups.dot(added, residual).T, information),
        # le Cessie, van Houwelingen, Copas and Hosmer: Σ (y - p)² - Σ p (1 - p) over subjects.
        "sum_of_squares": normal(groups.dot(tilt, residual), left[1]),
    }
    return tests | {name: test.void(df < 1, NOTHING_LEFT) for name, test in others.items()}


def stukel_columns(eta: Array) -> Array:
    return np.array([0.5 * np.maximum(eta, 0) ** 2, -0.5 * np.minimum(eta, 0) ** 2])


def score_test(
    score: Array, independent: Array, clustered: tuple[Array, Array] | None = None
) -> Test:
    """Rao's test of each group's scores, whose `independent` variances are about 1, or 0.

    `clustered` is their covariance between clusters, and the number of those.
    """
    sizes, axes = np.linalg.eigh(np.nan_to_num(independent))
    real = sizes > 1e-9
    standard, df = axes * np.where(real, sizes**-0.5, 0)[:, None], real.sum(axis=1)
    statistic = (np.einsum("gij,gi->gj", standard, score) ** 2).sum(axis=1)
    test = chi_square(np.where(df > 0, statistic, np.nan), df)
    if clustered is None:
        return test
    effects = standard.mT @ clustered[0] @ standard
    scaled, own_df = clustered_statistic(statistic, effects, clustered[1])
    p_value = np.maximum(test.p_value, scipy.special.chdtrc(own_df, scaled))
    statistic = test.statistic / np.maximum(np.einsum("gii->g", effects) / df, 1)
    test = test._replace(statistic=statistic, p_value=p_value)
    return test.void(np.isnan(clustered[0][:, 0, 0]), FEW_CLUSTERS)


def added_columns_test(columns: Array, unexplained: Array, p: Array, variance: Variance) -> Test:
    """The score test of adding `columns`, of which the model leaves the part `unexplained`."""
    groups, n = variance.groups, variance.events + variance.others
    information = n * p * (1 - p)
    raw, left = (groups.dot(x**2, information) for x in (columns, unexplained))
    real = left > _UNEXPLAINED * np.maximum(raw, 1e-6 * groups.sum(information))
    noise = groups.dot(unexplained**2, variance.noise(p))
    loading = unexplained * groups.broadcast(np.where(real & (noise > 0), noise**-0.5, 0))
    count = variance.subjects if variance.clusters is None else variance.cluster_count
    clustered = variance.around_zero(p, loading), count
    score = groups.dot(loading, variance.events - n * p).T
    return score_test(score, variance.if_independent(p, loading), clustered)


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


def near_largest_cumulative(scores: Scores) -> Array:
    """The items within which the cumulative residual may pass its largest value between them."""
    groups, p = scores.groups, scores.p
    residual = scores.events * (1 - p) - scores.others * p
    running = groups.cumsum(residual)
    # A Brownian bridge strays by three of its walk's standard deviations once in 60 million.
    stray = 3 * np.sqrt(scores.events * (1 - p) ** 2 + scores.others * p**2)
    reach = np.maximum(abs(running), abs(running - residual)) + stray
    return np.flatnonzero(reach >= groups.broadcast(groups.max(abs(running))))
