"""How well the probabilities rank events above non-events."""

from collections.abc import Hashable, Sequence

import numpy as np

from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Groups, Window
from dfdx.stats.inference import critical_t, critical_z
from dfdx.stats.scores import TIED_LOG_ODDS, Scores
from dfdx.stats.variance import Variance

# Until misranked subjects show otherwise, the variance is taken as that of wider scores of events.
_PRIOR_MISRANKED, _PRIOR_SCALE = 2.0, 1.5


class Ranking:
    """An event's placement is the share of non-events below it, ties counting half, and a
    non-event's is the share of events above it. Either has the AUC as its mean.
    """

    def __init__(self, scores: Scores) -> None:
        self.scores, self.totals = scores, np.zeros((2, len(scores.groups)))
        counts, windows = (scores.events, scores.others), scores.groups.windows()
        sums = in_threads(lambda window: [window.sum(part[window.at]) for part in counts], windows)
        self._before = {}
        for window, part in zip(windows, sums, strict=True):
            self._before[window.at.start] = self.totals[:, window.members].copy()
            self.totals[:, window.members] += part

    def below(self, window: Window, events: Array, others: Array) -> tuple[Array, Array]:
        """The events and the non-events of its group up to each score there, and at it."""
        before, others_before = window.broadcast(self._before[window.at.start])
        if not self.scores.is_single:
            return window.cumsum(events) + before, window.cumsum(others) + others_before
        # Whole numbers add up three times as fast, and the subjects need no adding up.
        running = np.cumsum(self.scores.events[window.at], dtype=np.int32)
        starts = window.starts.clip(0, len(running) - 1)
        own = running - window.broadcast(running[starts] - events[starts])
        subjects = np.arange(1.0, len(own) + 1) - window.broadcast(window.starts)
        return own + before, subjects - own + others_before

    def within(self, window: Window, events: Array, others: Array) -> tuple[Array, ...]:
        """The placements of events and of non-events there, and each group's KS distance and part
        of the average precision.
        """
        totals = window.of_groups(self.totals)
        share, other_share = window.of_groups(1 / np.maximum(self.totals, 1e-300))
        events_to, others_to = self.below(window, events, others)
        hits = totals[0] - events_to
        hits += events
        calls = totals[1] - others_to
        calls += others
        calls += hits
        precision = window.dot(events, np.divide(hits, calls.clip(1e-300, out=calls), out=calls))
        hits -= events / 2
        of_other = np.multiply(hits, share, out=hits)
        of_event = others_to - others / 2
        of_event *= other_share
        gap = np.multiply(others_to, other_share, out=others_to)
        gap -= np.multiply(events_to, share, out=events_to)
        return of_event, of_other, window.max(np.abs(gap, out=gap)), precision

    def influences(self, auc: Array) -> Array:
        """What an event at each score, and a non-event, adds to the error of the AUC."""
        groups = self.scores.groups
        parts = in_threads(
            lambda w: self.within(w, *self.scores.within(w)[1:])[:2], groups.windows()
        )
        return (np.concatenate(parts, axis=1) - groups.broadcast(auc)) / groups.broadcast(
            self.totals
        )


def discrimination(scores: Scores, variance: Variance, level: float) -> dict[Hashable, Array]:
    """The AUC with the variance of DeLong, DeLong and Clarke-Pearson (1988), KS, and the
    average precision: the mean over events of the precision at their own score.
    """
    ranking, gaps = Ranking(scores), []

    def work(window: Window) -> list[Array]:
        _, events, others = scores.within(window)
        of_event, of_other, gap, precision = ranking.within(window, events, others)
        gaps.append((window.members, gap))
        squares = (events, others) if scores.squares is None else scores.squares[:, window.at]
        return [
            window.dot(events, of_event),
            precision,
            *_power_sums(window, squares[0], of_event),
            *_power_sums(window, squares[1], of_other),
        ]

    found, totals, ks = scores.groups.totals(work), ranking.totals, np.zeros(len(scores.groups))
    for members, gap in gaps:
        ks[members] = np.maximum(ks[members], gap)
    has_both = np.where(totals.all(axis=0), 1, np.nan)
    auc = np.minimum(found[0] / totals[0], 1) * has_both
    zeroth, first, second = found[2:].reshape(2, 3, -1).swapaxes(0, 1)
    spare = totals**2 - zeroth  # m (m - 1) without weights
    deviations = second - 2 * auc * first + auc**2 * zeroth
    deviations[deviations < 1e-14 * zeroth] = 0
    estimated = np.where(spare > 1e-9 * zeroth, deviations / spare, np.nan).sum(axis=0)
    effective, reach = totals**2 / zeroth, np.full(len(auc), critical_z(level))
    if variance.clusters is not None:  # Obuchowski (1997)
        of_event, of_other = ranking.influences(auc)
        clustered = variance.of_values(of_event[None], of_other[None])[:, 0, 0]
        effective = effective / np.fmax(clustered / estimated, 1)
        estimated, reach = clustered, critical_t(level, variance.df)
    low, high = auc_interval(auc, estimated, effective, reach)
    se = np.sqrt(estimated)
    return {
        "auc": auc,
        "auc_se": se,
        "auc_low": low,
        "auc_high": high,
        "gini": 2 * auc - 1,
        "ks": ks * has_both,
        "average_precision": np.minimum(found[1] / totals[0], 1),
    }


def row_aucs(eta: Array, samples: Sequence[tuple[Array, Array]]) -> list[Array]:
    """The AUC of each row of log-odds, for each sample's events and subjects, which may have one
    row for all. Log-odds that are equal but for rounding are tied.
    """
    count, width = eta.shape
    order = np.argsort(eta, axis=1)
    flat = order + width * np.arange(count)[:, None]
    is_tied = np.diff(eta.take(flat), axis=1) <= TIED_LOG_ODDS
    ties = None
    if is_tied.any():
        begins = np.column_stack([np.ones(count, bool), ~is_tied])
        ties = np.flatnonzero(begins)
    found = []
    for sample in samples:
        events, n = (part.take(flat if part.ndim > 1 else order) for part in sample)
        if ties is not None:  # the first of each tie stands for them all
            for part in (events, n):
                totals, part[:] = np.add.reduceat(part.ravel(), ties), 0
                part.ravel()[ties] = totals
        others = np.subtract(n, events, out=n)
        below = np.cumsum(others, axis=1)
        wins = np.einsum("ij,ij->i", events, below) - np.einsum("ij,ij->i", events, others) / 2
        found.append(np.minimum(wins / (events.sum(axis=1) * below[:, -1]), 1))
    return found


def auc_interval(auc: Array, estimated: Array, counts: Array, reach: Array) -> Array:
    """Every AUC that is within `reach` of its own standard errors (Newcombe 2006).

    Those are Hanley and McNeil's, for the `counts` of events and non-events. They are rescaled to
    the `estimated` variance, as far as there are misranked subjects to estimate it from.
    """
    pairs, spare = counts[0] * counts[1], np.maximum(counts.mean(axis=0) - 1, 0)

    def unit(value: Array) -> Array:
        return (1 + spare * ((1 - value) / (2 - value) + value / (1 + value))) / pairs

    ratio = np.nan_to_num(estimated / (auc * (1 - auc) * unit(auc)), posinf=0)
    misranked = counts.min(axis=0) * np.minimum(auc, 1 - auc)
    scale = np.maximum(
        ratio,
        (misranked * ratio + _PRIOR_MISRANKED * _PRIOR_SCALE) / (misranked + _PRIOR_MISRANKED),
    )
    limits, side = np.array([auc, auc]), np.array([[-1.0], [1.0]])
    for _ in range(3):  # Wilson's limits, since `unit` changes little
        k = reach**2 * scale * unit(limits)
        limits = (auc + k / 2 + side * np.sqrt(k * auc * (1 - auc) + k**2 / 4)) / (1 + k)
    return np.array([limits[0].clip(0, auc), limits[1].clip(auc, 1)])


def _power_sums(groups: Groups, weights: Array, values: Array) -> list[Array]:
    weighted = weights * values
    return [groups.sum(weights), groups.sum(weighted), groups.dot(weighted, values)]


def roc_curve(scores: Scores) -> tuple[dict[Hashable, Array], Groups]:
    """The rates when p ≥ threshold is called an event. A group's last threshold calls nothing."""
    ends = scores.groups.bounds[1:]
    points = Groups.of_sizes(scores.groups.sizes + 1)
    backwards = Groups.of_sizes(points.sizes[::-1])
    hits, alarms = (
        backwards.cumsum(np.insert(part, ends, 0)[::-1])[::-1]
        for part in (scores.events, scores.others)
    )
    for calls in (hits, alarms):
        calls -= points.broadcast(calls[points.lasts])  # zero, but for the rounding of weights
    table: dict[Hashable, Array] = {
        "threshold": np.insert(
            scores.low, ends, np.where(scores.p[ends - 1] < np.inf, np.inf, np.nan)
        ),
        "fpr": alarms / points.broadcast(alarms[points.starts]),
        "tpr": hits / points.broadcast(hits[points.starts]),
        "precision": hits / (hits + alarms),
    }
    return table, points
