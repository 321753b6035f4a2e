"""Firth's (1993) penalised likelihood, whose estimates are finite even under separation."""

import numpy as np

from dfdx.glm.basis import Basis
from dfdx.glm.block import Block
from dfdx.glm.newton import (
    Counts,
    Start,
    State,
    evaluate,
    linear_predictor,
    maximise,
    not_converged,
    solve,
)
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import Binomial, unit_variance

_MOST_STEPS = 200
_SETTLED = 1e-11


def maximise_penalised(basis: Basis, counts: Counts, start: Start) -> State:
    """Maximise loglik + ½ log det(information), by quasi-Newton (BFGS) steps."""
    # The fit with the penalty spread evenly over the patterns always exists, and is close.
    even = basis.rank / basis.design.height
    spread = padded(counts, even)
    beta = start.beta if counts.stream else maximise(basis, spread, start, exists=True).beta
    state = evaluate(basis, counts, beta)
    score, curvature = adjusted_score(basis, counts, state)
    for _ in range(_MOST_STEPS):
        step = solve(curvature, score)
        if step @ state.information @ step < _SETTLED**2 * max(1.0, -state.loglik):
            return state
        height = penalised_loglik(state)
        for _ in range(60):
            new = evaluate(basis, counts, state.beta + step)
            if penalised_loglik(new) >= height - 1e-10 * (1 + abs(height)):
                break
            step = step / 2
        else:
            break
        new_score, fresh = adjusted_score(basis, counts, new)
        change = score - new_score
        if np.abs(new.eta - state.eta).max() > 0.5 or step @ change <= 0:
            curvature = fresh  # still far away, where old steps say little
        else:
            curvature = updated(curvature, step, change)
        state, score = new, new_score
    raise not_converged()


def padded(counts: Counts, leverage: Array | float) -> Counts:
    return Counts(counts.n + leverage, counts.events + leverage / 2, counts.offset)


def updated(curvature: Array, step: Array, change: Array) -> Array:
    """By the rule of BFGS, once a `step` has lowered the score by `change`."""
    pushed = curvature @ step
    gained = np.outer(change, change) / (step @ change)
    return curvature + gained - np.outer(pushed, pushed) / (step @ pushed)


def penalised_loglik(state: State) -> float:
    sign, size = np.linalg.slogdet(state.information)
    return state.loglik + 0.5 * size if sign > 0 else -np.inf


def adjusted_score(basis: Basis, counts: Counts, state: State, exact: bool = True) -> list[Array]:
    """Score and, if `exact`, information once each pattern gains h/2 events and h/2 non-events."""
    if counts.stream is not None:
        bare = state._replace(eta=state.eta[:0])
        return counts.stream.sum(
            lambda basis, counts: adjusted_score(
                basis, counts, bare._replace(eta=linear_predictor(basis, counts, bare.beta)), exact
            )
        )
    covariance = solve(state.information, np.eye(basis.rank))

    def work(block: Block, at: slice) -> list[Array]:
        eta, part = state.eta[at], counts[at]
        leverage = np.abs(block.quadratic(covariance)) * part.n * unit_variance(eta)
        part = padded(part, leverage)
        terms = Binomial(eta, part.n, part.events)
        return [block.totals(terms.residual), block.gram(terms.variance) if exact else np.empty(0)]

    return basis.sum(work)
