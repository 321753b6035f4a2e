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
from dfdx.glm.sandwich import BLIND_SHARE, Sandwiches
from dfdx.kernels.arrays import Array, map_blocks

_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Uncertainty:
    """|(x - centre)'root|, unless x leaves the span of the rows that have a finite fit."""

    centre: Array
    root: Array  # lower triangular
    undetermined: NullVectors | None = None
    blind: Array | None = None  # the root of the model's variance that clusters cannot show

    @staticmethod
    def of(fit: Fit, sandwiches: Sandwiches | None, group: int) -> "Uncertainty":
        basis, blind = fit.basis, None
        root = basis.recipes[:, basis.kept] @ fit.working_root
        if sandwiches is not None and np.isnan(sandwiches.meat[group]).any():
            root = root * np.nan
        elif sandwiches is not None:
            if sandwiches.blind is not None and (flat := sandwiches.blind[group]).any():
                blind = root @ flat[: basis.rank, flat.any(axis=0)]
            sizes, axes = np.linalg.eigh(sandwiches.meat[group, : basis.rank, : basis.rank])
            root = root @ (axes * np.sqrt(sizes.clip(0)))
        null = None
        if len(basis.dropped):
            null = NullVectors.of(basis, basis.recipes[:, basis.dropped], least_error=1e-9)
        triangle: Any = np.linalg.qr(root.T, mode="r")
        return Uncertainty(basis.centre.copy(), triangle.T, null, blind)

    def __call__(self, design: Design) -> Array:
        def work(at: slice) -> Array:
            block, rest = design.centred(at, self.centre)

            def length(root: Array) -> Array:
                return np.linalg.norm(block.times(root) - (rest @ root)[:, None], axis=0)

            se = length(self.root)
            if self.blind is not None:
                se[length(self.blind) > BLIND_SHARE * se] = np.nan
            if self.undetermined is not None:
                se[self.undetermined.along(design, at).any(axis=1)] = np.nan
            return se

        size = min(design.block_rows, _BLOCK_VALUES // max(design.width, 1))
        return np.concatenate(map_blocks(work, design.height, size))

    def of_contrasts(self, contrasts: Array) -> Array:
        """Each row is a difference between rows of the design, or a sum of centred ones."""
        at_zero = replace(self, centre=0 * self.centre, undetermined=_uncentred(self.undetermined))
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
        blind = {} if self.blind is None else {"blind": self.blind.tolist()}
        return {"centre": self.centre.tolist(), "root": root, **null, **blind}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Uncertainty":
        root = np.zeros((len(data["root"]), max(map(len, data["root"]), default=0)))
        for row, saved in zip(root, data["root"], strict=True):
            row[: len(saved)] = saved
        null = NullVectors.from_data(data["undetermined"]) if "undetermined" in data else None
        blind = np.array(data["blind"], float) if "blind" in data else None
        return Uncertainty(np.array(data["centre"], float), root, null, blind)


def log_odds_ratios(predictor: LinearPredictor, contrasts: Array) -> Array:
    """±inf along a separation, and NaN where the data do not fix them."""
    parts = _uncentred(predictor.separating), _uncentred(predictor.aliased)
    return LinearPredictor(0 * predictor.centre, predictor.slopes, *parts)(_as_design(contrasts))


def _uncentred(vectors: NullVectors | None) -> NullVectors | None:
    """The centre cancels in a difference."""
    return None if vectors is None else replace(vectors, centre=0 * vectors.centre)


def _as_design(rows: Array) -> Design:
    return Design([], [], [], len(rows)).beside(list(rows.T))
