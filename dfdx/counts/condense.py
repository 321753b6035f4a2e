"""Reduce any number of rows to a few points that bin exactly as the rows would, with no full sort.

Pass 1 finds the groups and samples the values. Pass 2 sums the rows in each cell of a grid, which
shows the "hot" cells: those that hold a cut or a group's extreme. Pass 3 fetches the rows of hot
cells. No cut lies between a cold cell and the next fetched value, so its sums join that value's.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dfdx.arrays import Array, map_blocks, run_starts, spread_sample
from dfdx.counts.grid import Grid, fit_grid
from dfdx.counts.moments import Scored
from dfdx.counts.points import Points, Quantiles, sorting
from dfdx.counts.reader import Reader
from dfdx.counts.rows import Rows
from dfdx.counts.sums import sum_blocks_by
from dfdx.counts.tally import Tally, merge_tallies, tally_rows
from dfdx.frames.column import Label
from dfdx.frames.source import Batch

_SAMPLE = 1 << 14
_CACHED_CELLS = 1 << 17
_MOST_CELLS = 1 << 20


class Survey(NamedTuple):
    groups: Tally
    sample: Array
    rows: int
    example: Batch  # one of the user's values, if there are any rows


class _Plan(NamedTuple):
    """What a kernel needs to place a row in its cell."""

    score: Callable[[Rows], Scored]
    groups: Tally
    grid: Grid

    def prepare(self, rows: Rows) -> tuple[Scored, Array, Callable[[slice], Array]]:
        scored, several = self.score(rows), len(self.groups) > 1
        group = self.groups.locate(rows) if several else np.broadcast_to(0, len(rows))

        def cells(at: slice) -> Array:
            cell = self.grid.locate(scored.at(at).value)
            return cell + group[at] * self.grid.cells if several else cell

        return scored, group, cells


def survey(reader: Reader, by: Sequence[Label], on: Label) -> Survey:
    def look(rows: Rows) -> Survey:
        sample = rows.columns[on].values[spread_sample(len(rows), _SAMPLE)]
        example = rows.batch.take([on], rows.positions(np.arange(min(len(rows), 1))))
        return Survey(tally_rows(rows, by, {"n": rows.size}), sample, len(rows), example)

    def merge(parts: list[Survey]) -> Survey:
        rows = sum(part.rows for part in parts)
        shares = [
            part.sample[spread_sample(len(part.sample), 1 + _SAMPLE * part.rows // rows)]
            for part in parts
            if part.rows
        ]
        groups = merge_tallies([part.groups for part in parts])
        example = max(parts, key=lambda part: part.rows).example
        return Survey(groups, np.concatenate(shares or [parts[0].sample]), rows, example)

    return reader.fold(look, merge)


def condense(
    reader: Reader,
    found: Survey,
    score: Callable[[Rows], Scored],
    quantiles: Quantiles,
    edges: tuple[Array, Array] | None = None,
) -> Points:
    """Points for these quantile cuts, and for `edges` (groups, values), which become points too."""
    subjects = found.groups.sums["n"]
    groups = len(subjects)
    edge_group, edge_value = edges or (np.empty(0, np.int64), np.empty(0))
    bins = max(quantiles.counts(subjects).max(), len(edge_group) // groups)
    # Finer cells leave less to sort, but cost more to fill once they outgrow the cache.
    steps = min(max(64 * bins, 4096), max(12 * bins, _CACHED_CELLS // groups))
    steps = min(steps, _MOST_CELLS // groups, found.rows // groups)
    if found.rows < 2 * _SAMPLE or steps < 2 * bins:
        points = _fetch(reader, _Plan(score, found.groups, Grid()), np.ones(groups, bool))
        return points.including(edge_group, edge_value)

    grid = fit_grid(found.sample.astype(float), int(steps))
    plan = _Plan(score, found.groups, grid)
    sums = _sum_cells(reader, plan)
    filled = np.flatnonzero(sums["n"] > 0)
    starts = run_starts(filled // grid.cells)
    cuts = quantiles.positions(sums["n"][filled], starts, subjects)
    hot = np.zeros(groups * grid.cells, bool)
    hot[filled[np.concatenate([cuts, starts, starts - 1])]] = True
    hot[edge_group * grid.cells + grid.locate(edge_value)] = True

    # A cell that can hold only one value is a point already.
    hot_cells = np.flatnonzero(hot)
    sole = grid.sole_values()[hot_cells % grid.cells]
    tied = ~np.isnan(sole)
    hot[hot_cells[tied]] = False
    points = _fetch(reader, plan, hot) if hot.any() else Points.empty(list(sums))
    points = points.including(
        np.append(edge_group, hot_cells[tied] // grid.cells), np.append(edge_value, sole[tied])
    )
    following = np.searchsorted(points.group * grid.cells + grid.locate(points.value), hot_cells)
    for name, term in sums.items():
        term[hot] = 0
        since = np.add.reduceat(term[: hot_cells[-1] + 1], np.append(0, hot_cells[:-1] + 1))
        np.add.at(points.sums[name], following, since)
    return points


def _sum_cells(reader: Reader, plan: _Plan) -> dict[Label, Array]:
    size = len(plan.groups) * plan.grid.cells

    def kernel(rows: Rows) -> dict[Label, Array]:
        scored, _, cells = plan.prepare(rows)

        totals = sum_blocks_by(
            lambda at: (cells(at), list(scored.at(at).moments().values())), len(rows), size
        )
        return dict(zip(scored.at(slice(0)).moments(), totals, strict=True))

    return reader.fold(kernel, lambda parts: {n: sum(part[n] for part in parts) for n in parts[0]})


def _fetch(reader: Reader, plan: _Plan, hot: Array) -> Points:
    def kernel(rows: Rows) -> Points:
        scored, group, cells = plan.prepare(rows)

        def block(at: slice) -> tuple[Array, Scored]:
            kept = np.flatnonzero(hot.take(cells(at)))
            return group[at][kept], scored.at(at).at(kept)

        groups, parts = zip(*map_blocks(block, len(rows)), strict=True)
        fetched = Scored(
            *(a[0] if a[0] is None else np.concatenate(a) for a in zip(*parts, strict=True))
        )
        kept_group = np.concatenate(groups)
        order = sorting(kept_group, fetched.value)
        fetched = fetched.at(order)
        return Points.of_sorted(kept_group[order], fetched.value, fetched.moments())

    return reader.fold(kernel, Points.merge)
