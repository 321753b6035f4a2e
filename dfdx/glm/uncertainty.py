"""The standard error of any log-odds or contrast, from plain data with no rows.

It is the length of a vector, on centred columns. A quadratic form in the covariance of the
coefficients would lose twice as many digits, which for an ill-conditioned design is all of them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.predictor import LinearPredictor, NullVectors
from dfdx.kernels.arrays import Array, map_blocks

_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Uncertainty:
    """|(x - centre)'root|, unless x leaves the span of the rows that have a finite fit."""

    centre: Array
    root: Array  # lower triangular
    undetermined: NullVectors | None = None

    @staticmethod
    def of(fit: Fit, sandwich: Array | None) -> "Uncertainty":
        basis = fit.basis
        root = basis.recipes[:, basis.kept] @ fit.working_root
        if sandwich is not None and np.isnan(sandwich).any():
            root = root * np.nan
        elif sandwich is not None:
            sizes, axes = np.linalg.eigh(sandwich[: basis.rank, : basis.rank])
            root = root @ (axes * np.sqrt(sizes.clip(0)))
        null = None
        if len(basis.dropped):
            null = NullVectors.of(basis, basis.recipes[:, basis.dropped], least_error=1e-9)
        triangle: Any = np.linalg.qr(root.T, mode="r")
        return Uncertainty(basis.centre.copy(), triangle.T, null)

    def __call__(self, design: Design) -> Array:
        def work(at: slice) -> Array:
            block, rest = design.centred(at, self.centre)
            se = np.linalg.norm(block.times(self.root) - (rest @ self.root)[:, None], axis=0)
            if self.undetermined is not None:
                se[self.undetermined.along(design, at).any(axis=1)] = np.nan
            return se

        size = min(design.block_rows, _BLOCK_VALUES // max(design.width, 1))
        return np.concatenate(map_blocks(work, design.height, size))

    def of_contrasts(self, contrasts: Array) -> Array:
        """Each row is a difference between rows of the design, or a sum of centred ones."""
        at_zero = Uncertainty(0 * self.centre, self.root, _uncentred(self.undetermined))
        return at_zero(_as_design(contrasts))

    def leaves_open(self, contrasts: Array) -> Array:
        """Whether the rows that have a finite fit fail to fix each."""
        if (null := _uncentred(self.undetermined)) is None:
            return np.zeros(len(contrasts), bool)
        return np.count_nonzero(null.coordinates(_as_design(contrasts)), axis=1) > 0

    def to_data(self) -> dict[str, Any]:
        """Part of the file format of a saved model, which every later release must open."""
        root = [row[: place + 1].tolist() for place, row in enumerate(self.root)]
        null = {} if self.undetermined is None else {"undetermined": self.undetermined.to_data()}
        return {"centre": self.centre.tolist(), "root": root, **null}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Uncertainty":
        root = np.zeros((len(data["root"]), max(map(len, data["root"]), default=0)))
        for row, saved in zip(root, data["root"], strict=True):
            row[: len(saved)] = saved
        null = NullVectors.from_data(data["undetermined"]) if "undetermined" in data else None
        return Uncertainty(np.array(data["centre"], float), root, null)


def log_odds_ratios(predictor: LinearPredictor, contrasts: Array) -> Array:
    """±inf along a separation, and NaN where the data do not fix them."""
    parts = _uncentred(predictor.separating), _uncentred(predictor.aliased)
    return LinearPredictor(0 * predictor.centre, predictor.slopes, *parts)(_as_design(contrasts))


def _uncentred(vectors: NullVectors | None) -> NullVectors | None:
    """The centre cancels in a difference."""
    return None if vectors is None else replace(vectors, centre=0 * vectors.centre)


def _as_design(rows: Array) -> Design:
    return Design([], [], [], len(rows)).beside(list(rows.T))
