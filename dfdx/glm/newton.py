"""Newton's method for the binomial likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy

from dfdx.errors import DfdxError
from dfdx.glm.basis import SAMPLE_ROWS, Basis, is_well_conditioned
from dfdx.glm.block import Block
from dfdx.kernels.arrays import Array, dot, spread_sample
from dfdx.kernels.logit import Binomial

_MOST_STEPS = 200
_MOST_HALVINGS = 60
_PATIENCE = 30  # steps, after which a drift is reported though the other patterns still move
# Moves and sizes of the log-odds.
_LONGEST_MOVE = 20.0
_DRIFT = 0.1  # of a pattern, in a step that moves some pattern by five times that
_SMALL_MOVE = 1e-5  # two in a row leave only rounding error, however ill-conditioned the fit
_NEARBY = 1e-2  # typical move, within which the information changes little
_CERTAIN = 15.0  # at which a pattern has next to no weight
_LOGLIK_ERROR = 1e-11  # as a share of it
SOUND = 1e-9  # the least share of a column's information that the earlier ones may leave


class _Tolerances(NamedTuple):
    typical: float  # move of the last step
    largest: float  # move of the last step
    still: float  # move of the other patterns, while some drift


_FEW_ROWS = _Tolerances(typical=3e-10, largest=9e-10, still=1e-3)
# Steps on many rows are dear, and their errors average out, so such fits decide sooner.
_MANY_ROWS = _Tolerances(typical=1e-8, largest=3e-7, still=0.05)


class Batches(Protocol):
    """All the patterns of a fit that holds only a sample of them."""

    @property
    def subjects(self) -> float: ...

    def sum(self, work: Callable[[Basis, "Counts"], Sequence[Any]]) -> list[Any]:
        """One pass. `work` may run on another machine."""


@dataclass(frozen=True)
class Counts:
    n: Array
    events: Array
    offset: Array | None = None
    stream: Batches | None = None  # then these are a sample, and the likelihood is the stream's

    def __getitem__(self, rows: Array | slice) -> "Counts":
        offset = None if self.offset is None else self.offset[rows]
        return Counts(self.n[rows], self.events[rows], offset)

    @property
    def is_pure(self) -> Array:
        """Whether each pattern has only one of the outcomes."""
        return (self.events == 0) | (self.events == self.n)


class State(NamedTuple):
    """The likelihood at working coefficients `beta`."""

    beta: Array
    eta: Array
    loglik: float
    score: Array
    information: Array
    borrowed: bool = False  # whether the information is that of a nearby point


class Start(NamedTuple):
    beta: Array
    information: Array | None = None  # a rough one, if there is any


class Drift(NamedTuple):
    """Patterns that head for a fitted value of 0 or 1, while the others have settled."""

    beta: Array
    drifting: Array


def not_converged() -> DfdxError:
    return DfdxError(
        "The fit did not converge. Look for extreme values in the covariates or the offset, "
        "and transform them or use fewer terms."
    )


def linear_predictor(basis: Basis, counts: Counts, beta: Array) -> Array:
    return basis.map(lambda block, at: _log_odds(block, beta, counts[at]))


def _log_odds(block: Block, beta: Array, counts: Counts) -> Array:
    eta = block.times(beta)
    return eta if counts.offset is None else eta + counts.offset


def evaluate(basis: Basis, counts: Counts, beta: Array, borrow: Array | None = None) -> State:
    """The information is most of the work, so a step may borrow an old one."""
    if counts.stream is not None:
        sums = counts.stream.sum(lambda basis, counts: evaluate(basis, counts, beta)[2:5])
        return State(beta, linear_predictor(basis, counts, beta), *sums)
    eta = np.empty(basis.design.height)

    def work(block: Block, at: slice) -> list[object]:
        part = counts[at]
        eta[at] = _log_odds(block, beta, part)
        terms = Binomial(eta[at], part.n, part.events)
        information = block.gram(terms.variance) if borrow is None else 0
        return [terms.loglik(), block.totals(terms.residual), information]

    loglik, score, information = basis.sum(work)
    return State(
        beta, eta, loglik, score, information if borrow is None else borrow, borrow is not None
    )


def solve(information: Array, score: Array) -> Array:
    """Solve for a step. Where weights have underflowed, damp it rather than fail."""
    if not len(score):
        return score
    _, step, failed = scipy.linalg.lapack.dposv(information, score)
    if failed:
        damping = np.diag(1e-10 * information.diagonal() + 1e-100)
        _, step, failed = scipy.linalg.lapack.dposv(information + damping, score)
    if failed or not np.isfinite(step).all():
        raise not_converged()
    return step


def first_guess(basis: Basis, counts: Counts) -> Start:
    """The overall event rate; for many patterns, the fit to a sample of them."""
    design, beta = basis.design, np.zeros(basis.design.width)
    rows = spread_sample(design.height, SAMPLE_ROWS)
    sample = counts[rows] if len(rows) < design.height else counts
    if design.intercept is not None:
        events = sample.events.sum()
        beta[design.intercept] = np.log((events + 0.5) / (sample.n.sum() - events + 0.5))
        beta[design.intercept] -= 0 if sample.offset is None else np.median(sample.offset)
    start = beta[basis.kept]
    if sample is counts:
        return Start(start)
    # A slight pull towards the start keeps levels that are rare or absent in the sample finite.
    small = basis.on(design.take(rows).gathered())
    state = best = evaluate(small, sample, start)
    pull = np.diag(0.25 * _typical_squares(small))
    for _ in range(8):
        score = state.score - pull @ (state.beta - start)
        step = solve(state.information + pull, score)
        if step @ score < len(start):  # within the sample's own noise
            return Start(state.beta + step, (state.information + pull) * design.height / len(rows))
        state = evaluate(small, sample, state.beta + step)
        if not state.loglik > best.loglik:
            break
        best = state
    return Start(best.beta)


def _typical_squares(basis: Basis) -> Array:
    """The mean square of each column's values other than zero: 1 for an indicator."""

    def work(block: Block, at: slice) -> list[Array]:
        squares, filled = np.ones(block.width), np.ones(block.width)
        squares[block.dense_at] = np.einsum("ij,ij->i", block.dense, block.dense)
        filled[block.dense_at] = np.count_nonzero(block.dense, axis=1)
        return [squares, filled]

    squares, filled = basis.sum(work)
    return np.where(filled > 0, squares / filled, 1.0)


def maximise(basis: Basis, counts: Counts, start: Start, exists: bool = False) -> State | Drift:
    """Climb to the maximum, or report the drift that hints there is none, unless one `exists`.

    Convergence proves that there is no separation: under separation, every Newton step moves
    some linear predictor by at least 1.
    """
    height = basis.design.height if counts.stream is None else counts.stream.subjects
    large = height >= 2 * SAMPLE_ROWS
    tolerances = _MANY_ROWS if large else _FEW_ROWS
    state, small_steps = evaluate(basis, counts, *start), 0
    for steps in range(_MOST_STEPS):
        step = solve(state.information, state.score)
        typical = (abs(dot(step, state.score)) / height) ** 0.5
        is_exact = not state.borrowed
        if is_exact and typical < tolerances.typical:
            final = _last_step(basis, counts, state, step, tolerances.largest)
            if final is not None:
                return final if exists else _proven(final, counts)
        borrow = large and not counts.stream and is_exact and _SMALL_MOVE < typical < _NEARBY
        state, move, whole = _line_search(basis, counts, state, step, borrow)
        if not is_exact:
            continue
        is_small = whole and not borrow and _within(move, state.eta, _SMALL_MOVE)
        if (small_steps := small_steps + 1 if is_small else 0) == 2:
            return state if exists else _proven(state, counts)
        if not exists and (steps >= 2 or large):  # the first steps are long in any fit
            drifting = _drifting(move, counts, tolerances.still if steps < _PATIENCE else np.inf)
            if drifting is not None:
                return Drift(state.beta, drifting)
    raise not_converged()


def _last_step(
    basis: Basis, counts: Counts, state: State, step: Array, tolerance: float
) -> State | None:
    """The state after a step so short that only the log-odds need renewing; None if longer."""
    beta = state.beta + step
    eta = linear_predictor(basis, counts, beta)
    return state._replace(beta=beta, eta=eta) if _within(eta - state.eta, eta, tolerance) else None


def _drifting(move: Array, counts: Counts, still: float) -> Array | None:
    """The patterns that stride towards their outcomes, if no other gives up more than `still`."""
    if _reach(move) <= 5 * _DRIFT:
        return None
    away = against(move, counts)
    return away < -_DRIFT if away.max() < still and away.min() < -_DRIFT else None


def _proven(state: State, counts: Counts) -> State | Drift:
    """Standing still proves nothing if the weights that would move the fit are lost to rounding."""
    if not len(state.beta) or _reach(state.eta) < _CERTAIN:
        return state
    if is_well_conditioned(state.information, SOUND):
        return state
    certain = against(state.eta, counts) < -_CERTAIN
    return Drift(state.beta, certain) if certain.any() else state


def _reach(move: Array) -> float:
    return float(max(move.max(), -move.min()))


def _within(move: Array, eta: Array, tolerance: float) -> bool:
    """The tolerance is relative for extreme log-odds, whose rounding error is as large."""
    reach = _reach(move)
    return reach < tolerance or (reach < 1 and _reach(move / (1 + np.abs(eta))) < tolerance)


def against(move: Array, counts: Counts) -> Array:
    """How far each pattern moved away from an outcome that it has; negative if towards all."""
    return np.where(counts.events == 0, move, np.where(counts.events == counts.n, -move, abs(move)))


def _line_search(
    basis: Basis, counts: Counts, state: State, step: Array, borrow: bool
) -> tuple[State, Array, bool]:
    """Take the step, shortened until it does no harm. Also gives the move, and if it was whole."""
    floor = 1e-9
    for attempt in range(_MOST_HALVINGS):
        new = evaluate(basis, counts, state.beta + step, state.information if borrow else None)
        move = new.eta - state.eta
        safe = 1.0 if _reach(move) < _LONGEST_MOVE else _safe_share(state.eta, move, counts)
        if safe >= 1 and new.loglik >= state.loglik - _LOGLIK_ERROR * abs(state.loglik):
            return new, move, attempt == 0
        if safe < 0.01 and floor < 1:
            # Some direction has all but no weight. Shortening the step would stall the others.
            floor *= 100
            step = solve(state.information + floor * basis.gram(), state.score)
        else:
            step = step * (0.9 * safe if 0 < safe < 1 else 0.5)
    raise not_converged()


def _safe_share(eta: Array, move: Array, counts: Counts) -> float:
    """How much of a move can be made before a pattern is thrown far to the wrong side.

    A long move can help the many while sending a rare level to where its weight is lost.
    """
    share = 1.0
    for side, has_outcome in ((1, counts.events < counts.n), (-1, counts.events > 0)):
        start, push = side * eta, side * move
        room = _LONGEST_MOVE + np.abs(start)
        share = min(share, (room / push)[has_outcome & (push > room)].min(initial=1.0))
    return share
