"""Counts for each distinct row of some key columns: groups, covariate patterns or scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.errors import DfdxError, listing
from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import has_many_ties, number_rows
from dfdx.kernels.sums import sum_by
from dfdx.reading.audit import rows_changed
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows

Sums = Mapping[Label, Array | None]  # None stands for a one in every row


@dataclass
class Tally:
    """`sums` for each row of `keys`, which keep the user's own dtypes.

    A `distinct` one has each key once, in sorted order. A loose one merges only where that pays.
    """

    keys: Batch
    sums: dict[Label, Array]
    # Of a frame in memory: the batch, its rows that were counted, and the key of each.
    origin: tuple[Batch, Array | None, Array | None] | None = None

    def __len__(self) -> int:
        return self.keys.height

    @memo
    def columns(self) -> dict[Label, Column]:
        return self.keys.columns(list(self.keys.series))

    def at(self, rows: Array) -> "Tally":
        keys = self.keys.take(list(self.keys.series), rows)
        return Tally(keys, {name: term[rows] for name, term in self.sums.items()})

    @staticmethod
    def joined(parts: Sequence["Tally"]) -> "Tally":
        """End to end, with nothing merged."""
        keys = parts[0].keys.followed_by([part.keys for part in parts[1:]])
        return Tally(keys, {n: np.concatenate([p.sums[n] for p in parts]) for n in parts[0].sums})

    def is_unmerged(self, rows: Rows) -> bool:
        """Whether its rows are just these."""
        return self.origin is not None and self.origin[0] is rows.batch and self.origin[2] is None

    def locate(self, rows: Rows) -> Array:
        """For each of the rows, the position of its key."""
        if self.origin and self.origin[0] is rows.batch:
            _, kept, codes = self.origin
            codes = np.arange(len(self)) if codes is None else codes
            if kept is None or rows.kept is None:
                return codes if rows.kept is None else codes[rows.kept]
            return codes[np.searchsorted(kept, rows.kept)]
        own, codes = _count(rows.batch, rows.kept, self._key_columns(rows), {}, len(rows))
        return self.match(own.keys)[codes]

    def _key_columns(self, rows: Rows) -> list[Column]:
        return [rows.columns[name] for name in self.keys.series]

    def match(self, keys: Batch) -> Array:
        """The position here of each row of `keys`."""
        both = self.keys.followed_by([keys])
        codes, examples = number_rows([both.column(name) for name in both.series], both.height)
        position = np.full(len(examples), -1)
        position[codes[: len(self)]] = np.arange(len(self))
        found = position[codes[len(self) :]]
        if (found < 0).any():
            raise rows_changed()
        return found


def subject_sums(rows: Rows, grouped: bool) -> Sums:
    """Subjects, events, rows if they are `grouped`, and Σw and Σw² by outcome if weighted."""
    sums: dict[Label, Array | None] = {"n": rows.size, "events": rows.events}
    if grouped:
        sums["rows"] = rows.copies
    if rows.weight is not None:
        others = (1.0 if rows.size is None else rows.size) - rows.events
        for outcome, count in (("1", rows.events), ("0", others)):
            sums["w" + outcome] = count * rows.weight
            sums["ww" + outcome] = count * rows.weight**2
    return sums


def tally_rows(rows: Rows, names: Sequence[Label], sums: Sums, distinct: bool = True) -> Tally:
    columns = [rows.columns[name] for name in names]
    tally, codes = _count(rows.batch, rows.kept, columns, sums, len(rows), distinct)
    if rows.whole:
        tally.origin = rows.batch, rows.kept, codes
    return tally


def tally_batch(batch: Batch, names: Sequence[Label], sums: Sums, distinct: bool = True) -> Tally:
    return _count(batch, None, list(batch.columns(names).values()), sums, batch.height, distinct)[0]


def merge_tallies(
    parts: list[Tally], distinct: bool = True, size_limit: int | None = None
) -> Tally:
    every = Tally.joined(parts)
    return _within(
        size_limit, tally_batch(every.keys, list(every.keys.series), every.sums, distinct)
    )


def tally_subjects(reader: Reader, names: Sequence[Label], distinct: bool) -> Tally:
    """One pass: the subjects and events for each key."""
    limit, grouped = reader.size_limit, reader.roles.trials is not None
    # Batches merge loosely, so that keys which never repeat are sorted only once.
    tally = reader.fold(
        lambda rows: _within(
            limit, tally_rows(rows, names, subject_sums(rows, grouped), distinct and rows.whole)
        ),
        lambda parts: merge_tallies(parts, False, limit),
    )
    return merge_tallies([tally]) if distinct and tally.origin is None else tally


def _within(size_limit: int | None, tally: Tally) -> Tally:
    names = list(tally.keys.series)
    most = size_limit and size_limit // (len(names) + 2)
    if most and len(tally) > most and tally.origin is None:
        tally = merge_tallies([tally])
        if len(tally) > most:
            raise DfdxError(
                f"The columns {listing(names)} have more than {most:,} distinct rows, the limit "
                "that workers may send to the driver. Take a sample, or read fewer columns: "
                "scan and report read all that columns= and exclude= leave them."
            )
    return tally


def _count(
    batch: Batch,
    kept: Array | None,
    columns: Sequence[Column],
    sums: Sums,
    rows: int,
    distinct: bool = True,
) -> tuple[Tally, Array | None]:
    codes: Array | None = None
    examples: Array | slice = slice(None)
    if distinct or has_many_ties(columns, rows):
        codes, examples = number_rows(columns, rows)
    size = rows if isinstance(examples, slice) else len(examples)

    if codes is None or size == rows:
        ones = np.broadcast_to(1.0, size)
        totals = [ones if term is None else term[examples] for term in sums.values()]
    elif size == 1:
        totals = [np.array([rows if t is None else t.sum()], float) for t in sums.values()]
    else:
        totals = sum_by(codes, size, list(sums.values()))

    names = [column.name for column in columns]
    positions = examples if kept is None else kept[examples]
    if isinstance(positions, slice):
        picked = {name: batch.series[name] for name in names}
    else:
        picked = dict(batch.take(names, positions).series)
    for column in columns:
        if column.missing is not None:  # NaN and blank text become a plain null
            at = np.arange(rows) if isinstance(positions, slice) else positions
            picked[column.name] = batch.pick(
                column.name, np.where(column.missing[examples], -1, at)
            )
    keys = type(batch)(picked, size)
    tally = Tally(keys, dict(zip(sums, totals, strict=True)))
    if codes is None:
        tally.columns = {column.name: column for column in columns}
    return tally, codes
