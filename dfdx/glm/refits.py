"""Fit one design again and again, with other counts: a row of them for each resample or fold."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.block import Block
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.glm.stack import SETTLED, climb, solve_all
from dfdx.kernels.arrays import Array

_MOST_PRODUCTS = 1 << 22
_MOST_INFLATION = 1e6  # of a coefficient's variance over the full fit's; past it, a level is lost
_SLIGHT_LEVERAGE = 0.005  # no subject has more, so a resample has much the same information
# The last step leaves an error of the square of this: far less than that of the resampling.
ROUGH = 0.01


@dataclass(frozen=True)
class SharedBlock:
    """The same rows for every group of a stack."""

    block: Block
    products: Array | None  # of each pair of columns, so that one product gives every Hessian
    borrowed: Array | None = None  # an information that will do for all

    @staticmethod
    def of(block: Block, height: int) -> "SharedBlock":
        width = block.width
        if height * width * (width + 1) // 2 > _MOST_PRODUCTS or not width:
            return SharedBlock(block, None)
        columns = block.times(np.eye(width))
        return SharedBlock(block, np.vstack([row * columns[i:] for i, row in enumerate(columns)]))

    def times(self, beta: Array) -> Array:
        return self.block.times(beta.T)

    def totals(self, values: Array) -> Array:
        return self.block.totals(values).T

    def gram(self, weights: Array) -> Array:
        if self.borrowed is not None:
            return self.borrowed[None].repeat(len(weights), axis=0)
        if self.products is None:
            return np.array([self.block.gram(row) for row in weights])
        width = self.block.width
        place, (left, right) = np.empty((width, width), int), np.triu_indices(width)
        place[left, right] = place[right, left] = np.arange(len(left))
        return np.dot(weights, self.products.T)[:, place]

    def only(self, _: Array) -> "SharedBlock":
        return self


class Refitter:
    """Counts that are separated, or that lack a level, are fitted with one more subject, who is
    spread evenly over the data and has their own event rate. So every fit is finite.
    """

    def __init__(self, fit: Fit, rough: bool, of_subjects: bool = False) -> None:
        """`rough` fits are for resamples, which may be `of_subjects` with no weights."""
        self.design, self.counts, self.rough = fit.design, fit.counts, rough
        self.method = "firth" if fit.penalised else "mle"
        if fit.is_separated:
            fit = fit_counts(self.design, self._softened(self.counts))
        height, self.state, self.rank = self.design.height, fit.state, fit.full.rank
        self.most = max(_MOST_PRODUCTS // (4 * self.rank**2 + 1), 1)  # fits at once
        self.is_stacked = fit.basis.rank > 0 and not (fit.penalised or fit.is_separated)
        if not self.is_stacked:
            return
        self.block = SharedBlock.of(fit.basis.block_of(slice(0, height)), height)
        self.variances = fit.covariance.diagonal()
        is_dear = rough and of_subjects and self.block.products is None
        if is_dear and fit.subject_leverage.max() < _SLIGHT_LEVERAGE:
            self.block = replace(self.block, borrowed=fit.state.information)

    def __call__(self, counts: Counts) -> tuple[Array, Array]:
        """The log-odds of every pattern under each fit, and which fits needed the extra subject."""
        eta, done = self._stacked(counts)
        softened = np.zeros(len(done), bool)
        if self.rough and self.is_stacked and not done.all():
            softened = ~done
            eta[softened], done[softened] = self._stacked(self._softened(counts[softened]), False)
        for row in np.flatnonzero(~done):
            own, eta[row] = counts[np.array(row)], np.nan
            with suppress(DfdxError):
                found = None if softened[row] else self._careful(own)
                softened[row] = found is None
                eta[row] = self._careful(self._softened(own), False) if found is None else found
        return eta, softened

    def _stacked(self, counts: Counts, checked: bool = True) -> tuple[Array, Array]:
        if not self.is_stacked:
            return np.empty(counts.n.shape), np.zeros(len(counts.n), bool)
        start = np.tile(self.state.beta, (len(counts.n), 1))
        tolerance = ROUGH if self.rough else SETTLED
        state, settled = climb(self.block, counts, start, self.state.eta, tolerance)
        if checked and self.block.borrowed is None:
            inverse = solve_all(state.information, np.eye(len(self.variances))[None])
            inflation = inverse.diagonal(0, 1, 2) / self.variances
            settled &= ((inflation > 0) & (inflation < _MOST_INFLATION)).all(axis=1)
        return state.eta, settled

    def _careful(self, counts: Counts, checked: bool = True) -> Array | None:
        rows, offset = np.flatnonzero(counts.n > 0), self.counts.offset
        own = replace(counts, offset=offset)[rows]
        fit = fit_counts(self.design.take(rows), own, self.method)
        if checked and (fit.is_separated or fit.full.rank < self.rank):
            return None
        return fit.predictor()(self.design) + (0 if offset is None else offset)

    def _softened(self, counts: Counts) -> Counts:
        share = self.counts.n / self.counts.n.sum()
        n, events = (values.sum(axis=-1, keepdims=True) for values in (counts.n, counts.events))
        rate = (events + 0.5) / (n + 1)
        return Counts(counts.n + share, counts.events + share * rate, counts.offset)
