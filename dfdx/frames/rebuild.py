"""A few of the user's values as plain data, and a frame of their library made from that."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from dfdx.frames.computed import plain_source
from dfdx.frames.labels import labels
from dfdx.frames.lazy_frame import LazySource
from dfdx.frames.pandas_frame import PandasBatch, PandasSource
from dfdx.frames.polars_frame import PolarsBatch, PolarsSource
from dfdx.frames.source import Batch, Source
from dfdx.kernels.column import Column, Label


def library_of(source: Source) -> str:
    """That of a verb's tables."""
    return {PolarsSource: "polars", LazySource: "lazy"}.get(type(plain_source(source)), "pandas")


def described(column: Column) -> dict[str, Any]:
    """`dtype` is numpy's, or else "text" or "category"."""
    if column.coded:
        return {"dtype": column.kind, "values": labels(column)}
    values = column.values.astype(object)
    if column.missing is not None:
        values[column.missing] = None
    zone = None if column.zone is None else str(column.zone)
    return {
        "dtype": column.tick or column.values.dtype.name,
        "zone": zone,
        "values": values.tolist(),
    }


def rebuilt_batch(library: str, columns: Mapping[Label, Mapping[str, Any]], height: int) -> Batch:
    if library == "pandas":
        return PandasBatch({name: _for_pandas(**saved) for name, saved in columns.items()}, height)
    return PolarsBatch({name: _for_polars(**saved) for name, saved in columns.items()}, height)


def as_source(library: str, series: Mapping[Label, Any]) -> Source:
    if library == "pandas":
        return PandasSource(pd.DataFrame(dict(series)))
    frame = pl.DataFrame({str(name): values for name, values in series.items()})
    return LazySource(frame.lazy()) if library == "lazy" else PolarsSource(frame)


def _filled(dtype: str, values: list[Any]) -> tuple[Any, Any]:
    return np.array([value or 0 for value in values], dtype), np.equal(np.array(values), None)  # type: ignore[call-overload]


def _for_pandas(dtype: str, values: list[Any], zone: str | None = None) -> Any:
    if dtype in ("text", "category"):
        levels = [value for value in dict.fromkeys(values) if value is not None]
        is_plain = dtype == "text" or all(isinstance(level, pd.Period) for level in levels)
        return pd.Series(values if is_plain else pd.Categorical(values, levels))
    filled, gaps = _filled(dtype, values)
    series = pd.Series(filled)
    if gaps.any():
        series = (series.convert_dtypes() if filled.dtype.kind in "biu" else series).mask(gaps)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def _for_polars(dtype: str, values: list[Any], zone: str | None = None) -> pl.Series:
    if dtype in ("text", "category"):
        series = pl.Series(values)
        is_plain = dtype == "text" or series.dtype != pl.String
        return (
            series
            if is_plain
            else series.cast(pl.Enum(series.drop_nulls().unique(maintain_order=True)))
        )
    filled, gaps = _filled(dtype, values)
    series = pl.Series(filled).scatter(np.flatnonzero(gaps), None)
    return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else series
