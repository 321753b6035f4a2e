"""Variance under sampling weights.

If a subject would weigh w1 as an event and w0 as a non-event, then once drawn it adds
w1 w0 p (1 - p) to the variance of Σw(y - p). A row shows only the weight of the outcome that it
had, so the other is taken from similar rows. That is right for any design, as the sandwich is, and
unlike the sandwich it does not vanish where the heavy rows happen to be absent.
"""

import numpy as np

from dfdx.kernels.arrays import Array


def bin_weights(total: Array, squares: Array, group: Array, unit: Array | float = 1.0) -> Array:
    """The typical weights (w1, w0) in each bin, from Σw and Σw² of events and of non-events.

    One imaginary row of the group's typical weight joins each, so that no bin lacks an outcome.
    If the sums are of weights times something else, `unit` is that row's value of it.
    """
    whole, whole_squares = (np.array([np.bincount(group, t) for t in s]) for s in (total, squares))
    typical = whole_squares / whole
    prior = np.where(whole > 0, typical, typical[::-1])[:, group]  # or else the other outcome's
    return np.nan_to_num((squares + unit * prior**2) / (total + unit * prior), nan=1)


def cell_weights(cell: Array, group: Array, p: Array, total: Array, squares: Array) -> Array:
    """The same for cells of items, each weight counting as much as it does in the variance."""

    def by_cell(rows: Array) -> Array:
        return np.array([np.bincount(cell, row, len(group)) for row in rows])

    surprise, n = np.array([1 - p, p]) ** 2, total[0] + total[1]
    unit = np.nan_to_num(by_cell(n * surprise) / by_cell(n[None]))
    return bin_weights(by_cell(total * surprise), by_cell(squares * surprise), group, unit)


def sampled_variance(p: Array, total: Array, weights: Array) -> Array:
    """Of each item's Σw(y - p), from its Σw of each outcome and the typical weights."""
    return p * (1 - p) * (total[0] * weights[1] + total[1] * weights[0])
