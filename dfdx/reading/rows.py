"""A batch of the user's rows, checked and decoded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.reading.audit import Audit
from dfdx.reading.levels import note_spelling
from dfdx.reading.outcome import read_events
from dfdx.reading.values import as_counts, as_numbers, as_weights

Decoder: TypeAlias = Callable[[Column, Audit], Column]


@dataclass(frozen=True)
class Rows:
    """The usable rows of `batch`: complete, and standing for at least one subject."""

    batch: Batch
    kept: Array | None  # their positions in the batch; None if it is all of them
    events: Array
    size: Array | None  # subjects in each row; None if always one
    copies: Array | None  # identical rows that each stands for
    weight: Array | None
    columns: Mapping[Label, Column]
    gaps: Mapping[Label, Array]  # over the whole batch: where a required column is missing
    whole: bool  # whether the batch is the entire frame

    def __len__(self) -> int:
        return len(self.events)

    def where(self, rows: Array) -> "Rows":
        size, copies, weight = (
            a if a is None else a[rows] for a in (self.size, self.copies, self.weight)
        )
        columns = {name: column[rows] for name, column in self.columns.items()}
        chosen = self.positions(rows), self.events[rows], size, copies, weight, columns
        return Rows(self.batch, *chosen, self.gaps, self.whole)

    def positions(self, rows: Array) -> Array:
        return rows if self.kept is None else self.kept[rows]


@dataclass(frozen=True)
class Roles:
    """The role of each column. It holds no data, so it can be sent to workers."""

    outcome: Label  # None where it is not known, and then no row is an event
    event: object = None
    trials: Label | None = None
    freq: Label | None = None
    weights: Label | None = None
    required: Mapping[Label, Decoder | None] = field(default_factory=dict)
    optional: Mapping[Label, Decoder | None] = field(default_factory=dict)  # may be missing
    covariates: Sequence[Label] = ()  # of those, the ones in which text may stand for numbers
    numbers: Mapping[Label, type] = field(default_factory=dict)  # and in which it was found to

    @property
    def counting(self) -> list[Label]:
        return [n for n in (self.outcome, self.trials, self.freq, self.weights) if n is not None]

    @property
    def names(self) -> list[Label]:
        return list(dict.fromkeys([*self.counting, *self.required, *self.optional]))

    def decode(
        self, batch: Batch, whole: bool = False, shared: Sequence[Label] = ()
    ) -> tuple[Rows, Audit]:
        """`shared` are the columns of another reader, which get a checksum of their own."""
        raw = batch.columns(self.names)
        audit = Audit(names=tuple(raw), unsummed=raw if whole else None)
        audit.totals["rows"] = batch.height
        for names in () if whole else filter(None, [audit.names, shared]):
            audit.add_checksum(raw, names)

        # A row that is left out is not judged: it may be a note, or a line of totals.
        gaps = _gaps(raw[name] for name in [*self.counting, *self.required])
        kept = _rows_without(gaps.values())
        complete = {name: column if kept is None else column[kept] for name, column in raw.items()}
        for name in self.covariates:
            if name in self.numbers:
                complete[name] = _as_dtype(as_numbers(complete[name]), self.numbers[name])
            else:
                note_spelling(raw[name], complete[name], audit)
        counting = self._decode_counting(complete, audit)
        columns = {
            name: decoder(complete[name], audit) if decoder else complete[name]
            for name, decoder in {**self.optional, **self.required}.items()
        }
        for name, column in columns.items():
            # Keys are taken from the batch, so it must hold what the columns now say.
            if name in self.numbers or ("clipped", name) in audit.signs:
                batch = batch.with_numbers(_spread(column, kept, batch.height))
        events, size, copies, weight = self._count(*counting, audit=audit)

        late = _gaps([*filter(None, counting), *(columns[name] for name in self.required)])
        for name, gap in late.items():
            gaps[name] = gaps.get(name, np.zeros(batch.height, bool)).copy()
            gaps[name][slice(None) if kept is None else kept] = gap
        if gaps:
            audit.missing.update({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})
            audit.totals["incomplete"] = int(np.count_nonzero(reduce(np.logical_or, gaps.values())))
        if weight is not None:
            audit.totals["weightless"] = int(np.count_nonzero(weight == 0))
        empty = [count == 0 for count in (size, weight) if count is not None]
        if (usable := _rows_without([*late.values(), *empty])) is not None:
            kept, events = usable if kept is None else kept[usable], events[usable]
            size, copies, weight = (a if a is None else a[usable] for a in (size, copies, weight))
            columns = {name: column[usable] for name, column in columns.items()}
        audit.totals["subjects"] = len(events) if size is None else int(min(size.sum(), 1e30))
        return Rows(batch, kept, events, size, copies, weight, columns, gaps, whole), audit

    def _decode_counting(self, raw: Mapping[Label, Column], audit: Audit) -> list[Column | None]:
        def counts(name: Label | None, advice: str) -> Column | None:
            return None if name is None else as_counts(raw[name], audit, advice)

        events: Column | None
        if self.outcome is None:
            events = Column(None, "boolean", np.zeros(len(next(iter(raw.values())).values), bool))
        elif self.trials is None:
            events = read_events(raw[self.outcome], self.event, audit)
        else:
            events = counts(self.outcome, self._advice_on_events())
        return [
            events,
            counts(self.trials, "trials= must count subjects."),
            counts(self.freq, "freq= counts identical rows. For weights, use sampling_weights=."),
            None if self.weights is None else as_weights(raw[self.weights], audit),
        ]

    def _advice_on_events(self) -> str:
        return (
            f"With trials=, the outcome counts events. If it is a proportion, multiply it by "
            f"{self.trials!r}, and round that to whole numbers."
        )

    def _count(
        self, *counting: Column | None, audit: Audit
    ) -> tuple[Array, Array | None, Array | None, Array | None]:
        """Events, subjects, copies and weight of each row."""
        events, size, freq, weight = (
            None if column is None else _zero_where_missing(column) for column in counting
        )
        assert events is not None
        if size is not None and (trials := counting[1]):
            excess = events > size if trials.missing is None else (events > size) & ~trials.missing
            advice = "The outcome must count events out of those trials."
            audit.fault(self.outcome, excess, events, f"above {self.trials!r}", advice)
            events = np.minimum(events, size)
        if freq is not None:
            events, size = events * freq, freq if size is None else size * freq
        return events, size, freq, weight


def _gaps(columns: Iterable[Column]) -> dict[Label, Array]:
    return {column.name: column.missing for column in columns if column.missing is not None}


def _rows_without(masks: Iterable[Array]) -> Array | None:
    """The rows that no mask marks, or None if that is all of them."""
    marking = [mask for mask in masks if mask.any()]
    return np.flatnonzero(~reduce(np.logical_or, marking)) if marking else None


def _as_dtype(column: Column, dtype: type) -> Column:
    return replace(column, values=_zero_where_missing(column).astype(dtype))


def _spread(column: Column, kept: Array | None, height: int) -> Column:
    """A column of the kept rows, as one of all rows."""
    if kept is None:
        return column
    values, missing = np.zeros(height, column.values.dtype), np.ones(height, bool)
    values[kept], missing[kept] = column.values, False if column.missing is None else column.missing
    return replace(column, values=values, missing=missing)


def _zero_where_missing(column: Column) -> Array:
    return (
        column.values if column.missing is None else np.where(column.missing, False, column.values)
    )
