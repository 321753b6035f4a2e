"""A fit to more patterns than memory holds.

A sample of them, the core, is fitted in memory. That settles which columns are aliased and which
patterns are separated, once a pass finds no row that contradicts it. Any that do join the core.
Then each Newton step adds up the likelihood of every batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from dfdx.counts.lots import Lot, Lots
from dfdx.counts.sample import Sample, sample_size
from dfdx.counts.tally import Tally, merge_tallies
from dfdx.errors import DfdxError
from dfdx.glm.basis import Basis, find_basis
from dfdx.glm.design import Design
from dfdx.glm.firth import maximise_penalised
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts, Start, State, against, evaluate, linear_predictor, maximise
from dfdx.glm.predictor import LinearPredictor, NullVectors
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array, add_up
from dfdx.kernels.logit import expit

Coder: TypeAlias = Callable[[Lot], tuple[Design, Counts]]  # it must not refer to the frame
_NO_ROWS, _NOTHING = Design([], [], [], 0), np.empty(0)
_CERTAIN, _NEARLY_CERTAIN = 20.0, 15.0  # log-odds


class UnseenError(DfdxError):
    """Raised by a coder for these `rows` of a lot, whose levels the core lacks."""

    rows: Array


class _StraysError(Exception):
    def __init__(self, rows: Tally) -> None:
        self.rows = rows


@dataclass(frozen=True)
class Portable:
    """A fit without its patterns, to be seen on other rows of the same data."""

    coder: Coder
    full: Basis
    basis: Basis
    state: State
    free: NullVectors | None  # along which the separated patterns lie

    @staticmethod
    def of(fit: Fit, coder: Coder) -> "Portable":
        basis, free = fit.basis, None
        if fit.is_separated:
            columns = np.setdiff1d(basis.dropped, fit.full.dropped)
            free = NullVectors.of(basis, basis.recipes[:, columns], least_error=1e-11)
        state = fit.state._replace(eta=_NOTHING)
        return Portable(coder, fit.full.on(_NO_ROWS), basis.on(_NO_ROWS), state, free)

    def active(self, design: Design) -> tuple[Array | slice, Design]:
        if self.free is None:
            return slice(None), design
        rows = np.flatnonzero(~self.free.coordinates(design).any(axis=1))
        return rows, design.take(rows)

    def __call__(self, lot: Lot) -> Fit:
        design, counts = lot.once(self.coder)
        rows, own = self.active(design)
        basis = self.basis.on(own)
        state = self.state._replace(eta=linear_predictor(basis, counts[rows], self.state.beta))
        return Fit(counts, self.full.on(design), basis, rows, state)


@dataclass
class Stream:
    """All the rows of a fit, whose own patterns are only the `core`."""

    lots: Lots
    core: Tally
    fit: Portable
    strays: Callable[[Lot], Array] | None = None  # finds rows that contradict it, until none does

    @property
    def subjects(self) -> float:
        return self.lots.subjects

    def sum(self, work: Callable[[Basis, Counts], Sequence[Any]]) -> list[Any]:
        """Over the patterns that are not separated."""
        fit, strays, names = self.fit, self.strays, list(self.core.keys.series)
        size = sample_size(names)

        def run(lot: Lot) -> Sequence[Any] | Sample:
            if strays is not None and len(found := strays(lot)):
                return Sample.of(lot.where(found).tally(names), []).thinned(size)
            design, counts = lot.once(fit.coder)
            rows, own = fit.active(design)
            return work(fit.basis.on(own), counts[rows])

        if isinstance(found := self.lots.fold(run, partial(_sums_or_strays, size)), Sample):
            raise _StraysError(found.weighted())
        self.strays = None
        return list(found)

    def map(self, work: Callable[[Fit, Lot], Sequence[Any]]) -> list[Any]:
        """The sum of `work` on the finished fit, as each lot shows it."""
        fit = self.fit
        return self.lots.sum(lambda lot: work(lot.once(fit), lot))

    def refit(self, change: Callable[[Fit], tuple[Design, Counts]]) -> Fit:
        """Of a model that is made from this fit, as each lot shows it."""
        fit = self.fit
        return self.fit_other(lambda lot: change(lot.once(fit)))

    def fit_other(
        self, coder: Coder, method: str = "mle", only: Callable[[Lot], Array] | None = None
    ) -> Fit:
        """To the same rows, or to those that `only` picks."""
        core = self.core if only is None else self.core.at(only(Lot.of(self.core)))
        return fit_stream(replace(self.lots, only=only), core, lambda _: coder, method)

    def keeps_rank(self, design: Callable[[Lot], Design], rank: int) -> bool:
        """Whether a design has no more than this rank, which it reaches on the core."""
        basis = find_basis(design(Lot.of(self.core)))
        if basis.rank > rank or not len(basis.dropped):
            return basis.rank <= rank
        null = NullVectors.of(basis, basis.recipes[:, basis.dropped], least_error=1e-9)
        return not self.lots.sum(lambda lot: [int(null.coordinates(design(lot)).any())])[0]


def _sums_or_strays(size: int, parts: list[Sequence[Any] | Sample]) -> Sequence[Any] | Sample:
    if strays := [part for part in parts if isinstance(part, Sample)]:
        return Sample.joined(strays).thinned(size)
    return add_up(part for part in parts if not isinstance(part, Sample))


def fit_stream(lots: Lots, core: Tally, coder_for: Callable[[Lot], Coder], method: str) -> Fit:
    """`coder_for` is given the core, and again whenever that has grown."""
    is_settled, last, ranks = False, None, list[int]()
    while True:
        coder = coder_for(lot := Lot.of(core))
        design, counts = coder(lot)
        guide = counts if last is None else _expected(stream_of(last).fit(lot))
        fit = replace(fit_counts(design, guide, method), counts=counts)
        if last and fit.basis.rank == last.basis.rank and not (_is_flat(fit) or _is_flat(last)):
            return last
        stream = Stream(lots, core, Portable.of(fit, coder))
        stream.strays = None if is_settled else _stray_finder(fit, stream.fit)
        try:
            found = _finished(fit, stream)
        except _StraysError as strays:
            core = merge_tallies([known := merge_tallies([core]), strays.rows])
            is_settled = len(core) == len(known)  # then they stray only by rounding error
            continue
        # Which patterns are all but certain depends on the fit, so the core is asked again.
        is_steep = _is_flat(fit) or np.abs(found.state.eta).max(initial=0) > _CERTAIN
        if not is_steep or fit.penalised or lots.are_held or fit.basis.rank in ranks:
            return found
        last, ranks = found, [*ranks, fit.basis.rank]


def _expected(fit: Fit) -> Counts:
    """Counts whose own fit is this one. Patterns that are all but certain keep their outcome."""
    counts, is_certain = fit.counts, against(fit.eta, fit.counts) < -_NEARLY_CERTAIN
    return replace(counts, events=np.where(is_certain, counts.events, counts.n * expit(fit.eta)))


def _finite(fit: Fit) -> Fit:
    return fit if fit.source is None else _finite(fit.source)


def _is_flat(fit: Fit) -> bool:
    """Whether it counts some patterns as separated only for being all but certain."""
    return _finite(fit).basis.rank > fit.basis.rank


def _stray_finder(fit: Fit, portable: Portable) -> Callable[[Lot], Array]:
    predictor: LinearPredictor = fit.predictor()

    def strays(lot: Lot) -> Array:
        try:
            design, counts = lot.once(portable.coder)
        except UnseenError as error:
            return error.rows
        found = np.zeros(design.height, bool)
        if predictor.aliased is not None:
            found |= predictor.aliased.coordinates(design).any(axis=1)
        if portable.free is not None:
            rows = np.flatnonzero(portable.free.coordinates(design).any(axis=1))
            own = counts[rows]
            eta = predictor(design.take(rows)) + (0 if own.offset is None else own.offset)
            found[rows] |= ~(against(eta, own) < -_CERTAIN)
        return np.flatnonzero(found)

    return strays


def _finished(fit: Fit, stream: Stream) -> Fit:
    counts, beta = replace(fit.counts[fit.active], stream=stream), fit.state.beta
    if stream.lots.are_held:
        state: Any = fit.state
        stream.strays = None
    elif not fit.basis.rank:
        state = evaluate(fit.basis, counts, beta)
    elif fit.penalised:
        state = maximise_penalised(fit.basis, counts, Start(beta))
    else:
        state = maximise(fit.basis, counts, Start(beta), exists=True)
    stream.fit = replace(stream.fit, state=state._replace(eta=_NOTHING))
    source = fit.source and _finite(fit)
    if source is not None:  # it gives the predictions, so it moves too
        move = source.basis.working(fit.basis.coefficients(state.beta - beta))
        source = replace(source, state=source.state._replace(beta=source.state.beta + move))
    return replace(fit, counts=replace(fit.counts, stream=stream), state=state, source=source)


def stream_of(fit: Fit) -> Stream:
    assert isinstance(fit.counts.stream, Stream)
    return fit.counts.stream
