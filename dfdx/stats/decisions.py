"""What follows when p ≥ threshold is an alert: the four counts, their rates and net benefit."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.inference import critical_t, critical_z
from dfdx.stats.scores import Scores

CELLS = ["tp", "fp", "fn", "tn"]
# Each rate is the first of two cells, as a share of both.
RATES = {"sensitivity": [0, 2], "specificity": [3, 1], "ppv": [0, 1], "npv": [3, 2]}


class Slices(NamedTuple):
    """Each group's scores, cut at its thresholds into one slice more than it has of those."""

    thresholds: Groups
    groups: Groups  # of the slices
    scores: Groups  # in each slice

    @staticmethod
    def of(scores: Scores, threshold: Array, thresholds: Groups) -> "Slices":
        cuts = scores.groups.search(scores.p, thresholds.index, threshold)
        starts = np.insert(cuts, thresholds.starts, scores.groups.starts)
        bounds = np.append(starts, len(scores.p))
        return Slices(thresholds, Groups.of_sizes(thresholds.sizes + 1), Groups(bounds))

    def below_and_above(self, sums: Array) -> tuple[Array, Array]:
        """From sums in each slice to those on either side of each threshold."""
        groups, backwards = self.groups, Groups.of_sizes(self.groups.sizes[::-1])
        below, above = groups.cumsum(sums), backwards.cumsum(sums[..., ::-1])[..., ::-1]
        return np.delete(below, groups.lasts, -1), np.delete(above, groups.starts, -1)

    def cells(self, scores: Scores) -> tuple[Array, Array]:
        """Σw and Σw², with a row for each of `CELLS`."""
        counts = self._confusion(scores.events, scores.others)
        return counts, counts if scores.squares is None else self._confusion(*scores.squares)

    def _confusion(self, of_events: Array, of_others: Array) -> Array:
        sums = np.array([self.scores.sum(of_events), self.scores.sum(of_others)])
        totals, filled = (np.concatenate(self.below_and_above(s)[::-1]) for s in (sums, sums > 0))
        return np.where(filled > 0, totals, 0)  # an empty cell keeps no rounding error of weights


class ClusterSlices(NamedTuple):
    """Each cluster's events and non-events in each slice that it reaches, cluster by cluster."""

    clusters: Groups
    slice: Array
    counts: Array


def median_slices(scores: Scores) -> Slices:
    """Cut at the median of the events and of the non-events, where clustering shows best."""
    groups, medians = scores.groups, []
    for counts in (scores.events, scores.others):
        half = groups.sum(counts) * (0.5 + 1e-9)
        found = groups.search(groups.cumsum(counts), np.arange(len(groups)), half)
        medians.append(scores.p[np.minimum(np.maximum(found, groups.starts + 1), groups.lasts)])
    pairs = Groups.of_sizes(np.full(len(groups), 2))
    return Slices.of(scores, np.sort(np.column_stack(medians)).ravel(), pairs)


def rates(counts: Array, threshold: Array) -> dict[Hashable, Array]:
    """Net benefit is that of Vickers and Elkin (2006)."""
    tp, fp, fn, tn = counts
    n, harm = counts.sum(axis=0), np.where(threshold < 1, threshold / (1 - threshold), np.nan)
    return {
        **dict(zip(CELLS, counts, strict=True)),
        **{name: counts[a] / (counts[a] + counts[b]) for name, (a, b) in RATES.items()},
        "alert_rate": (tp + fp) / n,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "net_benefit": (tp - fp * harm) / n,
        "net_benefit_all": (tp + fn - (fp + tn) * harm) / n,
    }


def rate_intervals(
    counts: Array, squares: Array, inflation: Array, lumps: Array, level: float
) -> dict[Hashable, Array]:
    """Clopper and Pearson's limits, from the Σw and Σw² of each cell and each rate's `inflation`.

    A limit supposes one more subject in one cell. Under weights that is a heavy one, as in Fay and
    Feuer (1997), since the heavy subjects may be just those that the sample lacks. Under
    clusters it is as many as come together: `lumps` of events, and of non-events.
    """
    typical = np.tile((squares[:2] + squares[2:]) / (counts[:2] + counts[2:]), (2, 1))
    heavy = np.fmax(np.where(np.isnan(typical), typical[::-1], typical), squares / counts)
    table: dict[Hashable, Array] = {}
    for (name, pair), factor in zip(RATES.items(), inflation, strict=True):
        total, square = counts[pair], squares[pair] * factor
        extra = heavy[pair] * np.maximum(factor, np.tile(lumps, (2, 1))[pair])
        weight, other_weight = square / total, ((square + extra**2) / (total + extra))[::-1]
        share = scipy.special.betaincinv(
            total / weight, (total + extra)[::-1] / other_weight, (1 - level) / 2
        )
        least = np.where(
            total > 0, share * weight / (share * weight + (1 - share) * other_weight), 0
        )
        least = np.where(total.any(axis=0) & ~np.isnan(factor), least, np.nan)
        table |= {f"{name}_low": least[0], f"{name}_high": 1 - least[1]}
    return table


def rate_inflation(
    found: ClusterSlices, slices: Slices, scores: Scores, df: Array, level: float
) -> Array:
    """How many times fewer subjects each rate is worth under clusters (Korn and Graubard 1998).

    A cluster's four counts change only at the slices that it reaches, so sums of their products
    over the clusters are running sums of those changes.
    """
    clusters, (counts, squares) = found.clusters, slices.cells(scores)
    below = clusters.cumsum(found.counts)
    above = clusters.repeat(clusters.sum(found.counts)) - below
    after = np.concatenate([above, below])
    before = after + np.concatenate([found.counts, -found.counts])
    group, df = slices.groups.index[found.slice[clusters.starts]], slices.thresholds.repeat(df)

    def between(a: int, b: int) -> Array:
        earlier = before[a] * before[b]
        changes = np.bincount(found.slice, after[a] * after[b] - earlier, slices.groups.height)
        at_first = np.bincount(group, earlier[clusters.starts], len(slices.groups))
        return slices.thresholds.repeat(at_first) + slices.below_and_above(changes)[0]

    factors = []
    for a, b in RATES.values():
        first, second = counts[a], counts[b]
        own = between(a, a), between(a, b), between(b, b)
        clustered = second**2 * own[0] - 2 * first * second * own[1] + first**2 * own[2]
        effect = clustered * (df + 1) / df / (second**2 * squares[a] + first**2 * squares[b])
        factors.append(np.where(first * second > 0, np.maximum(effect, 1), 1))
    return np.array(factors) * (critical_t(level, df) / critical_z(level)) ** 2
