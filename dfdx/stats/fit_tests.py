"""Goodness-of-fit tests. Each withholds its p-value where its reference distribution fails."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.counts.scores import Scores
from dfdx.errors import DfdxError
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array, dot
from dfdx.kernels.logit import Binomial
from dfdx.stats.calibration import log_odds, recalibrate
from dfdx.stats.inference import two_sided
from dfdx.stats.influence import pattern_residuals

_NOTHING_LEFT = "The model leaves nothing for this test to examine."
_FEW_EVENTS = "Too few events or non-events are expected for the reference distribution to hold."
# A direction of which the model explains all but this share is rounding error.
_UNEXPLAINED = 1e-14


class Test(NamedTuple):
    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    note: str | None = None

    def withheld(self, note: str) -> "Test":
        return self._replace(p_value=np.nan, note=note)


def _chi_square(statistic: float, df: float) -> Test:
    if df < 1:
        return Test(statistic, 0, note=_NOTHING_LEFT)
    return Test(statistic, df, scipy.special.chdtrc(df, statistic))


def _unless_unfittable(test: Callable[[], Test]) -> Test:
    try:
        return test()
    except DfdxError:
        return Test(note="The model that this test fits did not converge.")


def _normal(deviation: float, variance: float) -> Test:
    z = deviation / np.sqrt(variance)
    return Test(z, p_value=float(two_sided(z)))


def hosmer_lemeshow(scores: Scores, bins: int, fitted: bool) -> dict[str, Test]:
    """The usual test, and the form for large samples of Nattino, Pennell and Lemeshow (2020)."""
    n, observed, expected = scores.totals(scores.quantile_starts(bins))
    variance = np.maximum(expected * (1 - expected / n), 0)
    statistic = np.where(observed == expected, 0, (observed - expected) ** 2 / variance).sum()
    uncertain = variance > 0
    df = int(uncertain.sum()) - 2 * fitted
    if df < 1:
        test = Test(statistic, max(df, 0), note="Too few distinct probabilities to form bins.")
        return {"hosmer_lemeshow": test, "hosmer_lemeshow_large": test}
    test = _chi_square(statistic, df)
    # The misfit that would be borderline among a million subjects is accepted.
    accepted = (scipy.special.chdtri(df, 0.05) - df) * n.sum() / 1e6
    large = test._replace(p_value=scipy.stats.ncx2.sf(statistic, df, accepted))
    tests = {"hosmer_lemeshow": test, "hosmer_lemeshow_large": large}
    if np.isfinite(statistic) and _too_sparse(n[uncertain], variance[uncertain], fitted):
        return {
            name: test.withheld(_FEW_EVENTS + " Use fewer bins.") for name, test in tests.items()
        }
    return tests


def _too_sparse(n: Array, variance: Array, fitted: bool) -> bool:
    """Whether nearly empty bins would make a 5% test of a right model reject too often."""
    if (1 / variance).sum() < 0.2 * len(n):
        return False
    # A fit follows stray events, which in simulation lets it bear about twice the excess.
    return _true_size(n, variance) > (0.115 if fitted else 0.066)


def _true_size(n: Array, variance: Array) -> float:
    """The chance that binomial bins pass the 5% point of chi-square, by convolution on a grid."""
    critical, steps = scipy.special.chdtri(len(n), 0.05), 400
    sparse = variance < 20
    dense = len(n) - sparse.sum()
    grid = np.arange(steps) * critical / (steps - 0.5)
    below = np.append(1.0, np.zeros(steps - 1))
    if dense:
        below = np.diff(scipy.special.chdtr(dense, grid + grid[1] / 2), prepend=0)
    counts = np.arange(100)  # of the rarer outcome
    rate = 2 * variance / n / (1 + np.sqrt(np.maximum(1 - 4 * variance / n, 0)))
    chances = scipy.stats.binom.pmf(counts, n[sparse, None], rate[sparse, None])
    places = (counts - (n * rate)[sparse, None]) ** 2 / variance[sparse, None] / grid[1]
    for chance, place in zip(chances, places.clip(0, steps), strict=True):
        # Each value is shared between its two neighbours on the grid, which keeps its mean.
        low, share = place.astype(int), place % 1
        one = np.bincount(np.append(low, low + 1), np.append(chance * (1 - share), chance * share))
        below = np.convolve(below, one[:steps])[:steps]
    return 1 - below.sum()


def pattern_tests(fit: Fit) -> dict[str, Test]:
    """The tests of a fitted model that do not bin. Separated patterns take no part."""
    counts, eta = fit.counts[fit.active], fit.state.eta
    residual, variance = fit.moments
    p, pearson, deviance = pattern_residuals(counts.n, counts.events, eta)
    df = len(eta) - fit.basis.rank
    chi_square = dot(pearson, pearson)
    tests = {
        "pearson": _chi_square(chi_square, df),
        "deviance": _chi_square(dot(deviance, deviance), df),
    }
    if df < 1:
        return tests | dict.fromkeys(
            ["osius_rojek", "stukel", "sum_of_squares", "link"], Test(note=_NOTHING_LEFT)
        )
    # Sparse patterns widen Pearson's statistic, and raise the deviance by about 1/(6v) each.
    sparseness = (1 / variance).sum()
    for name, most in (("pearson", 0.5 * (df + 1)), ("deviance", 0.7 * np.sqrt(2 * df))):
        if not sparseness <= most:
            note = "The patterns are too sparse for a chi-square distribution."
            tests[name] = tests[name].withheld(note)

    tilt = 1 - 2 * p
    stukel_terms = [0.5 * np.maximum(eta, 0) ** 2, -0.5 * np.minimum(eta, 0) ** 2]
    columns = np.array([tilt / np.maximum(variance, 1e-150), tilt, *stukel_terms])
    unexplained = fit.residualise(columns)
    raw, left = columns**2 @ variance, unexplained**2 @ variance
    left[left < _UNEXPLAINED * np.maximum(raw, 1e-6 * variance.sum())] = 0

    # Osius and Rojek (1992): the normal limit of Pearson's statistic for many patterns.
    spread = 2 * (len(eta) - (1 / counts.n).sum()) + left[0]
    tests["osius_rojek"] = _normal(chi_square - df, spread) if spread else Test(note=_NOTHING_LEFT)
    # It is centred on J - k, but one-subject patterns keep their part of k: a bias of Σh/m.
    if spread and fit.subject_leverage.sum() > 0.3 * np.sqrt(spread):
        note = "Too few subjects for this many coefficients: the statistic is off centre."
        tests["osius_rojek"] = tests["osius_rojek"].withheld(note)
    tests["stukel"] = _score_test(unexplained[2:][left[2:] > 0], residual, variance)
    # le Cessie, van Houwelingen, Copas and Hosmer: Σ (y - p)² - Σ p (1 - p) over subjects.
    excess = dot(tilt, residual)
    tests["sum_of_squares"] = _normal(excess, left[1]) if left[1] else Test(note=_NOTHING_LEFT)
    tests["link"] = _unless_unfittable(lambda: _link(eta, counts))
    return tests


def _score_test(columns: Array, residual: Array, variance: Array) -> Test:
    """Rao's test for adding columns that are already orthogonal to the design."""
    columns = columns / np.sqrt(columns**2 @ variance)[:, None]
    sizes, axes = np.linalg.eigh((columns * variance) @ columns.T)
    real = sizes > 1e-9
    scores = axes[:, real].T @ (columns @ residual)
    return _chi_square((scores**2 / sizes[real]).sum() if real.any() else np.nan, real.sum())


def _link(eta: Array, counts: Counts) -> Test:
    """Pregibon's test: the Wald statistic of η² in a new fit on 1, η and η²."""
    if np.ptp(eta) < 1e-8:
        return Test(note=_NOTHING_LEFT)
    counts, start = Counts(counts.n, counts.events), np.array([0.0, 1.0, 0.0])
    fit = fit_counts(Design.of(eta, eta**2), counts, start=start)
    if fit.status[2] == "aliased":
        return Test(note=_NOTHING_LEFT)
    if fit.is_separated:
        return Test(note="Adding the squared linear predictor separates the outcomes.")
    test = _normal(fit.estimate[2], fit.se[2] ** 2)
    if test.p_value < 0.05:
        without = fit_counts(Design.of(eta), counts, start=start[:2])
        ratio = _chi_square(max(2 * (fit.state.loglik - without.state.loglik), 0), 1)
        if ratio.p_value > 0.05:
            return test.withheld(
                "The Wald statistic is inflated here: the likelihood ratio is not significant."
            )
    return test


def score_tests(scores: Scores) -> dict[str, Test]:
    """The tests of given probabilities that do not bin."""
    p, n = scores.p, scores.events + scores.others
    residual, variance = scores.events - n * p, n * p * (1 - p)
    tests = {
        "spiegelhalter": _spiegelhalter(1 - 2 * p, residual, variance),
        "recalibration": _unless_unfittable(lambda: _recalibration(scores)),
        "cumulative": _cumulative(residual, variance),
    }
    if variance.sum() < 3:
        return {name: t if t.note else t.withheld(_FEW_EVENTS) for name, t in tests.items()}
    return tests


def _spiegelhalter(tilt: Array, residual: Array, variance: Array) -> Test:
    spread = dot(tilt**2, variance)
    if not spread:
        return Test(note="Every probability is 0, 0.5 or 1.")
    return _normal(dot(tilt, residual), spread)


def _recalibration(scores: Scores) -> Test:
    """The likelihood-ratio test of intercept 0 and slope 1 (Cox 1958)."""
    if (odds := log_odds(scores)) is None:
        return Test(note="Probabilities of 0 or 1 have no log-odds to recalibrate.")
    fit, counts = recalibrate(odds), odds.counts
    statistic = 2 * (fit.state.loglik - Binomial(odds.eta, counts.n, counts.events).loglik())
    test = _chi_square(max(float(statistic), 0), fit.full.rank)
    return test.withheld("The probabilities separate the outcomes.") if fit.is_separated else test


def _cumulative(residual: Array, variance: Array) -> Test:
    """The largest cumulative residual, against the largest |Brownian motion| on [0, 1]."""
    if not variance.any():
        return Test(note="Every probability is 0 or 1.")
    statistic = np.abs(np.cumsum(residual)).max() / np.sqrt(variance.sum())
    k = np.arange(200)
    tail = 4 * dot((-1.0) ** k, scipy.special.ndtr(-(2 * k + 1) * statistic))
    return Test(statistic, p_value=min(tail, 1.0) if statistic > 0.1 else 1.0)
