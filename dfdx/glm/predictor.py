"""What predicting needs from a fit: a few vectors over the design's columns, and no rows.

`to_data` is part of the file format of a saved model, which every later release must open.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfdx.glm.basis import Basis
from dfdx.glm.design import Design
from dfdx.glm.separation import common_sign
from dfdx.kernels.arrays import Array, map_blocks

_MOST_ERROR = 1e-9


@dataclass(frozen=True)
class NullVectors:
    """Combinations of columns that are zero on the rows that were fitted, up to rounding."""

    centre: Array
    vectors: Array  # a column for each
    noise: Array  # of each: a value this small is zero,
    error: float  # and so is one that exceeds it by this share of the terms that cancel in it

    @staticmethod
    def of(basis: Basis, vectors: Array, least_error: float = 1e-13) -> "NullVectors":
        """`vectors` combine the centred columns. Their error is measured on the basis's rows."""
        own = basis.design
        typical = basis.norms / np.sqrt(max(own.height, 1))
        noise = 1e-12 * (typical @ np.abs(basis.uncentred(vectors)))
        draft = NullVectors(basis.centre.copy(), vectors.copy(), noise, 0.0)

        def worst(at: slice) -> Array:
            values, share = draft._measure(own, at)
            stray = np.abs(values).max(axis=0, where=share > _MOST_ERROR, initial=0)
            return np.append(stray, share.max(initial=0))

        seen = np.max(map_blocks(worst, own.height, own.block_rows), axis=0)
        error = max(least_error, min(100 * float(seen[-1]), _MOST_ERROR))
        return replace(draft, noise=np.maximum(noise, 10 * seen[:-1]), error=error)

    def separating(self, design: Design, is_event: Array) -> "NullVectors":
        """They separate these rows, so whatever moves one the wrong way is noise too."""

        def worst(at: slice) -> Array:
            return (self.along(design, at) * np.where(is_event[at], -1, 1)[:, None]).max(axis=0)

        seen = np.max(map_blocks(worst, design.height, design.block_rows), axis=0)
        return replace(self, noise=np.maximum(self.noise, 2 * seen))

    @np.errstate(all="ignore")
    def _measure(self, design: Design, at: slice) -> tuple[Array, Array]:
        block, rest = design.centred(at, self.centre)
        values, sizes = block.times(self.vectors).T - rest @ self.vectors, np.abs(self.vectors)
        block.dense = np.abs(block.dense, out=block.dense)
        block.sparse = None if block.sparse is None else abs(block.sparse)
        share = (np.abs(values) - self.noise) / (block.times(sizes).T + np.abs(rest) @ sizes)
        return values, np.nan_to_num(share, neginf=0)

    def along(self, design: Design, at: slice) -> Array:
        """Each of these rows along each vector, with rounding error set to zero."""
        values, share = self._measure(design, at)
        return np.where(share > self.error, values, 0)

    def coordinates(self, design: Design) -> Array:
        parts = map_blocks(lambda at: self.along(design, at), design.height, design.block_rows)
        return np.concatenate(parts)

    def signs(self, design: Design) -> Array:
        """The `common_sign` of each row's coordinates."""
        parts = map_blocks(
            lambda at: common_sign(self.along(design, at)), design.height, design.block_rows
        )
        return np.concatenate(parts)

    def to_data(self) -> dict[str, Any]:
        vectors = [
            {"columns": np.flatnonzero(v).tolist(), "weights": v[v != 0].tolist(), "noise": noise}
            for v, noise in zip(self.vectors.T, self.noise.tolist(), strict=True)
        ]
        return {"centre": self.centre.tolist(), "vectors": vectors, "error": self.error}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "NullVectors":
        vectors = np.zeros((len(data["centre"]), len(data["vectors"])))
        for column, vector in zip(vectors.T, data["vectors"], strict=True):
            column[vector["columns"]] = vector["weights"]
        noise = np.array([vector["noise"] for vector in data["vectors"]], float)
        return NullVectors(np.array(data["centre"], float), vectors, noise, float(data["error"]))


@dataclass(frozen=True)
class LinearPredictor:
    """(x - centre)'slopes, unless x leaves the span of the rows that have a finite fit."""

    centre: Array
    slopes: Array
    separating: NullVectors | None = None  # the edges of the cone of separating directions
    aliased: NullVectors | None = None
    steep: bool = False  # whether such large terms cancel that the order of adding them shows

    @staticmethod
    def plain(beta: Array) -> "LinearPredictor":
        """Of a full-rank, well-conditioned fit, on the design's own columns."""
        return LinearPredictor(np.zeros(len(beta)), np.array(beta, float))

    def __call__(self, design: Design) -> Array:
        """Log-odds without offset: ±inf along a separation, NaN where the data do not fix them."""

        def work(at: slice) -> Array:
            block, rest = design.centred(at, self.centre)
            times = block.times_in_order if self.steep else block.times
            eta = times(self.slopes) - rest @ self.slopes
            if self.aliased is not None:
                eta[self.aliased.along(design, at).any(axis=1)] = np.nan
            return eta

        eta = np.concatenate(map_blocks(work, design.height, design.block_rows))
        if self.separating is not None:
            sign = self.separating.signs(design)
            moved = (sign != 0) & ~np.isnan(eta)
            eta[moved] = sign[moved] * np.inf
        return eta

    def to_data(self) -> dict[str, Any]:
        """Dicts and lists of numbers. Vectors list only the columns that they use."""
        optional = {"separating": self.separating, "aliased": self.aliased}
        given = {name: part.to_data() for name, part in optional.items() if part is not None}
        steep = {"steep": True} if self.steep else {}
        return {"centre": self.centre.tolist(), "slopes": self.slopes.tolist(), **given, **steep}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "LinearPredictor":
        centre, slopes = np.array(data["centre"], float), np.array(data["slopes"], float)
        given = {n: NullVectors.from_data(data[n]) for n in ("separating", "aliased") if n in data}
        return LinearPredictor(centre, slopes, steep=bool(data.get("steep")), **given)

    def __reduce__(self) -> tuple[Any, ...]:
        return LinearPredictor.from_data, (self.to_data(),)
