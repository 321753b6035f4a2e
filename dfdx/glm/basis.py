"""Well-conditioned columns that span a design, and the design's aliased columns.

Normal equations square the condition number. So columns far from zero are centred, and a column
that nearly repeats earlier ones is replaced by its residual from them, computed on the rows. If
that residual is only rounding error, the column is aliased.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import scipy

from dfdx.errors import DfdxError
from dfdx.glm.block import Block
from dfdx.glm.design import Design
from dfdx.kernels.arrays import Array, map_blocks, spread_sample, sum_blocks
from dfdx.kernels.memo import memo
from dfdx.kernels.scratch import Scratch

T = TypeVar("T")
SAMPLE_ROWS = 1 << 15
# A column is well-conditioned if the earlier ones leave this share of its sum of squares.
_INDEPENDENT = 1e-5
# A residual is noise at this share of its own column, or of the values that cancelled in it.
_NOISE_OF_COLUMN = 1e-10
_NOISE_OF_TERMS = 2e-14
_MOST_ROUNDS = 50


@dataclass
class Basis:
    """Working column j is `(X - centre) @ recipes[:, kept[j]]`."""

    design: Design
    centre: Array
    recipes: Array  # unit upper triangular
    kept: Array
    norms: Array  # of the columns of X

    @staticmethod
    def of(design: Design) -> "Basis":
        """The design's own columns."""
        width = design.width
        return Basis(design, np.zeros(width), np.eye(width), np.arange(width), np.ones(width))

    @property
    def rank(self) -> int:
        return len(self.kept)

    @memo
    def dropped(self) -> Array:
        is_dropped = np.ones(self.design.width, bool)
        is_dropped[self.kept] = False
        return np.flatnonzero(is_dropped)

    @memo
    def combinations(self) -> Array:
        """The recipes in terms of X itself. Those of dropped columns span its null space."""
        return self.uncentred(self.recipes)

    def uncentred(self, vectors: Array) -> Array:
        """From combinations of the centred columns to those of X."""
        result = vectors.copy()
        if self.centre.any():
            result[self.design.intercept] -= self.centre @ vectors
        return result

    @memo
    def _mixed(self) -> Array:
        return np.count_nonzero(self.recipes[:, self.kept], axis=0) > 1

    def on(self, design: Design) -> "Basis":
        """The same columns for other rows, of a design that holds the same ones sparse."""
        return replace(self, design=design)

    def coefficients(self, working: Array) -> Array:
        """From working columns to those of X, with zero for the dropped ones."""
        return self.combinations[:, self.kept] @ working

    def working(self, beta: Array) -> Array:
        """Working coefficients with the same linear predictor as `beta`."""
        return np.linalg.solve(self.combinations, beta)[self.kept]

    def block_of(self, at: slice, scratch: Scratch | None = None) -> Block:
        block = self.design.centred(at, self.centre, scratch)[0]
        if self.rank == self.design.width and not self._mixed.any():
            return block
        place = np.full(self.design.width, -1)
        place[self.kept[~self._mixed]] = np.flatnonzero(~self._mixed)
        plain = place[block.dense_at] >= 0
        mixed = block.times(self.recipes[:, self.kept[self._mixed]])
        dense_at = np.concatenate([place[block.dense_at][plain], np.flatnonzero(self._mixed)])
        result = Block(np.concatenate([block.dense[plain], mixed]), dense_at, scratch=scratch)
        if block.sparse is not None and (stays := place[block.sparse_at] >= 0).any():
            # Entries of other columns are zeroed in place, which keeps the rows equally long.
            sparse, renumber = block.sparse, np.maximum(np.cumsum(stays) - 1, 0).astype(np.int32)
            stored = sparse.data * stays[sparse.indices], renumber[sparse.indices], sparse.indptr
            result.sparse = scipy.sparse.csr_array(stored, shape=(sparse.shape[0], stays.sum()))
            result.sparse_at = place[block.sparse_at][stays]
        return result

    @memo
    def _only_block(self) -> Block:
        return self.block_of(slice(0, self.design.height))

    def _on_blocks(self, work: Callable[[Block, slice], T]) -> Callable[[slice], T]:
        """Each block takes the memory of the one before, so `work` must keep no view of it."""
        if self.design.height <= self.design.block_rows:
            return lambda at: work(self._only_block, at)
        scratch = Scratch()
        return lambda at: work(self.block_of(at, scratch), at)

    def sum(self, work: Callable[[Block, slice], Sequence[Any]]) -> list[Any]:
        return sum_blocks(self._on_blocks(work), self.design.height, self.design.block_rows)

    def map(self, work: Callable[[Block, slice], Array]) -> Array:
        """Results for each block, joined along their last axis."""
        own = self._on_blocks(lambda block, at: np.require(work(block, at), requirements="O"))
        parts = map_blocks(own, self.design.height, self.design.block_rows)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def conditioned(self, weights: Array, beta: Array) -> tuple["Basis", Array, Array]:
        """Columns that are well-conditioned under these weights, `beta` on them, and their X'WX."""
        basis, gram = self, self.gram(weights)
        for _ in range(_MOST_ROUNDS):
            if (correction := _residual_recipes(gram)) is None:
                break
            basis, beta = basis.corrected(correction), np.linalg.solve(correction, beta)
            gram = basis.gram(weights)
        return basis, beta, gram

    def corrected(self, correction: Array) -> "Basis":
        recipes = self.recipes.copy()
        recipes[:, self.kept] = recipes[:, self.kept] @ correction
        return replace(self, recipes=recipes)

    def gram(self, weights: Array | None = None) -> Array:
        weights = np.broadcast_to(1.0, self.design.height) if weights is None else weights
        (gram,) = self.sum(lambda block, at: [block.gram(weights[at])])
        if not np.isfinite(gram).all():
            raise DfdxError("The design has values too large to compute with. Rescale them.")
        return gram


def find_basis(design: Design) -> Basis:
    width, height = design.width, design.height
    if height >= 2 * SAMPLE_ROWS:
        # Rows that already have full rank prove that all the rows do.
        sample = find_basis(design.take(spread_sample(height, SAMPLE_ROWS // 4)))
        if sample.rank == width and np.count_nonzero(sample.recipes) == width:
            return sample.on(design)

    basis = Basis.of(design)
    gram = basis.gram()
    norms = np.sqrt(gram.diagonal())
    if (ones := design.intercept) is not None and height:
        far = gram[ones] ** 2 > 0.9 * height * gram.diagonal()
        far[ones] = False
        if far.any():
            block = design.take(spread_sample(height, 256)).block(slice(0, min(height, 256)))
            centre = np.zeros(width)
            centre[block.dense_at] = np.sort(block.dense)[:, block.dense.shape[1] // 2]
            basis = replace(basis, centre=centre * far)
            gram = basis.gram()
    spread = np.sqrt(gram.diagonal())
    basis.norms = norms

    for _ in range(_MOST_ROUNDS):
        cancelled = norms @ np.abs(basis.combinations)
        noise = np.maximum(_NOISE_OF_COLUMN * spread, _NOISE_OF_TERMS * cancelled)[basis.kept]
        real = np.sqrt(gram.diagonal()) > noise
        basis = basis if real.all() else replace(basis, kept=basis.kept[real])
        if (correction := _residual_recipes(gram[real][:, real])) is None:
            is_rough = 0 < basis.rank < width and height < 2 * SAMPLE_ROWS
            return _refined(basis, gram[real][:, real]) if is_rough else basis
        basis = basis.corrected(correction)
        gram = basis.gram()
    raise DfdxError("The design is too ill-conditioned to fit. Centre or drop collinear terms.")


def _refined(basis: Basis, gram: Array) -> Basis:
    """With its null vectors regressed on earlier columns once more: few rows give rough ones."""
    design, recipes = basis.design, basis.recipes.copy()
    null = recipes[:, basis.dropped]
    (cross,) = basis.sum(
        lambda block, at: [block.totals(design.centred(at, basis.centre)[0].times(null))]
    )
    factor = np.linalg.cholesky(gram)
    earlier = np.linalg.solve(factor, cross) * (basis.kept[:, None] < basis.dropped)
    recipes[:, basis.dropped] -= recipes[:, basis.kept] @ np.linalg.solve(factor.T, earlier)
    return replace(basis, recipes=recipes)


def is_well_conditioned(gram: Array, share: float) -> bool:
    """Whether the earlier columns leave each column more than this share of its sum of squares."""
    factor, failed = scipy.linalg.lapack.dpotrf(gram, lower=True)
    return not failed and bool((factor.diagonal() ** 2 > share * gram.diagonal()).all())


def _residual_recipes(gram: Array) -> Array | None:
    """The identity, but with ill-conditioned columns less their projection on earlier sound ones.

    None if every column is sound.
    """
    size = len(gram)
    if not size:
        return None
    if is_well_conditioned(gram, _INDEPENDENT):
        return _chained_recipes(gram, scipy.linalg.lapack.dpotrf(gram)[0])
    factor, sound = np.zeros((size, size)), np.zeros(size, bool)
    for j in range(size):  # Cholesky, passing over the columns that would spoil it
        remainder = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        sound[j] = remainder[0] > _INDEPENDENT * gram[j, j]
        if sound[j]:
            factor[j:, j] = remainder / np.sqrt(remainder[0])
    if sound.all():  # rounding has made the two factors differ
        return _chained_recipes(gram, factor.T)
    recipes = np.eye(size)
    recipes[np.ix_(sound, ~sound)] = -scipy.linalg.solve_triangular(
        factor[np.ix_(sound, sound)], factor[np.ix_(~sound, sound)].T, trans="T", lower=True
    )
    return recipes


def _chained_recipes(gram: Array, upper: Array) -> Array | None:
    """Columns that each pass may together be singular. A residual then cancels huge terms."""
    inverse = scipy.linalg.lapack.dtrtri(upper)[0]
    cancels = gram.diagonal() @ inverse**2 > _INDEPENDENT**-2
    if not cancels.any():
        return None
    return np.where(cancels, inverse / inverse.diagonal(), np.eye(len(gram)))
