"""A logistic regression on counts; under separation, the limit that the fit tends to."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from dfdx.glm.basis import Basis
from dfdx.glm.block import Block
from dfdx.glm.design import Design
from dfdx.glm.newton import (
    Counts,
    State,
    not_converged,
    solve,
)
from dfdx.glm.predictor import LinearPredictor, NullVectors
from dfdx.glm.separation import common_sign, separating_edges, shortest_directions
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import Binomial, unit_variance
from dfdx.kernels.memo import memo

_STEEP = 1e7  # size of the terms of a typical log-odds, whose last bits then show in it


@dataclass
class Fit:
    """Of one group; or of a stack of plain ones, whose arrays have an axis for the groups."""

    counts: Counts
    full: Basis  # of all the patterns
    basis: Basis  # of the active ones: those that are not separated
    active: Array | slice
    state: State
    penalised: bool = False
    # Gives the infinite estimates and the predictions, if they are not this fit's own: the fit that
    # still has the patterns that are separated only to within rounding, or that of the sorted ones.
    source: "Fit | None" = None

    @property
    def design(self) -> Design:
        return self.full.design

    @property
    def is_separated(self) -> bool:
        return not isinstance(self.active, slice)

    def on_all_patterns(self, values: Array, fill: Array | float = np.nan) -> Array:
        """Values of the active patterns (last axis), with `fill` for the separated ones."""
        if not self.is_separated:
            return values
        result = np.full((*values.shape[:-1], self.design.height), fill, values.dtype)
        result[..., self.active] = values
        return result

    @memo
    def eta(self) -> Array:
        if not self.is_separated:
            return self.state.eta
        return self.on_all_patterns(
            self.state.eta, np.where(self.counts.events > 0, np.inf, -np.inf)
        )

    @memo
    def working_root(self) -> Array:
        """R, where RR' is the covariance of the working coefficients."""
        if not self.basis.rank:
            return np.empty((0, 0))
        if self.state.information.ndim > 2:
            return np.linalg.inv(np.linalg.cholesky(self.state.information)).mT
        factor, failed = scipy.linalg.lapack.dpotrf(self.state.information)
        if failed:
            raise not_converged()
        return scipy.linalg.lapack.dtrtri(factor)[0]

    @memo
    def covariance(self) -> Array:
        """Of the working coefficients."""
        return self.working_root @ self.working_root.mT

    @memo
    def moments(self) -> tuple[Array, Array]:
        """Observed minus expected events, and their variance, for the active patterns."""
        counts = self.counts[self.active]
        terms = Binomial(self.state.eta, counts.n, counts.events)
        return terms.residual, terms.variance

    @memo
    def subject_leverage(self) -> Array:
        """x'(X'VX)⁻¹x p(1 - p) for the active patterns. Times their size, it is the leverage."""
        covariance, eta = self.covariance, self.state.eta
        return self.basis.map(
            lambda block, at: block.quadratic(covariance) * unit_variance(eta[at])
        )

    @memo
    def _free(self) -> Array:
        """Columns that are aliased only once the separated patterns are left out."""
        return np.setdiff1d(self.basis.dropped, self.full.dropped)

    @memo
    def _separated(self) -> tuple[Design, Array, Array]:
        """Those patterns, their place along the free columns' null vectors, and their outcome."""
        rows = np.flatnonzero(np.isinf(self.eta))
        free = NullVectors.of(self.basis, self.basis.recipes[:, self._free])
        design = self.design.take(rows)
        return design, free.coordinates(design), self.eta[rows] > 0

    @memo
    def directions(self) -> Array:
        """The edges of the separating cone, as combinations of the free columns' null vectors."""
        _, coordinates, is_event = self._separated
        moving = null_vectors(self.basis, self._free)[self.status == "separated"]
        return separating_edges(coordinates, is_event, moving)

    @memo
    def status(self) -> Array:
        status = np.full(self.design.width, "ok", object)
        if self.is_separated:
            status[null_vectors(self.basis, self._free).any(axis=1)] = "separated"
        status[self.full.dropped] = "aliased"
        return status

    @memo
    def estimate(self) -> Array:
        """±inf or NaN where the status is not "ok"."""
        estimate = np.where(self.status == "ok", self.basis.coefficients(self.state.beta), np.nan)
        if self.source is not None:
            return np.where(np.isinf(self.source.estimate), self.source.estimate, estimate)
        if (infinite := self.status == "separated").any():
            vectors = null_vectors(self.basis, self._free)[infinite]
            estimate[infinite] = common_sign(vectors @ self.directions) * np.inf
        return estimate

    @memo
    def estimate_root(self) -> Array:
        """R, where RR' is the covariance of the estimates. NaN where they are not finite."""
        root = self.basis.coefficients(self.working_root)
        root[..., self.status != "ok", :] = np.nan
        return root

    @property
    def se(self) -> Array:
        return np.where(self.status == "ok", np.linalg.norm(self.estimate_root, axis=-1), np.nan)

    def on_rows(self, patterns: Array, counts: Counts) -> "Fit":
        """The same fit, seen on rows that each belong to one of its active patterns."""
        design, state = self.design.take(patterns), self.state._replace(eta=self.eta[patterns])
        return Fit(counts, self.full.on(design), self.basis.on(design), slice(None), state)

    def sway(self) -> Array:
        """(X'VX)⁻¹x: for each estimate, how far a unit of each pattern's residual moves it."""
        to_estimates = self.working_root @ np.nan_to_num(self.estimate_root).mT
        sway = self.on_all_patterns(self.basis.map(lambda block, _: block.times(to_estimates)))
        sway[self.status != "ok"] = np.nan
        return sway

    def beyond(self, inner: Basis, offset: Array | float = 0.0) -> tuple[Array, Array]:
        """The part of this fit that a nested model with more `offset` lacks, as estimates that are
        zero if that model is right, and the root of their covariance. Not for a separated fit.
        """
        variance, gap = self.moments[1], np.broadcast_to(offset, self.design.height)

        def work(block: Block, at: slice) -> list[Array]:
            columns = inner.block_of(at).times(np.eye(inner.rank))
            return [block.totals(np.vstack([columns, gap[at]]) * variance[at])]

        # In coordinates where the estimates are uncorrelated, each with a variance of 1.
        (cross,) = self.basis.sum(work)
        if self.counts.stream:  # a sample shows how the columns are related, but not their sums
            cross = self.state.information @ solve(self.basis.gram(variance), cross)
        projected = self.working_root.T @ cross
        outside = np.linalg.qr(projected[:, :-1], mode="complete")[0][:, inner.rank :].T
        whitened = np.linalg.solve(self.working_root, self.state.beta)
        return outside @ (whitened - projected[:, -1]), outside

    def cross(self, columns: Array) -> Array:
        """X'Vz, for each row z of `columns`."""
        weighted = columns * self.moments[1]
        return self.basis.sum(lambda block, at: [block.totals(weighted[:, at])])[0]

    def residualise(self, columns: Array, cross: Array | None = None) -> Array:
        """Each row of `columns`, less its regression on the design with the fit's weights.

        A lot of a stream must be given the `cross` of all the lots.
        """
        slopes = self.covariance @ (self.cross(columns) if cross is None else cross)
        return columns - self.basis.map(lambda block, _: block.times(slopes))

    def finite_predictor(self) -> LinearPredictor:
        """Right for rows in the span of the active patterns."""
        if self.source is not None:
            return self.source.finite_predictor()
        basis = self.basis
        slopes = basis.recipes[:, basis.kept] @ self.state.beta
        is_steep = basis.norms @ np.abs(slopes) > _STEEP * basis.design.height**0.5
        return LinearPredictor(basis.centre.copy(), slopes, steep=bool(is_steep))

    def predictor(self) -> LinearPredictor:
        if self.source is not None:
            return self.source.predictor()
        full, aliased = self.full, None
        if len(full.dropped):
            aliased = NullVectors.of(full, full.recipes[:, full.dropped], least_error=1e-9)
        separating = self._separating if self.is_separated else None
        return replace(self.finite_predictor(), separating=separating, aliased=aliased)

    def too_fine(self) -> Array:
        """The patterns that are separated by less than the rounding error of a prediction."""
        unseen = self._separating.signs(self._separated[0]) == 0
        return np.flatnonzero(np.isinf(self.eta))[unseen]

    @memo
    def _separating(self) -> NullVectors:
        design, coordinates, is_event = self._separated

        def measured(directions: Array) -> NullVectors:
            vectors = self.basis.recipes[:, self._free] @ directions
            return NullVectors.of(self.basis, vectors).separating(design, is_event)

        edges = measured(self.directions)
        if not (missed := edges.signs(design) == 0).any():
            return edges
        more = shortest_directions(coordinates, is_event, missed)
        return measured(np.hstack([self.directions, more]))


def null_vectors(basis: Basis, columns: Array) -> Array:
    """For each of these dropped columns, the combination of columns that gives zero."""
    vectors = basis.combinations[:, columns]
    size = np.abs(vectors) * basis.norms[:, None]
    real = size > 1e-9 * size.max(axis=0, initial=0)
    real[columns, np.arange(len(columns))] = True
    return np.where(real, vectors, 0)
