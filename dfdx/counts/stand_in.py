"""A few weighted values that have the same quantiles, where those matter, as a stream of many.

One pass finds the weight and the ends of each cell between some sampled values. If it matters
whether a cell's weight lies at its bottom or its top, the next pass fetches its values.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dfdx.counts.lots import Lot, Lots
from dfdx.kernels.arrays import Array

Values = Callable[[Lot], tuple[Array, Array]]  # to the weights, and the values
_EDGES = 8192
_HEAVY = 0.04  # of the weight: a cell with more might hide a value that counts as a spike


class _Cells(NamedTuple):
    n: Array
    low: Array
    high: Array

    @staticmethod
    def merge(parts: list["_Cells"]) -> "_Cells":
        n, low, high = zip(*parts, strict=True)
        return _Cells(np.sum(n, axis=0), np.min(low, axis=0), np.max(high, axis=0))

    def points(self, at_top: bool) -> tuple[Array, Array]:
        """At the top they include one more value, which shows a use of the distinct ones."""
        wide = np.flatnonzero(self.low < self.high)
        main, other = (self.high, self.low) if at_top else (self.low, self.high)
        low, high = self.low[wide[:at_top]], self.high[wide[:at_top]]
        extra = low + ((high - low) / 2).astype(low.dtype)
        x = np.concatenate([main, other[wide], extra])
        order = np.argsort(x)
        return np.append(self.n, np.zeros(len(x) - len(main)))[order], x[order]


def distinct(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    n, x = (np.concatenate(each) for each in zip(*parts, strict=True))
    values, codes = np.unique(x, return_inverse=True)
    return np.bincount(codes, n, len(values)), values


def stand_in(
    lots: Lots,
    values: Values,
    sample: Array,
    wanted: Callable[[Array, Array], Array],
    picks: bool = False,
) -> tuple[Array, Array]:
    """Weights and values from which `wanted` gives the same numbers as from all the rows.

    If it `picks` the next value after some number, the values around those are made exact too.
    """
    if len(edges := np.unique(sample)) > _EDGES:
        edges = np.sort(sample)[:: len(sample) // _EDGES + 1]
    edges = np.union1d(edges, np.array([0, 1], edges.dtype))

    def count(lot: Lot) -> _Cells:
        n, x = values(lot)
        cell = np.searchsorted(edges, x)
        cell += cell + (edges.take(cell, mode="clip") == x)  # an edge is a cell of its own
        size = 2 * len(edges) + 1
        ends = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
        low, high = np.full(size, ends.max, x.dtype), np.full(size, ends.min, x.dtype)
        np.minimum.at(low, cell, x)
        np.maximum.at(high, cell, x)
        return _Cells(np.bincount(cell, n, size), low, high)

    found = lots.fold(count, _Cells.merge)
    cells = _Cells(*(each[found.n > 0] for each in found))
    while (hot := _undecided(cells, wanted, picks)).any():
        cells = _opened(lots, values, cells, hot)
    return cells.points(at_top=False)


def _undecided(cells: _Cells, wanted: Callable[[Array, Array], Array], picks: bool) -> Array:
    wide = cells.low < cells.high
    hot = wide & (cells.n > _HEAVY * cells.n.sum())
    least, most = (wanted(*cells.points(at_top)) for at_top in (False, True))
    if least.shape != most.shape:
        return hot if hot.any() else wide
    differ = least != most
    for ends in zip(least[differ | picks], most[differ | picks], strict=True):
        hot |= wide & (cells.high >= min(ends)) & (cells.low <= max(ends))
    return wide if differ.any() and not hot.any() else hot


def _opened(lots: Lots, values: Values, cells: _Cells, hot: Array) -> _Cells:
    low, high = cells.low[hot], cells.high[hot]

    def fetch(lot: Lot) -> tuple[Array, Array]:
        n, x = values(lot)
        inside = np.searchsorted(low, x, "right") > np.searchsorted(high, x)
        return distinct([(n[inside], x[inside])])

    n, x = lots.fold(fetch, distinct)
    every = [np.append(old[~hot], new) for old, new in zip(cells, (n, x, x), strict=True)]
    order = np.argsort(every[1])
    return _Cells(*(each[order] for each in every))
