"""The maximum of a likelihood so steep that plain Newton steps lose it to rounding.

Powers and splines of a skewed covariate can put log-odds in the millions. Such patterns have no
weight until a step throws them across zero, and the columns are ill-conditioned on the others. So
a logarithmic barrier keeps every pattern in view, and is lowered until it counts for nothing
(Fiacco and McCormick 1968), and the columns are made independent under the weights as they change.
Where the likelihood is flat, the barrier also picks one point, whatever the path to it.
"""

import numpy as np
import scipy

from dfdx.glm.basis import Basis
from dfdx.glm.newton import Counts, State, evaluate, linear_predictor, not_converged, solve
from dfdx.kernels.arrays import Array, dot
from dfdx.kernels.logit import Binomial

_BARRIERS = (1e-3, 1e-6, 1e-9, 1e-12)  # log-likelihood for each subject
_MOST_STEPS = 60  # at each barrier
_RUNAWAY = 1e40  # a coefficient, along a separation too fine for the test to see
_ROUNDING = 1e-14  # of a value in the design
_LONGEST_SHARE = 2.0  # of a Newton step


def maximise_steep(basis: Basis, counts: Counts, beta: Array) -> tuple[Basis, State]:
    """The maximum, which must exist, and columns that are well-conditioned there."""
    for barrier in _BARRIERS:
        enough = barrier * counts.n.min() * (1e-6 if barrier == _BARRIERS[-1] else 0.1)
        for _ in range(_MOST_STEPS):
            basis, beta, gain = _step(basis, counts, beta, barrier)
            if gain < enough or np.abs(beta).max() > _RUNAWAY:
                break
    if not gain < 1e-9 * counts.n.sum():
        raise not_converged()
    return basis, evaluate(basis, counts, beta)


def _step(basis: Basis, counts: Counts, beta: Array, barrier: float) -> tuple[Basis, Array, float]:
    """New columns and coefficients, and the gain that the step promised."""
    weights = _derivatives(linear_predictor(basis, counts, beta), counts, barrier)[1]
    basis, beta, information = basis.conditioned(weights, beta)
    eta = linear_predictor(basis, counts, beta)
    residual = _derivatives(eta, counts, barrier)[0]
    (score,) = basis.sum(lambda block, at: [block.totals(residual[at])])
    ridge = _cost_of_rounding(basis, weights)
    step = solve(information + ridge, score - ridge @ beta)
    pull, stiffness = step @ ridge @ beta, step @ ridge @ step
    move = basis.map(lambda block, _: block.times(step))

    def slope(share: float) -> float:  # it keeps its digits where the likelihood has none to gain
        residual = _derivatives(eta + share * move, counts, barrier)[0]
        return dot(residual, move) - pull - share * stiffness

    if not (gain := slope(0)) > 0:
        return basis, beta, 0.0
    share = _LONGEST_SHARE
    if slope(share) < 0:
        share = scipy.optimize.brentq(slope, 0, share, xtol=1e-300, rtol=1e-6, disp=False)
    return basis, beta + share * step, gain


def _cost_of_rounding(basis: Basis, weights: Array) -> Array:
    """A ridge that stops coefficients before they grow enough to fit the design's last bits."""
    squares = Basis.of(basis.design).gram(weights).diagonal()
    scaled = _ROUNDING * np.sqrt(squares)[:, None] * basis.combinations[:, basis.kept]
    return scaled.T @ scaled


def _derivatives(eta: Array, counts: Counts, barrier: float) -> tuple[Array, Array]:
    """Residuals and weights, once each subject gains barrier × log(1 + log-odds of its outcome)."""
    terms = Binomial(eta, counts.n, counts.events)
    up, down = 1 + np.maximum(eta, 0), 1 - np.minimum(eta, 0)
    push = counts.events / up - (counts.n - counts.events) / down
    return terms.residual + barrier * push, terms.variance + barrier * counts.n / (up * down) ** 2
