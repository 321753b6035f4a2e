"""A fit of which only the estimates are wanted, which spares its last passes over the rows."""

from contextlib import suppress

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.basis import SAMPLE_ROWS, Basis, find_basis
from dfdx.glm.block import Block
from dfdx.glm.design import Design
from dfdx.glm.newton import Counts, first_guess, solve
from dfdx.glm.predictor import LinearPredictor
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import expit

_MOST_STEPS = 4
# A Newton step that moves no log-odds by more leaves an error of about its square at most. It also
# rules out separation, under which every step moves some log-odds by at least 1.
_LAST_MOVE = 3e-4


def fit_predictor(design: Design, n: Array, events: Array) -> LinearPredictor:
    counts = Counts(n, events)
    if design.height >= 2 * SAMPLE_ROWS and not len((basis := find_basis(design)).dropped):
        with suppress(DfdxError):
            beta = first_guess(basis, counts).beta
            for steps in range(_MOST_STEPS):
                beta = beta + (step := _newton_step(basis, counts, beta))
                if steps and _longest_move(basis, step) < _LAST_MOVE:
                    return LinearPredictor(basis.centre, basis.recipes @ beta)
    return fit_counts(design, counts).predictor()


def _newton_step(basis: Basis, counts: Counts, beta: Array) -> Array:
    def work(block: Block, at: slice) -> list[Array]:
        p = expit(block.times(beta))
        expected = counts.n[at] * p
        return [block.gram(expected * (1 - p)), block.totals(counts.events[at] - expected)]

    return solve(*basis.sum(work))


def _longest_move(basis: Basis, step: Array) -> float:
    return basis.map(lambda block, _: np.abs(block.times(step)).max(keepdims=True)).max()
