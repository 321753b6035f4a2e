"""One pass that counts the patterns or, if they are too many to hold, draws a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dfdx import limits
from dfdx.counts.tally import Tally, merge_tallies, subject_sums, tally_batch, tally_rows
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.numbering import number_rows
from dfdx.reading.checksum import row_hashes
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows

_SAMPLE_ROWS = 1 << 18
_MARKS = 4096  # at the limit of patterns, which they then count to about 2%
_GLANCE = 1 << 16
_MOST_STRATA = 1 << 22


@dataclass(frozen=True)
class Sample:
    """Rows of every group, outcome and level, and the extremes of every number.

    A row is kept if its `draw` is below its `chance`, so a sample of samples is a sample too.
    """

    rows: Tally
    chance: Array
    draw: Array
    totals: Tally  # exact sums for each group

    @staticmethod
    def of(tally: Tally, by: Sequence[Label]) -> "Sample":
        """Of all these rows."""
        totals = tally_batch(tally.keys, by, tally.sums)
        draw = np.random.default_rng(len(tally)).random(len(tally))
        return Sample(tally, np.ones(len(tally)), draw, totals)

    @staticmethod
    def joined(parts: Sequence["Sample"]) -> "Sample":
        return Sample(
            Tally.joined([part.rows for part in parts]),
            np.concatenate([part.chance for part in parts]),
            np.concatenate([part.draw for part in parts]),
            merge_tallies([part.totals for part in parts]),
        )

    def weighted(self) -> Tally:
        """With sums that estimate those of all the rows."""
        return Tally(self.rows.keys, {n: term / self.chance for n, term in self.rows.sums.items()})

    def thinned(self, size: float) -> "Sample":
        columns, sums, by = self.rows.columns, self.rows.sums, list(self.totals.keys.series)
        if len(self.rows) <= size:
            return self
        mass = sums["w1"] + sums["w0"] if "w1" in sums else sums["n"]
        groups = number_rows([columns[name] for name in by], len(mass)).codes
        base, count = 2 * groups.astype(np.intp) + (sums["events"] > 0), 2 * len(self.totals)
        others = [column for name, column in columns.items() if name not in by]
        gaps = [Column("", "boolean", c.missing) for c in others if c.missing is not None]
        discrete = [c for c in [*others, *gaps] if count * _levels(c) <= _MOST_STRATA]
        represented, rate, sure = mass / self.chance, np.zeros(len(mass)), []
        for column in [None, *discrete]:
            stratum = base if column is None else base + count * _codes(column)
            room = size if column is None else size / 4 / len(discrete)
            totals = np.bincount(stratum, represented)
            np.maximum(rate, (room / np.count_nonzero(totals) / totals)[stratum], out=rate)
            example = np.zeros(len(totals), np.intp)
            example[stratum] = np.arange(len(mass))
            sure.append(example[totals > 0])
        sure += [np.array([c.values.argmin(), c.values.argmax()]) for c in others if not c.coded]
        chance, always = np.minimum(self.chance, rate * mass), np.concatenate(sure)
        chance[always] = self.chance[always]
        kept = np.flatnonzero(self.draw < chance)
        return Sample(self.rows.at(kept), chance[kept], self.draw[kept], self.totals)


def _levels(column: Column) -> float:
    if column.coded:
        return len(column.levels) if len(column.levels) <= limits.BINS else np.inf
    count = float(column.span[1]) - float(column.span[0]) + 1
    return count if column.values.dtype.kind != "f" and count <= limits.DESIGN_COLUMNS else np.inf


def _codes(column: Column) -> Array:
    """From 1, with 0 for a missing value."""
    codes = column.values.astype(np.intp)
    codes -= -1 if column.coded else np.asarray(column.span[0]).astype(np.intp) - 1
    return codes if column.missing is None else codes * ~column.missing


def _most_patterns(names: Sequence[Label]) -> int:
    return max(limits.PATTERN_VALUES // (len(names) + 2), 1)


def sample_size(names: Sequence[Label]) -> int:
    return min(_SAMPLE_ROWS, _most_patterns(names) // 4 + 1)


# A sample comes with its marks: the distinct hashes of the patterns, below a bound. They count the
# patterns alike for any order of the rows. None stands for rows that were lost: of too many groups.
_Part: TypeAlias = Tally | tuple[Sample, Array] | None


@dataclass
class _Counter:
    names: Sequence[Label]
    by: Sequence[Label]
    has_trials: bool
    size_limit: int | None
    is_distinct: bool
    # What this process has seen so far, which spares its later batches some work.
    has_given_up: bool = False
    sampled_rows: int = 0

    def __post_init__(self) -> None:
        self.most, self.size = _most_patterns(self.names), sample_size(self.names)

    def are_many(self, marks: Array) -> bool:
        return len(marks) > min(_MARKS, self.most)

    def marks(self, tally: Tally) -> Array:
        hashes = row_hashes(list(tally.columns.values()), len(tally))
        return np.unique(hashes[hashes < np.float64(2**32 * _MARKS / self.most)])

    def hardly_repeats(self, tally: Tally) -> bool:
        """Then all the batches most likely have too many patterns. If not, they are read again."""
        if len(tally) < _GLANCE:
            return False
        hashes = row_hashes([column[:_GLANCE] for column in tally.columns.values()], _GLANCE)
        # Among d equally common patterns, s rows repeat about s² / 2d times.
        return _GLANCE - len(np.unique(hashes)) < _GLANCE**2 / (2 * 4 * self.most) < _GLANCE / 2

    def count(self, rows: Rows) -> _Part:
        sums = subject_sums(rows, self.has_trials)
        tally = tally_rows(rows, self.names, sums, self.is_distinct and rows.whole)
        return tally if rows.whole else self.bounded(tally, len(tally) == len(rows))

    def bounded(self, tally: Tally, is_raw: bool) -> _Part:
        """`is_raw` if no rows were merged in it."""
        if self.has_given_up:
            return self.sampled(tally, np.empty(0, np.uint32))
        is_hasty = is_raw and self.hardly_repeats(tally)
        if is_hasty or len(tally) > 0.9 * self.most:  # fewer never have too many marks
            marks = self.marks(tally)
            if is_hasty or self.are_many(marks):
                return self.sampled(tally, marks) or merge_tallies([tally], False, self.size_limit)
        return merge_tallies([tally]) if len(tally) > 2 * self.most else tally

    def sampled(self, tally: Tally, marks: Array) -> tuple[Sample, Array] | None:
        sample = Sample.of(tally, self.by)
        if len(sample.totals) > limits.STREAMED_GROUPS:
            return None
        self.has_given_up |= self.are_many(marks)
        self.sampled_rows += max(len(tally), 1)
        share = np.clip(len(tally) / 16 / self.size, 0.25, 1)
        return sample.thinned(self.size * min(share, 2 * len(tally) / self.sampled_rows)), marks

    def merge(self, parts: list[_Part]) -> _Part:
        if len(tallies := [part for part in parts if isinstance(part, Tally)]) == len(parts):
            tally = merge_tallies(tallies, distinct=False)
            return self.bounded(tally, is_raw=tally.sums["n"].max(initial=0) == 1)
        every = [
            self.sampled(part, self.marks(part)) if isinstance(part, Tally) else part
            for part in parts
        ]
        if len(samples := [part for part in every if part is not None]) < len(parts):
            return None
        sample = Sample.joined([sample for sample, _ in samples])
        if len(sample.totals) > limits.STREAMED_GROUPS:
            return None
        marks = np.unique(np.concatenate([marks for _, marks in samples]))[: _MARKS + 1]
        self.has_given_up |= self.are_many(marks)
        return sample.thinned(self.size), marks


def tally_or_sample(
    reader: Reader, names: Sequence[Label], by: Sequence[Label], distinct: bool
) -> Tally | Sample | None:
    """A tally, unless a stream has too many patterns. None if it must be counted again."""
    has_trials = reader.roles.trials is not None
    counter = _Counter(names, by, has_trials, reader.size_limit, distinct)
    found = reader.fold(counter.count, counter.merge)
    if isinstance(found, Tally):
        return merge_tallies([found]) if distinct and found.origin is None else found
    return found[0] if found is not None and counter.are_many(found[1]) else None
