"""The fit tests for a plain sample of independent subjects."""

from collections.abc import Callable, Iterable

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.recalibration import recalibrate
from dfdx.glm.design import Design
from dfdx.glm.fits import Fits, fit_groups
from dfdx.glm.newton import Counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import Binomial, logit
from dfdx.stats.calibration import with_log_odds
from dfdx.stats.fit_tests import cumulative, pattern_tests, spiegelhalter
from dfdx.stats.hosmer_lemeshow import hosmer_lemeshow
from dfdx.stats.inference import saturated_loglik
from dfdx.stats.scores import Scores
from dfdx.stats.verdicts import NOTHING_LEFT, Test, chi_square, normal

_NOT_CONVERGED = "The model that this test fits did not converge."


def of_fit(assessment: Assessment, bins: int) -> dict[str, Test]:
    fits, scores = assessment.fits, assessment.scores
    active: Array | slice = slice(None)
    groups = fits.groups
    if fits.is_separated.any():
        active = np.flatnonzero(np.isfinite(fits.eta))
        groups = groups.among(active)

    def residualise(columns: Array) -> Array:
        if isinstance(active, slice):
            return fits.residualise(columns)
        everywhere = np.zeros((len(columns), fits.groups.height))
        everywhere[:, active] = columns
        return fits.residualise(everywhere)[:, active]

    counts, eta, leverage = fits.counts[active], fits.eta[active], fits.subject_leverage[active]
    found = pattern_tests(
        groups, counts.n, counts.events, eta, leverage, fits.active_rank, residualise
    )
    centred = eta - groups.broadcast(groups.sum(eta) / groups.sizes)

    def refits(degree: int, wanted: Array) -> tuple[Fits, Iterable[int]]:
        held = Counts(counts.n, counts.events, eta)
        return fit_groups(link_model(centred, degree), held, groups, wanted=wanted)

    link = link_test(refits, groups.max(np.abs(centred)), scores, fits.is_separated)
    others = hosmer_lemeshow(scores, bins, fitted=True) | {"link": link}
    is_saturated = found["pearson"].df < 1
    return found | {name: test.void(is_saturated, NOTHING_LEFT) for name, test in others.items()}


def link_model(centred: Array, degree: int) -> Design:
    return Design.of(centred, centred**2) if degree == 2 else Design.of(centred)


def link_test(
    refits: Callable[[int, Array], tuple[Fits, Iterable[int]]],
    reach: Array,
    scores: Scores,
    is_separated: Array,
) -> Test:
    """Pregibon's test: the Wald statistic of η² in a new fit on 1, η and η², with η as offset.

    `refits` gives those of a degree for the groups wanted, and the groups that failed. `reach` is
    how far η lies from its centre.
    """
    groups = scores.groups
    curved = (groups.sizes > 2) & (reach > 1e-8)
    wanted = curved & ((scores.alternations > 2) | is_separated)
    fits, failures = refits(2, wanted)
    estimate = fits.per_group(lambda fit: fit.estimate[..., 2])
    test = normal(estimate, fits.per_group(lambda fit: fit.se[..., 2]) ** 2)
    separates = (curved & ~wanted) | fits.is_separated
    test = test.void(separates, "Adding the squared linear predictor separates the outcomes.")
    test = test.void(np.isin(np.arange(len(groups)), list(failures)), _NOT_CONVERGED)
    without, _ = refits(1, test.p_value < 0.05)
    ratio = chi_square(np.maximum(2 * (fits.loglik - without.loglik), 0), np.ones(len(groups)))
    note = "The Wald statistic is inflated here: the likelihood ratio is not significant."
    return test.withheld(ratio.p_value > 0.05, note)


def of_scores(assessment: Assessment, bins: int, in_sample: bool) -> dict[str, Test]:
    scores = assessment.scores
    n = scores.events + scores.others
    residual, variance = scores.events - n * scores.p, n * scores.p * (1 - scores.p)
    unbinned = {
        "spiegelhalter": spiegelhalter(scores, residual, variance),
        "recalibration": _recalibration(with_log_odds(scores)),
        "cumulative": cumulative(scores.groups, residual, variance),
    }
    return hosmer_lemeshow(scores, bins, fitted=in_sample) | unbinned


def _recalibration(scores: Scores) -> Test:
    """The likelihood-ratio test of intercept 0 and slope 1 (Cox 1958)."""
    groups, gain = scores.groups, recalibrate(scores, spline=False).gain
    if len(lacking := np.flatnonzero(scores.alternations < 2)):
        # Without a finite line, the limit of the fit gives each score its own event rate.
        own = scores.only(lacking)
        n = own.events + own.others
        given = Binomial(logit(own.p), n, own.events).logliks()
        gain[lacking] = own.groups.sum(saturated_loglik(n, own.events) - given)
    test = chi_square(np.maximum(2 * gain, 0), np.minimum(groups.sizes, 2))
    separated = scores.alternations < np.minimum(groups.sizes, 2)
    test = test.withheld(separated, "The probabilities separate the outcomes.")
    test = test.void(np.isnan(gain), _NOT_CONVERGED)
    return test.void(groups.sizes == 0, "Probabilities of 0 or 1 have no log-odds to recalibrate.")
