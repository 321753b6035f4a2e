"""formulaic's stateful transforms, learning from all subjects though they see only patterns.

Each learner takes the subjects in each pattern and the transform's own arguments, and returns
the function that applies what it learnt.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array

Transform = Callable[[Array], Any]


def _scale(n: Array, data: Array, center: Any = True, scale: Any = True, ddof: float = 1) -> Any:
    if isinstance(center, bool):
        center = np.average(data, axis=0, weights=n) if center else 0.0
        if np.ndim(center) == 0 and center and np.ptp(data) == 0:
            center = data[0]  # the mean of a constant may be off in its last bit
    if isinstance(scale, bool):
        scale = np.sqrt(n @ (data - center) ** 2 / max(n.sum() - ddof, 1)) if scale else 1.0
        scale = np.where(scale > 0, scale, 1.0)
    return lambda x: (x - center) / scale


def _center(n: Array, data: Array) -> Transform:
    return _scale(n, data, scale=False)


def _standardize(n: Array, x: Array, center: Any = True, rescale: Any = True, ddof: int = 0) -> Any:
    return _scale(n, x, center, rescale, ddof)


def _poly(n: Array, x: Array, degree: int = 1, raw: bool = False) -> Transform:
    """Orthonormal polynomials by the three-term recurrence, as in R."""
    _require_width(degree)
    if raw:
        return lambda x: np.column_stack([x**power for power in range(1, degree + 1)])
    distinct = len(np.unique(x))
    steps: list[tuple[float, float]] = []
    previous, current, norm = np.zeros(len(x)), np.full(len(x), n.sum() ** -0.5), 0.0
    for _ in range(min(degree, distinct - 1)):
        shift = n @ (x * current**2)
        following = (x - shift) * current - norm * previous
        norm = float(np.sqrt(n @ following**2))
        previous, current = current, following / norm
        steps.append((shift, norm))
    first = n.sum() ** -0.5

    def apply(x: Array) -> dict[int, Array]:
        columns, last_norm = [np.zeros(len(x)), np.full(len(x), first)], 0.0
        for shift, norm in steps:
            columns.append(((x - shift) * columns[-1] - last_norm * columns[-2]) / norm)
            last_norm = norm
        # Degrees that the data cannot support are zero, and so are reported as aliased.
        return dict(enumerate(columns[2:] + columns[:1] * (degree - len(steps)), start=1))

    return apply


def _spline(
    n: Array,
    x: Array,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> Transform:
    from formulaic.transforms import basis_spline

    low = float(x.min()) if lower_bound is None else lower_bound
    high = float(x.max()) if upper_bound is None else upper_bound
    if df is not None:
        _require_width(df)
        inner = df - degree - include_intercept
        if knots is not None or inner < 0:
            raise ValueError(f"give either knots= or a df= of at least {df - inner}")
        inside = slice(None) if extrapolation == "extend" else (x >= low) & (x <= high)
        knots = quantiles(x[inside], n[inside], np.linspace(0, 1, inner + 2)[1:-1]).tolist()
    return lambda x: basis_spline(
        x, None, knots, degree, include_intercept, low, high, extrapolation
    )


def quantiles(x: Array, n: Array, shares: Array) -> Array:
    """`np.quantile` of x repeated n times, without repeating it."""
    if n.max() == 1:
        return np.quantile(x, shares)
    order = np.argsort(x)
    running = np.cumsum(n[order])
    rank = shares * (running[-1] - 1)
    below, above = (
        x[order[np.searchsorted(running, whole, side="right")]]
        for whole in (np.floor(rank), np.ceil(rank))
    )
    return below + (above - below) * (rank % 1)


def _require_width(columns: int) -> None:
    if columns > limits.DESIGN_COLUMNS:
        raise DfdxError(f"{columns:,} columns are past the limit of {limits.DESIGN_COLUMNS:,}.")


LEARNERS: dict[str, Callable[..., Transform]] = {
    "bs": _spline,
    "center": _center,
    "poly": _poly,
    "scale": _scale,
    "standardize": _standardize,
}
