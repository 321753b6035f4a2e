"""Exact separation, by linear programming (Konis 2007).

A direction b separates if x'b ≥ 0 for every event and x'b ≤ 0 for every non-event. Patterns that
have a finite fit of their own force x'b = 0, so b is sought only in their null space, and only
the few suspect patterns enter the programme.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from dfdx.errors import DfdxError
from dfdx.glm.basis import Basis
from dfdx.glm.design import Design
from dfdx.kernels.arrays import Array, map_blocks

_ZERO = 1e-8  # for margins of unit vectors


@dataclass
class Cone:
    """The directions b with `normals @ b` ≥ 0."""

    normals: Array
    binding: Array = field(default_factory=lambda: np.empty(0, np.intp))

    def furthest(self, objective: Array) -> Array:
        """The b in the cone and the unit box that maximises `objective @ b`.

        Constraints join only once violated, so a million rows never reach the solver.
        """
        while True:
            rows = self.normals[self.binding]
            found = scipy.optimize.linprog(
                -objective,
                A_ub=-rows if len(rows) else None,
                b_ub=np.zeros(len(rows)) if len(rows) else None,
                bounds=(-1, 1),
                options={"primal_feasibility_tolerance": 1e-10},
            )
            if not found.success:
                raise DfdxError(f"The test for separation failed ({found.message}).")
            margins = self.normals @ found.x
            margins[self.binding] = 0
            violated = np.flatnonzero(margins < -_ZERO / 10)
            if not len(violated):
                return found.x
            most = 200 + 4 * len(objective)
            if len(violated) > most:
                violated = violated[np.argpartition(margins[violated], most)[:most]]
            self.binding = np.append(self.binding, violated)


@dataclass
class Directions:
    """The separating directions, in the coordinates of `null_coordinates`."""

    whitener: Array
    cone: Cone

    def signs(self, vectors: Array) -> Array:
        """For each row z: 1 or -1 if z'b has that sign for every direction b, 0 if it is always
        zero, and NaN if it takes both signs.
        """
        units = _unit_rows(vectors @ self.whitener)
        normals = self.cone.normals
        if len(normals) == len(self.whitener):
            # As with levels that lack an outcome: the cone's edges are the inverse's columns.
            along = _unit_rows(units @ np.linalg.inv(normals))
            rises, falls = (along > _ZERO).any(axis=1), (along < -_ZERO).any(axis=1)
            return np.where(rises & falls, np.nan, rises.astype(float) - falls)
        # With a margin as the last variable, the best direction lies strictly inside the cone.
        margin = np.append(np.zeros(len(self.whitener)), 1.0)
        inside = Cone(np.column_stack([normals, -np.ones(len(normals))])).furthest(margin)[:-1]
        signs = np.sign(units @ inside)
        signs[(signs == 0) & units.any(axis=1)] = np.nan
        for i in range(len(units)):
            if abs(signs[i]) == 1:
                counter = self.cone.furthest(-signs[i] * units[i])
                # One direction may refute many rows.
                signs[signs * (units @ counter) < -_ZERO] = np.nan
        return signs


def null_coordinates(basis: Basis, free: Array, design: Design, least: float = 1e-13) -> Array:
    """Each row of `design` along the null vectors of `basis`, with rounding error set to zero.

    That error is measured on the basis's own rows, as a share of the terms that cancel there.
    """
    recipes = basis.recipes[:, free]
    typical = basis.norms / np.sqrt(max(basis.design.height, 1))
    noise = 1e-12 * (typical @ np.abs(basis.combinations[:, free]))

    def along(rows: Basis, at: slice) -> tuple[Array, Array]:
        block = rows.centred(at)
        values = block.times(recipes).T
        block.dense = np.abs(block.dense, out=block.dense)
        block.sparse = None if block.sparse is None else abs(block.sparse)
        share = (np.abs(values) - noise) / block.times(np.abs(recipes)).T
        return values, np.nan_to_num(share, neginf=0)

    own = map_blocks(
        lambda at: along(basis, at)[1].max(initial=0), basis.design.height, design.block_rows
    )
    error = max(least, min(100 * max(own), 1e-9))

    def work(at: slice) -> Array:
        values, share = along(basis.on(design), at)
        return np.where(share > error, values, 0)

    return np.concatenate(map_blocks(work, design.height, design.block_rows))


def find_separated(coordinates: Array, is_event: Array) -> Array:
    """Which suspects some direction fits perfectly."""
    normals = _normals(coordinates, is_event)[0]
    separated = np.zeros(len(normals), bool)
    # A separated row constrains no later direction: enough of an earlier one puts it right.
    while len(remaining := np.flatnonzero(~separated & normals.any(axis=1))):
        rows = normals[remaining]
        gained = rows @ Cone(rows).furthest(_unit_rows(rows.sum(axis=0)[None])[0]) > _ZERO
        if not gained.any():
            break
        separated[remaining[gained]] = True
    return separated


def describe_directions(coordinates: Array, is_event: Array) -> Directions:
    normals, whitener = _normals(coordinates, is_event)
    fingerprint = normals @ np.random.default_rng(0).normal(size=normals.shape[1])
    distinct = np.unique(fingerprint.round(12), return_index=True)[1]
    return Directions(whitener, Cone(normals[distinct]))


def _normals(coordinates: Array, is_event: Array) -> tuple[Array, Array]:
    """Unit constraint rows, in coordinates that give every direction the same scale."""
    signed = np.where(is_event[:, None], coordinates, -coordinates)
    scale = np.abs(signed).max(axis=0)
    whitener = np.diag(1 / np.where(scale > 0, scale, 1))
    if signed.shape[0] >= signed.shape[1]:
        triangle: Any = np.linalg.qr(_unit_rows(signed @ whitener), mode="r")
        if np.abs(triangle.diagonal()).min() > 1e-13:
            whitener = whitener @ np.linalg.inv(triangle)
    return _unit_rows(signed @ whitener), whitener


def _unit_rows(rows: Array) -> Array:
    size = np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.where(size > 0, size, 1)
