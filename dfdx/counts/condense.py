"""Reduce any number of rows to a few points that bin exactly as the rows would, with no full sort.

Pass 1 finds the groups and samples the values. Pass 2 counts the rows in each cell of a grid, which
shows the "hot" cells: those that hold a cut or a group's extreme. Pass 3 fetches the rows of hot
cells and sums the others. No cut lies between a cold cell and the next fetched value, so its sums
join that value's. If a stream's hot cells hold too many rows to fetch, further passes split them.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from dfdx.counts.grid_cells import Cells
from dfdx.counts.moments import ScoredRows
from dfdx.counts.points import Points
from dfdx.counts.tally import Tally, merge_tallies, tally_rows
from dfdx.frames.source import Batch
from dfdx.kernels.arrays import BLOCK, Array, map_columns, run_starts, spread_sample
from dfdx.kernels.column import Column, Label
from dfdx.kernels.grid import fit_grid
from dfdx.kernels.groups import Groups
from dfdx.kernels.numbering import has_many_ties, number_rows
from dfdx.kernels.ordering import sorting
from dfdx.kernels.quantiles import Quantiles
from dfdx.kernels.scratch import Scratch
from dfdx.kernels.sums import Terms, sum_blocks_by, sum_by
from dfdx.reading.rows import Rows

T = TypeVar("T")
_SAMPLE = 1 << 14
_CELLS_PER_ROW = 4  # that cost as much to count as one row does to fetch and sort
_SPARE_SHARE = 0.05  # of the rows: fetching them costs as much as giving ties their own cells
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
    """What a kernel needs to give a row its score and its group."""

    score: Callable[[Rows], ScoredRows]
    groups: Tally

    def place(self, rows: Rows) -> tuple[ScoredRows, Array]:
        several = len(self.groups) > 1
        group = self.groups.locate(rows) if several else np.broadcast_to(0, len(rows))
        return self.score(rows), group


def overview(reader: Passes, by: Sequence[Label], on: Label) -> Overview:
    def look(rows: Rows) -> Overview:
        sample = rows.columns[on].values[spread_sample(len(rows), _SAMPLE)]
        names = [on] if on in rows.batch.series else []  # a fitted value is none of the user's
        example = rows.batch.take(names, rows.positions(np.arange(min(len(rows), 1))))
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
    plan, groups = _Plan(score, found.groups), len(found.groups)
    every = np.ones(groups, bool)
    if _is_discrete(found):
        return tally_values(reader, found, score).including(*edges), every
    bins = max(quantiles.counts(found.groups.sums["n"]).max(), len(edges[0]) // groups)
    if not (steps := _grid_steps(found, bins, streams=reader.rows is None)):

        def fetch(rows: Rows) -> Points:
            return _points(*plan.place(rows))

        return reader.fold(fetch, Points.merge).including(*edges), every
    harmless = 0.0 if reader.rows is None else _SPARE_SHARE / max(bins, 1)  # no split parts a tie
    cells = Cells.of(fit_grid(found.sample.astype(float), steps, harmless), groups)
    return _through_grid(reader, plan, cells, quantiles, edges, found.rows, few)


def _grid_steps(found: Overview, bins: int, streams: bool) -> int:
    """How fine a grid to use; 0 where fetching every row is no dearer."""
    groups = len(found.groups)
    # Finer cells leave fewer rows to fetch, but each has a cost of its own.
    steps = int((_CELLS_PER_ROW * bins * found.rows / groups) ** 0.5)
    least_steps = 2 * bins
    if streams:
        steps, least_steps = max(steps, 3 * bins * found.rows // _MOST_FETCHED), 4
    steps = min(steps, _MOST_CELLS // groups, found.rows // groups)
    return int(steps) if found.rows >= 2 * _SAMPLE and steps >= least_steps else 0


def _through_grid(
    reader: Passes,
    plan: _Plan,
    cells: Cells,
    quantiles: Quantiles,
    edges: tuple[Array, Array],
    rows: int,
    few: Array | int,
) -> tuple[Points, Array]:
    (edge_group, edge_value), groups = edges, len(plan.groups)
    subjects, streams = plan.groups.sums["n"], reader.rows is None
    bounds, complete = np.arange(groups + 1) * cells.grid.cells, np.ones(groups, bool)
    sole = None
    while True:
        mass, known = _count_cells(reader, plan, cells)
        filled = np.flatnonzero(mass > 0)
        starts = np.searchsorted(filled, bounds[:-1])
        sizes = np.diff(starts, append=len(filled))
        cuts = quantiles.positions(mass[filled], starts, subjects)
        complete &= sizes <= few
        wanted = [
            filled[np.repeat(complete, sizes)],
            filled[np.concatenate([cuts, starts, starts - 1])],
            cells.locate(edge_group, edge_value),
        ]
        hot = np.sort(np.concatenate(wanted))
        hot = hot[run_starts(hot)]
        if sole is None:
            sole = cells.grid.sole_values(hot % cells.grid.cells)
        else:  # rounding in weighted sums must not pick a cell that only gathers cold ones
            width = cells.splits[-1][1] + 1
            hot = hot[hot % width > 0]
            sole = sole[hot // width]
        tied = ~np.isnan(sole)  # a cell that can hold only one value is a point already
        load = mass[hot[~tied]].sum() / mass.sum() * rows
        bounds = np.searchsorted(hot, bounds)
        if not streams or load < _MOST_FETCHED or len(cells.splits) == _MOST_SPLITS:
            break
        parts = max(_MOST_CELLS // len(hot) - 1, 4)
        cells, bounds = cells.split(hot, parts), bounds * (parts + 1)

    # The narrowest type, so that more of them stay in the cache.
    slots = cells.next_of(hot).astype(
        np.min_scalar_type(len(hot)) if len(hot) < 2**16 else np.int32, copy=False
    )
    slots[hot[~tied]] = len(hot)
    points, sums = _fetch_and_sum(reader, plan, cells if known is None else known, slots, len(hot))
    group = Groups(bounds).index
    points = points.including(np.append(edge_group, group[tied]), np.append(edge_value, sole[tied]))
    following = np.searchsorted(cells.locate(points.group, points.value), hot)
    for name, since in sums.items():
        np.add.at(points.sums[name], following, since[:-1])
    return points, complete


def _is_discrete(found: Overview) -> bool:
    """Whether the values are so few that counting each is cheaper than any grid."""
    counts = np.unique(found.sample, return_counts=True)[1]
    few = len(counts) * len(found.groups) < min(found.rows / 20, _MOST_FETCHED)
    return few and int((counts == 1).sum()) < len(found.sample) / 500


def tally_values(reader: Passes, found: Overview, score: Callable[[Rows], ScoredRows]) -> Points:
    """A point for each distinct value."""
    plan = _Plan(score, found.groups)
    return reader.fold(lambda rows: _tallied(*plan.place(rows)), Points.merge)


def _count_cells(reader: Passes, plan: _Plan, cells: Cells) -> tuple[Array, Array | None]:
    """The mass in each cell, and for a frame in memory the cell of each row."""

    def kernel(rows: Rows) -> tuple[Array, Array | None]:
        scored, group = plan.place(rows)
        cell = cells.locate(group, scored.unconverted)
        return sum_by(cell, cells.size, [scored.mass])[0], cell if rows.whole else None

    def merge(parts: list[tuple[Array, Array | None]]) -> tuple[Array, Array | None]:
        return reduce(add, (mass for mass, _ in parts)), None

    return reader.fold(kernel, merge, grows=False)


def _fetch_and_sum(
    reader: Passes, plan: _Plan, cells: Cells | Array, slots: Array, fetched: int
) -> tuple[Points, dict[Label, Array]]:
    """The rows whose cell has the slot `fetched`, which is the last, and the sums of each slot.

    `cells` may be those of the rows themselves.
    """

    def kernel(rows: Rows) -> tuple[Points, dict[Label, Array]]:
        (scored, group), scratch = plan.place(rows), Scratch()
        known = cells.locate(group, scored.unconverted) if isinstance(cells, Cells) else cells
        kept = {}

        def block(at: slice) -> tuple[Array, Terms]:
            part, slot = scored.at(at), _slots_of(known[at], slots, fetched, scratch)
            own = np.flatnonzero(slot == fetched)
            kept[at.start] = part.at(own), own + at.start
            return slot, list(part.moments(scratch).values())

        totals = sum_blocks_by(block, len(rows), fetched + 1)
        parts, places = zip(*(kept[start] for start in sorted(kept)), strict=True)
        at = np.concatenate(places)
        points = _points(
            ScoredRows.joined(parts), group[at] if group.strides[0] else group[: len(at)]
        )
        return points, dict(zip(points.sums, totals, strict=True))

    def merge(parts: list[tuple[Points, dict[Label, Array]]]) -> tuple[Points, dict[Label, Array]]:
        sums = {name: reduce(add, (own[name] for _, own in parts)) for name in parts[0][1]}
        return Points.merge([points for points, _ in parts]), sums

    return reader.fold(kernel, merge)


def _slots_of(cell: Array, slots: Array, fetched: int, scratch: Scratch) -> Array:
    found = scratch("slot", len(cell), slots.dtype)
    # Any other slot is one stretch of cells, in which a block of sorted rows usually lies.
    is_likely = len(cell) and slots[cell[0]] == slots[cell[-1]] != fetched
    if is_likely and slots[cell.min()] == slots[cell.max()] != fetched:
        found[:] = slots[cell[0]]
        return found
    return slots.take(scratch.cast("cell", cell, np.intp), out=found, mode="wrap")


def _points(scored: ScoredRows, group: Array) -> Points:
    if len(group) > BLOCK and has_many_ties(_keys(scored, group), len(group)):
        return _tallied(scored, group)
    order = sorting(group, scored.value)
    fields: list[Any] = map_columns(
        lambda f: f if f is None else f.take(order), [*scored, group], len(order)
    )
    scored = ScoredRows(*fields[:-1])
    return Points.of_sorted(fields[-1], scored.value, scored.moments())


def _keys(scored: ScoredRows, group: Array) -> list[Column]:
    keys = [scored.value] if group.strides == (0,) else [group, scored.value]
    return [Column("", "number", key) for key in keys]


def _tallied(scored: ScoredRows, group: Array) -> Points:
    """The same points, sooner where values repeat a lot."""
    codes, examples = number_rows(_keys(scored, group), len(group))
    if scored.on is None and scored.weight is None:  # p is the value, so counts give all sums
        n, events = sum_by(codes, len(examples), [scored.size, scored.events])
        sums = ScoredRows(scored.value[examples], events, n).moments()
    else:
        terms = scored.moments()
        sums = dict(zip(terms, sum_by(codes, len(examples), list(terms.values())), strict=True))
    return Points.of_sorted(group[examples], scored.value[examples], sums)
