"""The isotonic calibration curve, and the band in which a calibrated model's curve lies."""

from collections.abc import Hashable

import numpy as np
import scipy

from dfdx.counts.scores import Scores
from dfdx.kernels.arrays import Array, map_blocks, run_starts
from dfdx.stats.sampling import typical_weights

_RESAMPLES = 400


def _pool(starts: Array, size: Array, events: Array) -> Array:
    """Pool adjacent violators. A row each for the first score, size and events of the steps."""
    first = scipy.optimize.isotonic_regression(events / size, weights=size).blocks[:-1]
    return np.array([starts[first], np.add.reduceat(size, first), np.add.reduceat(events, first)])


def isotonic_steps(scores: Scores) -> tuple[Array, Array, Array]:
    """The first score, the size and the events of each step."""

    def work(at: slice) -> Array:
        events = scores.events[at].astype(float)
        size = events + scores.others[at]
        # A step can begin only where the rate rises.
        rate = events / size
        rises = np.flatnonzero(np.append(True, rate[1:] > rate[:-1]))
        return _pool(rises + at.start, np.add.reduceat(size, rises), np.add.reduceat(events, rises))

    # Pooling within blocks first changes nothing: violators may be pooled in any order.
    starts, size, events = _pool(*np.concatenate(map_blocks(work, len(scores.p)), axis=1))
    first = run_starts((events / size).round(13))
    return starts[first].astype(int), np.add.reduceat(size, first), np.add.reduceat(events, first)


def reliability_curve(scores: Scores, level: float) -> dict[Hashable, Array]:
    starts = isotonic_steps(scores)[0]
    size, events, expected = scores.totals(starts)
    lower, upper = scores.p[starts], scores.p[np.append(starts[1:], 0) - 1]
    rate = (expected / size).clip(lower, upper)
    low, high = _consistency_band(scores, rate, level)
    return {
        "lower": lower,
        "upper": upper,
        "n": size,
        "observed": events,
        "expected_rate": rate,
        "calibrated": events / size,
        "band_low": low,
        "band_high": high,
    }


def _consistency_band(scores: Scores, at: Array, level: float) -> tuple[Array, Array]:
    """Quantiles of the curve at these probabilities, over outcomes drawn from the scores.

    Steps hold about n^(2/3) subjects, so cells of an eighth of that are fine enough to draw in,
    except at the ends and where scores are sparse, which get finer ones.
    """
    cells, distinct = int(8 * min(scores.subjects, 1e7) ** (1 / 3)), len(scores.p)
    doubling = 2 ** np.arange(int(np.log2(distinct)))
    even = np.searchsorted(scores.p, np.linspace(scores.p[0], scores.p[-1], cells // 2))
    starts = np.concatenate([scores.quantile_starts(cells), even, doubling, distinct - doubling])
    starts = np.unique(starts) if distinct > 2 * cells else np.arange(distinct)
    size, events, expected = scores.totals(starts)
    rate = (expected / size).clip(0, 1)
    w1 = w0 = 1.0
    if scores.squares is not None:
        totals = np.array([scores.events.sum(), scores.others.sum()])
        w1, w0 = typical_weights(totals, np.sum(scores.squares, axis=1))
    drawn = np.maximum((events / w1 + (size - events) / w0 + 1e-6).round(), 1).astype(np.int64)
    # Rounded, so that the draws do not hang on the last bits of a sum.
    chance = (rate * w0 / (rate * w0 + (1 - rate) * w1)).round(10)
    draws = np.random.default_rng(0).binomial(drawn, chance, (_RESAMPLES, len(drawn)))
    weights = draws * w1 + (drawn - draws) * w0
    # Each resample is lifted above the one before, so that one call fits them all.
    lift = 2.0 * np.arange(_RESAMPLES)[:, None]
    curves = scipy.optimize.isotonic_regression(
        (draws * w1 / weights + lift).ravel(), weights=weights.ravel()
    ).x.reshape(draws.shape)
    limits = np.quantile(curves - lift, [(1 - level) / 2, (1 + level) / 2], axis=0).round(11)
    return np.interp(at, rate, limits[0]), np.interp(at, rate, limits[1])
