"""The restricted cubic spline in the log-odds that smooths a calibration curve."""

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import logit
from dfdx.kernels.quantiles import RANK_SLACK
from dfdx.stats.scores import Scores

_KNOT_SHARES = np.array([[0.05], [0.35], [0.65], [0.95]])


def around_ranks(groups: Groups, mass: Array | None, subjects: Array, ranks: Array) -> Array:
    """The items just below and above each group's ranks, which count from 0.

    `mass` is scaled to add up to `subjects`. Without it, each item is one subject.
    """
    whole = np.array([np.floor(ranks), np.ceil(ranks)])
    if mass is None:
        found = groups.starts + whole.astype(int)
    else:
        scaled = mass * groups.broadcast(subjects / groups.sum(mass))
        running = np.append(0, np.cumsum(scaled))
        found = np.searchsorted(running, running[groups.starts] + whole + RANK_SLACK, "right") - 1
    return np.minimum(found, groups.lasts)


def spline_knots(scores: Scores) -> Array:
    """Harrell's four knots, a column for each group. Where ties would join two of them, they go
    to the same quantiles of the distinct scores.
    """
    groups, subjects = scores.groups, scores.subjects

    def at(ranks: Array, mass: Array | None) -> Array:
        below, above = logit(scores.p[around_ranks(groups, mass, subjects, ranks.clip(0))])
        return below + (above - below) * (ranks % 1)

    ranks = _KNOT_SHARES * (subjects - 1)
    if (few := subjects < 100).any():  # the outer knots are then the fifth value from each end
        ranks[0, few], ranks[-1, few] = 4, subjects[few] - 5
    knots = at(ranks, None if scores.is_single else scores.events + scores.others)
    if (tied := (knots[1:] <= knots[:-1]).any(axis=0)).any():
        ranks, mass = _KNOT_SHARES * (groups.sizes - 1), None
        if scores.spans is not None:  # a range has about as many distinct scores as subjects
            n = scores.events + scores.others
            mass = np.where(
                scores.low < scores.high, n * groups.broadcast(subjects / groups.sum(n)), 1
            )
            ranks = _KNOT_SHARES * (subjects - 1)
        knots[:, tied] = at(ranks, mass)[:, tied]
    return knots


def spline_columns(eta: Array, knots: Array) -> Array:
    """1, η less the second knot, and two columns that bend between the knots and nowhere else.

    Each row of `knots` must broadcast against `eta`.
    """
    span = knots[-1] - knots[0]
    back = (knots[-1] - knots[:-1]) / span  # how far each other knot lies before the last
    past = (eta - knots[-1]) / span
    # Past the last knot the cubes cancel, and would lose digits, so the line is written out.
    cubes = np.maximum(np.minimum(past, 0) + back, 0)
    cubes = cubes * cubes * cubes / back + 3 * back * np.maximum(past, 0)
    columns = np.empty((4, *eta.shape))
    columns[0], columns[1], columns[2:] = 1, eta - knots[1], cubes[:2] - cubes[2]
    return columns
