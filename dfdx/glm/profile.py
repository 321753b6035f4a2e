"""Profile-likelihood limits and likelihood-ratio p-values. Firth's penalty keeps every column."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import scipy

from dfdx.errors import DfdxError
from dfdx.glm.basis import Basis
from dfdx.glm.constrained import Likelihood
from dfdx.glm.design import Design, Entry
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.glm.streamed import stream_of
from dfdx.kernels.arrays import Array
from dfdx.stats.inference import critical_z

_MOST_DOUBLINGS = 40


def profile_coefficients(fit: Fit, level: float) -> Array:
    """Rows of lower limits, upper limits and p-values."""
    found, is_ok = np.full((3, fit.design.width), np.nan), fit.status == "ok"
    found[:, is_ok] = profile(fit, fit.estimate[is_ok], fit.estimate_root[is_ok], level)
    if not fit.penalised:
        for column in np.flatnonzero(np.isnan(found).any(axis=0) & (fit.status != "aliased")):
            with suppress(DfdxError):
                found[:, column] = _by_refits(fit, int(column), level)
    return found


def profile(fit: Fit, estimates: Array, root: Array, level: float) -> Array:
    """The same for any finite estimates, given the root of their covariance, row by row."""
    se = np.linalg.norm(root, axis=1)
    axes = root / se[:, None]
    # Multiples of one contrast, as along a straight line, share their profile.
    keys = np.column_stack([axes, estimates / se]).round(10)
    _, first, same = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    found = Likelihood(fit).profiles(axes[first], -(estimates / se)[first], critical_z(level))
    low, high, falls = found[:, same.ravel()]
    return np.array(
        [estimates + low * se, estimates + high * se, scipy.special.chdtrc(1, 2 * falls)]
    )


def _by_refits(fit: Fit, column: int, level: float) -> tuple[float, float, float]:
    """With the coefficient as an offset, in fits that may be separated themselves."""
    design, estimate = fit.design.gathered(), (fit.source or fit).estimate[column]
    if np.isnan(estimate):  # any value can be made up for by the others
        return -np.inf, np.inf, 1.0
    left_out = np.append(fit.full.dropped, column)
    x, others = _column(design, column), _without(design, left_out)
    z, unit = critical_z(level), 1 / (x.std() or np.abs(x).max())

    @cache
    def root(value: float) -> float:
        if fit.counts.stream is None:
            held = fit_counts(others, _shifted(fit.counts, value * x))
        else:
            held = stream_of(fit).refit(
                lambda own: (
                    _without(own.design, left_out),
                    _shifted(own.counts, value * _column(own.design, column)),
                )
            )
        return np.sqrt(2 * max(fit.state.loglik - held.state.loglik, 0))

    def limit(side: float) -> float:
        if estimate == side * np.inf:
            return estimate
        # Walk until the profile has been on both sides of the cut-off.
        start = estimate if np.isfinite(estimate) else 0.0
        step = side * unit if root(start) < z else -side * unit
        for _ in range(_MOST_DOUBLINGS):
            end = start + step
            if (root(start) < z) != (root(end) < z):
                return scipy.optimize.brentq(lambda v: root(v) - z, start, end, xtol=1e-10 * unit)
            start, step = end, 2 * step
        return np.nan

    return limit(-1), limit(1), scipy.special.chdtrc(1, root(0.0) ** 2)


def _shifted(counts: Counts, shift: Array) -> Counts:
    return replace(counts, offset=shift if counts.offset is None else counts.offset + shift)


def _column(design: Design, column: int) -> Array:
    only = (np.arange(design.width) == column) * 1.0
    return Basis.of(design).map(lambda block, _: block.times(only))


def _without(design: Design, columns: Array) -> Design:
    """With zeros in these columns, which a fit then finds aliased."""

    def zeroed(entry: Entry) -> Entry:
        if not entry.shifts:
            return Entry(entry.column, (0.0,)) if entry.column in columns else entry
        place = entry.column + sum(shift.table[shift.codes] for shift in entry.shifts)
        return entry._replace(parts=(*entry.parts, ~np.isin(place, columns)))

    return replace(design, entries=[zeroed(entry) for entry in design.entries])
