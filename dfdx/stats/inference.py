"""Wald intervals, variance inflation and likelihood summaries of a fit."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import expit


class Estimates(NamedTuple):
    """The coefficients of all groups, end to end."""

    groups: Groups
    term: Array
    estimate: Array
    se: Array
    status: Array
    df: Array  # of each group's t distribution


def critical_z(level: float) -> float:
    return float(scipy.special.ndtri((1 + level) / 2))


def critical_t(level: float, df: Array) -> Array:
    distinct, which = np.unique(df, return_inverse=True)
    return np.where(
        np.isinf(df), critical_z(level), scipy.special.stdtrit(distinct, (1 + level) / 2)[which]
    )


def two_sided(z: Array, df: Array | float = np.inf) -> Array:
    if np.isinf(df).all():
        return 2 * scipy.special.ndtr(-np.abs(z))
    return 2 * scipy.special.stdtr(df, -np.abs(z))


def wald(estimate: Array, se: Array, df: Array, level: float) -> dict[Hashable, Array]:
    reach = critical_t(level, df) * se
    low, high = estimate - reach, estimate + reach
    return {
        "estimate": estimate,
        "se": se,
        "z": estimate / se,
        "p_value": two_sided(estimate / se, df),
        "conf_low": low,
        "conf_high": high,
        "odds_ratio": np.exp(estimate),
        "odds_ratio_low": np.exp(low),
        "odds_ratio_high": np.exp(high),
    }


def probability_limits(log_odds: Array, se: Array, df: float, level: float) -> tuple[Array, Array]:
    reach = critical_t(level, np.array([df])) * se
    return expit(log_odds - reach), expit(log_odds + reach)


def joint_wald(estimate: Array, covariance: Array, df: float, rank: int) -> tuple[float, float]:
    """Wald's chi-square for several estimates. With a finite `df`, its p-value is Hotelling's.

    A sandwich is too small by about the leverage of a cluster, `rank` / clusters, twice over. A
    joint test suffers most from that, so it is corrected.
    """
    if np.isnan(covariance).any() or (count := len(estimate)) > df:
        return np.nan, np.nan
    statistic = float(estimate @ np.linalg.pinv(covariance, hermitian=True) @ estimate)
    if np.isinf(df):
        return statistic, scipy.special.chdtrc(count, statistic)
    spare, shrink = df + 1 - count, max(1 - rank / (df + 1), 0) ** 2 if count > 1 else 1
    return statistic, scipy.special.fdtrc(count, spare, shrink * statistic * spare / (count * df))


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
