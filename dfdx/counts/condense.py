"""Reduce any number of rows to a few points that bin exactly as the rows would, with no full sort.

Pass 1 finds the groups and samples the values. Pass 2 counts the rows in each cell of a grid,
which shows the "hot" cells: those that hold a cut or a group's extreme. Pass 3 keeps the rows of
hot cells, and only sums the others. No cut lies between such a sum and the next kept value, so the
sum is added to that value.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dfdx.arrays import BLOCK, Array, add_up, run_starts, spread_sample, sum_blocks, sum_by
from dfdx.counts.grid import Grid, fit_grid
from dfdx.counts.moments import Scored
from dfdx.counts.points import Points, Quantiles
from dfdx.counts.reader import Reader
from dfdx.counts.rows import Rows
from dfdx.counts.tally import Tally, merge_tallies, tally_rows
from dfdx.frames.column import Label
from dfdx.frames.source import Batch

_SAMPLE = 1 << 14
_CELLS_PER_BIN = 128
_MOST_CELLS = 1 << 21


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
    steps = min(max(_CELLS_PER_BIN * bins, 4096), _MOST_CELLS // groups, found.rows // groups)
    if found.rows < 2 * _SAMPLE or steps < 2 * bins:
        plan, hot = _Plan(score, found.groups, Grid()), np.ones(groups, bool)
    else:
        plan = _Plan(score, found.groups, fit_grid(found.sample.astype(float), int(steps)))
        hot = _hot_cells(reader, plan, quantiles)
    hot[edge_group * plan.grid.cells + plan.grid.locate(edge_value)] = True
    return _resolve(reader, plan, hot, edge_group, edge_value)


def _hot_cells(reader: Reader, plan: _Plan, quantiles: Quantiles) -> Array:
    subjects = plan.groups.sums["n"]
    size = len(subjects) * plan.grid.cells

    def count(rows: Rows) -> list[Array]:
        scored, _, cells = plan.prepare(rows)
        return sum_blocks(
            lambda at: sum_by(cells(at), size, [scored.at(at).mass]), len(rows), 2 * BLOCK + size
        )

    (mass,) = reader.fold(count, add_up)
    filled = np.flatnonzero(mass > 0)
    starts = run_starts(filled // plan.grid.cells)
    cuts = quantiles.positions(mass[filled], starts, subjects)
    hot = np.zeros(size, bool)
    hot[filled[np.concatenate([cuts, starts, starts - 1])]] = True
    return hot


def _resolve(reader: Reader, plan: _Plan, hot: Array, edge_group: Array, edge: Array) -> Points:
    grid = plan.grid
    hot_cells = np.flatnonzero(hot)
    sole = grid.sole_values()[hot_cells % grid.cells]
    tied = ~np.isnan(sole)
    # Slot 2j sums the rows since hot cell j - 1; slot 2j + 1 marks the rows to keep in cell j.
    slots = np.repeat(
        np.arange(0, 2 * len(hot_cells) + 1, 2, dtype=np.int32),
        np.diff(hot_cells, prepend=-1, append=len(hot) - 1),
    )
    slots[hot_cells[~tied]] += 1
    size = 2 * len(hot_cells) + 1
    empty_group = np.concatenate([edge_group, hot_cells[tied] // grid.cells])
    empty_value = np.concatenate([edge, sole[tied]])

    def gather(rows: Rows) -> tuple[list[Array], Points]:
        scored, group, cells = plan.prepare(rows)

        def block(at: slice) -> list[object]:
            slot = slots.take(cells(at))
            terms = list(scored.at(at).moments().values())
            return [
                [np.flatnonzero((slot & 1).astype(bool)) + at.start],
                *sum_by(slot, size, terms),
            ]

        kept_rows, *totals = sum_blocks(block, len(rows), BLOCK + 2 * size)
        kept = np.concatenate(kept_rows)
        chosen = scored.at(kept)
        nothing = np.zeros(len(empty_group))
        sums = {
            name: np.concatenate([np.ones(len(kept)) if term is None else term, nothing])
            for name, term in chosen.moments().items()
        }
        values = np.concatenate([chosen.value, empty_value])
        return totals, Points.of(np.concatenate([group[kept], empty_group]), values, sums)

    totals, points = reader.fold(
        gather, lambda parts: (add_up(t for t, _ in parts), Points.merge([p for _, p in parts]))
    )
    following = np.searchsorted(points.group * grid.cells + grid.locate(points.value), hot_cells)
    for term, total in zip(points.sums.values(), totals, strict=True):
        np.add.at(term, following, total[:-1:2])
    return points
