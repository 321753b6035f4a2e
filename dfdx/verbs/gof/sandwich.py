"""The fit tests under sampling weights or clusters, each as a score test of some added columns."""

from collections.abc import Callable

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import expit, logit
from dfdx.stats.fit_tests import added_columns_test, stukel_columns
from dfdx.stats.scores import Scores
from dfdx.stats.variance import Variance
from dfdx.stats.verdicts import Test

MOST_BINS = 100


def of_fit(assessment: Assessment, bins: int) -> dict[str, Test]:
    fits, scores, p = assessment.fits, assessment.scores, assessment.p
    groups, n = fits.groups, fits.counts.n
    centre = groups.dot(np.nan_to_num(fits.eta, posinf=0, neginf=0), n) / groups.sum(n)
    in_bins = _bin_columns(scores, bins)[:, scores.place]
    added = added_columns(in_bins, fits.eta, groups.broadcast(centre))
    return _tests(added, assessment.variance, p, lambda x: np.nan_to_num(fits.residualise(x)))


def added_columns(in_bins: Array, eta: Array, centre: Array | float) -> dict[str, Array]:
    finite = np.nan_to_num(eta, posinf=0, neginf=0)
    return {
        "hosmer_lemeshow": in_bins,
        "stukel": stukel_columns(finite),
        "sum_of_squares": (1 - 2 * expit(eta))[None],
        "link": (finite - centre)[None] ** 2,
    }


def of_scores(assessment: Assessment, bins: int, in_sample: bool) -> dict[str, Test]:
    scores, variance = assessment.scores, assessment.score_variance
    groups, p = scores.groups, scores.p
    inner = (p > 0) & (p < 1)
    line = np.array([inner, np.where(inner, logit(p), 0)])
    added = {"spiegelhalter": (1 - 2 * p)[None], "recalibration": line}
    information = (scores.events + scores.others) * p * (1 - p)

    def less_the_line(columns: Array) -> Array:
        cross = groups.dot(line[:, None] * information, columns).transpose(2, 0, 1)
        slopes = np.linalg.pinv(groups.gram(line, information), hermitian=True) @ cross
        return columns - (groups.broadcast(slopes.transpose(1, 2, 0)) * line[:, None]).sum(axis=0)

    grouped = {"hosmer_lemeshow": _bin_columns(scores, bins)}
    tests = _tests(grouped, variance, p, less_the_line if in_sample else np.asarray)
    return tests | _tests(added, variance, p, np.asarray)


def _tests(
    added: dict[str, Array], variance: Variance, p: Array, residualise: Callable[[Array], Array]
) -> dict[str, Test]:
    return {name: added_columns_test(x, residualise(x), p, variance) for name, x in added.items()}


def bin_numbers(scores: Scores, bins: int) -> Array:
    """Of each score's quantile bin, within its group."""
    starts = scores.quantile_starts(bins)
    return Groups(np.append(starts, len(scores.p))).repeat(scores.groups.among(starts).places())


def _bin_columns(scores: Scores, bins: int) -> Array:
    number = bin_numbers(scores, bins)
    return (number == np.arange(number.max() + 1)[:, None]).astype(float)
