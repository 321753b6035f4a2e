"""Room for the temporaries of a loop over blocks.

The allocator hands large arrays back to the system when they are freed. A loop that makes new ones
for each block then spends as long on page faults as on arithmetic.
"""

import threading

import numpy as np
from numpy.typing import DTypeLike

from dfdx.kernels.arrays import Array


class Scratch(threading.local):
    """Each thread has its own arrays, which last as long as this does."""

    def __init__(self) -> None:
        self._arrays: dict[object, Array] = {}

    def __call__(self, name: str, size: int, dtype: DTypeLike = float) -> Array:
        """An array that holds anything, and is valid until this name is next asked for."""
        found = self._arrays.get((name, dtype))
        if found is None or len(found) < size:
            found = self._arrays[name, dtype] = np.empty(size, dtype)
        return found[:size]

    def matrix(self, name: str, shape: tuple[int, ...]) -> Array:
        return self(name, shape[0] * shape[1]).reshape(shape)

    def cast(self, name: str, values: Array, dtype: DTypeLike) -> Array:
        if values.dtype == dtype and values.flags.c_contiguous:
            return values
        result = self(name, len(values), dtype)
        np.copyto(result, values, casting="unsafe")
        return result
