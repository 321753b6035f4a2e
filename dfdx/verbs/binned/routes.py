"""Bin the rows under one model, by whichever route suits the values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dfdx import limits
from dfdx.core.assessment import Assessment
from dfdx.core.counted import scorer
from dfdx.core.dependence import inflation_of_bins, score_points
from dfdx.core.streamed import RowFits
from dfdx.counts.bins import Bins, Cuts, bin_points, bin_rows
from dfdx.counts.condense import Overview, overview, tally_values
from dfdx.counts.grouped import Grouped
from dfdx.counts.moments import ScoredRows
from dfdx.counts.tally import Tally, merge_tallies, tally_rows
from dfdx.errors import DfdxError
from dfdx.frames.labels import as_ticks
from dfdx.frames.source import Batch, Source
from dfdx.kernels.arrays import Array, map_blocks
from dfdx.kernels.column import Label, number_column
from dfdx.kernels.grid import searcher
from dfdx.kernels.groups import Groups
from dfdx.reading.levels import question_numbers_as_text
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows
from dfdx.reading.values import as_finite
from dfdx.stats.dependence import Inflation
from dfdx.verbs.binned.calendar import calendar_bins, local_days

T = TypeVar("T")
_BLOCK = 1 << 16
_FITTED = ("dfdx", "fitted")  # no column of the user's has this name
Axis: TypeAlias = Literal["number", "time", "level"]
Scorer: TypeAlias = Callable[[Rows], ScoredRows]


class Binned(NamedTuple):
    bins: Bins  # the centre of a level's bin is its row in `values`
    keys: Batch  # of the groups
    values: Batch  # of `on`, in the user's dtype


def bin_model(assessment: Assessment, source: Source, on: Label, axis: Axis, cuts: Cuts) -> Binned:
    counted, by = assessment.counted, assessment.counted.request.by
    if assessment.is_streamed and on is None:
        scored = _WithFitted(counted.reader, RowFits.of(assessment.fits))
        seen = overview(scored, by, _FITTED)
        return Binned(
            bin_rows(scored, seen, _scoring(scorer(_FITTED)), cuts)[0], *[seen.groups.keys] * 2
        )
    if assessment.formula and on is None:
        # Fitted values are known for each pattern, so the rows need not be read again.
        points = score_points(assessment)
        return Binned(bin_points(points, cuts), assessment.keys, assessment.keys)
    score = _scorer(assessment)
    reader = counted.reader if on is None else counted.reader_with(source, {on: as_finite})
    if axis == "level":
        found = _of_levels(reader, by, on, score)
        if counted.is_first_warning(("numbers", on)):
            question_numbers_as_text(found.values.column(on), "to a categorical for levels")
        counted.review_levels([found.values.column(on)])
    elif on is None:
        seen = overview(reader, by, assessment.model)
        found = Binned(bin_rows(reader, seen, score, cuts)[0], seen.groups.keys, seen.example)
    else:
        found = _of_values(_Present(reader, by, on, score), axis, cuts)
    counted.review_groups(found.keys)
    fitted = ~np.isnan(found.bins.sums["expected"])  # false in a group that could not be fitted
    return found._replace(bins=found.bins.at(fitted))


def inflation(
    assessment: Assessment, source: Source, on: Label, axis: Axis, found: Binned
) -> Inflation | None:
    """Under clusters, a pass that finds each row's bin."""
    counted, bins, score = assessment.counted, found.bins, _scorer(assessment)
    if (clustering := counted.clustering) is None:
        return None
    every = Tally(clustering.clusters.keys, {})
    group = every.match(found.keys)[bins.group] if counted.request.by else bins.group
    groups, by = Groups.of_sizes(np.bincount(group, minlength=len(every))), counted.request.by
    levels, place = Tally(found.values, {}), np.full(found.values.height, -1)
    if axis == "level":
        place[bins.centre.astype(int)] = np.arange(len(bins.group))
    clusters, group_of = clustering.clusters.tally, clustering.clusters.groups.index

    def locate(rows: Rows) -> tuple[Array, Array]:
        p = score(rows).p.astype(float, copy=False)
        if axis == "level":
            return place[levels.locate(rows)], p
        value = p if on is None else rows.columns[on].values.astype(float)
        if on is not None and rows.columns[on].missing is not None:
            value[rows.columns[on].missing] = np.inf
        if by:
            own = group_of[clusters.locate(rows)]
            parts = map_blocks(
                lambda at: groups.search(bins.top, own[at], value[at]), len(p), _BLOCK
            )
        else:
            search = searcher(bins.top)
            parts = map_blocks(lambda at: search(value[at]), len(p), _BLOCK)
        return np.where(np.isnan(p), -1, np.concatenate(parts)), p

    reader = counted.reader if on is None else counted.reader_with(source, {on: as_finite})
    return inflation_of_bins(replace(clustering, reader=reader), locate, bins.sums, groups)


def _scorer(assessment: Assessment) -> Scorer:
    """Gives rows their probabilities. It may go to workers, so it refers to no frame."""
    if assessment.is_streamed:
        return _scoring(RowFits.of(assessment.fits))
    if not assessment.formula:
        return _scoring(scorer(assessment.model))
    tally, p = assessment.grouped.tally, assessment.p
    if assessment.counted.request.cluster:
        p = assessment.scores.p[assessment.scores.place]  # ties made exact
    fitted = assessment.grouped.on_tally(p)
    return _scoring(lambda rows: fitted[tally.locate(rows)])


def _scoring(p: Callable[[Rows], Array]) -> Scorer:
    return lambda rows: ScoredRows(p(rows), rows.events, rows.size, rows.weight)


def _without_limits(group: Array, centre: Array, sums: dict[Label, Array]) -> Bins:
    lower, upper, top = np.full((3, len(group)), [[np.nan], [np.nan], [np.inf]])
    return Bins(group, lower, centre, upper, top, sums)


def _of_levels(reader: Reader, by: Sequence[Label], on: Label, score: Scorer) -> Binned:
    names = list(dict.fromkeys([*by, on]))

    def checked(tally: Tally) -> Tally:
        if len(tally) > limits.BINS and len(tally.columns[on].used_codes()) > limits.BINS:
            raise DfdxError(
                f"on={on!r} has more levels than the limit of {limits.BINS:,} bins. "
                "Group them, or convert the column to numbers."
            )
        return tally

    tally = reader.fold(
        lambda rows: checked(tally_rows(rows, names, score(rows).moments())),
        lambda parts: checked(merge_tallies(parts)),
    )
    grouped = Grouped.of(tally, by)
    bins = _without_limits(grouped.groups.index, np.arange(len(tally)), tally.sums)
    return Binned(bins, grouped.keys, tally.keys)


@dataclass
class _WithFitted:
    """A reader of the rows that have a fitted value, which it adds as a column."""

    reader: Reader
    fitted: RowFits
    rows: Rows | None = None

    def fold(
        self, kernel: Callable[[Rows], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        fitted = self.fitted

        def run(rows: Rows) -> T:
            p = number_column(_FITTED, fitted(rows))
            rows = replace(rows, columns={**rows.columns, _FITTED: p})
            return kernel(_present(rows, _FITTED))

        return self.reader.fold(run, merge, grows)


class _Present:
    """A reader of the rows that have `on`. Its first pass also sums the others, by group."""

    def __init__(self, reader: Reader, by: Sequence[Label], on: Label, score: Scorer) -> None:
        self.reader, self.by, self.on, self.score = reader, by, on, score
        self.absent: Tally | None = None
        self.rows: Rows | None = None

    def fold(
        self, kernel: Callable[[Rows], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        if self.rows is not None:
            return kernel(self.rows)
        by, on, score, is_first = self.by, self.on, self.score, self.absent is None

        def run(rows: Rows) -> tuple[T, Any]:
            absent = rows.where(_gaps(rows, on))
            tally = tally_rows(absent, by, score(absent).moments()) if is_first else None
            return kernel(_present(rows, on)), tally

        def join(parts: list[tuple[T, Any]]) -> tuple[T, Any]:
            results, tallies = map(list, zip(*parts, strict=True))
            return merge(results), merge_tallies(tallies) if is_first else None

        result, absent = self.reader.fold(run, join, grows)
        self.absent = absent if is_first else self.absent
        self.rows = self.reader.rows and _present(self.reader.rows, on)
        return result


def _gaps(rows: Rows, on: Label) -> Array:
    return np.empty(0, int) if (gaps := rows.columns[on].missing) is None else np.flatnonzero(gaps)


def _present(rows: Rows, on: Label) -> Rows:
    return rows if (gaps := rows.columns[on].missing) is None else rows.where(np.flatnonzero(~gaps))


def _of_values(present: _Present, axis: Axis, cuts: Cuts) -> Binned:
    seen = overview(present, present.by, present.on)
    absent = present.absent
    assert absent is not None
    parts = [(_of_present(present, seen, axis, cuts), seen.groups.keys)] if seen.rows else []
    if not len(absent):
        return Binned(*parts[0], seen.example)
    last = _without_limits(np.arange(len(absent)), np.full(len(absent), np.nan), absent.sums)
    parts.append((last, absent.keys))
    every = merge_tallies([Tally(keys, {}) for _, keys in parts])
    bins = [replace(bins, group=every.match(keys)[bins.group]) for bins, keys in parts]
    return Binned(Bins.joined(bins), every.keys, seen.example)


def _of_present(present: _Present, seen: Overview, axis: Axis, cuts: Cuts) -> Bins:
    on, score, like = present.on, present.score, seen.example.column(present.on)
    if axis == "time" and cuts.edges is not None:
        cuts = replace(cuts, edges=as_ticks(cuts.edges, like))

    def by_value(rows: Rows) -> ScoredRows:
        return score(rows)._replace(on=rows.columns[on].values)

    def by_day(rows: Rows) -> ScoredRows:
        return score(rows)._replace(on=local_days(rows.columns[on]))

    if "M8" not in like.tick or cuts.edges is not None or cuts.bins or cuts.uniform:
        return bin_rows(present, seen, by_value, cuts)[0]
    days = tally_values(present, seen, by_day)
    calendar = calendar_bins(days, like)
    timed = np.bincount(days.group, days.value % 1) > 0
    if not timed.any():
        return calendar
    # Times of day matter where they are few, or all on one day.
    bins, few = bin_rows(present, seen, by_value, cuts)
    finer = timed & (few | (np.bincount(calendar.group) == 1))
    return Bins.joined([bins.at(finer[bins.group]), calendar.at(~finer[calendar.group])])
