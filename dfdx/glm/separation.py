"""Exact separation, by linear programming (Konis 2007).

A direction b separates if x'b ≥ 0 for every event and x'b ≤ 0 for every non-event. Patterns that
have a finite fit of their own force x'b = 0, so b is sought only in their null space, and only
the few suspect patterns enter the programme. Their `coordinates` are those along that space.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array

_ZERO = 1e-8  # for margins of unit vectors
_ROUNDING = 1e-13


@dataclass
class Cone:
    """The directions b with `normals @ b` ≥ 0."""

    normals: Array
    binding: Array = field(default_factory=lambda: np.empty(0, np.intp))

    def furthest(self, objective: Array, box: float = 1, **section: Any) -> Array:
        """The b in the cone and the box that maximises `objective @ b`.

        Constraints join only once violated, so a million rows never reach the solver.
        """
        while True:
            rows = self.normals[self.binding]
            found = scipy.optimize.linprog(
                -objective,
                A_ub=-rows,
                b_ub=np.zeros(len(rows)),
                bounds=(-box, box),
                options={"primal_feasibility_tolerance": 1e-10},
                **section,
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

    def all_edges(self) -> Array | None:
        """A row for each, by Motzkin's double description; None if there are too many.

        A cone with as many walls as dimensions is cut by one violated wall after another.
        """
        size = self.normals.shape[1]
        triangle, order = scipy.linalg.qr(self.normals.T, mode="r", pivoting=True)
        if len(order) < size or abs(triangle[-1, size - 1]) < _ZERO:
            return None
        edges = _unit_rows(np.linalg.inv(self.normals[order[:size]]).T)
        on_wall, checked = 1 - np.eye(size), 0
        while checked < len(edges) <= size + limits.SEPARATION_EDGES:
            wall = self.normals[np.argmin(self.normals @ edges[checked])]
            side = edges @ wall
            side[np.abs(side) < 100 * _ROUNDING] = 0
            if side[checked] >= 0:
                checked += 1
                continue
            # Two edges span a face if no third lies on all the walls that they share.
            pairs = np.outer(side > 0, side < 0) & (on_wall @ on_wall.T >= size - 2)
            inner, outer = np.nonzero(pairs)
            shared = on_wall[inner] * on_wall[outer]
            face = (shared @ (1 - on_wall).T == 0).sum(axis=1) == 2
            cuts = side[inner, None] * edges[outer] - side[outer, None] * edges[inner]
            edges = np.vstack([edges[side >= 0], _unit_rows(cuts[face])])
            on_new = np.append(side[side >= 0] == 0, np.ones(face.sum()))
            on_wall = np.column_stack([np.vstack([on_wall[side >= 0], shared[face]]), on_new])
        return edges if size <= checked == len(edges) else None

    def extreme_edges(self, objectives: Array) -> Array:
        """The edges that go furthest for and against each objective, and a direction inside."""
        count, size = self.normals.shape
        # With a margin as the last variable, the best direction lies strictly inside the cone.
        margin = np.append(np.zeros(size), 1.0)
        inside = Cone(np.column_stack([self.normals, -np.ones(count)])).furthest(margin)[:-1]
        # Every edge crosses this plane, and within the box, since the normals are whitened.
        section = {"A_eq": self.normals.mean(axis=0)[None], "b_eq": [1]}
        edges = [self.furthest(row, count, **section) for row in (*objectives, *-objectives)]
        return _distinct(_unit_rows(np.array([inside, *edges])))


def find_separated(coordinates: Array, is_event: Array) -> Array:
    """Which suspects some direction fits perfectly."""
    normals = _whitened(np.where(is_event[:, None], coordinates, -coordinates))[0]
    separated = np.zeros(len(normals), bool)
    # A separated row constrains no later direction: enough of an earlier one puts it right.
    while len(remaining := np.flatnonzero(~separated & normals.any(axis=1))):
        rows = normals[remaining]
        gained = rows @ Cone(rows).furthest(_unit_rows(rows.sum(axis=0)[None])[0]) > _ZERO
        if not gained.any():
            break
        separated[remaining[gained]] = True
    return separated


def separating_edges(coordinates: Array, is_event: Array, coefficients: Array) -> Array:
    """A column for each edge of the cone of directions that separate these patterns.

    Of too many, those that decide the sign of each row of `coefficients` along the cone.
    """
    signed = np.where(is_event[:, None], coordinates, -coordinates)
    normals, whitener = _whitened(_distinct(_unit_rows(signed)))
    cone = Cone(normals)
    if (edges := cone.all_edges()) is None:
        edges = cone.extreme_edges(_distinct(_unit_rows(coefficients @ whitener)))
    edges = whitener @ edges.T
    return np.where(np.abs(edges) > _ROUNDING * np.abs(whitener).sum(axis=1)[:, None], edges, 0)


def common_sign(values: Array) -> Array:
    """Of each row: 1 or -1 if it has only that sign, 0 if it has neither, NaN if both."""
    rises, falls = values.max(axis=1, initial=0), -values.min(axis=1, initial=0)
    both = np.minimum(rises, falls) > _ZERO * np.maximum(rises, falls)
    return np.where(both, np.nan, np.sign(rises - falls))


def _whitened(rows: Array) -> tuple[Array, Array]:
    """Unit rows in coordinates that give every direction the same scale, and the change to them."""
    scale = np.abs(rows).max(axis=0)
    whitener = np.diag(1 / np.where(scale > 0, scale, 1))
    if rows.shape[0] >= rows.shape[1]:
        triangle: Any = np.linalg.qr(_unit_rows(rows @ whitener), mode="r")
        if np.abs(triangle.diagonal()).min() > _ROUNDING:
            whitener = whitener @ np.linalg.inv(triangle)
    return _unit_rows(rows @ whitener), whitener


def _distinct(rows: Array) -> Array:
    """The distinct rows, in an order that does not depend on the one given."""
    weights = np.random.default_rng(0).normal(size=rows.shape[1]) / np.abs(rows).max(axis=0)
    return rows[np.unique(rows @ np.nan_to_num(weights, posinf=0, neginf=0), return_index=True)[1]]


def _unit_rows(rows: Array) -> Array:
    size = np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.where(size > 0, size, 1)
