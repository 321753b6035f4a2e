"""An order-preserving map from values to cells, shaped by a sample to spread them evenly.

Any grid gives the same bins. A good one leaves few rows in the cells that hold a cut.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dfdx.kernels.arrays import Array, dot, run_starts
from dfdx.kernels.scratch import Scratch

_CROWDED = 30
_COARSE_STEPS = 1024
_MOST_ZOOMS = 3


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

    def position(self, values: Array, out: Array | None = None) -> Array:
        """The step, with a fraction for how far along it."""
        position, warped = np.empty(len(values)) if out is None else out, self.warp(values)
        if warped.dtype.kind != "f":  # quicker than letting the arithmetic convert
            position[:] = warped
            warped = position
        if self.low:
            warped = np.subtract(warped, self.low, out=position)
        np.multiply(warped, self.scale, out=position)
        return position.clip(0, self.steps - 1, out=position)

    def locate(self, values: Array, scratch: Scratch | None = None) -> Array:
        if self.cells == 1:
            return np.zeros(len(values), np.int32)
        scratch = scratch or Scratch()
        position = self.position(values, scratch("position", len(values)))
        cell = scratch.cast("step", position, np.int32)
        if self.pivots is not None:
            pivot = self.pivots.take(
                scratch.cast("pivot", cell, np.intp), out=position, mode="wrap"
            )
            cell *= 3
            cell += (values >= pivot).view(np.int8) + (values > pivot).view(np.int8)
        return cell

    def sole_values(self, cells: Array) -> Array:
        """For each of these, the one value that it can hold, or NaN."""
        if self.pivots is None:
            return np.full(len(cells), np.nan)
        return np.where(cells % 3 == 1, self.pivots[cells // 3], np.nan)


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


@dataclass(frozen=True)
class _Zoom:
    """A warp that stretches each step of a coarse grid over the sample's rows there."""

    coarse: Grid
    # For each step: its least value in the sample, 1 / their range, their number, and those before.
    least: Array
    scale: Array
    rows: Array
    before: Array

    @staticmethod
    def of(coarse: Grid, sample: Array) -> "_Zoom":
        """The sample is sorted."""
        rows = np.bincount(coarse.locate(sample), minlength=coarse.steps)
        before = np.cumsum(rows) - rows
        least, greatest = (sample.take(at, mode="clip") for at in (before, before + rows - 1))
        scale = (1 / (greatest - least)).clip(1e-300, 1e300)
        return _Zoom(coarse, least, scale, rows.astype(float), before.astype(float))

    def __call__(self, values: Array) -> Array:
        step = self.coarse.locate(values).astype(np.intp)
        taken = self.least.take(step)
        along = values - taken
        along *= self.scale.take(step, out=taken, mode="wrap")
        along.clip(0, 1, out=along)
        along *= self.rows.take(step, out=taken, mode="wrap")
        along += self.before.take(step, out=taken, mode="wrap")
        return along


def fit_grid(sample: Array, steps: int, harmless: float = 0.0) -> Grid:
    """The cheapest of several spacings that leaves the sample uncrowded.

    Ties get no cells of their own while the chance that two rows are tied is `harmless`.
    """
    sample = np.sort(sample)
    starts = run_starts(sample)
    values, counts = sample[starts], np.diff(starts, append=len(sample))
    inner = sample[(sample > sample[0]) & (sample < sample[-1])]
    inner = inner if len(inner) > 100 else sample
    trim = len(inner) // 4000
    bulk = inner[[trim, -1 - trim]]

    def spaced(warp: Callable[[Array], Array], steps: int) -> Grid:
        low, high = warp(bulk).astype(float)
        low = 0.0 if 0 < low < high / 20 else low  # which saves a subtraction
        scale = (steps - 1) / (high - low) if high > low else 1.0
        return Grid(steps, warp, low, float(np.clip(scale, 1e-300, 1e300)))

    def candidate(warp: Callable[[Array], Array]) -> tuple[float, Grid]:
        """With the chance that two rows which differ share a cell, in even shares of the steps."""
        grid = spaced(warp, steps)
        step = grid.locate(values)
        first = run_starts(step)
        mass, own = np.add.reduceat(counts, first), counts
        tied = np.maximum.reduceat(np.where(counts > 2, counts, 0), first)
        if dot(tied, mass) > max(4 * len(sample), harmless * len(sample) ** 2):
            pivots, most = np.full(steps, np.nan), np.lexsort([counts, step])
            most = most[np.append(first[1:], len(step)) - 1][tied > 0]
            pivots[step[most]], own = values[most], np.delete(counts, most)
            grid, mass = replace(grid, pivots=pivots), mass - tied
        return (dot(mass, mass) - dot(own, own)) / len(sample) ** 2 * steps + 1, grid

    warps: list[Callable[[Array], Array]] = [np.asarray]
    if sample[0] >= 0:
        warps += [_log, _log_odds] if sample[-1] <= 1 else [_log]
    options = []
    for warp in warps:
        options.append(candidate(warp))
        if options[-1][0] < 4:
            break
    crowding, grid = min(options, key=lambda option: option[0])
    for _ in range(_MOST_ZOOMS):
        if crowding < _CROWDED:
            break
        crowding, grid = candidate(_Zoom.of(spaced(grid.warp, _COARSE_STEPS), sample))
    return grid if crowding < _CROWDED else candidate(values.searchsorted)[1]
