"""Scores as whole numbers in the same order, whose leading bits make cells of like scores.

A probability's ordinal rises about as its log-odds do, so cells are as fine near 1 as near 0.
Ordinals that differ only in their last `LINEAR_BITS` are linear in their scores. The scores 0 and 1
of a probability, and an infinite rank, share their other bits with no other score.
"""

import numpy as np

from dfdx.kernels.arrays import Array

LINEAR_BITS = 52
_ABOVE_HALF = np.array(0.5).view(np.int64) + 1
_MAGNITUDE = np.int64(2**63 - 1)


def ordinals(scores: Array, signed: bool) -> Array:
    """If `signed`, the scores may be any numbers."""
    scores = scores.astype(float, copy=False)
    if signed:
        return _reflected((scores + 0.0).view(np.int64))  # which makes -0.0 a plain zero
    nearer = np.subtract(1, scores)
    bits = np.minimum(scores, nearer, out=nearer).view(np.int64)
    bits &= _MAGNITUDE
    bits -= _ABOVE_HALF
    side = np.subtract(0.5, scores).view(np.int64)
    side >>= 63
    bits ^= side
    return bits


def scores_of(ordinals: Array, signed: bool) -> Array:
    if signed:
        return _reflected(ordinals).view(float)
    nearer = (np.minimum(ordinals, ~ordinals) + _ABOVE_HALF).view(float)
    return np.where(ordinals < 0, nearer, 1 - nearer)


def _reflected(bits: Array) -> Array:
    return bits ^ (bits >> 63 & _MAGNITUDE)
