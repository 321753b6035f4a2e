"""A verb's result, read back from any kind of frame for a chart or a report."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.frames import open_source
from dfdx.frames.labels import labels
from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Kind, Label


class Tidy:
    def __init__(self, frame: object, keys: Sequence[Label] | None = None) -> None:
        self.keys = keys  # its `by` columns and `model`, if they are known
        self.source = open_source(frame)
        self.names = list(self.source.names)
        self._batch: Batch | None = None
        self._columns: dict[Label, Column] = {}

    @property
    def batch(self) -> Batch:
        if self._batch is None:
            most = limits.DRIVER_VALUES // len(self.names) if self.source.distributed else np.inf

            def join(batches: list[Batch]) -> Batch:
                if sum(batch.height for batch in batches) > most:
                    raise DfdxError(
                        f"The frame has more than {most:,} rows, the limit that a cluster may "
                        "send to the driver. Filter it first."
                    )
                return batches[0].followed_by(batches[1:])

            self._batch = self.source.fold(lambda batch: batch, join)
        return self._batch

    def only(self, rows: Array) -> "Tidy":
        part = copy(self)
        vars(part).update(_batch=self.batch.take(self.names, rows), _columns={})
        return part

    def __len__(self) -> int:
        return self.batch.height

    def kind(self, name: Label) -> Kind:
        return self.source.kind(name)

    def column(self, name: Label) -> Column:
        if name not in self._columns:
            self._columns[name] = self.batch.column(name)
        return self._columns[name]

    def numbers(self, name: Label) -> Array:
        """With NaN for null."""
        column = self.column(name)
        values = column.values.astype(float, copy=False)
        return values if column.missing is None else np.where(column.missing, np.nan, values)

    def flags(self, name: Label) -> Array:
        return self.numbers(name) == 1

    def labels(self, name: Label, rows: Array) -> list[Any]:
        return labels(self.column(name)[rows])

    def captions(self, keys: Sequence[Label], rows: Array) -> list[str]:
        values = zip(*(self.labels(name, rows) for name in keys), strict=True)
        return [caption(keys, row) for row in values] or [""] * len(rows)


def caption(names: Sequence[Label], values: Sequence[object]) -> str:
    """Such as "site = East, month = 2025-01-01"."""
    pairs = zip(names, values, strict=True)
    return ", ".join(f"{name} = {'(missing)' if v is None else v}" for name, v in pairs)
