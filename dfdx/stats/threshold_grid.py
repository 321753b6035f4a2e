"""About 100 round thresholds for each group, to suit its scores."""

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.scores import Scores

_MOST = 130
_FEWEST_BELOW_MEAN = 5  # even steps; with fewer, the steps grow with the threshold
_EXPONENTS = np.arange(-14, 0)
_STEPS = np.array([10, 20, 25, 50])
# The leading digits of the thresholds in one decade, from sparse to dense.
_LADDERS = [
    np.array([10, 20, 50]),
    np.arange(10, 100, 10),
    np.r_[10:20:2, 20:50:5, 50:100:10],
    np.r_[10:20, 20:50:2, 50:100:5],
    np.arange(10, 100),
]


def _decimal(digits: Array, exponent: Array) -> Array:
    """The float that a person gets by typing that number, which a product with 0.1 is not."""
    power = 10.0 ** np.abs(exponent)
    return np.where(exponent < 0, digits / power, digits * power)


def _ranges(first: Array, count: Array) -> tuple[Array, Array]:
    """The group and the number of `count` whole numbers from each `first`."""
    groups = Groups.of_sizes(count.astype(np.int64))
    return groups.index, groups.places() + groups.repeat(first.astype(np.int64))


def _joined(parts: list[tuple[Array, Array]], groups: int) -> tuple[Array, Groups]:
    group, value = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = np.lexsort([value, group])
    group, value = group[order], value[order]
    is_new = np.append(True, (group[1:] != group[:-1]) | (value[1:] != value[:-1]))
    return value[is_new], Groups.of_sizes(np.bincount(group[is_new], minlength=groups))


def probability_grid(scores: Scores) -> tuple[Array, Groups]:
    """Even steps over the scores' range or, if most scores are tiny, even steps in each decade."""
    groups = scores.groups
    n, _, expected = scores.totals(groups.starts)
    # Rounded, so that the last bit of a fitted value never decides the grid.
    ends = scores.low[groups.starts], scores.high[groups.lasts]
    low, high, mean = np.round([*ends, expected / n], 11)
    low, high = np.where(high > low, [low, high], [[0], [1]])

    digits, exponents = (a.ravel() for a in np.meshgrid(_STEPS, _EXPONENTS - 1))
    choice = np.searchsorted(_decimal(digits, exponents), (high - low) / _MOST)
    digits, exponents = digits[choice], exponents[choice]
    step = _decimal(digits, exponents)
    is_skewed = (mean > 0) & (mean < _FEWEST_BELOW_MEAN * step)
    first = np.maximum(np.floor(low / step), 1)
    last = np.minimum(np.ceil(high / step), np.rint(1 / step) - 1)
    group, k = _ranges(first, np.where(is_skewed, 0, last - first + 1))
    parts = [(group, _decimal(k * digits[group], exponents[group]))]

    low = np.maximum(low, mean / 20)
    for leading in reversed(_LADDERS):
        ladder = _decimal(leading, _EXPONENTS[:, None] - 1).ravel()
        first = np.maximum(np.searchsorted(ladder, low, side="right") - 1, 0)
        count = np.minimum(np.searchsorted(ladder, high), len(ladder) - 1) - first + 1
        fits = is_skewed & (count <= _MOST)
        group, k = _ranges(first, np.where(fits, count, 0))
        parts.append((group, ladder[k]))
        is_skewed &= ~fits
    return _joined(parts, len(groups))


def along_curve(scores: Scores) -> Array:
    """For each group that has many, 101 scores that lie evenly along its ROC curve."""
    groups = scores.groups
    counts = np.array([scores.events, scores.others], float)
    shares = counts / groups.broadcast(np.maximum(groups.sum(counts), 1e-300))
    along = groups.cumsum(shares[0] + shares[1])
    many = np.flatnonzero(groups.sizes > _MOST)
    wanted = along[groups.lasts[many], None] * (np.arange(101) / 100 - 1e-9)
    return groups.search(along, many.repeat(101), wanted.ravel())


def rank_grid(scores: Scores) -> tuple[Array, Groups]:
    """Every score if they are few, and otherwise round numbers evenly along the ROC curve."""
    groups = scores.groups
    is_few = groups.sizes <= _MOST
    group, item = _ranges(groups.starts, np.where(is_few, groups.sizes, 0))
    parts = [(group, scores.low[item])]

    group, k = _ranges(np.zeros(len(groups)), np.where(is_few, 0, 101))
    found = scores.p[along_curve(scores)].reshape(-1, 101)
    # Each is rounded down at the first digit in which it differs from the one before.
    gap, cuts = np.diff(found).ravel(), found[:, 1:].ravel()
    exponent = np.floor(np.log10(gap) + 1e-9)
    rounded = _decimal(np.floor(_decimal(cuts, -exponent) + 1e-9), exponent)
    is_new = ~(gap == 0) | (k[k > 0] == 1)
    parts.append((group[k > 0][is_new], np.where(np.isfinite(rounded), rounded, cuts)[is_new]))
    return _joined(parts, len(groups))
