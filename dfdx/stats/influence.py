"""Residuals and one-step deletion statistics (Hosmer, Lemeshow and Sturdivant 2013, chapter 5)."""

from collections.abc import Hashable, Mapping

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import expit

# Deleting a pattern whose leverage is 1 leaves a coefficient without data.
_FULL_LEVERAGE = 1 - 1e-9


def pattern_residuals(n: Array, events: Array, eta: Array) -> tuple[Array, Array, Array]:
    """Fitted probability, Pearson residual and deviance residual. `eta` may be infinite."""
    p, q = expit(eta), expit(-eta)
    others = n - events
    residual = events * q - others * p
    exact = residual == 0
    pearson = residual / np.sqrt(n * p * q + exact)
    # y log(y / np), written with the residual so that it stays accurate near a perfect fit.
    half = _count_log_ratio(events, residual, n * p) + _count_log_ratio(others, -residual, n * q)
    return p, pearson, np.copysign(np.sqrt(2 * np.abs(half)), residual)


def _count_log_ratio(count: Array, excess: Array, expected: Array) -> Array:
    # The floor only ever meets a count of zero, and makes 0 log(0) come out as 0.
    return count * np.log1p(np.fmax(excess / expected, -1 + 1e-16))


def binomial_p_value(n: Array, events: Array, p: Array) -> Array:
    """Twice the smaller exact tail, at most 1."""
    tail = np.where(events > 0, p, 1 - p)
    if len(several := np.flatnonzero(n != 1)):
        size, count, chance = n[several], events[several], p[several]
        below, above = count < size * chance, np.minimum(count + 1, size)
        # P(X ≥ k) is the beta distribution function I(p; k, n - k + 1).
        a, b = np.where(below, size - count, count), np.where(below, above, size - count + 1)
        found = scipy.special.betainc(a, b, np.where(below, 1 - chance, chance))
        tail[several] = np.where(a > 0, found, 1)
    return np.minimum(2 * tail, 1)


def remaining_share(leverage: Array) -> Array:
    """1 - h, or NaN where the pattern cannot be deleted."""
    remaining = 1 - leverage
    remaining[leverage > _FULL_LEVERAGE] = np.nan
    return remaining


def influence(
    n: Array,
    events: Array,
    eta: Array,
    leverage: Array,
    cutoffs: Mapping[str, Array | float],
    weight: Array | None,
) -> dict[Hashable, Array]:
    """Under sampling weights, a residual is that of the subjects drawn, of typical `weight`.

    The cut-off for `p_value` is NaN where a count is not binomial, and it is then withheld.
    """
    fitted, pearson, deviance = pattern_residuals(
        n if weight is None else n / weight, events if weight is None else events / weight, eta
    )
    leverage = np.minimum(leverage, 1)
    remaining = remaining_share(leverage)
    root = np.sqrt(remaining)
    std_pearson, std_deviance = pearson / root, deviance / root
    delta_chisq, delta_deviance = std_pearson**2, std_deviance**2
    delta_beta = delta_chisq * leverage / remaining * (1 if weight is None else weight)
    poor_fit = (delta_chisq > cutoffs["delta_chisq"]) | (delta_deviance > cutoffs["delta_deviance"])
    influential = delta_beta > cutoffs["delta_beta"]
    # Balanced designs have leverages that equal the cut-off but for rounding.
    high_leverage = leverage > cutoffs["leverage"] * (1 + 1e-9)
    p_value = binomial_p_value(n, events, fitted)
    p_value[np.isnan(cutoffs["p_value"])] = np.nan
    return {
        "expected": n * fitted,
        "fitted": fitted,
        "pearson": pearson,
        "deviance": deviance,
        "leverage": leverage,
        "std_pearson": std_pearson,
        "std_deviance": std_deviance,
        "delta_chisq": delta_chisq,
        "delta_deviance": delta_deviance,
        "delta_beta": delta_beta,
        "leverage_cutoff": np.array(cutoffs["leverage"]),
        "poor_fit": poor_fit,
        "influential": influential,
        "high_leverage": high_leverage,
        "flagged": poor_fit | influential | high_leverage,
        "separated": np.isinf(eta),
        "p_value": p_value,
        "outlier": p_value < cutoffs["p_value"],
    }
