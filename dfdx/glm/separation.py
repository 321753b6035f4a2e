"""Exact separation.

A direction b separates if x'b ≥ 0 for every event and x'b ≤ 0 for every non-event (Konis 2007).
Patterns that have a finite fit of their own force x'b = 0, so b is sought only in their null space,
along which the few suspect patterns have `coordinates`. The directions form a cone,
`normals @ b` ≥ 0, which is explored by projecting on it: that has one answer, to full precision.
"""

import itertools
from typing import Any

import numpy as np
import scipy

from dfdx import limits
from dfdx.kernels.arrays import Array

_ZERO = 1e-8  # for margins of unit vectors
_ROUNDING = 1e-13
# Without a ridge, the rounding error between two opposite walls would be a third wall.
_RIDGES = (1e-11, 1e-9, 1e-7)
_WIDE_CONE = 500  # walls for each dimension; with more, hardly any new row is in doubt


def find_separated(coordinates: Array, is_event: Array) -> Array:
    """Which suspects some direction fits perfectly."""
    normals = _whitened(np.where(is_event[:, None], coordinates, -coordinates))[0]
    separated = np.zeros(len(normals), bool)
    # A separated row constrains no later direction: enough of an earlier one puts it right.
    while len(remaining := np.flatnonzero(~separated & normals.any(axis=1))):
        rows = normals[remaining]
        gained = rows @ _nearest(rows, _unit_rows(rows.sum(axis=0)[None])[0]) > _ZERO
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
    if (edges := _all_edges(normals)) is None:
        edges = _extreme_edges(normals, _distinct(_unit_rows(coefficients @ whitener)))
    # Rounding error is set to zero, so that the edge of one level names only that level.
    edges = np.where(np.abs(edges) > _ROUNDING, edges, 0).T
    result = whitener @ edges
    return np.where(np.abs(result) > _ROUNDING / 10 * (np.abs(whitener) @ np.abs(edges)), result, 0)


def shortest_directions(coordinates: Array, is_event: Array, wanted: Array) -> Array:
    """A column for each `wanted` pattern: the separating direction that moves it most for its size.

    The edges of a very thin cone are so long that their rounding error can hide a small move.
    """
    signed = np.where(is_event[:, None], coordinates, -coordinates)
    scale = np.abs(signed).max(axis=0, initial=np.finfo(float).tiny)
    normals = _unit_rows(signed / scale)
    return (np.array([_nearest(normals, row) for row in _distinct(normals[wanted])]) / scale).T


def common_sign(values: Array) -> Array:
    """Of each row: 1 or -1 if it has only that sign, 0 if it has neither, NaN if both."""
    rises, falls = values.max(axis=1, initial=0), -values.min(axis=1, initial=0)
    both = np.minimum(rises, falls) > _ZERO * np.maximum(rises, falls)
    return np.where(both, np.nan, np.sign(rises - falls))


def _nearest(normals: Array, target: Array) -> Array:
    """The direction in the cone nearest to `target`; zero if none points towards it.

    Constraints join only once violated, so a million rows never reach the solver.
    """
    binding = np.empty(0, np.intp)
    for rounds in itertools.count():
        direction = _projection(target, normals[binding])
        margins = normals @ direction
        slack = margins[binding] > 100 * _ZERO
        margins[binding] = 0
        violated = np.flatnonzero(margins < -10 * _ROUNDING)
        if not len(violated):
            break
        most = 20 + 4 * len(target)
        if len(violated) > most:
            violated = violated[np.argpartition(margins[violated], most)[:most]]
        # Slack walls only slow the solver, but in the end all stay, so that it cannot cycle.
        binding = np.append(binding[~slack] if rounds < 30 else binding, violated)
    return direction


def _all_edges(normals: Array) -> Array | None:
    """A row for each, by Motzkin's double description; None if there are too many.

    A cone with as many walls as dimensions is cut by one violated wall after another.
    """
    size = normals.shape[1]
    triangle, order = scipy.linalg.qr(normals.T, mode="r", pivoting=True)
    if len(order) < size or abs(triangle[-1, size - 1]) < _ZERO:
        return None
    edges = _unit_rows(np.linalg.inv(normals[order[:size]]).T)
    on_wall, checked = 1 - np.eye(size), 0
    while checked < len(edges) <= size + limits.SEPARATION_EDGES:
        wall = normals[np.argmin(normals @ edges[checked])]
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


def _extreme_edges(normals: Array, objectives: Array) -> Array:
    """The directions nearest to each objective and to its opposite, one inside, and some around."""
    count, size = normals.shape
    # With a margin as the last variable, the best direction lies strictly inside the cone.
    margin = np.append(np.zeros(size), 1.0)
    inside = _nearest(np.column_stack([normals, -np.ones(count)]), margin)[:-1]
    edges = [_nearest(normals, row) for row in (*objectives, *-objectives)]
    if count <= _WIDE_CONE * size and inside.any():
        spare = max(size + limits.SEPARATION_EDGES - len(edges) - 1, 0)
        around = np.random.default_rng(0).normal(size=(spare, size))
        around -= np.outer(around @ inside, inside) / (inside @ inside)
        edges += [_nearest(normals, row) for row in around]
    return _distinct(
        _unit_rows(np.array([edge for edge in (inside, *edges) if edge.any()] or [inside]))
    )


def _projection(target: Array, walls: Array) -> Array:
    """`target` plus the non-negative combination of `walls` that leaves least, as a unit vector."""
    if not len(walls):
        return target
    for ridge in _RIDGES:
        system = np.vstack([walls.T, ridge * np.eye(len(walls))])
        wanted = np.append(-target, np.zeros(len(walls)))
        weights = scipy.optimize.nnls(system, wanted, maxiter=100 * len(walls))[0]
        touched, rest = weights > 0, target + weights @ walls
        while True:
            # This refines the last digits. Walls that are nearly opposite leave others crossed.
            rest -= np.linalg.lstsq(walls[touched], walls[touched] @ rest, rcond=ridge)[0]
            if (size := np.abs(rest).max()) < 10 * ridge:
                return np.zeros(len(target))
            if not (crossed := walls @ rest < -_ZERO * size).any():
                return rest / size
            if touched[crossed].all():
                break
            touched |= crossed
    return np.zeros(len(target))


def _whitened(rows: Array) -> tuple[Array, Array]:
    """Unit rows in coordinates that give every direction the same scale, and the change to them."""
    scale = np.abs(rows).max(axis=0)
    whitener = np.diag(1 / np.where(scale > 0, scale, 1))
    if rows.shape[0] >= rows.shape[1]:
        triangle: Any = np.linalg.qr(_unit_rows(rows @ whitener), mode="r")
        triangle[np.abs(triangle) < _ROUNDING / 10 * np.abs(triangle).max(axis=0)] = 0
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
