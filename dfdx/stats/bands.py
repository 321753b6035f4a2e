"""The distribution of a bin's event count under a right model, and the band that follows.

The count is a sum of unequal Bernoulli trials. It is taken as the shifted binomial with the same
mean, variance and skewness, which is exact where p is constant. The incomplete beta function
extends that to fractional sizes and shifts.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array, map_blocks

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

    def at_least(self, count: Array) -> Array:
        share = np.clip(self.share, self.variance / self.n, 1 - self.variance / self.n)
        share = share.clip(1e-300, 1 - 1e-16)
        size = self.variance / (share * (1 - share))
        # Measured from the nearer end, where nothing cancels.
        above = count - self.mean + self.variance / (1 - share)
        below = self.mean - count + self.variance / share
        rare = share <= 0.5
        above, below = np.where(rare, above, size - below), np.where(rare, size - above, below)
        tail = scipy.special.betainc(
            np.maximum(above, 1e-300), np.maximum(below + 1, 1e-300), share
        )
        tail = np.where(above <= 0, 1.0, np.where(below <= -1, 0.0, tail))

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


def exact_band(law: CountLaw, count: Array, tail: Array) -> tuple[Array, Array, Array]:
    """The two-sided p-value of `count`, and the least and greatest counts beyond neither `tail`."""
    parts = map_blocks(lambda at: _band(law.at(at), count[at], tail[at]), len(count), 1 << 13)
    p_value, low, high = np.concatenate(parts, axis=1)
    return p_value, low, high


def _band(law: CountLaw, count: Array, tail: Array) -> Array:
    mirror = CountLaw(law.n, law.n - law.mean, law.variance, 1 - law.share)
    # Only the tail on the count's own side of the mean can be under a half.
    over = count >= law.mean
    nearer = CountLaw(*(np.where(over, a, b) for a, b in zip(law, mirror, strict=True)))
    p_value = np.minimum(2 * nearer.at_least(np.where(over, count, law.n - count)), 1)
    high = _greatest(law, count, tail)
    low = law.n - _greatest(mirror, law.n - count, tail)
    return np.array([p_value, low, high])


def _greatest(law: CountLaw, count: Array, tail: Array) -> Array:
    """The greatest of count + (a whole number) that is reached with probability `tail` or more."""
    z = -scipy.special.ndtri(tail)
    skew = (z * z - 1) / 6 * (1 - 2 * law.share) * np.minimum(law.variance, 1)
    guess = np.minimum(law.mean + z * np.sqrt(law.variance) + skew + 0.5, law.n)  # Cornish-Fisher
    found = count + np.floor(guess - count)
    too_high = law.at_least(found) < tail
    rows = np.flatnonzero(too_high)
    while len(rows):
        found[rows] -= 1
        rows = rows[law.at(rows).at_least(found[rows]) < tail[rows]]
    rows = np.flatnonzero(~too_high)
    while len(rows := rows[law.at(rows).at_least(found[rows] + 1) >= tail[rows]]):
        found[rows] += 1
    return found
