"""The goodness-of-fit tests that do not bin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import Binomial, expit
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
    variance = terms.variance
    _, pearson, deviance = pattern_residuals(n, events, eta)
    tests = {
        "pearson": chi_square(groups.dot(pearson, pearson), df),
        "deviance": chi_square(groups.dot(deviance, deviance), df),
    }
    # Sparse patterns widen Pearson's statistic, and raise the deviance by about 1/(6v) each.
    sparseness = groups.sum(1 / variance)
    for name, most in (("pearson", 0.5 * (df + 1)), ("deviance", 0.7 * np.sqrt(2 * df))):
        note = "The patterns are too sparse for a chi-square distribution."
        tests[name] = tests[name].withheld((df > 0) & ~(sparseness <= most), note)

    columns = shape_columns(eta)
    columns = np.vstack([columns[0] / np.maximum(variance, 1e-150), columns])
    unexplained = residualise(columns)
    raw, left = (groups.dot(x[0] ** 2, variance) for x in (columns, unexplained))
    left = _beyond_rounding(left, raw, groups.sum(variance))

    # Osius and Rojek (1992): the normal limit of Pearson's statistic for many patterns.
    spread = 2 * (groups.sizes - groups.sum(1 / n)) + left
    # It is centred on J - k, but one-subject patterns keep their part of k: a bias of Σh/m.
    off_centre = (spread > 0) & (groups.sum(subject_leverage) > 0.3 * np.sqrt(spread))
    osius_rojek = normal(tests["pearson"].statistic - df, spread).withheld(
        off_centre, "Estimating the coefficients would put the statistic too far off centre here."
    )
    others = shape_tests(*shape_sums(groups, columns[1:], unexplained[1:], terms))
    others["osius_rojek"] = osius_rojek
    return tests | {name: test.void(df < 1, NOTHING_LEFT) for name, test in others.items()}


def _beyond_rounding(left: Array, raw: Array, total: Array) -> Array:
    return np.where(left > _UNEXPLAINED * np.maximum(raw, 1e-6 * total), left, 0)


def shape_columns(eta: Array) -> Array:
    """That of the sum of squares, and Stukel's two."""
    return np.array([1 - 2 * expit(eta), *stukel_columns(eta)])


def shape_sums(groups: Groups, columns: Array, unexplained: Array, terms: Binomial) -> list[Array]:
    """The arguments of `shape_tests`, which add up over any split of the patterns."""
    variance, residual = terms.variance, terms.residual
    raw, total = groups.dot(columns**2, variance).T, groups.sum(variance)[:, None]
    scores = groups.dot(columns[0], residual), groups.dot(unexplained[1:], residual).T
    return [raw, total, groups.gram(unexplained, variance), *scores]


def shape_tests(
    raw: Array, total: Array, information: Array, excess: Array, score: Array
) -> dict[str, Test]:
    left = _beyond_rounding(np.einsum("gii->gi", information), raw, total)
    scale = np.where(left[:, 1:] > 0, left[:, 1:] ** -0.5, 0)
    information = information[:, 1:, 1:] * scale[:, None] * scale[..., None]
    return {
        "stukel": score_test(score * scale, information),
        # le Cessie, van Houwelingen, Copas and Hosmer: Σ (y - p)² - Σ p (1 - p) over subjects.
        "sum_of_squares": normal(excess, left[:, 0]),
    }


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


class AddedSums(NamedTuple):
    """For the score test of some added columns. Each has a leading axis for the groups."""

    raw: Array  # each column's information,
    left: Array  # what the model leaves of it,
    total: Array  # and that of a column of ones
    score: Array
    independent: Array  # the covariance of the scores if subjects are independent,
    spread: Array  # and their sandwich

    @staticmethod
    def of(columns: Array, unexplained: Array, p: Array, variance: Variance) -> "AddedSums":
        """The model leaves the part `unexplained` of the `columns`."""
        groups, n = variance.groups, variance.events + variance.others
        information = n * p * (1 - p)
        raw, left = (groups.dot(x**2, information).T for x in (columns, unexplained))
        score = groups.dot(unexplained, variance.events - n * p).T
        covariances = variance.if_independent(p, unexplained), variance.around_zero(p, unexplained)
        return AddedSums(raw, left, groups.sum(information)[:, None], score, *covariances)

    def test(self, units: Array) -> Test:
        """`units` are each group's clusters, or else its subjects."""
        noise = np.einsum("gii->gi", self.independent)
        is_real = (_beyond_rounding(self.left, self.raw, self.total) > 0) & (noise > 0)
        scale = np.where(is_real, noise**-0.5, 0)
        both = scale[:, None] * scale[..., None]
        return score_test(self.score * scale, self.independent * both, (self.spread * both, units))


def added_columns_test(columns: Array, unexplained: Array, p: Array, variance: Variance) -> Test:
    units = variance.subjects if variance.clusters is None else variance.cluster_count
    return AddedSums.of(columns, unexplained, p, variance).test(units)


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
