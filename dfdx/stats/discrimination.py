"""How well the probabilities rank events above non-events."""

from collections.abc import Hashable

import numpy as np

from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Groups, Window
from dfdx.stats.inference import critical_z
from dfdx.stats.scores import Scores


def discrimination(scores: Scores, level: float) -> dict[Hashable, Array]:
    """The AUC with the interval of DeLong, DeLong and Clarke-Pearson (1988), and KS."""
    groups, counts = scores.groups, (scores.events, scores.others)
    totals, carried = np.zeros((2, len(groups))), {}
    windows = groups.windows()
    sums = in_threads(lambda window: [window.sum(part[window.at]) for part in counts], windows)
    for window, part in zip(windows, sums, strict=True):
        carried[window.at.start] = totals[:, window.members].copy()
        totals[:, window.members] += part
    shares = 1 / np.maximum(totals, 1e-300)

    def work(window: Window) -> list[Array]:
        _, events, others = scores.within(window)
        share, other_share = window.of_groups(shares)
        before, others_before = window.broadcast(carried[window.at.start])
        events_to = (window.cumsum(events) + before) * share
        others_to = (window.cumsum(others) + others_before) * other_share
        gaps.append((window.members, window.max(np.abs(others_to - events_to))))
        # An event's placement is the share of non-events below it, ties counting half, and
        # a non-event's is the share of events above it. Either has the AUC as its mean.
        of_event = others_to - others * (other_share / 2)
        of_other = 1 - events_to + events * (share / 2)
        squares = (events, others) if scores.squares is None else scores.squares[:, window.at]
        return [
            window.dot(events, of_event),
            *_power_sums(window, squares[0], of_event),
            *_power_sums(window, squares[1], of_other),
        ]

    gaps: list[tuple[slice, Array]] = []
    found, ks = groups.totals(work), np.zeros(len(groups))
    for members, gap in gaps:
        ks[members] = np.maximum(ks[members], gap)
    has_both = np.where(totals.all(axis=0), 1, np.nan)
    auc = np.minimum(found[0] / totals[0], 1) * has_both
    zeroth, first, second = found[1:].reshape(2, 3, -1).swapaxes(0, 1)
    spare = totals**2 - zeroth  # m (m - 1) without weights
    deviations = second - 2 * auc * first + auc**2 * zeroth
    deviations[deviations < 1e-14 * zeroth] = 0
    se = np.sqrt(np.where(spare > 1e-9 * zeroth, deviations / spare, np.nan).sum(axis=0))
    low, high = (np.clip(auc + side * critical_z(level) * se, 0, 1) for side in (-1, 1))
    return {"auc": auc, "auc_se": se, "auc_low": low, "auc_high": high, "ks": ks * has_both}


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
        "threshold": np.insert(scores.p, ends, np.inf),
        "fpr": alarms / points.broadcast(alarms[points.starts]),
        "tpr": hits / points.broadcast(hits[points.starts]),
        "precision": hits / (hits + alarms),
    }
    return table, points
