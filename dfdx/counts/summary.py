"""The scores of a frame that is not in memory, in a summary of bounded size.

Up to `EXACT_SCORES` distinct scores, each is a cell. Past that, one pass pools those that share
their leading bits, keeping as many bits as leave `FIRST_CELLS` cells. That number depends only on
which scores there are, and not on their order. Further passes split the cells that are too coarse.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from dfdx.counts.coarseness import even_parts, parts_needed
from dfdx.counts.grouped import Grouped
from dfdx.counts.score_cells import ScoreCells
from dfdx.counts.splitting import Splitting, search
from dfdx.counts.tally import Tally, merge_tallies, subject_sums, tally_rows
from dfdx.kernels.arrays import Array, blocks, map_blocks, run_starts
from dfdx.kernels.column import Column, Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import has_many_ties
from dfdx.kernels.ordering import sorting
from dfdx.kernels.ordinals import ordinals, scores_of
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows
from dfdx.stats.scores import Scores, Spans

# A score for each row, or NaN to pass it over. It may run on a worker, so must not hold the frame.
Scorer: TypeAlias = Callable[[Rows], Array]

EXACT_SCORES = 1_000_000
FIRST_CELLS = 1 << 17
LOT_CELLS = 1 << 20
MOST_SPLITS = 5
_POOLED_ROWS = 1 << 21  # at a time


@dataclass(frozen=True)
class _Scoring:
    score: Scorer
    signed: bool
    has_trials: bool

    def cells(self, rows: Rows, group: Array, merges: bool = False) -> tuple[ScoreCells, np.dtype]:
        """One for each row that has a score, and the scores' dtype. It `merges` ties if many."""
        p = self.score(rows)
        plain = ScoreCells(group, p, p, subject_sums(rows, self.has_trials))
        if len(p) and np.isnan(p.min()):
            plain = plain[np.flatnonzero(~np.isnan(p))]
        # Rounded scores are numbered faster than their ordinals are.
        if merges and has_many_ties([Column("", "number", plain.low)], len(plain)):
            plain = plain.distinct()
        key = np.empty(len(plain), np.int64)

        def fill(at: slice) -> None:
            key[at] = ordinals(plain.low[at], self.signed)

        map_blocks(fill, len(key), 1 << 16)
        return replace(plain, low=key, high=key), p.dtype


def _group_of(keys: Tally, rows: Rows) -> Array:
    return keys.locate(rows) if len(keys) > 1 else np.broadcast_to(np.int32(0), len(rows))


@dataclass(kw_only=True)
class _CellTally(Tally):
    """Its keys are only those of each cell's group."""

    scoring: _Scoring
    group_keys: Tally
    groups: Groups
    high: Array

    def locate(self, rows: Rows) -> Array:
        """-1 for a row that has no score, or whose group has no cells."""
        group, p = _group_of(self.group_keys, rows), self.scoring.score(rows)
        kept = np.flatnonzero(~np.isnan(p) & (self.groups.sizes > 0)[group])
        found, key = np.full(len(rows), -1), ordinals(p[kept], self.scoring.signed)
        found[kept] = search(self.groups, self.high, group[kept], key)
        return found


@dataclass(frozen=True)
class Summary:
    """`scores` and `grouped` have the same items, which are the cells."""

    reader: Reader
    by: Sequence[Label]
    scoring: _Scoring
    group_keys: Tally  # of all the groups, with or without scores
    cells: ScoreCells
    spare_bits: int  # in the first pass
    dtype: np.dtype  # of the scores as given

    @memo
    def _groups(self) -> Groups:
        return Groups(np.searchsorted(self.cells.group, np.arange(len(self.group_keys) + 1)))

    @property
    def members(self) -> Array:
        """The groups that have any score, which are those of `scores` and `grouped`."""
        return np.flatnonzero(self._groups.sizes)

    @memo
    def grouped(self) -> Grouped:
        cells = self.cells
        tally = _CellTally(
            self.group_keys.keys.take(self.by, cells.group if self.by else np.arange(len(cells))),
            {name: cells.total(name) for name in cells.sums},
            scoring=self.scoring,
            group_keys=self.group_keys,
            groups=self._groups,
            high=cells.high,
        )
        return Grouped(tally, self.by, Groups(np.unique(self._groups.bounds)), slice(None))

    @memo
    def scores(self) -> Scores:
        cells, grouped, signed = self.cells, self.grouped, self.scoring.signed
        events, others, squares = grouped.weighted
        p, spans = scores_of(cells.low, signed), None
        if (is_wide := cells.low < cells.high).any():
            high = scores_of(cells.high, signed)
            mean, sd = np.array(cells.positions()) * np.where(is_wide, high - p, 0)
            spans = Spans(p, high, mean, sd)
            p = np.minimum(p + (events * mean[0] + others * mean[1]) / (events + others), high)
        counts = events, others, grouped.subjects, squares
        return Scores(grouped.groups, p, *counts, np.arange(len(p)), spans)

    def resolved(self, find: Callable[[Scores], Array]) -> "Summary":
        """With a single score in each of the cells that `find` picks. It mostly takes one pass."""
        summary = self
        while summary.scores.spans is not None:
            chosen = np.zeros(len(summary.cells), bool)
            chosen[find(summary.scores)] = True
            chosen &= summary.cells.low < summary.cells.high
            if not chosen.any():
                break
            summary = summary.split(even_parts(chosen))
        return summary

    @memo
    def refined(self) -> "Summary":
        summary = self
        for attempt in range(MOST_SPLITS if self.spare_bits else 0):
            parts = parts_needed(summary.cells, summary._groups, is_first=not attempt)
            if parts.max() < 2:
                break
            summary = summary.split(parts)
        return replace(summary)  # a copy, lest it refer to itself and outlive its use

    def lots(self) -> list[Array]:
        """Runs of the groups, whose refined cells are few enough to hold together."""
        if not self.spare_bits or len(self.members) == 1:
            return [self.members]
        parts = parts_needed(self.cells, self._groups, is_first=True).clip(1, self.cells.total("n"))
        lot = np.cumsum(self._groups.sum(parts)[self.members]) // LOT_CELLS
        return np.split(self.members, run_starts(lot)[1:])

    def only(self, members: Array) -> "Summary":
        """The other groups' rows are passed over."""
        return replace(self, cells=self.cells[self._groups.only(members)[1]])

    def split(self, parts: Array) -> "Summary":
        """One pass, which cuts each cell into at most about so many parts."""
        chosen, scoring, keys = np.flatnonzero(parts > 1), self.scoring, self.group_keys
        split = Splitting.of(self.cells[chosen], parts[chosen], len(keys), self.spare_bits)

        def kernel(rows: Rows) -> ScoreCells:
            group = _group_of(keys, rows)
            if not split.groups.sizes.all():
                kept = np.flatnonzero(split.groups.sizes[group])
                rows, group = rows.where(kept), group[kept]
            return split.parts_of(scoring.cells(rows, group)[0])

        # To merge each batch at once holds least, but is slow if each adds little.
        assert self.reader.audit is not None
        share = self.cells.total("n")[chosen].sum() / self.reader.audit.totals["subjects"]
        grows = self.reader.source.distributed or share < 1 / 8
        found = self.reader.fold(kernel, lambda each: ScoreCells.joined(each).pooled(), grows)
        cells = ScoreCells.joined([self.cells[np.flatnonzero(parts < 2)], split.in_groups(found)])
        return replace(self, cells=cells[sorting(cells.group, cells.low)])


class _Part(NamedTuple):
    cells: ScoreCells
    spare_bits: int
    dtype: np.dtype


class _Pooling:
    """The first pass for one scorer."""

    def __init__(self, scoring: _Scoring) -> None:
        self.scoring, self.exact, self.most = scoring, EXACT_SCORES, FIRST_CELLS
        # What some rows need, all need. So to remember it saves work, and changes no result.
        self.spare_bits = 0

    def count(self, rows: Rows, group: Array) -> _Part:
        cells, dtype = self.scoring.cells(rows, group, merges=not self.spare_bits)
        parts = [self._pooled(cells[at], 0, dtype) for at in blocks(len(cells), _POOLED_ROWS)]
        return self.merge(parts) if len(parts) > 1 else parts[0]

    def merge(self, parts: Sequence[_Part]) -> _Part:
        cells, spare, dtypes = zip(*parts, strict=True)
        return self._pooled(ScoreCells.joined(cells), max(spare), np.result_type(*dtypes))

    def _pooled(self, cells: ScoreCells, spare: int, dtype: np.dtype) -> _Part:
        spare = max(spare, self.spare_bits)
        cells = cells.pooled(cells.low >> spare) if spare else cells.distinct()
        if spare or (len(cells) > self.exact and len(run_starts(np.sort(cells.low))) > self.exact):
            if (needed := max(cells.spare_bits(self.most), 1)) > spare:
                cells, spare = cells.pooled(cells.low >> needed), needed
            self.spare_bits = spare
        return _Part(cells, spare, dtype)


def summarise(
    reader: Reader, by: Sequence[Label], scorers: Sequence[Scorer], signed: bool = False
) -> list[Summary]:
    """One for each scorer. If `signed`, the scores may be any numbers."""
    return [summary.refined for summary in outline(reader, by, scorers, signed)]


def outline(
    reader: Reader, by: Sequence[Label], scorers: Sequence[Scorer], signed: bool
) -> list[Summary]:
    """The first pass alone. It gives nothing if the frame turns out to be in memory."""
    has_trials = reader.roles.trials is not None
    poolings = [_Pooling(_Scoring(score, signed, has_trials)) for score in scorers]

    def kernel(rows: Rows) -> tuple[Tally, list[_Part]]:
        if rows.whole:
            return Tally(rows.batch, {}), []
        keys = tally_rows(replace(rows, whole=True), by, {})  # so that it remembers their places
        group = _group_of(keys, rows)
        return Tally(keys.keys, {}), [pooling.count(rows, group) for pooling in poolings]

    def merge(found: list[tuple[Tally, list[_Part]]]) -> tuple[Tally, list[_Part]]:
        keys = merge_tallies([own for own, _ in found])
        places = [keys.match(own.keys) for own, _ in found]

        def renumbered(part: _Part, place: Array) -> _Part:
            return part._replace(cells=replace(part.cells, group=place[part.cells.group]))

        each = zip(poolings, *(parts for _, parts in found), strict=True)
        return keys, [pooling.merge([*map(renumbered, own, places)]) for pooling, *own in each]

    keys, parts = reader.fold(kernel, merge)
    return [
        Summary(reader, by, pooling.scoring, keys, *part)
        for pooling, part in zip(poolings, parts, strict=False)
    ]
