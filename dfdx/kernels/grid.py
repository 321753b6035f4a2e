"""An order-preserving map from values to cells, shaped by a sample to spread them evenly.

Any grid gives the same bins. A good one leaves few rows in the cells that hold a cut.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dfdx.kernels.arrays import Array, dot


@dataclass(frozen=True)
class Grid:
    steps: int = 1
    warp: Callable[[Array], Array] = np.asarray
    low: float = 0.0
    scale: float = 0.0
    # For each step, its most common value. That gets a cell of its own, between two others,
    # so that heavy ties need no sorting.
    pivots: Array | None = None

    @property
    def cells(self) -> int:
        return self.steps if self.pivots is None else 3 * self.steps

    def position(self, values: Array) -> Array:
        """The step, with a fraction for how far along it."""
        position = self.warp(values)
        if position.dtype.kind == "f":
            position = position - self.low
        else:  # quicker than letting the subtraction convert
            position = position.astype(float)
            position -= self.low
        position *= self.scale
        return position.clip(0, self.steps - 1, out=position)

    def locate(self, values: Array) -> Array:
        if self.cells == 1:
            return np.zeros(len(values), np.int32)
        cell = self.position(values).astype(np.int32)
        if self.pivots is not None:
            pivot = self.pivots.take(cell)
            cell *= 3
            cell += (values >= pivot).view(np.int8) + (values > pivot).view(np.int8)
        return cell

    def sole_values(self) -> Array:
        """For each cell, the one value that it can hold, or NaN."""
        values = np.full(self.cells, np.nan)
        if self.pivots is not None:
            values[1::3] = self.pivots
        return values


def _log(values: Array) -> Array:
    """The bits of a positive float rise almost as its logarithm does, and cost nothing."""
    return np.ascontiguousarray(values).view(np.int64)


def _log_odds(values: Array) -> Array:
    p = values.clip(0, 1)
    p /= 1 - p
    return _log(p)


def searcher(ends: Array) -> Callable[[Array], Array]:
    """A quicker `ends.searchsorted`, for many values that are none of them above the last end."""
    finite = ends[np.isfinite(ends)]
    grid = fit_grid(finite, 32 * len(finite)) if len(finite) > 1 else Grid()
    first = np.searchsorted(grid.locate(ends), np.arange(grid.cells)).clip(max=len(ends) - 1)

    def search(values: Array) -> Array:
        found = first.take(grid.locate(values))
        beyond = np.flatnonzero(values > ends.take(found))
        found[beyond] = np.searchsorted(ends, values[beyond])
        return found

    return search


def fit_grid(sample: Array, steps: int) -> Grid:
    """The cheapest of four spacings that leaves the sample uncrowded."""
    sample = np.sort(sample)
    values, counts = np.unique(sample, return_counts=True)
    common = np.flatnonzero(counts > 2)
    common = common[np.argsort(counts[common])]
    inner = sample[(sample > sample[0]) & (sample < sample[-1])]
    inner = inner if len(inner) > 100 else sample
    trim = len(inner) // 4000
    bulk = inner[[trim, -1 - trim]]

    def candidate(warp: Callable[[Array], Array]) -> tuple[float, Grid]:
        low, high = warp(bulk).astype(float)
        scale = (steps - 1) / (high - low) if high > low else 1.0
        grid = Grid(steps, warp, low, float(np.clip(scale, 1e-300, 1e300)))
        mass: Array = np.bincount(grid.locate(values), counts, steps)
        pivots, tied = np.full(steps, np.nan), np.zeros(steps)
        at = grid.locate(values[common])
        pivots[at], tied[at] = values[common], counts[common]
        if dot(tied, mass) > 4 * len(sample):
            grid, mass = replace(grid, pivots=pivots), mass - tied
        # The chance that two rows share a cell that would have to be sorted.
        return dot(mass, mass - 1) / len(sample) ** 2 + 1 / steps, grid

    warps: list[Callable[[Array], Array]] = [np.asarray]
    warps += [_log] * bool(sample[0] >= 0) + [_log_odds] * bool(sample[0] >= 0 and sample[-1] <= 1)
    options = []
    for warp in warps:
        options.append(candidate(warp))
        if options[-1][0] < 4 / steps:
            break
    crowding, grid = min(options, key=lambda option: option[0])
    return grid if crowding < 30 / steps else candidate(values.searchsorted)[1]
