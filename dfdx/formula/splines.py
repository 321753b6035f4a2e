"""Cubic splines that are linear beyond their outer knots, as R's rms and splines place them.

Where ties leave R without knots, or with columns that the data cannot tell apart, the knots go to
quantiles of the distinct values instead, and there are no more knots than values.
"""

from typing import Any

import numpy as np
import scipy

from dfdx.formula.transforms import State, Transform, distinct, quantiles, require_width
from dfdx.kernels.arrays import Array

_TIED = 0.05  # rms takes a value with this share of the subjects for a spike


def _learn_rcs(n: Array, x: Array, nk: Any = 5, knots: Any = None, parms: Any = None) -> State:
    given = next(value for value in (knots, parms, nk) if value is not None)
    if np.ndim(given):
        knots = np.unique(np.asarray(given, float))
        if len(knots) < 3 or not np.isfinite(knots).all():
            raise ValueError("it needs at least 3 finite knots")
        return {"knots": knots.tolist()}
    require_width(given)
    if given < 3:
        raise ValueError("it needs at least 3 knots")
    values, n = distinct(x, n)
    knots = np.unique(_harrell_knots(values, n, given))
    if len(knots) < 3 or not _tells_apart(values, knots):
        knots = _spread_knots(values, given)
    return {"knots": knots.tolist()}


def _harrell_knots(values: Array, n: Array, count: int) -> Any:
    """Those of Hmisc's rcspline.eval, for distinct `values` with `n` subjects each."""
    if n.sum() < 6:
        return []
    if len(values) <= count + 2:
        return values[1:-1]
    tail = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    # A spike at either end, if there is none between, puts that outer knot at the next value.
    spike = n / n.sum() >= _TIED
    low, high = (bool(spike[end] and not spike[1:-1].any()) for end in (0, -1))
    fixed = [values[at] for at, is_fixed in ((1, low), (-2, high)) if is_fixed]
    rest, count = slice(2 * low, len(values) - 2 * high), count - low - high
    values, n = values[rest], n[rest]
    if count == 1:
        return [*fixed, *quantiles(values, n, np.array([0.5]))]
    knots = quantiles(values, n, np.linspace(0.5 if count == 2 else tail, 1 - tail, count))
    if len(set(knots)) < min(count, 3):
        knots = quantiles(values, n, np.linspace(tail, 1 - tail, 2 * count))
    if 5 <= (total := n.sum()) < 100:  # the outer knots are then the fifth value from each end
        fifth = values[np.searchsorted(np.cumsum(n)[:-1], [5, total - 4])]
        knots[0] = knots[0] if low else fifth[0]
        knots[count - 1] = knots[count - 1] if high else fifth[1]
    return [*fixed, *knots]


def _rcs(x: Array, knots: list[float]) -> dict[int, Array]:
    """x itself, and then the truncated cubes of Harrell's Regression Modeling Strategies."""
    if len(knots) < 3:
        return {1: x}
    require_width(len(knots) - 1)
    unit, last = (knots[-1] - knots[0]) ** (2 / 3), knots[-1]
    # Past the last knot the cubes cancel, and would lose digits, so the line is written out.
    inside, beyond, columns = np.minimum(x, last), np.maximum(x - last, 0) / unit, {1: x}

    def cube(knot: float) -> Array:
        excess = np.maximum(inside - knot, 0) / unit
        return excess * excess * excess

    bend = cube(knots[-2]) / (last - knots[-2])
    for knot in knots[:-2]:
        slope = 3 * (last - knot) / unit * (knots[-2] - knot) / unit
        columns[len(columns) + 1] = cube(knot) - (last - knot) * bend + slope * beyond
    return columns


def _learn_ns(
    n: Array, x: Array, df: Any = None, knots: Any = None, Boundary_knots: Any = None
) -> State:
    low, high = (x.min(), x.max()) if Boundary_knots is None else sorted(Boundary_knots)
    if knots is not None:
        knots = np.sort(np.atleast_1d(np.asarray(knots, float)))
        if not ((low < knots) & (knots < high)).all():
            raise ValueError(
                f"its knots must lie between {low:g} and {high:g}; or give Boundary_knots="
            )
        return {"knots": [float(low), *knots.tolist(), float(high)]}
    require_width(df := 1 if df is None else df)
    inside = (x >= low) & (x <= high)
    if not inside.any():
        raise ValueError("no value lies between its Boundary_knots")
    values, n = distinct(x[inside], n[inside])
    inner = quantiles(values, n, np.linspace(0, 1, df + 1)[1:-1])
    # R moves a knot that lies on the boundary an eighth of the way to the next.
    if (inner > low).any() and (inner < high).any():
        inner[inner == low] = low + (inner[inner > low].min() - low) / 8
        inner[inner == high] = high - (high - inner[inner < high].max()) / 8
    knots = np.array([low, *inner, high], float)
    is_smooth = low < knots[1] and knots[-2] < high and (knots[3:] > knots[:-3]).all()
    if not is_smooth or not _tells_apart(values, knots):
        knots = _spread_knots(values, df + 1)
    return {"knots": knots.tolist()}


def _ns(x: Array, knots: list[float]) -> dict[int, Array]:
    """B-splines, less the first, rotated so that their second derivative is zero at each end."""
    low, high = ends = knots[0], knots[-1]
    if low == high:
        return {1: x}
    require_width(len(knots) - 1)
    padded, splines = np.pad(knots, 3, mode="edge"), np.eye(len(knots) + 2)[:, 1:]
    curvature = scipy.interpolate.BSpline(padded, splines, 3)(ends, nu=2)
    rotation = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    basis = scipy.interpolate.BSpline(padded, splines @ rotation, 3)
    inside = np.clip(x, low, high)
    values, out = basis(inside), np.flatnonzero(x != inside)
    values[out] += basis(inside[out], nu=1) * (x[out] - inside[out])[:, None]
    return dict(enumerate(np.ascontiguousarray(values.T), start=1))


def _spread_knots(values: Array, count: int) -> Array:
    return np.quantile(values, np.linspace(0, 1, min(count, len(values))))


def _tells_apart(values: Array, knots: Array) -> bool:
    """Whether the spline has full rank on these values, by Schoenberg and Whitney's condition:
    each knot has a value of its own, in order, that is less than two knots away.
    """
    at = -1
    for low, high in zip([-np.inf] * 2 + list(knots), [*knots[2:], np.inf, np.inf], strict=False):
        at = max(at + 1, int(np.searchsorted(values, low, side="right")))
        if at == len(values) or values[at] >= high:
            return False
    return True


RCS = Transform(_learn_rcs, _rcs)
NS = Transform(_learn_ns, _ns)
