"""Fit many small groups at once, each padded to one length with patterns of no subjects.

An array has an axis for the groups: before the patterns, or before the coefficients. Only plain
fits are found here. A group that is separated, aliased or hard is left to the careful solver.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfdx.glm.basis import Basis
from dfdx.glm.block import Block
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts, State
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import Binomial, expit, quick_moments

STACK_VALUES = 1 << 19
_MOST_PADDING = 1.25
_MOST_STEPS = 16
_LONGEST_MOVE = 10.0
SETTLED = 1e-9  # in log-odds. Under separation, every step moves some pattern by at least 1.
_NEAR = 15  # a rough fit keeps its information after a step of so many tolerances
_MOST_INFLATION = 1e5  # of a coefficient's variance by the other columns
_LEAST_SPREAD = 1e-8  # of a column, as a share of its size


class StackedBlock(Block):
    """`dense` is (groups, columns, patterns)."""

    def times(self, beta: Array) -> Array:
        if beta.ndim == 2:
            return (beta[:, None] @ self.dense)[:, 0]
        return (beta.mT @ self.dense).swapaxes(0, 1)

    def totals(self, values: Array) -> Array:
        if values.ndim == 2:
            return (self.dense @ values[..., None])[..., 0]
        return self.dense @ values.transpose(1, 2, 0)

    def gram(self, weights: Array) -> Array:
        return (self.dense * weights[:, None]) @ self.dense.mT

    def quadratic(self, matrix: Array) -> Array:
        return np.einsum("gij,gij->gj", matrix @ self.dense, self.dense)

    def only(self, members: Array) -> "StackedBlock":
        return StackedBlock(self.dense[members], self.dense_at)


@dataclass
class StackedBasis(Basis):
    """The design's own columns, less a `centre` for each group."""

    @staticmethod
    def of_rows(design: Design, rows: Array, centre: Array) -> "StackedBasis":
        width = design.width
        same = np.eye(width), np.arange(width), np.ones(width)
        return StackedBasis(design.take(rows.ravel()), centre, *same)

    def block(self, at: slice) -> Block:
        flat = self.design.block(slice(0, self.design.height))
        shape = self.rank, len(self.centre), self.design.height // len(self.centre)
        dense = flat.dense.reshape(shape).swapaxes(0, 1)
        dense -= self.centre[..., None]
        return StackedBlock(dense, self.kept)

    def sum(self, work: Callable[[Block, slice], Sequence[Any]]) -> list[Any]:
        return list(work(self.block(slice(None)), slice(None)))

    def map(self, work: Callable[[Block, slice], Array]) -> Array:
        return work(self.block(slice(None)), slice(None))

    def coefficients(self, working: Array) -> Array:
        result = working.copy()
        if (ones := self.design.intercept) is not None:
            result[:, ones] -= np.einsum("gi,gi...->g...", self.centre, working)
        return result


def stacks(design: Design, sizes: Array) -> Iterator[Array]:
    """Sets of groups of like size that fit the cache together. Large groups are in none."""
    plain = [(entry.column, entry.shifts) for entry in design.entries]
    if design.width and plain == [(column, ()) for column in range(design.width)]:
        yield from alike(sizes, design.width)


def alike(sizes: Array, width: int, large: bool = False) -> Iterator[Array]:
    """The same for so many plain columns. With `large`, each large group is a set of its own."""
    capacity = STACK_VALUES // max(width, 8)
    order = np.argsort(sizes, kind="stable")
    rising, first = sizes[order], 0
    while first < len(order) and (longest := int(rising[first] * _MOST_PADDING) + 4) <= capacity:
        end = min(int(np.searchsorted(rising, longest, side="right")), first + capacity // longest)
        yield order[first:end]
        first = end
    if large:
        yield from order[first:, None]


def padded(counts: Counts, starts: Array, sizes: Array) -> tuple[Array, Counts]:
    """The patterns of these groups, a row for each, and their counts."""
    places = np.arange(sizes.max())
    real = places < sizes[:, None]
    rows = starts[:, None] + places * real
    counts = counts[rows]
    return rows, Counts(counts.n * real, counts.events * real, counts.offset)


def fit_stack(
    design: Design, counts: Counts, starts: Array, sizes: Array
) -> tuple[Array, Array, Fit | None]:
    """Which of these groups have a plain fit, their padded patterns, and that fit."""
    rows, counts = padded(counts, starts, sizes)
    # Centring on one of the group's own rows makes a constant column exactly zero.
    centre = design.take(starts + sizes // 2).block(slice(0, len(sizes))).dense.T
    centre = centre * (design.intercept is not None) * (np.arange(design.width) != design.intercept)
    state, settled = _newton(StackedBasis.of_rows(design, rows, centre), counts)
    plain = np.flatnonzero(settled)
    plain = plain[_is_well_conditioned(state.information[plain], centre[plain], design.intercept)]
    if not len(plain):
        return plain, rows[plain], None
    kept: Any = slice(None) if len(plain) == len(sizes) else plain
    basis, counts = StackedBasis.of_rows(design, rows[kept], centre[kept]), counts[kept]
    eta = state.eta[kept]
    loglik: Any = Binomial(eta, counts.n, counts.events).loglik()
    state = State(state.beta[kept], eta, loglik, state.score[kept], state.information[kept])
    return plain, rows[kept], Fit(counts, basis, basis, slice(None), state)


def _newton(basis: StackedBasis, counts: Counts) -> tuple[State, Array]:
    beta = np.zeros(basis.centre.shape)
    eta = np.zeros(counts.n.shape) if counts.offset is None else counts.offset.copy()
    if (ones := basis.design.intercept) is not None:
        beta[:, ones] = first_shift(counts)
        eta += beta[:, ones, None]
    return climb(basis.block(slice(None)), counts, beta, eta)


def first_shift(counts: Counts) -> Array:
    """A guess at each group's intercept: the log of its observed odds over the expected ones."""
    n, events = counts.n.sum(axis=1), counts.events.sum(axis=1)
    expected = 0.5 * n if counts.offset is None else (counts.n * expit(counts.offset)).sum(axis=1)
    return np.log((events + 0.5) / (expected + 0.5) * (n - expected + 0.5) / (n - events + 0.5))


def climb(
    block: Any, counts: Counts, beta: Array, eta: Array, tolerance: float = SETTLED
) -> tuple[State, Array]:
    """Plain steps from `beta`, whose log-odds `eta` may be one row for all the groups, and which
    groups settled. The likelihood is concave, so those are at its maximum. Only with the default
    `tolerance` is the information exact.
    """
    final: State | None = None
    settled, live = np.zeros(len(beta), bool), np.arange(len(beta))
    information, is_near = np.empty(0), False
    for steps in range(1, _MOST_STEPS + 1):
        if tolerance > SETTLED:
            residual, variance = quick_moments(eta, counts.n, counts.events)
        else:
            terms = Binomial(eta, counts.n, counts.events)
            residual, variance = terms.residual, terms.variance
        score = block.totals(residual).astype(float, copy=False)
        if not is_near:
            information = block.gram(variance).astype(float, copy=False)
        step = solve_all(information, score[..., None])[..., 0]
        move = block.times(step.astype(eta.dtype, copy=False))
        reach = np.maximum(move.max(axis=1), -move.min(axis=1))
        is_near = tolerance > SETTLED and reach.max() < _NEAR * tolerance
        if not reach.max() < _LONGEST_MOVE:
            share = _LONGEST_MOVE / np.maximum(reach, _LONGEST_MOVE)[:, None]
            step, move = step * share, move * share
        beta, eta, done = beta + step, np.add(eta, move, out=move), reach < tolerance
        # Setting finished groups aside costs a copy, so it waits until they are many.
        if 3 * np.count_nonzero(done) > len(live) or steps == _MOST_STEPS:
            if final is None:
                final = State(beta, eta, 0.0, score, information)
            else:
                final.beta[live], final.eta[live] = beta, eta
                final.score[live], final.information[live] = score, information
            settled[live] = done & np.isfinite(beta).all(axis=1)
            if done.all():
                break
            live, beta, eta, counts = live[~done], beta[~done], eta[~done], counts[~done]
            block, information = block.only(~done), information[~done]
    assert final is not None
    return final, settled


def solve_all(information: Array, right: Array) -> Array:
    """A trace of damping keeps one singular matrix from failing them all."""
    scale = information.diagonal(0, 1, 2)[..., None] ** -0.5
    scale[~np.isfinite(scale)] = 0
    if right.shape[1] == 1:
        return scale * scale * right
    unit = information * scale * scale.mT
    unit[~np.isfinite(unit)] = 0
    np.einsum("gii->gi", unit)[:] += 1e-13
    return scale * np.linalg.solve(unit, scale * right)


def _is_well_conditioned(information: Array, centre: Array, intercept: int | None) -> Array:
    squares = np.einsum("gii->gi", information)
    inflation = squares * np.einsum(
        "gii->gi", solve_all(information, np.eye(centre.shape[1])[None])
    )
    least = 0 if intercept is None else (_LEAST_SPREAD * centre) ** 2 * squares[:, [intercept]]
    return ((squares > least) & (inflation > 0) & (inflation < _MOST_INFLATION)).all(axis=1)
