"""How much wider chance ranges in a bin, and in a test, when rows come in clusters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups, Window
from dfdx.stats.variance import FEWEST_CLUSTERS

_ODD = 3.0  # standard deviations, beyond which a cluster does not count as usual
_USUAL_VARIANCE = 0.9733  # of a standard normal variable within that
_EFFICIENCY = 0.6  # of the spread of the usual clusters, against that of all


class Shares(NamedTuple):
    """Each cluster's share of each bin that it reaches: Σw(y - p) and Σwp(1 - p)."""

    bins: Groups  # of the shares
    cluster: Array
    residual: Array
    information: Array


class Inflation(NamedTuple):
    factor: Array  # of each bin's variance; NaN where its group has too few clusters
    df: Array


def bin_inflation(
    shares: Shares, bins: Groups, clusters: Groups, variance: Array, observed_variance: Array
) -> Inflation:
    """`variance` is that of a bin's Σw(y - p) for independent subjects under the model, and
    `observed_variance` the same at its observed rate, with which Korn and Graubard (1998) compare.

    If clusters shift the log-odds with variance τ², each adds τ² information² to a variance.
    """

    reached, _, residual, information = shares

    def work(window: Window) -> list[Array]:
        r, v = residual[window.at], information[window.at]
        square = v * v
        pairs = [(r, r), (r, v), (square, v), (square, square)]
        return [window.sum(r), window.sum(v), window.sum(square), *(window.dot(*p) for p in pairs)]

    overall, total, squares, raw, cross, cubes, fourths = reached.totals(work)
    # The spread of the shares around the bin's own residual, less the part that fitting it takes.
    rate, many = overall / total, reached.sizes >= FEWEST_CLUSTERS
    own = (
        (raw - 2 * rate * cross + rate**2 * squares) / (1 - squares / total**2) / observed_variance
    )
    # A bin with few events shows little of how they cluster, so the group's other bins speak too.
    excess = bins.sum(np.where(many & np.isfinite(own), (own - 1) * variance, 0))
    tau_squared = bins.repeat(np.nan_to_num(excess / bins.sum(squares * many)).clip(0))
    factor = np.fmax(np.fmax(own, 1), 1 + tau_squared * squares / variance)
    # Satterthwaite's df, from each cluster's part of the variance. Only the excess is estimated.
    k = (factor - 1) * total / squares
    df = (factor * total) ** 2 / (squares + 2 * k * cubes + k**2 * fourths) - 1
    df = np.maximum(df, 2) * factor / np.maximum(factor - 1, 1e-9)
    if not many.all():
        residual, information = (
            np.bincount(shares.cluster, v, clusters.height) for v in shares[2:]
        )
        noise = bins.sum(variance) / bins.sum(total)  # above 1 under weights
        tau_squared = bins.repeat(_usual_variation(clusters, residual, information, noise))
        factor = np.where(many, factor, 1 + tau_squared * squares / variance)
        df = np.where(many, df, bins.repeat(_EFFICIENCY * (clusters.sizes - 1)))
    enough = bins.repeat(clusters.sizes >= FEWEST_CLUSTERS)
    return Inflation(
        np.where(enough, np.where(variance > 0, factor, 1), np.nan), np.nan_to_num(df, nan=2)
    )


def _usual_variation(clusters: Groups, residual: Array, information: Array, noise: Array) -> Array:
    """τ² of each group, from its usual clusters. The nearer three quarters show which they are."""
    live = information > 0
    shift = np.where(live, residual / information, 0)
    sampling = np.where(live, clusters.broadcast(noise) / information, np.inf)
    order = np.lexsort([shift, clusters.index])
    deviation = shift - clusters.broadcast(shift[order][clusters.starts + clusters.sizes // 2])
    count = clusters.sum(live)

    def solve(too_small: Callable[[Array], Array]) -> Array:
        low, high = np.full(len(clusters), 1e-8), np.full(len(clusters), 1e3)
        for _ in range(24):
            middle = np.sqrt(low * high)
            rises = too_small(deviation**2 / (sampling + clusters.broadcast(middle)))
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        return low

    rough = solve(lambda z2: clusters.sum(z2 > scipy.special.chdtri(1, 0.25)) > count / 4)
    usual = live & (deviation**2 < _ODD**2 * (sampling + clusters.broadcast(rough)))
    return solve(lambda z2: clusters.dot(z2, usual) > _USUAL_VARIANCE * (clusters.sum(usual) - 1))


def clustered_statistic(statistic: Array, effects: Array, clusters: Array) -> tuple[Array, Array]:
    """A score statistic as a chi-square that allows for clusters, and its df (Rao and Scott 1984).

    `effects` is the scores' covariance between clusters, where for independent subjects it would
    be the identity. It is not centred, so no few clusters can make a test significant alone.
    """
    mean, rank = np.einsum("...ii->...", effects), np.linalg.matrix_rank(np.nan_to_num(effects))
    df = np.minimum(mean**2 / ((effects**2).sum(axis=(-2, -1)) - mean**2 / clusters).clip(0), rank)
    # The statistic's share of its greatest possible value is a beta variable, or nearly so.
    share = np.minimum(statistic / (clusters * mean), 1 - 1e-12)
    return -(df * (clusters - 0.5) - 1) * np.log1p(-share), df
