"""Fit one design, with care for aliasing, separation and ill-conditioning."""

from dataclasses import replace

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.basis import Basis, find_basis
from dfdx.glm.design import Design
from dfdx.glm.firth import maximise_penalised
from dfdx.glm.fit import Fit
from dfdx.glm.newton import (
    Counts,
    Drift,
    Start,
    State,
    first_guess,
    maximise,
)
from dfdx.glm.predictor import NullVectors
from dfdx.glm.separation import find_separated
from dfdx.kernels.arrays import Array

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
        return Fit(counts, full, full, slice(None), maximise_penalised(full, counts, guess), True)

    # Set drifting patterns aside until the others have a finite fit.
    basis, active = full, np.arange(design.height)
    found = maximise(full, counts, guess)
    while isinstance(found, Drift):
        active = active[~found.drifting]
        basis, found = _refit(design, counts, active, basis.coefficients(found.beta))
    if basis is full:
        return Fit(counts, full, full, slice(None), found)

    is_active = np.zeros(design.height, bool)
    is_active[active] = True
    suspects, free = np.flatnonzero(~is_active), np.setdiff1d(basis.dropped, full.dropped)
    separated = np.zeros(len(suspects), bool)
    if len(free):
        coordinates = NullVectors.of(basis, basis.recipes[:, free]).coordinates(
            design.take(suspects)
        )
        separated = find_separated(coordinates, counts.events[suspects] > 0)
    if not separated.all():
        is_active[suspects[~separated]] = True
        active = np.flatnonzero(is_active)
        basis, found = _refit(design, counts, active, basis.coefficients(found.beta), exists=True)
        assert isinstance(found, State)
    if not separated.any():
        return Fit(counts, full, replace(basis, design=design), slice(None), found)
    return Fit(counts, full, basis, active, found)


def _refit(
    design: Design, counts: Counts, rows: Array, start: Array, exists: bool = False
) -> tuple[Basis, State | Drift]:
    basis, part = find_basis(design.take(rows)), counts[rows]
    if not len(rows):
        return basis, _NO_PATTERNS
    try:
        return basis, maximise(basis, part, Start(basis.working(start)), exists)
    except DfdxError:  # the start was fitted to other rows, and may be absurd for these
        return basis, maximise(basis, part, first_guess(basis, part), exists)
