"""Estimates with each subject's part in their error, from which any difference gets a variance."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.stats.discrimination import Ranking
from dfdx.stats.inference import critical_t, two_sided
from dfdx.stats.scores import Scores
from dfdx.stats.variance import Records, Variance


class Estimate(NamedTuple):
    value: Array  # of each group
    # What an event at each item, and a non-event, adds to its error for each unit of weight.
    influence: Array


def auc(scores: Scores) -> Estimate:
    """The influences are those of DeLong, DeLong and Clarke-Pearson (1988)."""
    groups, ranking = scores.groups, Ranking(scores)
    shares = ranking.influences(np.zeros(len(groups)))
    value = np.minimum(groups.dot(scores.events, shares[0]), 1)
    value = np.where(ranking.totals.all(axis=0), value, np.nan)
    return Estimate(value, shares - groups.broadcast(value / ranking.totals))


def _ratio(scores: Scores, above: Array, below: Array | float) -> Estimate:
    """Of two sums, to which an event and a non-event at each score add these."""
    groups, counts = scores.groups, np.array([scores.events, scores.others], float)
    above = np.where(counts > 0, above, 0)  # what did not happen may have an infinite loss
    size = groups.sum(counts * below).sum(axis=0)
    value = groups.dot(counts, above).sum(axis=0) / size
    return Estimate(value, (above - groups.broadcast(value) * below) / groups.broadcast(size))


# Of an event at each probability, and of a non-event.
LOSSES: dict[str, Callable[[Array], Array]] = {
    "brier": lambda p: np.array([1 - p, p]) ** 2,
    "log_loss": lambda p: -np.array([np.log(p), np.log1p(-p)]),
}


def brier(scores: Scores) -> Estimate:
    return _ratio(scores, scores.mean_loss(LOSSES["brier"]), 1)


def log_loss(scores: Scores) -> Estimate:
    return _ratio(scores, scores.mean_loss(LOSSES["log_loss"]), 1)


def oe_ratio(scores: Scores) -> Estimate:
    return _ratio(scores, np.array([[1.0], [0.0]]), scores.p)


def delong_scale(scores: Scores) -> Array:
    """DeLong divides by one less than the events, and than the non-events, not the subjects."""
    groups = scores.groups
    totals = np.array([groups.sum(scores.events), groups.sum(scores.others)])
    count = totals if scores.squares is None else totals**2 / groups.sum(scores.squares)
    count = np.where(count > 1 + 1e-9, count, np.nan)
    return np.sqrt(count / (count - 1) * (scores.subjects - 1) / scores.subjects)


def auc_between_clusters(variance: Variance, influence: Array) -> tuple[Array, Array]:
    """The jackknife variance, to first order, of a difference of AUCs; and its df.

    The plain sandwich is too small here, since a few clusters often hold most of the events.
    """
    assert variance.clusters is not None

    def work(records: Records) -> Array:
        counts = np.array([records.events, records.n - records.events])
        return np.array([*map(records.by_cluster, [*counts, *counts * influence[:, records.item]])])

    return auc_jackknife(variance, *variance.clusters.totals(work).reshape(2, 2, -1))


def auc_jackknife(variance: Variance, counts: Array, totals: Array) -> tuple[Array, Array]:
    """The same, from each cluster's events and non-events, and the total influence of each."""
    assert variance.clusters is not None
    clusters = variance.clusters.groups
    share = counts / clusters.broadcast(clusters.sum(counts))
    shift = (totals / np.where(share < 1 - 1e-9, 1 - share, np.nan)).sum(axis=0)
    worth = 1 / clusters.dot(share, share).max(axis=0)  # clusters of equal size
    spread = clusters.dot(shift, shift) * (1 - 1 / variance.cluster_count)
    return spread, np.minimum(variance.df, np.maximum(worth - 1, 1))


def difference(
    name: str, gap: Array, variance: Array, df: Array, level: float
) -> dict[Hashable, Array]:
    """A difference with no variance is tested only if it is zero, as between equal models."""
    is_exact = variance < 1e-26
    se = np.where(is_exact, np.where(np.abs(gap) < 1e-13, 0, np.nan), np.sqrt(variance))
    reach = critical_t(level, df) * se
    return {
        f"{name}_diff": gap,
        f"{name}_diff_low": gap - reach,
        f"{name}_diff_high": gap + reach,
        f"{name}_p_value": two_sided(np.where(se == 0, 0, gap / se), df),
    }
