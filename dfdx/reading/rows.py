"""A batch of the user's rows, checked and decoded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

import numpy as np

from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.reading.audit import Audit
from dfdx.reading.outcome import read_events
from dfdx.reading.values import SWAPPED, as_counts, as_weights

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

    def positions(self, rows: Array) -> Array:
        return rows if self.kept is None else self.kept[rows]


@dataclass(frozen=True)
class Roles:
    """The role of each column. It holds no data, so it can be sent to workers."""

    outcome: Label
    event: object = None
    trials: Label | None = None
    freq: Label | None = None
    weights: Label | None = None
    required: Mapping[Label, Decoder | None] = field(default_factory=dict)
    optional: Mapping[Label, Decoder | None] = field(default_factory=dict)  # may be missing

    @property
    def counting(self) -> list[Label]:
        return [n for n in (self.outcome, self.trials, self.freq, self.weights) if n is not None]

    @property
    def names(self) -> list[Label]:
        return list(dict.fromkeys([*self.counting, *self.required, *self.optional]))

    def decode(self, batch: Batch, whole: bool = False) -> tuple[Rows, Audit]:
        audit = Audit()
        raw = batch.columns(self.names)
        counting = self._decode_counting(raw, audit)
        columns = {
            name: decoder(raw[name], audit) if decoder else raw[name]
            for name, decoder in {**self.optional, **self.required}.items()
        }
        needed = [*filter(None, counting), *(columns[name] for name in self.required)]
        gaps = {column.name: column.missing for column in needed if column.missing is not None}
        events, size, copies, weight = self._count(*counting, audit=audit)

        unusable = [count == 0 for count in (size, weight) if count is not None]
        audit.totals["rows"] = batch.height
        if gaps:
            unusable.append(reduce(np.logical_or, gaps.values()))
            audit.missing.update({name: int(gap.sum()) for name, gap in gaps.items()})
            audit.totals["incomplete"] = int(unusable[-1].sum())
        kept = None
        if any(mask.any() for mask in unusable):
            kept = np.flatnonzero(~reduce(np.logical_or, unusable))
            events = events[kept]
            size, copies, weight = (a if a is None else a[kept] for a in (size, copies, weight))
            columns = {name: column[kept] for name, column in columns.items()}
        audit.totals["subjects"] = len(events) if size is None else int(min(size.sum(), 1e30))
        if not whole:
            _add_checksums(audit, events, columns)
        return Rows(batch, kept, events, size, copies, weight, columns, gaps, whole), audit

    def _decode_counting(self, raw: Mapping[Label, Column], audit: Audit) -> list[Column | None]:
        def counts(name: Label | None, advice: str) -> Column | None:
            return None if name is None else as_counts(raw[name], audit, advice)

        return [
            read_events(raw[self.outcome], self.event, audit)
            if self.trials is None
            else counts(self.outcome, f"With trials=, the outcome counts events. {SWAPPED}"),
            counts(self.trials, "trials= must count subjects."),
            counts(self.freq, "freq= counts identical rows. For weights, use sampling_weights=."),
            None if self.weights is None else as_weights(raw[self.weights], audit),
        ]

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


def _zero_where_missing(column: Column) -> Array:
    return (
        column.values if column.missing is None else np.where(column.missing, False, column.values)
    )


def _add_checksums(audit: Audit, events: Array, columns: Mapping[Label, Column]) -> None:
    """Totals that do not depend on row order, and that change when the rows do."""
    audit.totals["events"] = int(min(events.sum(), 1e30))
    for name, column in columns.items():
        if not column.coded:
            bits = column.present().astype(float, copy=False).view(np.uint32)
            audit.totals["checksum", name] = int(bits.sum(dtype=np.uint64))
