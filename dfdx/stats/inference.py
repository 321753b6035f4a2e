"""Wald intervals, variance inflation and likelihood summaries of a fit."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import scipy

from dfdx.glm.fit import Fit
from dfdx.kernels.arrays import Array


def critical_z(level: float) -> float:
    return float(scipy.special.ndtri((1 + level) / 2))


def two_sided(z: Array | float) -> Array:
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


def generalised_vif(root: Array, members: list[Array]) -> Array:
    """det(R₁₁) det(R₂₂) / det(R) for each term's coefficients (Fox and Monette 1992).

    R is the correlation of the estimates, and `root @ root.T` their covariance. The ratio equals
    det(R₁₁) det((R⁻¹)₁₁), which square roots give without forming an ill-conditioned R.
    """
    unit = root / np.linalg.norm(root, axis=1, keepdims=True)
    inverse = np.linalg.inv(np.linalg.qr(unit.T, mode="r"))

    def log_determinant(rows: Array) -> float:
        return 2 * np.log(np.linalg.svd(rows, compute_uv=False)).sum()

    return np.exp([log_determinant(unit[at]) + log_determinant(inverse[at]) for at in members])


def term_inflation(fit: Fit, terms: list[str]) -> dict[Hashable, Any]:
    usable = (fit.status == "ok") & np.isin(fit.design.terms, terms)
    owners = np.array(fit.design.terms)[usable]
    members = [np.flatnonzero(owners == term) for term in terms]
    df = np.array([len(at) for at in members])
    gvif = np.full(len(terms), np.nan)
    if usable.any():
        gvif[df > 0] = generalised_vif(fit.estimate_root[usable], [at for at in members if len(at)])
    return {"term": terms, "df": df, "gvif": gvif, "gvif_adjusted": gvif ** (0.5 / df)}


def information_criteria(loglik: float, parameters: int, n: float) -> dict[Hashable, float]:
    return {
        "n_parameters": parameters,
        "loglik": loglik,
        "aic": -2 * loglik + 2 * parameters,
        "bic": -2 * loglik + parameters * np.log(n),
    }


def pseudo_r_squared(loglik: float, null_loglik: float, n: float) -> dict[Hashable, float]:
    if null_loglik == 0:  # only one outcome
        return {"mcfadden": np.nan, "nagelkerke": np.nan}
    cox_snell = -np.expm1(2 * (null_loglik - loglik) / n)
    return {
        "mcfadden": 1 - loglik / null_loglik,
        "nagelkerke": cox_snell / -np.expm1(2 * null_loglik / n),
    }
