"""Independent sources of expected values."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import logit


def glm(formula, data, **options):
    model = smf.glm(formula, data, family=sm.families.Binomial(), **options)
    return model.fit(model.fit(tol=1e-13).params)


def natural_spline(p, knots):
    """A basis from scipy's interpolating splines, carried on as lines beyond the knots."""
    eta, basis = logit(np.asarray(p)), CubicSpline(knots, np.eye(4), bc_type="natural")
    inside = eta.clip(knots[0], knots[-1])
    return basis(inside) + basis(inside, 1) * (eta - inside)[:, None]


def spline_fit(y, p):
    knots = np.quantile(logit(p), [0.05, 0.35, 0.65, 0.95])
    fit = sm.GLM(y, natural_spline(p, knots), sm.families.Binomial()).fit(tol=1e-12)
    fit.knots = knots
    return fit


def best_loglik(x, y, held=None, penalised=False, offset=0.0):
    """By a general optimiser, with the coefficients `held` at their values."""
    x, y, held = np.asarray(x, float), np.asarray(y, float), held or {}
    free = [column for column in range(x.shape[1]) if column not in held]

    def loss(values):
        beta = np.zeros(x.shape[1])
        beta[free], beta[list(held)] = values, list(held.values())
        eta = x @ beta + offset
        weights = np.exp(-np.logaddexp(0, eta) - np.logaddexp(0, -eta))
        penalty = np.linalg.slogdet(x.T @ (x * weights[:, None]))[1] / 2 if penalised else 0
        return np.logaddexp(0, eta).sum() - y @ eta - penalty

    return -minimize(loss, np.zeros(len(free)), jac="3-point", tol=1e-8).fun
