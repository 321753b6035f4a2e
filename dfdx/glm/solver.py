"""Fit one design, with care for aliasing, separation and ill-conditioning."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.basis import Basis, find_basis, is_well_conditioned
from dfdx.glm.design import Design
from dfdx.glm.firth import maximise_penalised
from dfdx.glm.fit import Fit
from dfdx.glm.newton import (
    SOUND,
    Counts,
    Drift,
    Start,
    State,
    against,
    evaluate,
    first_guess,
    maximise,
)
from dfdx.glm.predictor import NullVectors
from dfdx.glm.separation import find_separated
from dfdx.glm.steep import maximise_steep
from dfdx.kernels.arrays import Array, extremes, run_starts

_FLAT = 20.0  # log-odds beyond which a pattern alone cannot fix a coefficient
_NEARLY_FLAT = 15.0  # the same, in a fit with some log-odds adrift:
_ADRIFT = 1e3  # its standard error is this many times its size
_SORTED_VALUES = 1 << 20  # of a design that is cheap to sort
_NO_PATTERNS = State(np.empty(0), np.empty(0), 0.0, np.empty(0), np.empty((0, 0)))


def fit_counts(
    design: Design, counts: Counts, method: str = "mle", start: Array | None = None
) -> Fit:
    """`start` is a guess at the coefficients of the design's own columns."""
    full = find_basis(design)
    if not design.height:
        return Fit(counts, full, full, slice(None), _NO_PATTERNS)
    guess = first_guess(full, counts) if start is None else Start(full.working(start))
    if method == "firth":
        state = maximise_penalised(full, counts, guess)
        return _as_predicted(Fit(counts, full, full, slice(None), state, True))
    return _as_predicted(_fit_plain(full, counts, guess))


def _as_predicted(fit: Fit) -> Fit:
    """The log-odds are those that `predict` will give, where rounding or a `source` would show."""
    predictor = fit.finite_predictor()
    if not fit.basis.design.height or (fit.source is None and not predictor.steep):
        return fit
    eta, offset = predictor(fit.basis.design), fit.counts[fit.active].offset
    return replace(fit, state=fit.state._replace(eta=eta if offset is None else eta + offset))


def _fit_plain(full: Basis, counts: Counts, guess: Start) -> Fit:
    design, found = full.design, _attempt(full, counts, guess)
    is_small = design.height * design.width <= _SORTED_VALUES
    try:
        fit = _set_flat_aside(_set_separated_aside(full, counts, found))
    except DfdxError:
        if not is_small:
            raise
        return _fit_sorted(design, counts)
    if isinstance(found, State) or not is_small:
        return fit
    # As with a level that lacks an outcome: seen at once, along a sum of whole columns.
    null = fit.basis.recipes[:, fit.basis.dropped]
    if np.array_equal(found.drifting, np.isinf(fit.eta)) and np.allclose(null, null.round()):
        return fit
    with suppress(DfdxError):  # an answer that rests on rounding is better than none
        return _fit_sorted(design, counts)
    return fit


def _fit_sorted(design: Design, counts: Counts) -> Fit:
    """Rounding can decide a separation that is in doubt. Let it decide alike for any row order."""
    keys = Basis.of(design).map(lambda block, _: block.times(np.eye(design.width)))
    keys = keys if counts.offset is None else np.vstack([keys, counts.offset])
    order = np.lexsort(keys)
    starts = run_starts(*keys[:, order])
    place = np.empty(design.height, np.intp)
    place[order] = np.searchsorted(starts, np.arange(design.height), side="right") - 1
    totals = np.bincount(place, counts.n), np.bincount(place, counts.events)
    merged = Counts(*totals, counts[order[starts]].offset)
    full = find_basis(design.take(order[starts]))
    found = _attempt(full, merged, first_guess(full, merged))
    fit = _set_separated_aside(full, merged, found)
    while fit.is_separated and len(too_fine := fit.too_fine()):
        fit = _readmit(fit, too_fine)
    fit = _set_flat_aside(fit)
    eta = fit.eta[place]
    active = np.flatnonzero(np.isfinite(eta)) if fit.is_separated else slice(None)
    basis = fit.basis.on(design if isinstance(active, slice) else design.take(active))
    state = fit.state._replace(eta=eta[active])
    return Fit(counts, full.on(design), basis, active, state, source=fit)


def _set_separated_aside(full: Basis, counts: Counts, found: State | Drift) -> Fit:
    # Set drifting patterns aside until the others have a finite fit.
    design, basis, active = full.design, full, np.arange(full.design.height)
    while isinstance(found, Drift):
        active, beta = active[~found.drifting], basis.coefficients(found.beta)
        basis = find_basis(design.take(active))
        found = _attempt(basis, counts[active], Start(basis.working(beta)))
    if basis is full:
        return Fit(counts, full, full, slice(None), found)

    fit = Fit(counts, full, basis, active, found)
    return _readmit(fit, _cleared(fit))


def _readmit(fit: Fit, cleared: Array) -> Fit:
    """Suspects that no direction separates return. That sharpens the null space, so ask again."""
    while len(cleared):
        rows = np.union1d(np.flatnonzero(np.isfinite(fit.eta)), cleared)
        fit = _refit(fit.full, fit.counts, rows, fit.basis.coefficients(fit.state.beta))
        cleared = _cleared(fit)
    return fit


def _cleared(fit: Fit) -> Array:
    """The patterns that were set aside, but that no direction separates."""
    suspects, basis = np.flatnonzero(np.isinf(fit.eta)), fit.basis
    if basis.rank >= fit.full.rank:
        return suspects
    if not (is_pure := fit.counts[suspects].is_pure).all():
        return suspects[~is_pure]
    free = NullVectors.of(basis, basis.recipes[:, np.setdiff1d(basis.dropped, fit.full.dropped)])
    coordinates = free.coordinates(fit.design.take(suspects))
    return suspects[~find_separated(coordinates, fit.counts.events[suspects] > 0)]


def _attempt(basis: Basis, counts: Counts, start: Start) -> State | Drift:
    """If the climb fails, the pure patterns are suspects; or with none, all, to be refitted."""
    if not basis.design.height:
        return _NO_PATTERNS
    with suppress(DfdxError):
        return maximise(basis, counts, start)
    pure = counts.is_pure
    return Drift(np.zeros(basis.rank), pure if pure.any() else ~pure)


def _refit(full: Basis, counts: Counts, rows: Array, start: Array | None) -> Fit:
    """The fit of these rows, which has a maximum. Without a `start`, it is known to be steep."""
    whole = len(rows) == full.design.height
    active = slice(None) if whole else rows
    basis, part = full if whole else find_basis(full.design.take(rows)), counts[active]
    if not basis.rank:
        return Fit(counts, full, basis, active, evaluate(basis, part, np.empty(0)))
    if start is not None:
        with suppress(DfdxError):
            state = maximise(basis, part, Start(basis.working(start)), exists=True)
            if isinstance(state, State) and is_well_conditioned(state.information, SOUND):
                return Fit(counts, full, basis, active, state)
    basis, state = maximise_steep(basis, part, first_guess(basis, part).beta)
    return Fit(counts, full, basis, active, state)


def _set_flat_aside(fit: Fit) -> Fit:
    """Count as separated the patterns that are all but certain, and alone fix some coefficient.

    The maximum is then finite, but the likelihood is too flat to show where.
    """
    if not len(fit.state.eta) or max(map(abs, extremes(fit.state.eta))) < _FLAT:
        return fit
    rows = np.arange(fit.design.height)[fit.active]
    limit = _NEARLY_FLAT if _is_adrift(fit) else _FLAT
    certain = against(fit.state.eta, fit.counts[fit.active]) < -limit
    others = find_basis(fit.design.take(rows[~certain]))
    if others.rank >= fit.basis.rank:
        return fit
    free = NullVectors.of(
        others, others.recipes[:, np.setdiff1d(others.dropped, fit.basis.dropped)]
    )
    flat = certain & free.coordinates(fit.basis.design).any(axis=1)
    finite = _refit(fit.full, fit.counts, rows, None)
    if find_basis(fit.design.take(rows[~flat])).rank >= fit.basis.rank:
        # Just past a spline's knot, patterns lie off the others by less than the usual tolerance.
        flat = certain & replace(free, error=0.0).coordinates(fit.basis.design).any(axis=1)
    rest = _refit(fit.full, fit.counts, rows[~flat], fit.basis.coefficients(fit.state.beta))
    return replace(rest, source=finite) if rest.basis.rank < fit.basis.rank else finite


def _is_adrift(fit: Fit) -> bool:
    if fit.basis.design.height * fit.basis.rank > _SORTED_VALUES:
        return False
    with suppress(DfdxError):
        variance = fit.basis.map(lambda block, _: block.quadratic(fit.covariance))
        return bool((variance > (_ADRIFT * (1 + np.abs(fit.state.eta))) ** 2).any())
    return False
