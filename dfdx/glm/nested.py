"""A design that lies within a fitted one, as a hypothesis about that fit."""

import numpy as np

from dfdx.glm.basis import find_basis
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.kernels.arrays import Array


def is_within(inner: Design, fit: Fit) -> bool:
    return find_basis(fit.design.gathered().plus(inner.gathered())).rank == fit.full.rank


def departure(fit: Fit, inner: Design) -> tuple[int, Array, Array]:
    """How many dimensions the fit has beyond `inner`; and for those that are not separated,
    estimates and their axes, as `Fit.beyond` gives them.
    """
    names, own = fit.design.names, set(inner.names)
    is_plain = fit.basis.rank == len(names) == len(set(names))
    if is_plain and own <= set(names):  # which needs no pass over the rows
        axes = np.linalg.qr(fit.estimate_root[[name not in own for name in names]].T)[0].T
        return len(axes), axes @ np.linalg.solve(fit.working_root, fit.state.beta), axes
    whole = find_basis(inner)
    df = fit.full.rank - whole.rank
    if not fit.basis.rank:
        return df, np.empty(0), np.empty((0, 0))
    basis = whole if isinstance(fit.active, slice) else find_basis(inner.take(fit.active))
    return df, *fit.beyond(basis)
