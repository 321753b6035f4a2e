"""polars DataFrames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from dfdx.frames.pandas_frame import PandasBatch, read_series, series_for_pandas
from dfdx.frames.source import Batch, Like, MemorySource, Prepare, Schema, Table, Type
from dfdx.kernels.arrays import Array, map_columns
from dfdx.kernels.column import (
    EXACT_FLOATS,
    Column,
    Kind,
    Label,
    coded_column,
    exact_column,
    number_column,
)

_DTYPES = {"float": pl.Float64(), "int": pl.Int64(), "bool": pl.Boolean(), "text": pl.String()}


def kind_of(dtype: pl.DataType) -> Kind:
    # Before it runs, polars 2.0 leaves open the type of such arithmetic as 0.5 * a boolean.
    if dtype.is_numeric() or dtype == pl.Unknown:
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.String, pl.Null):
        return "text"
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return "time"
    return "category" if dtype in (pl.Enum, pl.Categorical, pl.Time, pl.Binary) else "nested"


def _as_enum(series: pl.Series) -> pl.Series:
    """Text as an Enum of its sorted values. A sample usually holds them all, and saves a pass."""
    sample = series.gather_every(len(series) // 20_000 + 1).drop_nulls().unique().cast(pl.String)
    coded = series.cast(pl.Enum(sample.sort()), strict=False)
    if coded.null_count() == series.null_count():
        return coded
    others = series.filter(coded.is_null()).drop_nulls().unique().cast(pl.String)
    return series.cast(pl.Enum(pl.concat([sample, others]).sort()))


class PolarsBatch(Batch):
    def column(self, name: Label) -> Column:
        series = self.series[name]
        dtype, kind = series.dtype, kind_of(series.dtype)
        null = series.is_null().to_numpy() if series.null_count() else None

        def filled(values: pl.Series) -> Array:
            return (values if null is None else values.fill_null(strategy="zero")).to_numpy()

        if dtype in (pl.Time, pl.Binary):
            levels = series.drop_nulls().unique().sort().to_list()
            return coded_column(name, kind, filled(series.rank("dense") - 1), levels, null)
        if kind in ("text", "category"):
            if dtype != pl.Enum:
                series = _as_enum(series.cast(pl.String) if dtype == pl.Null else series)
            levels = series.dtype.categories.to_list()
            column = coded_column(name, kind, filled(series.to_physical()), levels, null)
            return replace(column, ordered=dtype == pl.Enum)
        if kind == "time":
            unit = getattr(dtype, "time_unit", "D")
            tick = f"{'m' if dtype == pl.Duration else 'M'}8[{unit}]"
            ticks = filled(series.to_physical().cast(pl.Int64))
            return Column(name, kind, ticks, null, (), tick, getattr(dtype, "time_zone", None))
        if dtype not in (pl.Decimal, pl.Int128, pl.UInt128):
            return number_column(name, filled(series), null)
        rounded = number_column(name, filled(series.cast(pl.Float64)), null)
        if not getattr(dtype, "scale", 0) and EXACT_FLOATS <= max(map(abs, rounded.span)) < 2**63:
            return number_column(name, filled(series.cast(pl.Int64)), null)
        return exact_column(rounded, lambda: series.drop_nulls().to_list())

    def pick(self, name: Label, rows: Array | slice) -> Any:
        series = self.series[name]
        if isinstance(rows, slice):
            return copied(series[rows])
        if len(rows) and rows.min() < 0:
            return series.gather(pl.Series(rows).set(pl.Series(rows < 0), None))
        return series.gather(rows)

    def take(self, names: Sequence[Label], rows: Array) -> Self:
        if not names or not len(rows) or rows.min() < 0:
            return super().take(names, rows)
        taken = pl.DataFrame({str(i): self.series[name] for i, name in enumerate(names)})[rows]
        return type(self)(dict(zip(names, taken.get_columns(), strict=True)), len(rows))

    def times(self, name: Label, ticks: Array) -> Any:
        whole = pl.Series(ticks.round(), nan_to_null=True).cast(pl.Int64)
        return whole.cast(self.series[name].dtype)

    @staticmethod
    def chain(series: Sequence[Any]) -> Any:
        if len({part.dtype for part in series}) > 1:  # some were replaced by numbers
            series = [part.cast(pl.String) for part in series]
        return pl.concat(series, rechunk=True)

    @staticmethod
    def as_series(numbers: Column) -> Any:
        series = pl.Series("values", numbers.values)
        return series if numbers.missing is None else series.set(pl.Series(numbers.missing), None)

    def absent(self, name: Label) -> Array:
        series = self.series[name]
        return (series.fill_nan(None) if series.dtype.is_float() else series).is_null().to_numpy()

    def to_frame(self, names: Sequence[Label]) -> pl.DataFrame:
        return pl.DataFrame({str(name): self.series[name] for name in names})

    def to_pandas(self, names: Sequence[Label]) -> Any:
        return PandasBatch(self.series, self.height).to_frame(names)


def series_for_polars(values: Any) -> pl.Series:
    """A Series or array of either library, without need of pyarrow."""
    if isinstance(values, pl.Series):
        return values
    series = series_for_pandas(values)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return pl.Series(series.to_numpy())
    if series.dtype.name == "category" or series.dtype.name.startswith(("period", "interval")):
        column = read_series("", series)
        if not all(isinstance(level, int | float) for level in column.levels):
            levels = pl.Series(list(map(str, column.levels)))
            codes = PolarsBatch.as_series(column)
            return levels.cast(pl.Enum(levels)).gather(codes)
    return pl.Series(series.astype(object).where(series.notna(), None).tolist(), strict=False)


def copied(series: pl.Series) -> pl.Series:
    """polars never changes a column, but one of numbers or times may view a NumPy array."""
    if kind_of(series.dtype) not in ("number", "time"):
        return series
    if len(series) < 2:
        return pl.concat([series, series], rechunk=True)[: len(series)]
    return pl.concat([series[:1], series[1:]], rechunk=True)


def copied_frame(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(map_columns(copied, frame.get_columns(), frame.height))


def as_batch(frame: pl.DataFrame) -> PolarsBatch:
    # Renamed, since polars reads a name such as "^a$" or "*" as a pattern.
    return PolarsBatch({s.name: s.alias("values") for s in frame.get_columns()}, frame.height)


def dtypes(schema: Schema, given: Mapping[Any, pl.DataType]) -> dict[str, pl.DataType]:
    return {
        str(name): given[type_.name] if isinstance(type_, Like) else _DTYPES[type_.rstrip("?")]
        for name, type_ in schema.items()
    }


def _as_series(values: Any, type_: Type) -> pl.Series:
    if isinstance(type_, Like):
        return values
    if type_ == "text":
        return pl.Series(list(values), dtype=pl.String)
    if type_ in ("int", "bool"):
        return pl.Series(values.astype(np.int64 if type_ == "int" else bool, copy=False))
    numbers = np.asarray(values, float)
    series = pl.Series(numbers, nan_to_null=bool(len(numbers) and np.isnan(numbers.min())))
    return series if type_ == "float" else series.cast(_DTYPES[type_.rstrip("?")])


def build(schema: Schema, table: Table) -> pl.DataFrame:
    return pl.DataFrame({str(name): _as_series(table[name], t) for name, t in schema.items()})


class PolarsSource(MemorySource):
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame.clone()
        self.names = frame.columns
        self.whole = as_batch(frame)

    def kind(self, name: Label) -> Kind:
        return kind_of(self.whole.series[name].dtype)

    def assigned(self, columns: Mapping[str, Any]) -> pl.DataFrame:
        return self.frame.with_columns(**columns)

    def detached(self) -> "PolarsSource":
        return PolarsSource(copied_frame(self.frame))

    def build(self, schema: Schema, table: Table) -> pl.DataFrame:
        return build(schema, table)

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> pl.DataFrame:
        return self.frame.hstack(build(schema, prepare(self).columns(self.whole)))
