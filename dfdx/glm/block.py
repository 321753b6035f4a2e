"""Some rows of a design matrix, and the products that fitting needs.

Products with a small result use `np.dot`, since `@` would hold the interpreter lock for them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.scratch import Scratch


@dataclass
class Block:
    """X, with wide factors held sparse. `dense` has one row for each of its columns of X."""

    dense: Array
    dense_at: Array  # which columns of X these are
    sparse: Any = None  # a scipy CSR array, with a row for each row of X
    sparse_at: Any = None
    scratch: Scratch | None = None  # of the pass that this is one block of

    @property
    def width(self) -> int:
        return len(self.dense_at) + (0 if self.sparse is None else len(self.sparse_at))

    def _room(self) -> Array | None:
        return self.scratch.matrix("product", self.dense.shape) if self.scratch else None

    def times(self, beta: Array) -> Array:
        """Xβ; for a matrix, its transpose."""
        product = beta[self.dense_at].T @ self.dense
        return product if self.sparse is None else product + (self.sparse @ beta[self.sparse_at]).T

    def times_in_order(self, beta: Array) -> Array:
        """Xβ, rounded alike wherever a row stands in the block, which BLAS does not promise."""
        product = np.zeros(self.dense.shape[1])
        for slope, column in zip(beta[self.dense_at], self.dense, strict=True):
            product += slope * column
        return product if self.sparse is None else product + self.sparse @ beta[self.sparse_at]

    def totals(self, values: Array) -> Array:
        """X'r; for a matrix with a row for each r, a column for each."""
        result = np.empty((self.width, *values.shape[:-1]))
        result[self.dense_at] = np.dot(self.dense, values.T)
        if self.sparse is not None:
            result[self.sparse_at] = self.sparse.T @ values.T
        return result

    def grouped(self, weights: Any) -> Array:
        """WX, for a sparse W with a row of weights for each group."""
        result = np.empty((weights.shape[0], self.width))
        result[:, self.dense_at] = weights @ self.dense.T
        if self.sparse is not None:
            result[:, self.sparse_at] = (weights @ self.sparse).toarray()
        return result

    def gram(self, weights: Array) -> Array:
        """X'WX."""
        root = np.sqrt(weights)
        scaled = np.multiply(self.dense, root, out=self._room())
        result = np.empty((self.width, self.width))
        result[self.dense_at[:, None], self.dense_at] = np.dot(scaled, scaled.T)
        if self.sparse is not None:
            weighted = self.sparse.multiply(weights[:, None]).tocsr().T
            cross = weighted @ self.dense.T
            result[self.sparse_at[:, None], self.dense_at] = cross
            result[self.dense_at[:, None], self.sparse_at] = cross.T
            result[self.sparse_at[:, None], self.sparse_at] = (weighted @ self.sparse).toarray()
        return result

    def quadratic(self, matrix: Array) -> Array:
        """x'Mx for each row x, with M symmetric."""
        product = np.matmul(
            matrix[self.dense_at[:, None], self.dense_at], self.dense, out=self._room()
        )
        if self.sparse is None:
            return np.einsum("ij,ij->j", product, self.dense)
        product += 2 * (self.sparse @ matrix[self.sparse_at[:, None], self.dense_at]).T
        result = np.einsum("ij,ij->j", product, self.dense)
        # Every row has the same number of stored entries.
        at = self.sparse_at[self.sparse.indices.reshape(len(result), -1)].T
        values = self.sparse.data.reshape(len(result), -1).T
        for columns, entries in zip(at, values, strict=True):
            result += entries * (matrix[columns, at] * values).sum(axis=0)
        return result
