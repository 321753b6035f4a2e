"""Groups of items that lie end to end in an array. One group is no special case to the caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.kernels import arrays
from dfdx.kernels.arrays import Array
from dfdx.kernels.memo import memo


@dataclass(frozen=True)
class Groups:
    """Group g has the items `bounds[g]:bounds[g + 1]` along the last axis, and may be empty."""

    bounds: Array

    @staticmethod
    def of_sizes(sizes: Array | Sequence[int]) -> "Groups":
        return Groups(np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def height(self) -> int:
        return int(self.bounds[-1])

    @property
    def starts(self) -> Array:
        return self.bounds[:-1]

    @property
    def lasts(self) -> Array:
        return self.bounds[1:] - 1

    @memo
    def sizes(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    @memo
    def index(self) -> Array:
        """Each item's group."""
        return self.repeat(np.arange(len(self)))

    def places(self) -> Array:
        """Each item's place in its group."""
        places = np.arange(self.height)
        places -= self.broadcast(self.starts)
        return places

    def items(self, group: int) -> slice:
        return slice(int(self.bounds[group]), int(self.bounds[group + 1]))

    def repeat(self, values: Array) -> Array:
        """From a value for each group to one for each item."""
        return np.repeat(values, self.sizes, axis=-1)

    def broadcast(self, values: Array) -> Array:
        """The same, for arithmetic, where a lone group's value need not be repeated."""
        return values if len(self) == 1 else self.repeat(values)

    def among(self, items: Array) -> "Groups":
        """The groups of a rising selection of the items."""
        return Groups(np.searchsorted(items, self.bounds))

    def only(self, members: Array) -> tuple["Groups", Array | slice]:
        """A rising selection of the groups, and the positions of their items."""
        if len(members) == len(self):
            return self, slice(None)
        chosen = Groups.of_sizes(self.sizes[members])
        return chosen, chosen.places() + chosen.broadcast(self.starts[members])

    def runs(self, is_new: Array) -> Array:
        """Where runs begin, given whether each item but the first differs from the one before."""
        begins = np.append(True, is_new)[: self.height]
        begins[self.starts[self.sizes > 0]] = True
        return np.flatnonzero(begins)

    def _reduce(self, operation: np.ufunc, values: Array, empty: float) -> Array:
        if len(self) == 1:
            return operation.reduce(values, axis=-1, dtype=float, keepdims=True, initial=empty)
        filled = self.sizes > 0
        result = np.full((*values.shape[:-1], len(self)), empty)
        result[..., filled] = operation.reduceat(values, self.starts[filled], -1, dtype=float)
        return result

    def sum(self, values: Array) -> Array:
        if values.dtype == bool and len(self) == 1 == values.ndim:
            return np.array([float(np.count_nonzero(values))])
        return self._reduce(np.add, values, 0.0)

    def max(self, values: Array) -> Array:
        return self._reduce(np.maximum, values, -np.inf)

    def dot(self, left: Array, right: Array) -> Array:
        if len(self) == 1:
            return np.einsum("...i,...i->...", left, right, dtype=float)[..., None]
        return self.sum(left * right)

    def gram(self, rows: Array, weights: Array | None = None) -> Array:
        """XWX' of each group, for X with these rows."""
        weighted = rows if weights is None else rows * weights
        if len(self) == 1:
            return (weighted @ rows.T)[None]
        gram = np.empty((len(self), len(rows), len(rows)))
        for i, row in enumerate(weighted):
            gram[:, i, i:] = gram[:, i:, i] = self.sum(row * rows[i:]).T
        return gram

    def cumsum(self, values: Array) -> Array:
        running = values.astype(float)
        if len(self) > 1:
            # Taking each total back keeps the running sum, and so its rounding error, small.
            filled = self.sizes > 0
            running[..., self.starts[filled][1:]] -= self.sum(values)[..., filled][..., :-1]
        return np.cumsum(running, axis=-1, out=running)

    def search(self, values: Array, group: Array, wanted: Array) -> Array:
        """The first item of each `group` that is at least `wanted`; `values` rise in each."""
        if len(self) == 1:
            return np.searchsorted(values, wanted)
        found, ends = self.starts[group], self.bounds[1:][group]
        for power in reversed(range(int(self.sizes.max()).bit_length())):
            ahead = found + (1 << power)
            found += ((ahead <= ends) & (values.take(ahead - 1, mode="clip") < wanted)) << power
        return found

    def windows(self) -> list["Window"]:
        """The items in blocks that fit the cache. A group may span several."""
        found = []
        for at in arrays.blocks(self.height, arrays.BLOCK):
            first = int(np.searchsorted(self.bounds, at.start, side="right")) - 1 if at.start else 0
            last = len(self) if at.stop == self.height else np.searchsorted(self.bounds, at.stop)
            bounds = self.bounds[first : last + 1].clip(at.start, at.stop) - at.start
            found.append(Window(bounds, at, slice(first, int(last))))
        return found

    def totals(self, work: Callable[["Window"], Sequence[Array]]) -> Array:
        """Add up, on several threads, the sums that `work` gives for the groups of a window."""
        windows = self.windows()
        parts = arrays.in_threads(lambda window: np.array(work(window)), windows)
        totals = np.zeros((*parts[0].shape[:-1], len(self)))
        for window, part in zip(windows, parts, strict=True):
            totals[..., window.members] += part
        return totals


@dataclass(frozen=True)
class Window(Groups):
    """The items `at`, in as much of the groups `members` as lies there."""

    at: slice
    members: slice

    def of_groups(self, values: Array) -> Array:
        """From a value for each of all the groups, that of each item here, for arithmetic."""
        return self.broadcast(values[..., self.members])
