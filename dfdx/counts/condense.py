"""Reduce any number of rows to a few points that bin exactly as the rows would, with no full sort.

Pass 1 finds the groups and samples the values. Pass 2 sums the rows in each cell of a grid, which
shows the "hot" cells: those that hold a cut or a group's extreme. Pass 3 fetches the rows of hot
cells. No cut lies between a cold cell and the next fetched value, so its sums join that value's.
If a stream's hot cells hold too many rows to fetch, further passes first split them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from dfdx.counts.moments import ScoredRows
from dfdx.counts.points import Points, sorting
from dfdx.counts.tally import Tally, merge_tallies, tally_rows
from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array, add_up, map_blocks, run_starts, spread_sample
from dfdx.kernels.column import Column, Label
from dfdx.kernels.grid import Grid, fit_grid
from dfdx.kernels.numbering import number_rows
from dfdx.kernels.quantiles import Quantiles
from dfdx.kernels.sums import Terms, sum_blocks_by, sum_by
from dfdx.reading.rows import Rows

T = TypeVar("T")
_SAMPLE = 1 << 14
_CACHED_CELLS = 1 << 17
_MOST_CELLS = 1 << 20
_MOST_FETCHED = 600_000
_MOST_SPLITS = 4


class Passes(Protocol):
    """A `Reader`, or a view of some of its rows."""

    rows: Rows | None

    def fold(
        self, kernel: Callable[[Rows], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T: ...


class Overview(NamedTuple):
    groups: Tally
    sample: Array
    rows: int
    example: Batch  # one of the user's values, if there are any rows


class _Plan(NamedTuple):
    """What a kernel needs to place a row in its cell."""

    score: Callable[[Rows], ScoredRows]
    groups: Tally
    grid: Grid
    # For each split so far: every cell's first part (0 if it was cold), and the number of parts.
    splits: tuple[tuple[Array, int], ...] = ()

    def cells(self, group: Array, value: Array) -> Array:
        cell = self.grid.locate(value)
        if len(self.groups) > 1:
            cell = cell + group * self.grid.cells
        if self.splits:
            along = self.grid.position(value) % 1
            for first, parts in self.splits:
                along, part = np.modf(along * parts)
                cell = first.take(cell)
                cell += (cell > 0) * np.minimum(part, parts - 1).astype(np.int32)
        return cell

    def place(self, rows: Rows) -> tuple[ScoredRows, Array]:
        several = len(self.groups) > 1
        group = self.groups.locate(rows) if several else np.broadcast_to(0, len(rows))
        return self.score(rows), group


def overview(reader: Passes, by: Sequence[Label], on: Label) -> Overview:
    def look(rows: Rows) -> Overview:
        sample = rows.columns[on].values[spread_sample(len(rows), _SAMPLE)]
        example = rows.batch.take([on], rows.positions(np.arange(min(len(rows), 1))))
        return Overview(tally_rows(rows, by, {"n": rows.size}), sample, len(rows), example)

    def merge(parts: list[Overview]) -> Overview:
        rows = sum(part.rows for part in parts)
        shares = [
            part.sample[spread_sample(len(part.sample), 1 + _SAMPLE * part.rows // rows)]
            for part in parts
            if part.rows
        ]
        groups = merge_tallies([part.groups for part in parts])
        example = max(parts, key=lambda part: part.rows).example
        return Overview(groups, np.concatenate(shares or [parts[0].sample]), rows, example)

    return reader.fold(look, merge)


def condense(
    reader: Passes,
    found: Overview,
    score: Callable[[Rows], ScoredRows],
    quantiles: Quantiles,
    edges: tuple[Array, Array] | None = None,
    few: Array | int = 0,
) -> tuple[Points, Array]:
    """Points for these quantile cuts, and for `edges` (groups, values), which become points too.

    Also says in which groups each distinct value is a point, as it is where they are `few`.
    """
    edges = edges or (np.empty(0, np.int64), np.empty(0))
    plan, groups = _Plan(score, found.groups, Grid()), len(found.groups)
    every = np.ones(groups, bool)
    if _is_discrete(found):
        return tally_values(reader, found, score).including(*edges), every
    bins = max(quantiles.counts(found.groups.sums["n"]).max(), len(edges[0]) // groups)
    if not (steps := _grid_steps(found, bins, streams=reader.rows is None)):
        return _fetch(reader, plan, every).including(*edges), every
    plan = plan._replace(grid=fit_grid(found.sample.astype(float), steps))
    return _through_grid(reader, plan, quantiles, edges, found.rows, few)


def _grid_steps(found: Overview, bins: int, streams: bool) -> int:
    """How fine a grid to use; 0 where fetching every row is no dearer."""
    groups = len(found.groups)
    # Finer cells leave less to sort, but cost more to fill once they outgrow the cache.
    steps = min(max(64 * bins, 4096), max(12 * bins, _CACHED_CELLS // groups))
    most_cells, least_steps = _MOST_CELLS, 2 * bins
    if streams:
        steps = max(steps, 3 * bins * found.rows // _MOST_FETCHED)
        most_cells, least_steps = _MOST_CELLS // 2, 4
    steps = min(steps, most_cells // groups, found.rows // groups)
    return int(steps) if found.rows >= 2 * _SAMPLE and steps >= least_steps else 0


def _through_grid(
    reader: Passes,
    plan: _Plan,
    quantiles: Quantiles,
    edges: tuple[Array, Array],
    rows: int,
    few: Array | int,
) -> tuple[Points, Array]:
    (edge_group, edge_value), groups = edges, len(plan.groups)
    subjects, streams = plan.groups.sums["n"], reader.rows is None
    group = np.repeat(np.arange(groups), plan.grid.cells)
    sole = np.tile(plan.grid.sole_values(), groups)
    sums = _sum_cells(reader, plan, len(group))
    complete = np.ones(groups, bool)
    while True:
        filled = np.flatnonzero(sums["n"] > 0)
        starts = run_starts(group[filled])
        cuts = quantiles.positions(sums["n"][filled], starts, subjects)
        complete &= np.diff(starts, append=len(filled)) <= few
        wanted = [
            filled[complete[group[filled]]],
            filled[np.concatenate([cuts, starts, starts - 1])],
            plan.cells(edge_group, edge_value),
        ]
        hot = np.sort(np.concatenate(wanted))
        hot = hot[run_starts(hot)]
        if plan.splits:  # rounding in weighted sums must not pick a cell that only carries sums
            hot = hot[hot % (plan.splits[-1][1] + 1) > 0]
        tied = ~np.isnan(sole[hot])  # a cell that can hold only one value is a point already
        load = sums["n"][hot[~tied]].sum() / sums["n"].sum() * rows
        if not streams or load < _MOST_FETCHED or len(plan.splits) == _MOST_SPLITS:
            break
        # Each hot cell becomes one that carries the cold sums before it, and then its parts.
        parts, carried = max(_MOST_CELLS // len(hot) - 1, 4), _sums_since(sums, hot, hot)
        first = np.zeros(len(group), np.int32)
        first[hot] = 1 + (parts + 1) * np.arange(len(hot))
        plan = plan._replace(splits=(*plan.splits, (first, parts)))
        group, sole = np.repeat(group[hot], parts + 1), np.repeat(sole[hot], parts + 1)
        sums = _sum_cells(reader, plan, len(group))
        for name, term in sums.items():
            term[:: parts + 1] = carried[name]

    fetched = np.zeros(len(group), bool)
    fetched[hot[~tied]] = True
    points = _fetch(reader, plan, fetched) if fetched.any() else Points.empty(list(sums))
    points = points.including(
        np.append(edge_group, group[hot[tied]]), np.append(edge_value, sole[hot[tied]])
    )
    following = np.searchsorted(plan.cells(points.group, points.value), hot)
    for name, since in _sums_since(sums, hot, hot[~tied]).items():
        np.add.at(points.sums[name], following, since)
    return points, complete


def _is_discrete(found: Overview) -> bool:
    """Whether the values are so few that counting each is cheaper than any grid."""
    counts = np.unique(found.sample, return_counts=True)[1]
    few = len(counts) * len(found.groups) < min(found.rows / 20, _MOST_FETCHED)
    return few and int((counts == 1).sum()) < len(found.sample) / 500


def tally_values(reader: Passes, found: Overview, score: Callable[[Rows], ScoredRows]) -> Points:
    """A point for each distinct value."""
    plan = _Plan(score, found.groups, Grid())

    def kernel(rows: Rows) -> Points:
        scored, group = plan.place(rows)
        keys = [group] * (len(plan.groups) > 1) + [scored.value]
        codes, examples = number_rows([Column("", "number", key) for key in keys], len(rows))
        if scored.on is None and scored.weight is None:  # p is the value, so counts give all sums
            n, events = sum_by(codes, len(examples), [scored.size, scored.events])
            sums = ScoredRows(scored.value[examples], events, n).moments()
        else:
            terms = scored.moments()
            sums = dict(zip(terms, sum_by(codes, len(examples), list(terms.values())), strict=True))
        return Points.of_sorted(group[examples], scored.value[examples], sums)

    return reader.fold(kernel, Points.merge)


def _sums_since(sums: dict[Label, Array], hot: Array, without: Array) -> dict[Label, Array]:
    """For each hot cell, the sums since the hot cell before. Clears the cells `without`."""
    for term in sums.values():
        term[without] = 0
    starts = np.append(0, hot[:-1] + 1)
    return {name: np.add.reduceat(term[: hot[-1] + 1], starts) for name, term in sums.items()}


def _sum_cells(reader: Passes, plan: _Plan, size: int) -> dict[Label, Array]:
    def kernel(rows: Rows) -> dict[Label, Array]:
        scored, group = plan.place(rows)

        def block(at: slice) -> tuple[Array, Terms]:
            part = scored.at(at)
            return plan.cells(group[at], part.value), list(part.moments().values())

        totals = sum_blocks_by(block, len(rows), size)
        return dict(zip(scored.at(slice(0)).moments(), totals, strict=True))

    def merge(parts: list[dict[Label, Array]]) -> dict[Label, Array]:
        return dict(zip(parts[0], add_up(list(part.values()) for part in parts), strict=True))

    return reader.fold(kernel, merge, grows=False)


def _fetch(reader: Passes, plan: _Plan, hot: Array) -> Points:
    def kernel(rows: Rows) -> Points:
        scored, group = plan.place(rows)

        def block(at: slice) -> tuple[Array, ScoredRows]:
            kept = np.flatnonzero(hot.take(plan.cells(group[at], scored.at(at).value)))
            return group[at][kept], scored.at(at).at(kept)

        groups, parts = zip(*map_blocks(block, len(rows)), strict=True)
        fetched = ScoredRows.joined(parts)
        kept_group = np.concatenate(groups)
        order = sorting(kept_group, fetched.value)
        fetched = fetched.at(order)
        return Points.of_sorted(kept_group[order], fetched.value, fetched.moments())

    return reader.fold(kernel, Points.merge)
