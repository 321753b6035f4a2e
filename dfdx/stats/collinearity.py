"""Variance inflation, less what comes only from where a covariate's zero lies."""

from collections.abc import Sequence

import numpy as np

from dfdx.kernels.arrays import Array


def centred_root(root: Array, owners: Array, margins: Sequence[Sequence[int]]) -> Array:
    """The root of the estimates' covariance, had each term been made orthogonal to its `margins`.

    Centring x takes multiples of x from x², and of g from x:g. This takes the best multiples.
    `owners` is the number of each row's term, and any leading axis is for groups.
    """
    if not any(margins) or not len(owners):
        return root
    unit = root / np.linalg.norm(root, axis=-1, keepdims=True)
    # Its columns have the same lengths and angles as those of the weighted design.
    design = np.linalg.inv(np.linalg.qr(unit.mT, mode="r")).mT
    centred = design.copy()
    for term, lower in enumerate(margins):
        if (among := np.isin(owners, lower)).any():
            axes, own = np.linalg.qr(design[..., among])[0], design[..., owners == term]
            centred[..., owners == term] = own - axes @ (axes.mT @ own)
    return np.linalg.inv(centred)
