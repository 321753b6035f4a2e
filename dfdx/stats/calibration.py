"""Proper scores, calibration error, and the calibration intercept and slope."""

from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.counts.scores import Scores
from dfdx.errors import DfdxError
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import BLOCK, Array, dot, map_blocks, run_starts, sum_blocks
from dfdx.stats.isotonic import isotonic_steps
from dfdx.stats.sampling import row_inflation

# Log-odds this close are replaced by their mean, which moves an estimate by about its square / 24.
_CELL_WIDTH = 2e-4


def accuracy(scores: Scores, bins: int) -> dict[Hashable, float]:
    """Includes the CORP decomposition of the Brier score (Dimitriadis, Gneiting, Jordan 2021)."""

    def work(at: slice) -> list[float]:
        p, e, f = scores.p[at], scores.events[at].astype(float), scores.others[at].astype(float)
        q = 1 - p
        # An outcome that did not occur adds log(1), so that 0 log(0) is 0.
        loglik = dot(e, np.log(p + (e == 0))) + dot(f, np.log1p(-p * (f > 0)))
        return [dot(e, q * q) + dot(f, p * p), loglik]

    squared_error, loglik = sum_blocks(work, len(scores.p))
    size, events, expected = scores.totals(scores.quantile_starts(bins))
    n, observed = size.sum(), events.sum()
    _, step_size, step_events = isotonic_steps(scores)
    recalibrated = dot(step_events, 1 - step_events / step_size) / n
    brier, uncertainty = squared_error / n, observed / n * (1 - observed / n)
    return {
        "n": n,
        "observed": observed,
        "expected": expected.sum(),
        "oe_ratio": observed / expected.sum(),
        "brier": brier,
        "log_loss": abs(loglik) / n,
        "miscalibration": max(brier - recalibrated, 0),
        "discrimination": max(uncertainty - recalibrated, 0),
        "uncertainty": uncertainty,
        "ece": np.abs(events - expected).sum() / n,
    }


def tjur(scores: Scores) -> float:
    """The mean probability of events, less that of non-events."""
    events, others = scores.events, scores.others
    return dot(events, scores.p) / events.sum() - dot(others, scores.p) / others.sum()


class LogOdds(NamedTuple):
    """The scores strictly between 0 and 1, with weights scaled to the subjects drawn."""

    eta: Array
    totals: Array  # a row for events and one for non-events
    squares: Array | None

    @property
    def counts(self) -> Counts:
        return Counts(self.totals[0] + self.totals[1], self.totals[0])


def log_odds(scores: Scores) -> LogOdds | None:
    """None if there are none, or if something happened that had a probability of 0."""
    p = scores.p
    if (p[0] == 0 and scores.events[0]) or (p[-1] == 1 and scores.others[-1]):
        return None
    inner = slice(int(p[0] == 0), len(p) - int(p[-1] == 1))
    p, parts = p[inner], [part[inner] for part in (scores.events, scores.others)]
    parts += [part[inner] for part in scores.squares or ()]
    if not len(p):
        return None
    table = _pooled(p, parts) if len(p) > BLOCK else np.array([scipy.special.logit(p), *parts])
    if scores.squares is None:
        return LogOdds(table[0], table[1:], None)
    scale = scores.subjects / table[1:3].sum()
    return LogOdds(table[0], table[1:3] * scale, table[3:] * scale**2)


def _pooled(p: Array, parts: list[Array]) -> Array:
    """Pool the events, and apart from them the non-events, of very close scores."""
    quartiles = scipy.special.logit(p[[len(p) // 4, 3 * len(p) // 4]])
    width = _CELL_WIDTH * min(1.0, quartiles[1] - quartiles[0])

    def work(at: slice) -> Array:
        eta = np.log(p[at] / (1 - p[at]))
        starts = run_starts(np.floor(eta / width))
        pools = np.zeros((2, 1 + len(parts), len(starts)))
        for outcome, pool in enumerate(pools):
            for i in range(outcome, len(parts), 2):
                pool[1 + i] = np.add.reduceat(parts[i][at].astype(float), starts)
            pool[0] = np.add.reduceat(parts[outcome][at] * eta, starts) / pool[1 + outcome]
        both = np.concatenate(list(pools), axis=1)
        return both[:, both[1] + both[2] > 0]

    return np.concatenate(map_blocks(work, len(p)), axis=1)


def recalibrate(odds: LogOdds) -> Fit:
    """The fit of the outcome on an intercept and the log-odds."""
    return fit_counts(Design.of(odds.eta), odds.counts)


def calibration_line(scores: Scores) -> dict[Hashable, float]:
    """The intercept with the slope held at 1, and the slope with a free intercept (Cox 1958)."""
    intercept = slope = (np.nan, np.nan)
    if (odds := log_odds(scores)) and odds.totals.any(axis=1).all():
        counts = Counts(odds.counts.n, odds.totals[0], odds.eta)
        with suppress(DfdxError):  # no convergence leaves these null, and the other metrics whole
            intercept = _last_estimate(fit_counts(Design.constant(len(odds.eta)), counts), odds)
            slope = _last_estimate(recalibrate(odds), odds)
    return {
        "calibration_intercept": intercept[0],
        "calibration_intercept_se": intercept[1],
        "calibration_slope": slope[0],
        "calibration_slope_se": slope[1],
    }


def _last_estimate(fit: Fit, odds: LogOdds) -> tuple[float, float]:
    if fit.status[-1] != "ok":
        return np.nan, np.nan
    if odds.squares is None:
        return fit.estimate[-1], fit.se[-1]
    inflation = row_inflation(scipy.special.expit(fit.eta), odds.totals, odds.squares)
    pull = fit.working_root @ fit.estimate_root[-1]  # the sandwich's bread, for this coefficient
    effect = fit.basis.map(lambda block, _: block.times(pull))
    return fit.estimate[-1], np.sqrt(dot(fit.moments[1] * inflation, effect**2))
