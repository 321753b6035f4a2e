"""The regression of the outcome on the log-odds of given probabilities (Cox 1958)."""

from typing import NamedTuple

import numpy as np

from dfdx.glm.design import Design
from dfdx.glm.fits import fit_groups
from dfdx.glm.newton import Counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import Binomial, logit
from dfdx.stats.calibration import LogOdds, log_odds, pooled_log_odds
from dfdx.stats.scores import Scores

# Groups of many scores are fitted on pooled ones, in cells of this share of their spread.
POOLED_FROM = 4096
_CELL_WIDTH = 0.01
_STEEPEST = 0.1  # the most that the fitted log-odds may change across a cell


class Lines(NamedTuple):
    """For each group. NaN where there is no finite fit."""

    intercept: Array  # with the slope held at 1
    intercept_se: Array
    joint_intercept: Array  # the one that goes with the slope
    slope: Array
    slope_se: Array
    gain: Array  # in log-likelihood, of the line over the probabilities as they are


def calibration_lines(scores: Scores) -> Lines:
    """`scores` must lie strictly between 0 and 1."""
    groups = scores.groups
    if groups.height < POOLED_FROM * (len(groups) + 4):
        found = _fit(log_odds(scores), scores)
    else:
        quarters = np.minimum(
            groups.starts + np.outer([1, 3], groups.sizes) // 4, groups.height - 1
        )
        width = _CELL_WIDTH * np.diff(logit(scores.p[quarters]), axis=0)[0].clip(1e-9, 1)
        found = _fit(pooled_log_odds(scores, width), scores)
        too_coarse = (scores.alternations > 1) & ~(abs(Lines(*found).slope) * width < _STEEPEST)
        if too_coarse.any():
            steep = scores.only(np.flatnonzero(too_coarse))
            found[:, too_coarse] = _fit(log_odds(steep), steep)
    return Lines(*found)


def _fit(odds: LogOdds, scores: Scores) -> Array:
    groups, eta = odds.groups, odds.eta
    counts = Counts(odds.n, odds.events, eta)
    if scores.squares is not None:  # the solver's tolerances expect counts of subjects
        scale = groups.broadcast(scores.subjects / groups.sum(odds.n))
        counts = Counts(odds.n * scale, odds.events * scale, eta)
    shift, _ = fit_groups(Design.constant(len(eta)), counts, groups, wanted=scores.alternations > 0)
    line, _ = fit_groups(Design.of(eta), counts, groups, wanted=scores.alternations > 1)
    as_given = groups.sum(Binomial(eta, counts.n, counts.events).logliks())
    found = np.array(
        [
            shift.per_group(lambda fit: fit.estimate[..., 0]),
            shift.per_group(lambda fit: fit.se[..., 0]),
            line.per_group(lambda fit: fit.estimate[..., 0]),
            line.per_group(lambda fit: fit.estimate[..., 1] + 1),
            line.per_group(lambda fit: fit.se[..., 1]),
            line.loglik - as_given,
        ]
    )
    return np.where(np.isfinite(found), found, np.nan)
