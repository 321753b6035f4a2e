"""Are the residuals of subjects who share a value of some column dependent?

The statistic adds up the products of the residuals of every two subjects in a level. It is the
score test for a random intercept (Commenges and Jacqmin 1994), with large levels weighted down.
"""

from typing import NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.stats.cell_tests import log_chi_square_tail

_ODD_LEVELS = 2
_HALF_WEIGHT = 2.0  # the information at which a level's shift and its noise count alike


class Levels(NamedTuple):
    """Sums over each level's subjects, of residuals r with variances v."""

    residual: Array  # Σr
    squares: Array  # Σr²
    variance: Array  # Σv
    variance_squares: Array  # Σv²


class Dependence(NamedTuple):
    z: float  # against the variance that the model gives the statistic
    log_p: float
    breadth: float  # z against the levels' own spread, to which a few odd levels add nothing
    excess: float  # of the levels' chi-square, over that of independent subjects


def dependence(levels: Levels) -> Dependence:
    products, weight = levels.residual**2 - levels.squares, 1 / (levels.variance + _HALF_WEIGHT)
    parts = weight * products
    variances = 2 * weight**2 * (levels.variance**2 - levels.variance_squares).clip(0)
    if not (variances.sum() > 1e-9 and parts.any()):
        return Dependence(0.0, 0.0, 0.0, 0.0)
    z = parts.sum() / np.sqrt(variances.sum())
    # The tail is that of a chi-square with the same skewness, for which this is an upper bound.
    skewness = variances @ (weight * (4 * levels.variance + 2)) / variances.sum() ** 1.5
    df = 8 / skewness**2
    log_p = log_chi_square_tail(df + z * np.sqrt(2 * df), df)
    excess = np.sum(products / np.maximum(levels.variance, 0.25))
    parts = np.minimum(parts, np.sort(parts)[-_ODD_LEVELS - 1])
    return Dependence(z, log_p, parts.sum() / np.sqrt(parts @ parts + 1e-300), excess)


def without_trend(levels: Levels) -> Levels:
    """For levels in order, less a smooth curve through their shifts in the log-odds."""
    count, root = len(levels.residual), np.sqrt(levels.variance) + 1e-150
    basis = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, count), min(count // 6, 16))
    axes = np.linalg.qr(basis * root[:, None]).Q
    residual = levels.residual - root * (axes @ (axes.T @ (levels.residual / root)))
    # The curve takes some of the noise with it, which the leverage gives back.
    return levels._replace(residual=residual / np.sqrt((1 - (axes**2).sum(axis=1)).clip(0.1)))
