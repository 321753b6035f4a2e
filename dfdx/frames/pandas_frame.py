"""pandas DataFrames. Nothing here needs pyarrow unless the frame itself does."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from pandas.api import types

from dfdx.errors import DfdxError
from dfdx.frames.source import Batch, Like, MemorySource, Prepare, Schema, Table, Type
from dfdx.kernels.arrays import BLOCK, Array, gathered
from dfdx.kernels.column import (
    Column,
    Kind,
    Label,
    any_or_none,
    coded_column,
    exact_column,
    number_column,
)

_PLAIN = {np.dtype(code) for code in "f8 f4 i8 i4".split()}
_OBJECT_KINDS: dict[str, Kind] = {
    "boolean": "boolean",
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "timedelta", "timedelta64"], "time"),
    **dict.fromkeys(["period", "interval", "time"], "category"),
}


def kind_of(series: Any) -> Kind:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.IntervalDtype):
        return "category"
    if types.is_object_dtype(dtype):
        inferred = types.infer_dtype(series)
        if inferred in ("mixed", "mixed-integer") and not all(map(types.is_hashable, series)):
            return "nested"
        return _OBJECT_KINDS.get(inferred, "text")
    if isinstance(dtype, pd.ArrowDtype) and dtype.name.startswith(("dictionary", "time3", "time6")):
        return "category"
    if dtype.kind == "c" or dtype.type in (list, dict):
        return "nested"
    if dtype.kind == "b":
        return "boolean"
    if dtype.kind in "mM":
        return "time"
    return "number" if types.is_numeric_dtype(dtype) else "text"


def read_series(name: Label, series: Any) -> Column:
    kind = kind_of(series)
    if kind in ("text", "category"):
        return _read_levels(name, kind, series)
    if kind == "time":
        return _read_times(name, series)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return number_column(name, series.to_numpy())
    null = series.isna().to_numpy(dtype=bool)
    target = np.dtype(getattr(series.dtype, "numpy_dtype", object))
    boxed = target.kind == "O"
    if boxed:
        whole = types.infer_dtype(series) == "integer" and series[~null].abs().max() < 2**63
        target = np.dtype(bool if kind == "boolean" else np.int64 if whole else float)
    values = np.zeros(len(series), target)
    values[~null] = (series[~null] if null.any() else series).to_numpy(dtype=target)
    column = number_column(name, values, any_or_none(null))
    if boxed and target.kind == "f" and types.infer_dtype(series) != "floating":
        return exact_column(column, lambda: series[~null].tolist())
    return column


def _read_levels(name: Label, kind: Kind, series: Any) -> Column:
    if str(series.dtype).startswith("dictionary"):
        series = series.array.__arrow_array__().to_pandas()
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = series.array.codes, series.array.categories.tolist()
    else:
        try:
            codes, found = pd.factorize(series, sort=kind == "category")
        except TypeError as error:
            raise DfdxError(
                f"Column {name!r} holds values that cannot be compared ({error}). "
                "Use a column of numbers, booleans, dates or text."
            ) from None
        levels = found.tolist()
        if kind == "text":
            order = sorted(range(len(levels)), key=lambda i: str(levels[i]))
            # The last entry keeps the code -1 of a missing value.
            rank = np.append(np.argsort(order), -1).astype(np.int32)
            codes, levels = rank[codes], [levels[i] for i in order]
    null = codes < 0 if len(codes) and codes.min() < 0 else None
    column = coded_column(name, kind, codes, levels, null)
    return replace(column, ordered=bool(getattr(series.dtype, "ordered", False)))


def _as_numpy_times(series: Any) -> Any:
    """The series with a datetime64 or timedelta64 dtype."""
    if isinstance(series.dtype, pd.ArrowDtype):
        return series.array.__arrow_array__().to_pandas(date_as_object=False)
    if series.dtype.kind != "O":
        return series
    first = series.dropna().iloc[0]
    if isinstance(first, datetime.timedelta | np.timedelta64):
        return pd.to_timedelta(series)
    return pd.to_datetime(series, utc=getattr(first, "tzinfo", None) is not None)


def _read_times(name: Label, series: Any) -> Column:
    try:
        series = _as_numpy_times(series)
    except ValueError as error:
        raise DfdxError(f"Column {name!r} cannot be read as one kind of time: {error}") from None
    zone = getattr(series.dtype, "tz", None)
    values = (series.dt.tz_convert(None) if zone else series).to_numpy()
    missing = any_or_none(np.isnat(values))
    return Column(name, "time", values.view(np.int64), missing, (), values.dtype.str, zone)


class PandasBatch(Batch):
    def column(self, name: Label) -> Column:
        return read_series(name, self.series[name])

    def pick(self, name: Label, rows: Array | slice) -> Any:
        series = self.series[name]
        if isinstance(rows, slice):
            values = series.array[rows].copy()
        elif len(rows) and rows.min() < 0:
            values = series.array.take(rows, allow_fill=True)
        elif isinstance(series.dtype, np.dtype):
            values = series.to_numpy()[rows]
        else:
            values = series.array.take(rows)
        return pd.Series(values, dtype=series.dtype, copy=False)

    def take(self, names: Sequence[Label], rows: Array) -> Self:
        if len(rows) <= BLOCK or rows.min() < 0:
            return super().take(names, rows)
        plain = [name for name in names if self.series[name].dtype in _PLAIN]
        taken = dict(super().take([name for name in names if name not in plain], rows).series)
        values = gathered([self.series[name].to_numpy() for name in plain], rows)
        taken |= {name: pd.Series(v, copy=False) for name, v in zip(plain, values, strict=True)}
        return type(self)({name: taken[name] for name in names}, len(rows))

    def times(self, name: Label, ticks: Array) -> Any:
        series = self.series[name]
        like = _read_times(name, series.dropna().iloc[:1] if series.count() else series)
        values = np.nan_to_num(ticks).round().astype(np.int64).view(like.tick)
        times = pd.Series(values).mask(np.isnan(ticks))
        if like.zone:
            times = times.dt.tz_localize("UTC").dt.tz_convert(like.zone)
        if types.infer_dtype(series) == "date":
            times = (times + pd.Timedelta(hours=12)).dt.date.astype(object)
        return times.astype(series.dtype)

    @staticmethod
    def chain(series: Sequence[Any]) -> Any:
        filled = [part for part in series if len(part)] or [series[0]]
        if all(isinstance(part.dtype, pd.CategoricalDtype) for part in filled):
            first, *others = (part.cat.categories for part in filled)
            if not all(first.equals(other) for other in others):
                # Partitions may each know only their own. pandas would have sorted them all.
                shared = pd.Categorical(first.append(others).unique()).categories
                filled = [part.cat.set_categories(shared) for part in filled]
        return pd.concat(filled, ignore_index=True)

    @staticmethod
    def as_series(numbers: Column) -> Any:
        series = pd.Series(numbers.values)
        return series if numbers.missing is None else series.mask(numbers.missing)

    def absent(self, name: Label) -> Array:
        return self.series[name].isna().to_numpy(dtype=bool)

    def to_frame(self, names: Sequence[Label]) -> pd.DataFrame:
        columns = {name: series_for_pandas(self.series[name]) for name in names}
        return pd.DataFrame(columns, pd.RangeIndex(self.height), copy=False)


def series_for_pandas(values: Any) -> Any:
    """A Series or array of either library, numbered from 0."""
    if isinstance(values, pl.Series):
        if isinstance(values.dtype, pl.Enum):
            return pd.Series(pd.Categorical(values.to_list(), values.dtype.categories.to_list()))
        if values.dtype in (pl.Boolean, pl.Date, pl.Int128) or getattr(
            values.dtype, "time_zone", None
        ):
            return pd.Series(values.to_list(), dtype=None if len(values) else float)
        return pd.Series(values.to_numpy())
    if isinstance(values, pd.Series):
        return pd.Series(values.array, dtype=values.dtype, copy=False)
    return pd.Series(values, copy=False)


def _indexable(series: Any) -> Any:
    """Arrow cannot take rows from its view types."""
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    views = {"string_view": "large_string", "binary_view": "large_binary"}
    if (plain := views.get(str(series.dtype.pyarrow_dtype))) is None:
        return series
    return pd.Series(pd.arrays.ArrowExtensionArray(series.array.__arrow_array__().cast(plain)))


def as_batch(frame: pd.DataFrame) -> PandasBatch:
    return PandasBatch({name: _indexable(series) for name, series in frame.items()}, len(frame))


def _as_series(values: Any, type_: Type, stable: bool) -> Any:
    if isinstance(type_, Like):
        return values
    if type_ == "text":
        return pd.Series(values, dtype=object).astype(str).mask(pd.isna(values))
    if type_.endswith("?"):
        # Plain dtypes where they will do, since `query` and numpy prefer them.
        null = np.isnan(values)
        if type_ == "bool?" and (stable or null.any()):
            return pd.arrays.BooleanArray(values == 1, null)
        type_ = "float" if stable or null.any() else "int" if type_ == "int?" else "bool"
    return np.require(values, {"float": float, "int": np.int64, "bool": bool}[type_], "W")


def build(schema: Schema, table: Table, stable: bool = False) -> pd.DataFrame:
    """`stable` dtypes do not depend on whether there are nulls, as partitions' must not."""
    columns = {
        i: _as_series(table[name], type_, stable) for i, (name, type_) in enumerate(schema.items())
    }
    frame = pd.DataFrame(columns, copy=False)
    frame.columns = pd.Index(list(schema), tupleize_cols=False)
    return frame


def with_columns(frame: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{str(name): added[name].array for name in added})


class PandasSource(MemorySource):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.names = frame.columns.tolist()
        self.whole = as_batch(self.frame)

    def kind(self, name: Label) -> Kind:
        return kind_of(self.whole.series[name])

    def detached(self) -> "PandasSource":
        return PandasSource(self.frame.copy())

    def assigned(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        frame = self.frame.copy(deep=False)
        for name, series in columns.items():
            frame[name] = series.set_axis(frame.index)
        return frame

    def without(self, frame: Any, names: Sequence[Label]) -> Any:
        return frame.drop(columns=names)

    def require(self, name: Label, role: str) -> Kind:
        if name not in self.names and name in self.frame.index.names:
            raise DfdxError(f"{name!r} ({role}) is in the index. Call reset_index() first.")
        return super().require(name, role)

    def build(self, schema: Schema, table: Table) -> pd.DataFrame:
        return build(schema, table)

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> pd.DataFrame:
        return with_columns(self.frame, build(schema, prepare(self).columns(self.whole)))
