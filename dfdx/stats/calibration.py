"""Proper scores, calibration error, and the log-odds that a recalibration is fitted to."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Groups, Window
from dfdx.kernels.logit import expit, logit
from dfdx.stats.isotonic import isotonic_steps
from dfdx.stats.scores import Scores
from dfdx.stats.variance import Variance


def accuracy(scores: Scores, bins: int) -> dict[Hashable, Array]:
    """Includes the CORP decomposition of the Brier score (Dimitriadis, Gneiting, Jordan 2021)."""

    def work(window: Window) -> list[Array]:
        p, events, others = scores.within(window)
        # An outcome that did not occur adds log(1), so that 0 log(0) is 0.
        loglik = window.dot(events, np.log(p + (events == 0)))
        loglik += window.dot(others, np.log1p(-p * (others > 0)))
        return [window.dot(events, (1 - p) ** 2) + window.dot(others, p * p), loglik]

    squared_error, loglik = scores.groups.totals(work)
    starts = scores.quantile_starts(bins)
    binned, totals = scores.groups.among(starts), scores.totals(starts)
    n, observed, expected = binned.sum(totals)
    starts, step_size, step_events = isotonic_steps(scores)
    recalibrated = scores.groups.among(starts).dot(step_events, 1 - step_events / step_size) / n
    brier, uncertainty = squared_error / n, observed / n * (1 - observed / n)
    return {
        "n": n,
        "observed": observed,
        "expected": expected,
        "oe_ratio": observed / expected,
        "brier": brier,
        "log_loss": abs(loglik) / n,
        "miscalibration": np.maximum(brier - recalibrated, 0),
        "discrimination": np.maximum(uncertainty - recalibrated, 0),
        "uncertainty": uncertainty,
        "ece": binned.sum(np.abs(totals[1] - totals[2])) / n,
    }


def tjur(scores: Scores) -> Array:
    """The mean probability of events, less that of non-events."""
    groups = scores.groups
    of_events, of_others = (
        groups.dot(counts, scores.p) / groups.sum(counts)
        for counts in (scores.events, scores.others)
    )
    return of_events - of_others


def with_log_odds(scores: Scores) -> Scores:
    """Those strictly between 0 and 1. A group in which the impossible happened has none."""
    groups, first, last = scores.groups, scores.groups.starts, scores.groups.lasts
    at_zero, at_one = scores.p[first] == 0, scores.p[last] == 1
    if not (at_zero.any() or at_one.any()):
        return scores
    impossible = (at_zero & (scores.events[first] > 0)) | (at_one & (scores.others[last] > 0))
    inner = Groups.of_sizes((groups.sizes - at_zero - at_one) * ~impossible)
    start = first + at_zero
    items: Array | slice = slice(start[0], start[0] + inner.height)
    if len(groups) > 1:
        items = inner.places() + inner.repeat(start)
    return scores.at(items, inner, scores.subjects)


def line_errors(
    scores: Scores, variance: Variance, shift: Array, intercept: Array, slope: Array
) -> list[Array]:
    """The sandwich standard errors of the calibration intercept (`shift`) and of the slope."""
    groups, inner = scores.groups, (scores.p > 0) & (scores.p < 1)
    eta, errors = np.where(inner, logit(scores.p), 0), []
    fits = (
        eta + groups.broadcast(shift),
        groups.broadcast(intercept) + groups.broadcast(slope) * eta,
    )
    for fitted, column in zip(fits, (inner * 1.0, eta), strict=True):
        p = expit(fitted)
        information = (scores.events + scores.others) * inner * p * (1 - p)
        if column is eta:  # net of the intercept
            column = inner * (
                eta - groups.broadcast(groups.dot(information, eta) / groups.sum(information))
            )
        noise = variance.of_residuals(p, column[None])[:, 0, 0]
        errors.append(np.sqrt(noise) / groups.dot(information, column**2))
    return errors


class LogOdds(NamedTuple):
    groups: Groups
    eta: Array
    n: Array
    events: Array


def log_odds(scores: Scores) -> LogOdds:
    events = scores.events.astype(float, copy=False)
    return LogOdds(scores.groups, logit(scores.p), events + scores.others, events)


def pooled_log_odds(scores: Scores, width: Array) -> LogOdds:
    """Each outcome's log-odds in a cell of a group's `width`, replaced by two that have the same
    first three moments (Gauss's rule). A sum of f(η) then errs by about width⁴ f⁗ / 4,000.
    """

    def work(window: Window) -> Array:
        p, *outcomes = scores.within(window)
        along = logit(p) / window.of_groups(width)
        cell = np.floor(along)
        along -= cell
        starts, nodes = window.runs(cell[1:] != cell[:-1]), []
        for weights in outcomes:
            powers = []
            for _ in range(3):
                powers.append(np.add.reduceat(weights, starts))
                weights = weights * along
            nodes += _two_nodes(*powers, np.add.reduceat(weights, starts))
        place, n = np.transpose(nodes, (1, 2, 0))  # a row for each cell, and a column for each node
        group = window.members.start + window.among(starts).index[:, None]
        eta = (cell[starts, None] + place) * width[group]
        return np.array(np.broadcast_arrays(group, eta, n, n * [1, 1, 0, 0]))[:, n > 0]

    group, eta, n, events = np.concatenate(in_threads(work, scores.groups.windows()), axis=1)
    return LogOdds(Groups(np.searchsorted(group, np.arange(len(width) + 1))), eta, n, events)


def _two_nodes(total: Array, *powers: Array) -> list[tuple[Array, Array]]:
    mean, second, third = (power / total for power in powers)
    variance = np.maximum(second - mean**2, 1e-10)
    lean = np.where(variance > 1e-10, (third - 3 * mean * second + 2 * mean**3) / variance / 2, 0)
    reach = np.sqrt(lean**2 + variance)
    return [(mean + lean + s * reach, total * (0.5 - s * lean / reach / 2)) for s in (-1, 1)]
