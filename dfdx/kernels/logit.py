"""Log-odds, probabilities and the binomial likelihood, accurate however close p is to 0 or 1."""

import numpy as np

from dfdx.kernels.arrays import Array


def expit(eta: Array) -> Array:
    return 1 / (1 + np.exp(-eta))


def logit(p: Array) -> Array:
    return np.log(p / (1 - p))


def unit_variance(eta: Array) -> Array:
    """p (1 - p)."""
    return 1 / (2 + 2 * np.cosh(eta))


def quick_moments(eta: Array, n: Array, events: Array) -> tuple[Array, Array]:
    """The residual and variance of `Binomial` in half the time, less exactly where p nears 1."""
    p = np.negative(eta)
    np.exp(p, out=p)
    p += 1
    np.reciprocal(p, out=p)
    expected = n * p
    residual = events - expected
    expected *= np.subtract(1, p, out=p)
    return residual, expected


class Binomial:
    """`events` out of `n`, at finite log-odds `eta`."""

    def __init__(self, eta: Array, n: Array, events: Array) -> None:
        self._eta, self._n = eta, n
        self._odds = np.exp(-np.abs(eta))  # of the less likely outcome
        likely = 1 / (1 + self._odds)
        unlikely = n * self._odds * likely
        # Subjects with the less likely outcome, negative where that is the non-event.
        sign = np.copysign(1.0, -eta)
        self._surprises = events - n * (sign < 0)
        self.residual: Array = self._surprises - sign * unlikely
        self.variance: Array = unlikely * likely

    def logliks(self) -> Array:
        return self._surprises * self._eta - self._n * np.log1p(self._odds)

    def loglik(self) -> Array:
        """Their sum along the last axis, which is quicker than adding them up."""
        summed = "...i,...i->..."
        return np.einsum(summed, self._surprises, self._eta) - np.einsum(
            summed, self._n, np.log1p(self._odds)
        )
