"""The grouped test of fit, and whether its bins hold enough events for it."""

import numpy as np
import scipy

from dfdx.kernels.arrays import Array, map_blocks
from dfdx.kernels.groups import Groups
from dfdx.stats.scores import Scores
from dfdx.stats.verdicts import FEW_EVENTS, Test, chi_square

_STEPS = 128
_SPARSE = 20.0  # a bin with more variance than this adds a chi-square on 1 df
_DAMPING = 1e-4  # what is left of a chance that wraps around the transform


def hosmer_lemeshow(scores: Scores, bins: int, fitted: bool) -> dict[str, Test]:
    """The usual test, and the form for large samples of Nattino, Pennell and Lemeshow (2020)."""
    starts = scores.quantile_starts(bins)
    groups, (n, observed, expected) = scores.groups.among(starts), scores.totals(starts)
    variance = np.maximum(expected * (1 - expected / n), 0)
    statistic = groups.sum(np.where(observed == expected, 0, (observed - expected) ** 2 / variance))
    uncertain = np.flatnonzero(variance > 0)
    live = groups.among(uncertain)
    df = np.maximum(live.sizes - 2 * fitted, 0)
    test = chi_square(statistic, df, "Too few distinct probabilities to form bins.")
    # The misfit that would be borderline among a million subjects is accepted.
    accepted = (scipy.special.chdtri(df, 0.05) - df) * groups.sum(n) / 1e6
    large = test._replace(p_value=scipy.stats.ncx2.sf(statistic, df, accepted))

    doubtful = np.flatnonzero(
        (live.sum(1 / variance[uncertain]) >= 0.2 * live.sizes) & (df > 0) & np.isfinite(statistic)
    )
    sparse = np.zeros(len(groups), bool)
    # A fit follows stray events, which in simulation lets it bear about twice the excess.
    most = 0.115 if fitted else 0.066

    def judge(at: slice) -> None:
        own, items = live.only(doubtful[at])
        sparse[doubtful[at]] = (
            true_size(own, n[uncertain[items]], variance[uncertain[items]]) > most
        )

    if len(doubtful):
        map_blocks(judge, len(doubtful), 1 + 2_000 // int(live.sizes.max()))
    tests = {"hosmer_lemeshow": test, "hosmer_lemeshow_large": large}
    return {name: t.withheld(sparse, FEW_EVENTS + " Use fewer bins.") for name, t in tests.items()}


def true_size(groups: Groups, n: Array, variance: Array) -> Array:
    """The chance that binomial bins pass the 5% point of chi-square, by convolution on a grid."""
    step = scipy.special.chdtri(groups.sizes, 0.05) / (_STEPS - 0.5)
    sparse = np.flatnonzero(variance < _SPARSE)
    dense = groups.sizes - groups.among(sparse).sizes
    # One row of chances for each group's dense bins together, then one for each sparse bin.
    rows = Groups.of_sizes(groups.sizes - dense + 1)
    group, n, variance = groups.index[sparse], n[sparse], variance[sparse]
    rate = 2 * variance / n / (1 + np.sqrt(np.maximum(1 - 4 * variance / n, 0)))  # of the rarer
    unit = variance * step[group]
    counts = Groups.of_sizes(np.minimum(n * rate + np.sqrt(unit * _STEPS), n).astype(int) + 1)
    k, of = counts.places(), counts.index
    log_ratio = np.where(k > 0, np.log((n[of] - k + 1) / k * (rate / (1 - rate))[of]), 0).clip(-700)
    chance = np.exp(counts.cumsum(log_ratio) + (n * np.log1p(-rate))[of])
    place = np.minimum((k - (n * rate)[of]) ** 2 / unit[of], _STEPS)
    row = (np.arange(len(group)) + group + 1)[of]
    # Each value is shared between its two neighbours on the grid, which keeps its mean.
    low, share = row * (_STEPS + 2) + place.astype(int), place % 1
    shared = np.append(chance * (1 - share), chance * share)
    chances = np.bincount(np.append(low, low + 1), shared, rows.height * (_STEPS + 2))
    chances = chances.astype(float, copy=False).reshape(rows.height, -1)[:, :_STEPS]
    chances[rows.starts, 0], some = 1, dense > 0
    below = scipy.special.chdtr(dense[some, None], (np.arange(_STEPS) + 0.5) * step[some, None])
    chances[rows.starts[some]] = np.diff(below, prepend=0)
    damping = _DAMPING ** (np.arange(_STEPS) / _STEPS)
    product = np.multiply.reduceat(scipy.fft.rfft(chances * damping), rows.starts)
    return 1 - scipy.fft.irfft(product) @ (1 / damping)
