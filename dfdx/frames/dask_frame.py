"""Dask DataFrames: each partition is a pandas batch, and results merge in a tree."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dfdx.frames.pandas_frame import as_batch, build, kind_of, with_columns
from dfdx.frames.source import Annotator, Batch, Prepare, Schema, Source, Table
from dfdx.kernels.column import Kind, Label

T = TypeVar("T")
_FAN_IN = 8


class DaskSource(Source):
    distributed = True

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.names = frame.columns.tolist()
        self._sampled: dict[Label, Kind] = {}

    def kind(self, name: Label) -> Kind:
        dtype = self.frame.dtypes[name]
        if dtype != np.dtype(object):
            return kind_of(as_batch(pd.Series(dtype=dtype).to_frame(name)).series[name])
        # Only its values tell whether a column of objects holds dates, decimals or text.
        if name not in self._sampled:
            present = self.frame[name].dropna()
            firsts = present.map_partitions(lambda values: values.iloc[:1000])
            sample = firsts.partitions[0].compute()
            self._sampled[name] = kind_of(sample if len(sample) else firsts.compute())
        return self._sampled[name]

    def select(self, names: Sequence[Label]) -> Source:
        chosen = list(names)
        if any(type(step).__name__ == "Categorize" for step in self.frame.expr.walk()):
            # Dask would move the choice before that step, which then misses its columns.
            return DaskSource(self.frame.map_partitions(itemgetter(chosen)))
        return DaskSource(self.frame[chosen])

    def assigned(self, columns: Mapping[str, Any]) -> Any:
        return self.frame.assign(**columns) if columns else self.frame.copy()

    def without(self, frame: Any, names: Sequence[Label]) -> Any:
        return frame.drop(columns=names)

    def fold(
        self, kernel: Callable[[Batch], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        from dask import delayed

        count = delayed(lambda partition: kernel(as_batch(partition)), pure=False)
        join = delayed(lambda *parts: merge(list(parts)), pure=False)
        parts = [count(partition) for partition in self.frame.to_delayed()]
        while len(parts) > 1:
            parts = [join(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        return parts[0].compute()

    def build(self, schema: Schema, table: Table) -> pd.DataFrame:
        return build(schema, table)

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> Any:
        from dask.dataframe.dispatch import make_meta

        meta = with_columns(
            make_meta(self.frame), build(schema, dict.fromkeys(schema, np.empty(0)), stable=True)
        )
        return self.frame.map_partitions(_Extension(schema, prepare(self)), meta=meta)


class _Extension:
    def __init__(self, schema: Schema, annotator: Annotator) -> None:
        self.schema, self.annotator, self.token = schema, annotator, uuid.uuid4().hex

    def __call__(self, partition: pd.DataFrame) -> pd.DataFrame:
        table = self.annotator.columns(as_batch(partition))
        return with_columns(partition, build(self.schema, table, stable=True))

    def __dask_tokenize__(self) -> str:
        """Spares Dask from hashing a whole fitted model."""
        return self.token
