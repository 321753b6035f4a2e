"""Transforms that learn from all the subjects, though they see only patterns."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfdx import limits
from dfdx.formula import adapter
from dfdx.formula.conform import BadTermError
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import logit

_UNSEEN_ZERO = 1e-6
_ROUNDING = 1e-9

State = dict[str, Any]  # plain data, which is saved with a model


class Transform(NamedTuple):
    learn: Callable[..., State]  # from the subjects in each pattern, x, and the user's arguments
    apply: Callable[..., Any]  # from x and the state, to a column or to columns by number


def _learn_scale(
    n: Array, x: Array, center: Any = True, scale: Any = True, ddof: float = 1
) -> State:
    if center is True:
        # The mean of a constant may be off in its last bit.
        center = x[0] if x.min() == x.max() else n @ x / n.sum()
    if scale is True:
        scale = np.sqrt(n @ (x - center) ** 2 / max(n.sum() - ddof, 1))
    return {"center": float(center), "scale": float(scale) or 1.0}


def _learn_center(n: Array, x: Array) -> State:
    return _learn_scale(n, x, scale=False)


def _learn_standardize(
    n: Array, x: Array, center: Any = True, rescale: Any = True, ddof: int = 0
) -> State:
    return _learn_scale(n, x, center, rescale, ddof)


def _scale(x: Array, center: float, scale: float) -> Array:
    return (x - center) / scale


def _learn_poly(n: Array, x: Array, degree: int = 1, raw: bool = False) -> State:
    """Orthonormal polynomials by the three-term recurrence, as in R."""
    require_width(degree)
    if raw:
        return {"degree": int(degree)}
    x, n = distinct(x, n)  # so that not even the last bits depend on the order of the rows
    constant, steps = float(n.sum() ** -0.5), []
    previous, current, norm = np.zeros(len(x)), np.full(len(x), constant), 0.0
    for _ in range(min(degree, len(x) - 1)):
        shift = float(n @ (x * current**2))
        following = (x - shift) * current - norm * previous
        norm = float(np.sqrt(n @ following**2))
        previous, current = current, following / norm
        steps.append([shift, norm])
    return {"degree": int(degree), "constant": constant, "steps": steps}


def _poly(x: Array, degree: int, constant: float = 1, steps: Any = None) -> dict[int, Array]:
    require_width(degree)
    if steps is None:
        return {power: x ** (power + 1) for power in range(degree)}
    columns, last_norm = [np.zeros(len(x)), np.full(len(x), constant)], 0.0
    for shift, norm in steps[:degree]:
        columns.append(((x - shift) * columns[-1] - last_norm * columns[-2]) / norm)
        last_norm = norm
    # Degrees that the data cannot support are zero, and so are reported as aliased.
    return dict(enumerate(columns[2:] + columns[:1] * (degree - len(steps)), start=1))


def _learn_logit(n: Array, p: Array) -> State:
    """Exactly 0 stands for half the least score above it, which is as near as scores can tell."""
    state = {}
    for side, tail in (("low", p), ("high", 1 - p)):
        half = float(tail[(tail > 0) & (tail < 1)].min(initial=1)) / 2
        # Where no score was 0, a new one is beyond all that were seen, and no other need move.
        seen = bool(tail.min() <= 0)
        state[side] = [max(min(half, 0.25 if seen else _UNSEEN_ZERO), 1e-300), seen]
    return state


def _logit(p: Array, low: list[Any], high: list[Any]) -> Array:
    eta = logit(p)
    for tail, (zero, seen), sign in ((p, low, 1), (1 - p, high, -1)):
        eta[(tail >= -_ROUNDING) & (tail <= (zero if seen else 0))] = sign * logit(zero)
    return eta


def _learn_bs(
    n: Array,
    x: Array,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> State:
    low = float(x.min() if lower_bound is None else lower_bound)
    high = float(x.max() if upper_bound is None else upper_bound)
    if df is not None:
        require_width(df)
        inner = df - degree - include_intercept
        if knots is not None or inner < 0:
            raise ValueError(f"give either knots= or a df= of at least {df - inner}")
        inside = slice(None) if extrapolation == "extend" else (x >= low) & (x <= high)
        knots = quantiles(x[inside], n[inside], np.linspace(0, 1, inner + 2)[1:-1])
    return {
        "knots": [] if knots is None else sorted(map(float, knots)),
        "degree": int(degree),
        "include_intercept": bool(include_intercept),
        "lower_bound": low,
        "upper_bound": high,
        "extrapolation": str(extrapolation),
    }


def _learn_cubic(name: str, n: Array, x: Array, df: Any = None, *more: Any, **rest: Any) -> State:
    require_width(1 if df is None else df)
    return adapter.learn_cubic_spline(name, x[subjects(n)], df, *more, **rest)


def _spline(name: str, x: Array, **state: Any) -> dict[int, Array]:
    require_width(len(state["knots"]) + 1)
    if not 0 <= state.get("degree", 0) <= limits.SPLINE_DEGREE:
        raise BadTermError(f"A spline's degree must lie between 0 and {limits.SPLINE_DEGREE}.")
    return dict(adapter.transform(name)(x, **state))


def subjects(n: Array) -> Array:
    """The pattern of each subject. A fractional count is rounded up."""
    if n.sum() > limits.EXPANDED_SUBJECTS and n.max() > 1:
        raise BadTermError(
            f"A term needs a row for each subject, and the limit is {limits.EXPANDED_SUBJECTS:,}. "
            "Use center(), scale(), poly(), rcs() or bs(), or compute it as a column first."
        )
    return np.repeat(np.arange(len(n)), np.ceil(n).astype(np.int64))


def distinct(x: Array, n: Array) -> tuple[Array, Array]:
    """The values in order, and the subjects with each."""
    if (n == 1).all():
        return np.unique(x, return_counts=True)
    values, codes = np.unique(x, return_inverse=True)
    return values, np.bincount(codes, n)


def quantiles(x: Array, n: Array, shares: Array) -> Array:
    """`np.quantile` of x repeated n times, without repeating it."""
    if (n == 1).all():  # sorting is quicker than np.quantile's partition at several places
        x, rank = np.sort(x), shares * (len(x) - 1)
        below, above = x[np.array([np.floor(rank), np.ceil(rank)], int)]
    else:
        order = np.argsort(x)
        running = np.cumsum(n[order]).round(6)  # or rounding in weights would decide a tie
        rank = shares * max(running[-1] - 1, 0)
        below, above = x[order[running[:-1].searchsorted([np.floor(rank), np.ceil(rank)], "right")]]
    return below + (above - below) * (rank % 1)


def require_width(columns: int) -> None:
    if not isinstance(columns, int | np.integer) or columns < 1:
        raise ValueError("its degree or df must be a positive whole number")
    if columns > limits.DESIGN_COLUMNS:
        raise BadTermError(f"{columns:,} columns are past the limit of {limits.DESIGN_COLUMNS:,}.")


CENTER = Transform(_learn_center, _scale)
SCALE = Transform(_learn_scale, _scale)
STANDARDIZE = Transform(_learn_standardize, _scale)
LOGIT = Transform(_learn_logit, _logit)
POLY = Transform(_learn_poly, _poly)
BS = Transform(_learn_bs, partial(_spline, "bs"))
CR = Transform(partial(_learn_cubic, "cr"), partial(_spline, "cr"))
CC = Transform(partial(_learn_cubic, "cc"), partial(_spline, "cc"))
