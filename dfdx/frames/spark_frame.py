"""PySpark DataFrames: each Arrow batch is a polars batch."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import pandas as pd
import polars as pl

from dfdx.errors import DfdxError
from dfdx.frames import pandas_frame, polars_frame
from dfdx.frames.source import Batch, Like, Prepare, Schema, Source, Table, merge_stream
from dfdx.kernels.column import Kind, Label

T = TypeVar("T")
_SPARK_TYPES = {"float": "double", "int": "long", "bool": "boolean"}


def _read(arrow: Any) -> Batch:
    return polars_frame.as_batch(pl.DataFrame(arrow))


def _no_rows(frame: Any) -> Batch:
    return _read(frame.limit(0).toArrow())


def _merged_message(
    parts: Iterator[T], merge: Callable[[list[T]], T], grows: bool
) -> Iterator[Any]:
    """A task's merged result as one pickled cell. An error travels so too, to keep its type."""
    import pyarrow as pa

    results: list[Any]
    try:
        results = merge_stream(parts, merge, grows)
    except DfdxError as error:
        results = [error]
    for result in results:
        yield pa.record_batch({"part": [pickle.dumps(result)]})


def _unpack(cell: bytes) -> Any:
    result = pickle.loads(cell)
    if isinstance(result, DfdxError):
        raise result
    return result


class SparkSource(Source):
    distributed = True

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.names = frame.columns

    def kind(self, name: Label) -> Kind:
        return polars_frame.kind_of(_no_rows(self._columns([name])).series[name].dtype)

    def _columns(self, names: Sequence[Label]) -> Any:
        return self.frame.select(["`" + str(name).replace("`", "``") + "`" for name in names])

    def select(self, names: Sequence[Label]) -> Source:
        return SparkSource(self._columns(names))

    def fold(
        self, kernel: Callable[[Batch], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        def count(batches: Iterator[Any]) -> Iterator[Any]:
            return _merged_message((kernel(_read(batch)) for batch in batches), merge, grows)

        def join(batches: Iterator[Any]) -> Iterator[Any]:
            cells = (cell.as_py() for batch in batches for cell in batch["part"])
            return _merged_message(map(_unpack, cells), merge, grows)

        counted = self.frame.mapInArrow(count, "part binary")
        rows = counted.repartition(1).mapInArrow(join, "part binary").collect()
        return _unpack(rows[0].part) if rows else kernel(_no_rows(self.frame))

    def build(self, schema: Schema, table: Table) -> pd.DataFrame:
        keys = {name: table[name].to_pandas() for name in schema if isinstance(schema[name], Like)}
        return pandas_frame.build(schema, table | keys)

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> Any:
        from pyspark.sql.types import StructType

        compute = prepare(self).columns

        def add(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                added = polars_frame.build(schema, compute(_read(batch))).to_arrow()
                for name in added.column_names:
                    batch = batch.append_column(name, added[name].combine_chunks())
                yield batch

        output = StructType(list(self.frame.schema))
        for name, type_ in schema.items():
            output.add(str(name), _SPARK_TYPES[str(type_).rstrip("?")])
        return self.frame.mapInArrow(add, output)
