"""PySpark DataFrames: each Arrow batch is a polars batch."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd
import polars as pl

from dfdx.errors import DfdxError
from dfdx.frames import pandas_frame, polars_frame
from dfdx.frames.source import Batch, Like, Prepare, Schema, Source, Table, merge_stream
from dfdx.kernels.column import Kind, Label

T = TypeVar("T")
_SPARK_TYPES = {"float": "double", "int": "long", "bool": "boolean"}
_KINDS: dict[str, Kind] = {
    "Boolean": "boolean",
    **dict.fromkeys("Byte Short Integer Long Float Double Decimal".split(), "number"),
    **dict.fromkeys("Date Timestamp TimestampNTZ DayTimeInterval".split(), "time"),
    **dict.fromkeys("String Varchar Char Null".split(), "text"),
    **dict.fromkeys("Binary Time".split(), "category"),
}
_BATCH_VALUES = 1 << 22
_NOT_IN_ARROW = {"CalendarInterval", "YearMonthInterval"}


def _type_name(field: Any) -> str:
    return type(field.dataType).__name__.removesuffix("Type")


def _read(arrow: Any, names: Mapping[Label, str]) -> Batch:
    """The columns that have these stand-in names, under their own."""
    frame = pl.DataFrame(arrow.select(list(names.values())))
    series = {name: frame[alias].alias("values") for name, alias in names.items()}
    return polars_frame.PolarsBatch(series, arrow.num_rows)


def _larger(batches: Iterator[Any]) -> Iterator[Any]:
    """Spark's batches are so small that a kernel's fixed costs would be most of its time."""
    import pyarrow as pa

    held = []
    for batch in batches:
        held.append(batch)
        if sum(each.num_rows for each in held) * batch.num_columns >= _BATCH_VALUES:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def _to_pandas(series: pl.Series) -> Any:
    if series.null_count() and (series.dtype.is_integer() or series.dtype == pl.Boolean):
        nullable = "boolean" if series.dtype == pl.Boolean else str(series.dtype)
        return pd.Series(series.to_list(), dtype=nullable)
    return series.to_pandas()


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
        self.given, self.names = frame, frame.columns
        # Spark reads a dot in a name as a field, and ignores case, so it gets stand-ins.
        self.aliases = {name: f"c{i}" for i, name in enumerate(self.names)}
        self.frame = frame.toDF(*(f"c{i}" for i in range(len(self.names))))

    def kind(self, name: Label) -> Kind:
        return _KINDS.get(_type_name(self.frame.schema[self.aliases[name]]), "nested")

    def select(self, names: Sequence[Label]) -> Source:
        chosen = self.frame.select([self.aliases[name] for name in names])
        return SparkSource(chosen.toDF(*names))

    def only(self, name: Label) -> Any:
        return self.given.select("`" + str(name).replace("`", "``") + "`")

    def assigned(self, columns: Mapping[str, Any]) -> Any:
        return self.given.select("*", *(column.alias(name) for name, column in columns.items()))

    def fold(
        self, kernel: Callable[[Batch], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        names = {n: alias for n, alias in self.aliases.items() if self.kind(n) != "nested"}
        frame = self.frame.select(list(names.values()))

        def count(batches: Iterator[Any]) -> Iterator[Any]:
            return _merged_message(
                (kernel(_read(b, names)) for b in _larger(batches)), merge, grows
            )

        def join(batches: Iterator[Any]) -> Iterator[Any]:
            cells = (cell.as_py() for batch in batches for cell in batch["part"])
            return _merged_message(map(_unpack, cells), merge, grows)

        counted = frame.mapInArrow(count, "part binary")
        rows = counted.repartition(1).mapInArrow(join, "part binary").collect()
        return _unpack(rows[0].part) if rows else kernel(_read(frame.limit(0).toArrow(), names))

    def build(self, schema: Schema, table: Table) -> pd.DataFrame:
        keys = {name: _to_pandas(table[name]) for name in schema if isinstance(schema[name], Like)}
        return pandas_frame.build(schema, table | keys)

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> Any:
        from pyspark.sql.types import StructType

        compute = prepare(self).columns
        names = {name: self.aliases[name] for name in reads}

        def add(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                added = polars_frame.build(schema, compute(_read(batch, names))).to_arrow()
                for name in added.column_names:
                    batch = batch.append_column(name, added[name].combine_chunks())
                yield batch

        # Arrow has no type for these, so they travel as text.
        boxed = {f.name: f.dataType for f in self.frame.schema if _type_name(f) in _NOT_IN_ARROW}
        sent = self.frame.withColumns({name: self.frame[name].cast("string") for name in boxed})
        output = StructType(list(sent.schema))
        for name, type_ in schema.items():
            output.add(str(name), _SPARK_TYPES[str(type_).rstrip("?")])
        back = sent.mapInArrow(add, output)
        back = back.withColumns({name: back[name].cast(type_) for name, type_ in boxed.items()})
        return back.toDF(*self.names, *schema)
