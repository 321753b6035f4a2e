"""The beta distribution function, for callers that may only compare it with a level."""

import numpy as np
import scipy

from dfdx.kernels.arrays import Array

_FEW = 256  # values, for which approximating costs more than it saves
_LEAST_SHAPE = 0.5


def beta_cdf(a: Array, b: Array, x: Array, beside: Array | None = None) -> Array:
    """Where it is plainly below or above Φ(`beside`), it may be given as 0 or 1.

    It is 1 where a is not positive, and otherwise 0 where b is not.
    """
    found, needed = (a <= 0).astype(float), ~((a <= 0) | (b <= 0))
    if beside is not None and len(x) >= _FEW:
        gap = deviate(a, b, x) - beside
        found[gap > 0] = 1
        needed &= ~(np.abs(gap) > margin(a, b))
    at = np.flatnonzero(needed)
    found[at] = scipy.special.betainc(a[at], b[at], x[at])
    return found


def margin(a: Array, b: Array) -> Array:
    """About twice the most that `deviate` is out by."""
    return 0.06 / np.minimum(a, b) + 0.001


def deviate(a: Array, b: Array, x: Array) -> Array:
    """Its normal deviate by the saddlepoint approximation r*; NaN where that is unsound."""
    total = a + b
    excess = total * x - a
    root = np.sqrt(-2 * (a * np.log1p(excess / a) + b * np.log1p(-excess / b)))
    wald = np.abs(excess) * np.sqrt(total / (a * b))
    is_sound = (np.minimum(a, b) >= _LEAST_SHAPE) & (total < 1e9) & (root > 0.1)
    is_sound &= (x > 1e-11) & (x < 1 - 1e-11)  # lest rounding swamp what is left of a or b
    return np.where(is_sound, np.sign(excess) * (root + np.log(wald / root) / root), np.nan)
