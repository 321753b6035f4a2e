"""Proper scores, calibration error, and the log-odds that a recalibration is fitted to."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Groups, Window
from dfdx.kernels.logit import Binomial, expit, logit
from dfdx.stats.isotonic import isotonic_steps
from dfdx.stats.scores import Scores, Spans


class LogOdds(NamedTuple):
    groups: Groups
    eta: Array
    n: Array
    events: Array
    p: Array
    cells: Array | None = None  # if pooled: the first score that each stands for, and the last


class Lines(NamedTuple):
    """For each group. NaN where there is no finite fit."""

    intercept: Array  # with the slope held at 1
    intercept_se: Array
    joint_intercept: Array  # the one that goes with the slope
    slope: Array
    slope_se: Array
    centre: Array  # the log-odds at which the line's height is uncorrelated with its slope


def accuracy(scores: Scores, odds: LogOdds, bins: int) -> dict[Hashable, Array]:
    """Includes the CORP decomposition of the Brier score (Dimitriadis, Gneiting, Jordan 2021).

    `odds` are those of the scores strictly between 0 and 1.
    """

    def work(window: Window) -> list[Array]:
        eta, n, events, p = (values[window.at] for values in odds[1:5])
        squares = window.dot(events, (1 - p) ** 2) + window.dot(n - events, p * p)
        return [squares, window.sum(Binomial(eta, n, events).logliks())]

    squared_error, loglik = odds.groups.totals(work)
    squared_error += scores.impossible
    loglik[scores.impossible > 0] = -np.inf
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
        "scaled_brier": np.where(uncertainty > 1e-14, 1 - brier / uncertainty, np.nan),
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
    return inner_scores(scores, scores.impossible == 0)


def inner_scores(scores: Scores, kept: Array | bool = True) -> Scores:
    """Those strictly between 0 and 1, of the groups that are `kept`."""
    groups = scores.groups
    if not groups.height or not scores.certain.any():
        return scores
    at_zero, at_one = scores.certain.sum(axis=0) > 0
    inner = Groups.of_sizes((groups.sizes - at_zero - at_one) * kept)
    start = groups.starts + at_zero
    items: Array | slice = slice(start[0], start[0] + inner.height)
    if len(groups) > 1:
        items = inner.places() + inner.repeat(start)
    lost = scores.certain.sum(axis=(0, 1))
    if scores.squares is not None:
        lost *= scores.subjects / groups.sum(scores.events + scores.others)
    return scores.at(items, inner, (scores.subjects - lost) * kept)


def log_odds(scores: Scores) -> LogOdds:
    if scores.spans is not None:
        return _at_nodes(scores, scores.spans)
    events = scores.events.astype(float, copy=False)
    return LogOdds(scores.groups, logit(scores.p), events + scores.others, events, scores.p)


def _at_nodes(scores: Scores, spans: Spans) -> LogOdds:
    """Each outcome of each item is shared between its two nodes, unless they are one."""
    counts, is_apart = np.array([scores.events, scores.others]), spans.sd > 0
    shares = np.array([counts * is_apart / 2, counts * (1 - is_apart / 2)])
    item, node, outcome = np.nonzero(shares.transpose(2, 0, 1))
    low, step, n = spans.low[item], spans.nodes[node, outcome, item], shares[node, outcome, item]
    eta = np.log((low + step) / (1 - low - step))
    return LogOdds(scores.groups.among(item), eta, n, n * (outcome == 0), low + step)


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
        ends = window.at.start + np.array([starts, np.append(starts[1:], len(p)) - 1])[..., None]
        return np.array(np.broadcast_arrays(group, eta, n, n * [1, 1, 0, 0], *ends))[:, n > 0]

    group, eta, n, events, *ends = np.concatenate(in_threads(work, scores.groups.windows()), axis=1)
    groups = Groups(np.searchsorted(group, np.arange(len(width) + 1)))
    return LogOdds(groups, eta, n, events, expit(eta), np.array(ends, int))


def _two_nodes(total: Array, *powers: Array) -> list[tuple[Array, Array]]:
    mean, second, third = (power / total for power in powers)
    variance = np.maximum(second - mean**2, 1e-10)
    lean = np.where(variance > 1e-10, (third - 3 * mean * second + 2 * mean**3) / variance / 2, 0)
    reach = np.sqrt(lean**2 + variance)
    return [(mean + lean + s * reach, total * (0.5 - s * lean / reach / 2)) for s in (-1, 1)]
