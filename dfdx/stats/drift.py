"""Each period against its group's baseline: the stability of a column, and of a measure."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.inference import two_sided
from dfdx.stats.paired import Estimate
from dfdx.stats.scores import Scores
from dfdx.stats.variance import FEWEST_CLUSTERS

_LEAST_EXPECTED = 2
_MOST_TESTED = 50  # bins, under clusters


class Histograms(NamedTuple):
    """A row for each period, and a column for each bin."""

    mass: Array  # Σw
    squares: Array  # Σw²

    @property
    def size(self) -> Array:
        return self.mass.sum(axis=1, keepdims=True)

    @property
    def shares(self) -> Array:
        return self.mass / self.size

    @property
    def weight(self) -> Array:
        """Of a typical subject."""
        return self.squares.sum(axis=1, keepdims=True) / self.size

    def merged(self, into: Array) -> "Histograms":
        """With each bin added to the one that it goes `into`."""
        index = (into + into.shape[1] * np.arange(len(into))[:, None]).ravel()
        return Histograms(*(np.bincount(index, a.ravel(), a.size).reshape(a.shape) for a in self))


def psi(period: Histograms, baseline: Histograms) -> Array:
    """Σ (a − b) log(a / b). A bin that one side lacks gets half a subject there, at most."""
    a, b = (
        np.where(own.mass > 0, own.shares, np.minimum(0.5 * own.weight / own.size, other.shares))
        for own, other in ((period, baseline), (baseline, period))
    )
    return np.where(a == b, 0, (a - b) * np.log(a / b)).sum(axis=1)


def _pooled(period: Histograms, baseline: Histograms) -> Array:
    worth = [side.size / side.weight for side in (period, baseline)]
    return (worth[0] * period.shares + worth[1] * baseline.shares) / (worth[0] + worth[1])


def tested_bins(period: Histograms, baseline: Histograms, clustered: bool) -> Array:
    """The bin that each goes into. Rare ones merge, and if still rare join the next rarest."""
    worth = np.minimum(period.size / period.weight, baseline.size / baseline.weight)
    expected = np.nan_to_num(worth * _pooled(period, baseline)).round(9)
    rare = expected < _LEAST_EXPECTED
    if clustered and expected.shape[1] > _MOST_TESTED:
        rare |= np.argsort(np.argsort(-expected, kind="stable")) >= _MOST_TESTED
    enough = (expected * rare).sum(axis=1) >= _LEAST_EXPECTED
    target = np.where(enough, rare.argmax(axis=1), np.where(rare, np.inf, expected).argmin(axis=1))
    return np.where(rare, target[:, None], np.arange(expected.shape[1]))


def _rao_scott(statistic: Array, trace: Array, squared: Array, df: float | None = None) -> Array:
    """The tail of a weighted sum of chi-squares, from the sum of its weights and their squares."""
    spread = trace**2 / squared
    if df is None:
        return scipy.special.chdtrc(spread, statistic * trace / squared)
    return scipy.special.fdtrc(spread, spread * df, statistic / trace)


def homogeneity(period: Histograms, baseline: Histograms) -> Array:
    """Pearson's test that both have the same shares; under weights, Rao and Scott's (1984)."""
    pooled = _pooled(period, baseline)
    statistic = np.where(pooled > 0, (period.shares - baseline.shares) ** 2 / pooled, 0).sum(axis=1)
    # The variance of a bin's gap over its share, with the weights that are typical of that bin.
    own, other = (
        (side.squares + side.weight**2) / (side.mass + side.weight) / side.size * (pooled > 0)
        for side in (period, baseline)
    )
    noise = own + other
    mean = (noise * pooled).sum(axis=1)
    squared = (noise**2 * (1 - 2 * pooled)).sum(axis=1) + mean**2
    p_value = _rao_scott(statistic, noise.sum(axis=1) - mean, squared)
    return np.where((pooled > 0).sum(axis=1) > 1, p_value, np.nan)


def clustered_homogeneity(period: Array, baseline: Array) -> float:
    """The same, from each side's Σw with a row for each cluster. A cluster may be on both."""
    sides = np.array([period, baseline])
    sides = sides[..., sides.any(axis=(0, 1))]
    sizes = sides.sum(axis=2, keepdims=True)
    totals, counts = sizes.sum(axis=1, keepdims=True), (sizes > 0).sum(axis=1, keepdims=True)
    if counts.min() < FEWEST_CLUSTERS or sides.shape[2] < 2:
        return np.nan
    shares = sides.sum(axis=1, keepdims=True) / totals
    root = np.sqrt((shares * counts).sum(axis=0) / counts.sum())
    parts = (sides - sizes * shares) / totals / np.sqrt(np.maximum(1 - sizes / totals, 1e-9))
    gaps = (parts[0] - parts[1]) / root
    effects, statistic = gaps.T @ gaps, (((shares[0] - shares[1]) / root) ** 2).sum()
    if statistic < 1e-24:
        return 1.0
    df = float(1 / ((sizes / totals) ** 2).sum(axis=1).max() - 1)
    return float(_rao_scott(statistic, np.trace(effects), (effects**2).sum(), max(df, 1)))


class Measured(NamedTuple):
    """A measure in each period or baseline, with its variance."""

    value: Array
    variance: Array
    size: Array  # to which that is inversely proportional

    def at(self, rows: Any) -> "Measured":
        return Measured(*(np.append(part, np.nan)[rows] for part in self))


def measured(measure: str, scores: Scores, estimate: Estimate) -> Measured:
    """For independent subjects."""
    groups, counts = scores.groups, (scores.events, scores.others)
    squares = counts if scores.squares is None else scores.squares
    total, square = (np.array([groups.sum(part) for part in pair]) for pair in (counts, squares))
    variance = sum(groups.dot(w, u * u) for w, u in zip(squares, estimate.influence, strict=True))
    size = total.sum(axis=0) ** 2 / square.sum(axis=0)
    if measure == "auc":
        size = 1 / (square / total**2).sum(axis=0)
        size[size < 2] = np.nan  # two events or so are too few for a test
    elif measure == "oe_ratio":
        size *= groups.dot(counts[0] + counts[1], scores.p) / total.sum(axis=0)
    return Measured(estimate.value, variance * scores.subjects / (scores.subjects - 1), size)


def change_p_value(
    period: Measured, baseline: Measured, covariance: Array | float, df: Array | float
) -> Array:
    """A period with few events understates its own variance, so the pooled one is a floor."""
    apart, sizes = period.variance + baseline.variance, period.size + baseline.size
    unit = (period.variance * period.size**2 + baseline.variance * baseline.size**2) / sizes
    pooled = unit * (1 / period.size + 1 / baseline.size)
    variance, change = (
        np.maximum(apart, pooled) * (1 - 2 * covariance / apart),
        period.value - baseline.value,
    )
    z = np.where(
        np.abs(change) < 1e-13, 0, change / np.sqrt(np.where(variance > 0, variance, np.nan))
    )
    return two_sided(z, df)


class ClusterPeriods(NamedTuple):
    """Each cluster in each period that it reaches."""

    cluster: Array
    period: Array
    events: Array
    clusters: Groups
    periods: Groups
    is_baseline: Array  # of each period

    def _sides(self, values: Array) -> tuple[Array, Array]:
        """The values outside the baseline, and each cluster's total within it."""
        within = values * self.is_baseline[self.period]
        return values - within, np.bincount(self.cluster, within, self.clusters.height)

    def _totals(self, own: Array, within: Array) -> Array:
        """Sums for each period, and for its baseline."""
        of_period = np.bincount(self.period, own, self.periods.height)
        return np.array([of_period, self.periods.repeat(self.clusters.sum(within))])

    def variances(self, influence: Array) -> tuple[Array, Array, Array]:
        """Of each period and its baseline; their covariance; and the degrees of freedom."""
        counts = self._totals(*(side > 0 for side in self._sides(np.ones(len(influence)))))
        events, (own, within) = self._sides(self.events), self._sides(influence)
        # Clusters count as fewer where a few of them hold most of the events.
        worth = self._totals(*events) ** 2 / self._totals(*(side**2 for side in events))
        worth = np.where(np.isnan(worth), counts, np.maximum(worth, 3))
        scale = np.where(counts < FEWEST_CLUSTERS, np.nan, worth / (worth - 1))
        variances = self._totals(own**2, within**2) * scale
        shared = np.bincount(self.period, own * within[self.cluster], self.periods.height)
        return variances, shared * scale.min(axis=0), (worth - 1 + 0 * scale).min(axis=0)
