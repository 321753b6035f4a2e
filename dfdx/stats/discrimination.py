"""How well the probabilities rank events above non-events."""

from collections.abc import Hashable

import numpy as np

from dfdx.counts.scores import Scores
from dfdx.kernels.arrays import BLOCK, Array, dot, map_blocks
from dfdx.stats.inference import critical_z


def discrimination(scores: Scores, level: float) -> dict[Hashable, float]:
    """The AUC with the interval of DeLong, DeLong and Clarke-Pearson (1988), and KS."""
    totals = np.array(
        map_blocks(lambda at: [scores.events[at].sum(), scores.others[at].sum()], len(scores.p))
    )
    before, (events, others) = np.cumsum(totals, axis=0) - totals, totals.sum(axis=0, dtype=float)
    if not events or not others:
        return dict.fromkeys(["auc", "auc_se", "auc_low", "auc_high", "ks"], np.nan)

    def work(at: slice) -> list[float]:
        e, f = scores.events[at].astype(float), scores.others[at].astype(float)
        ee, ff = (e, f) if scores.squares is None else (part[at] for part in scores.squares)
        events_to = (np.cumsum(e) + before[at.start // BLOCK, 0]) / events
        others_to = (np.cumsum(f) + before[at.start // BLOCK, 1]) / others
        # An event's placement is the share of non-events below it, ties counting half, and
        # a non-event's is the share of events above it. Either has the AUC as its mean.
        of_event, of_other = others_to - f / (2 * others), 1 - events_to + e / (2 * events)
        return [
            np.abs(others_to - events_to).max(),
            dot(e, of_event),
            *_power_sums(ee, of_event),
            *_power_sums(ff, of_other),
        ]

    parts = np.array(map_blocks(work, len(scores.p)))
    auc = min(parts[:, 1].sum() / events, 1.0)
    variance = 0.0
    for total, (zeroth, first, second) in zip(
        (events, others), parts[:, 2:].sum(axis=0).reshape(2, 3), strict=True
    ):
        spare = total**2 - zeroth  # m (m - 1) without weights
        deviations = second - 2 * auc * first + auc**2 * zeroth
        deviations = deviations if deviations > 1e-14 * zeroth else 0.0
        variance += deviations / spare if spare > 1e-9 * zeroth else np.nan
    se = np.sqrt(variance)
    low, high = np.clip(auc + np.array([-1, 1]) * critical_z(level) * se, 0, 1)
    return {"auc": auc, "auc_se": se, "auc_low": low, "auc_high": high, "ks": parts[:, 0].max()}


def _power_sums(weights: Array, values: Array) -> list[float]:
    weighted = weights * values
    return [weights.sum(), weighted.sum(), dot(weighted, values)]


def roc_curve(scores: Scores) -> dict[Hashable, Array]:
    """The rates when p ≥ threshold is called an event. The last threshold calls nothing."""
    hits, alarms = (
        np.append(np.cumsum(part[::-1], dtype=float)[::-1], 0)
        for part in (scores.events, scores.others)
    )
    return {
        "threshold": np.append(scores.p, np.inf),
        "fpr": alarms / alarms[0],
        "tpr": hits / hits[0],
        "precision": hits / (hits + alarms),
    }
