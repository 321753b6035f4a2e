"""The only code that knows which kind of frame came in."""

import pandas as pd
import polars as pl

from dfdx.errors import DfdxError
from dfdx.frames.dask_frame import DaskSource
from dfdx.frames.lazy_frame import LazySource
from dfdx.frames.pandas_frame import PandasSource
from dfdx.frames.polars_frame import PolarsSource
from dfdx.frames.source import Source
from dfdx.frames.spark_frame import SparkSource


def open_source(frame: object) -> Source:
    if isinstance(frame, pd.DataFrame):
        return PandasSource(frame)
    if isinstance(frame, pl.DataFrame):
        return PolarsSource(frame)
    if isinstance(frame, pl.LazyFrame):
        return LazySource(frame)
    # By name, so that neither library has to be imported.
    kind = type(frame)
    if kind.__name__ == "DataFrame" and kind.__module__.startswith("dask."):
        return DaskSource(frame)
    if kind.__name__ == "DataFrame" and kind.__module__.startswith("pyspark.sql."):
        return SparkSource(frame)
    raise DfdxError(
        f"Expected a pandas, polars, Dask or PySpark frame, but got {kind.__name__}. "
        "Put the data in a DataFrame; for a DuckDB relation, call .pl(lazy=True)."
    )
