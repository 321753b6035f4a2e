"""Wald intervals, variance inflation and likelihood summaries of a fit."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups


class Estimates(NamedTuple):
    """The coefficients of all groups, end to end."""

    groups: Groups
    term: Array
    estimate: Array
    se: Array
    status: Array


def critical_z(level: float) -> float:
    return float(scipy.special.ndtri((1 + level) / 2))


def two_sided(z: Array) -> Array:
    return 2 * scipy.special.ndtr(-np.abs(z))


def wald(estimate: Array, se: Array, level: float) -> dict[Hashable, Array]:
    low, high = estimate - critical_z(level) * se, estimate + critical_z(level) * se
    return {
        "estimate": estimate,
        "se": se,
        "z": estimate / se,
        "p_value": two_sided(estimate / se),
        "conf_low": low,
        "conf_high": high,
        "odds_ratio": np.exp(estimate),
        "odds_ratio_low": np.exp(low),
        "odds_ratio_high": np.exp(high),
    }


def generalised_vif(root: Array, owners: Array, terms: int) -> tuple[Array, Array]:
    """Each term's df, and det(R₁₁) det(R₂₂) / det(R) for its coefficients (Fox and Monette 1992).

    R is the correlation of the estimates, `root @ root.T` their covariance, and `owners` the
    number of each one's term. The ratio equals det(R₁₁) det((R⁻¹)₁₁), which square roots give
    without forming an ill-conditioned R. Any leading axis is for groups.
    """
    df = np.bincount(owners, minlength=terms)
    gvif = np.full((terms, *root.shape[:-2]), np.nan)
    if len(owners):
        unit = root / np.linalg.norm(root, axis=-1, keepdims=True)
        inverse = np.linalg.inv(np.linalg.qr(unit.mT, mode="r"))
        for term in np.flatnonzero(df):
            sides = (side[..., owners == term, :] for side in (unit, inverse))
            gvif[term] = np.exp(sum(map(_log_determinant, sides)))
    return df, gvif


def _log_determinant(rows: Array) -> Array:
    """Of `rows @ rows.T`."""
    if rows.shape[-2] == 1:
        return np.log((rows**2).sum(axis=(-2, -1)))
    return 2 * np.log(np.linalg.svd(rows, compute_uv=False)).sum(axis=-1)


def information_criteria(loglik: Array, parameters: Array, n: Array) -> dict[Hashable, Array]:
    return {
        "n_parameters": parameters,
        "loglik": loglik,
        "aic": -2 * loglik + 2 * parameters,
        "bic": -2 * loglik + parameters * np.log(n),
    }


def saturated_loglik(n: Array, events: Array) -> Array:
    """Of subjects that are all given their own event rate."""
    return scipy.special.xlogy(events, events / n) + scipy.special.xlogy(n - events, 1 - events / n)


def pseudo_r_squared(loglik: Array, null_loglik: Array, n: Array) -> dict[Hashable, Array]:
    null_loglik = np.where(null_loglik == 0, np.nan, null_loglik)  # only one outcome
    cox_snell = -np.expm1(2 * (null_loglik - loglik) / n)
    return {
        "mcfadden": 1 - loglik / null_loglik,
        "nagelkerke": cox_snell / -np.expm1(2 * null_loglik / n),
    }
