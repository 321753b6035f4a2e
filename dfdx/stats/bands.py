"""The distribution of a bin's event count under a right model, and the band that follows.

The count is a sum of unequal Bernoulli trials. It is taken as the shifted binomial with the same
mean, variance and skewness, which is exact where p is constant. The incomplete beta function
extends that to fractional sizes and shifts.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy

from dfdx.kernels.arrays import Array, map_blocks
from dfdx.kernels.beta import beta_cdf

# Where p lies near both 0 and 1, a small variance makes that binomial's support too short.
_SMALL_VARIANCE = 4.0
_SPREAD_OUT = 0.5  # variance, as a share of what a constant p would give


class CountLaw(NamedTuple):
    n: Array
    mean: Array
    variance: Array
    share: Array  # Σvp / Σv: the binomial's probability

    def at(self, rows: Array | slice) -> "CountLaw":
        return CountLaw(*(part[rows] for part in self))

    def at_least(self, count: Array, beside: Array | None = None) -> Array:
        share = np.clip(self.share, self.variance / self.n, 1 - self.variance / self.n)
        share = share.clip(1e-300, 1 - 1e-16)
        size = self.variance / (share * (1 - share))
        # Measured from the nearer end, where nothing cancels.
        above = count - self.mean + self.variance / (1 - share)
        below = self.mean - count + self.variance / share
        rare = share <= 0.5
        above, below = np.where(rare, above, size - below), np.where(rare, size - above, below)
        tail = beta_cdf(above, below + 1, share, beside)

        constant = self.mean * (1 - self.mean / self.n)
        spread = (self.variance < _SMALL_VARIANCE) & (self.variance < _SPREAD_OUT * constant)
        if spread.any():
            tail[spread] = np.maximum(tail[spread], self.at(spread).poisson_tail(count[spread]))
        tail = np.where(self.variance > 0, tail, count <= self.mean + 1e-9)
        return np.where(count <= 0, 1.0, np.where(count > self.n + 1e-9, 0.0, tail))

    def poisson_tail(self, count: Array) -> Array:
        """The upper tail of the difference of two Poisson counts with the same three moments."""
        up, down = self.variance * (1 - self.share), self.variance * self.share
        k = count - self.mean + up - down
        rising = scipy.special.chndtr(2 * up, 2 * k, 2 * down)
        return np.where(k > 0.5, rising, 1 - scipy.special.chndtr(2 * down, 2 * (1 - k), 2 * up))

    def jeffreys(self, count: Array, beside: Array | None = None) -> Array:
        """The ECB's p-value: the Beta(count + ½, n − count + ½) distribution function at mean p."""
        count, rate = count.clip(0, self.n), (self.mean / self.n).clip(0, 1)
        return beta_cdf(count + 0.5, self.n - count + 0.5, rate, beside)


# The evidence that a count is too high for its law. The last argument is `beta_cdf`'s.
Tail: TypeAlias = Callable[[CountLaw, Array, Array | None], Array]


def count_band(law: CountLaw, count: Array, alpha: Array, tail: Tail, side: int) -> Array:
    """The p-value of `count`, and the least and greatest counts whose tails are `alpha` or more.

    `side` is 1 to test for too many events, -1 for too few, and 0 for either.
    """
    parts = map_blocks(
        lambda at: _band(law.at(at), count[at], alpha[at], tail, side), len(count), 1 << 14
    )
    return np.concatenate(parts, axis=1)


def _band(law: CountLaw, count: Array, alpha: Array, tail: Tail, side: int) -> Array:
    mirror = CountLaw(law.n, law.n - law.mean, law.variance, 1 - law.share)
    # Only the tail on the count's own side of the mean can be well under a half.
    over = np.full(len(count), side > 0) if side else count >= law.mean
    nearer = CountLaw(*(np.where(over, a, b) for a, b in zip(law, mirror, strict=True)))
    p_value = tail(nearer, np.where(over, count, law.n - count), None)
    if not side:
        p_value = 2 * np.minimum(p_value, 1 - p_value if tail is CountLaw.jeffreys else 0.5)
    high = _greatest(law, count, alpha, tail)
    low = law.n - _greatest(mirror, law.n - count, alpha, tail)
    return np.array([p_value, low, high])


def _greatest(law: CountLaw, count: Array, alpha: Array, tail: Tail) -> Array:
    """The greatest of count + (a whole number) whose tail is `alpha` or more."""

    def is_refused(rows: Array | slice, counts: Array) -> Array:
        """No events are never too many."""
        own = law.at(rows)
        is_rare = tail(own, counts, -z[rows]) < alpha[rows]
        return (counts > 0) & ((counts > own.n + 1e-9) | is_rare)

    z, variance = -scipy.special.ndtri(alpha), law.variance
    if tail is CountLaw.jeffreys:  # which takes p as constant
        variance = np.maximum(law.mean * (1 - law.mean / law.n), 0)
    skew = (z * z - 1) / 6 * (1 - 2 * law.share) * np.minimum(variance, 1)
    guess = np.minimum(law.mean + z * np.sqrt(variance) + skew + 0.5, law.n)  # Cornish-Fisher
    found = count + np.floor(guess - count)
    too_high = is_refused(slice(None), found)
    rows = np.flatnonzero(too_high)
    while len(rows):
        found[rows] -= 1
        rows = rows[is_refused(rows, found[rows])]
    rows = np.flatnonzero(~too_high & np.isfinite(found))
    while len(rows := rows[~is_refused(rows, found[rows] + 1)]):
        found[rows] += 1
    # From a fractional count, whole steps can stop short of an end that chance would reach.
    rows = np.flatnonzero((found < law.n) & (found + 1 > law.n + 1e-9))
    if len(rows):
        found[rows] = np.where(is_refused(rows, law.n[rows]), found[rows], law.n[rows])
    return found
