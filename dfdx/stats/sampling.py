"""Variance under sampling weights.

If events have weight w1 and non-events w0, each member of the population adds
p (1 - p) [(1 - p) w1 + p w0] to the variance of Σ w (y - p). A row shows only the weight of the
outcome that it had, so the other has to be estimated.
"""

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import expit, logit, unit_variance
from dfdx.stats.scores import Scores


def bin_weights(total: Array, squares: Array, group: Array) -> tuple[Array, Array]:
    """The typical weights (w1, w0) in each bin, from Σw and Σw² of events and of non-events.

    One imaginary row of the group's typical weight joins each, so that no bin lacks an outcome.
    """
    typical = typical_weights(
        *(np.array([np.bincount(group, t) for t in part]) for part in (total, squares))
    )
    prior = typical[:, group]
    w1, w0 = (squares + prior**2) / (total + prior)
    return w1, w0


def typical_weights(total: Array, squares: Array) -> Array:
    """Σw² / Σw for each outcome; an outcome that never occurs takes the other's."""
    typical = squares / total
    return np.where(total > 0, typical, typical[::-1])


def row_inflation(p: Array, total: Array, squares: Array) -> Array:
    """(1 - p) w1 + p w0 for each row, from its Σw and Σw² of events and of non-events.

    The weight of an outcome that a row lacks follows the row's own weight as far as the weights
    of that outcome vary at all: not at all for plain down-sampling, fully for survey weights.
    """
    seen = total > 0
    logs = np.log(np.where(seen, squares / total, 1.0))
    drawn = np.where(seen, total / np.exp(logs), 0.0)
    count = drawn.sum(axis=1, keepdims=True)
    mean = (drawn * logs).sum(axis=1, keepdims=True) / count
    spread = np.sqrt((drawn * (logs - mean) ** 2).sum(axis=1, keepdims=True) / count)
    mean, spread = (np.where(count > 0, part, part[::-1]) for part in (mean, spread))
    follows = np.minimum(spread / np.maximum(spread[::-1], 1e-9), 1)
    w1, w0 = np.exp(np.where(seen, logs, mean + follows * (logs - mean)[::-1]))
    return (1 - p) * w1 + p * w0


def line_errors(scores: Scores, shift: Array, intercept: Array, slope: Array) -> list[Array]:
    """Sandwich standard errors of the calibration intercept and slope."""
    assert scores.squares is not None
    groups, eta, n = scores.groups, logit(scores.p), scores.events + scores.others
    totals, errors = np.array([scores.events, scores.others]), []
    least = groups.broadcast(-groups.max(-np.fmin(*(scores.squares / totals))))
    for fitted, column in (
        (eta + groups.broadcast(shift), None),
        (groups.broadcast(intercept) + groups.broadcast(slope) * eta, eta),
    ):
        p, variance = expit(fitted), n * unit_variance(fitted)
        if column is None:
            column = np.ones(len(eta))
        else:
            column = column - groups.broadcast(groups.dot(variance, column) / groups.sum(variance))
        excess = scores.squares - least * totals
        noise = least * variance + excess[0] * (1 - p) ** 2 + excess[1] * p**2
        errors.append(np.sqrt(groups.dot(noise, column**2)) / groups.dot(variance, column**2))
    return errors
