"""What users give for a column, if not its name: expressions, Series, arrays and callables."""

import re
from collections.abc import Hashable, Iterator, Mapping, MappingView, Sequence, Set
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd
import polars as pl

from dfdx.errors import DfdxError
from dfdx.frames.dask_frame import DaskSource
from dfdx.frames.lazy_frame import LazySource
from dfdx.frames.pandas_frame import PandasSource, series_for_pandas
from dfdx.frames.polars_frame import PolarsSource, series_for_polars
from dfdx.frames.source import Source
from dfdx.frames.spark_frame import SparkSource
from dfdx.kernels.column import Label

_ARRAYS = (np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray, pl.Series, list)
_LISTS = (Sequence, Set, Iterator, Mapping, MappingView)
_TAKES = {
    PandasSource: "A pandas frame takes a Series, an array, a pd.col expression or a callable",
    PolarsSource: "A polars frame takes an expression, a Series or an array",
    LazySource: "A LazyFrame takes an expression, since it has no rows yet to match values to",
    DaskSource: "A Dask frame takes a Dask Series, or a callable that returns one",
    SparkSource: "A Spark frame takes a Spark Column",
}


class Found(NamedTuple):
    """A column in the form that `Source.assigned` takes, or None if it is the real one `name`."""

    name: Label
    values: Any = None
    roots: tuple[Label, ...] = ()
    expression: pl.Expr | None = None


def _is_from(given: object, library: str, *kinds: str) -> bool:
    """By name, so that the library need not be imported, or new enough to have the class."""
    return type(given).__module__.startswith(library) and type(given).__name__ in kinds


def is_name(given: object) -> bool:
    if isinstance(given, str | int | float):
        return True
    computed = isinstance(given, (pl.Expr, *_ARRAYS)) or callable(given) or "predict" in dir(given)
    computed |= type(given).__module__.startswith(("dask.", "pyspark.", "pyarrow."))
    return isinstance(given, Hashable) and not computed and not is_fitted_model(given)


def is_fitted_model(given: object) -> bool:
    """On the class or in its own fields, since an expression answers to any attribute."""
    names = set(dir(given))
    return "predict_proba" in names or {"predict", "params"} <= names or is_own_model(given)


def is_own_model(given: object) -> bool:
    return _is_from(given, "dfdx.", "Model")


def takes_polars(source: Source) -> TypeGuard[PolarsSource | LazySource]:
    return isinstance(source, PolarsSource | LazySource)


def listed(source: Source, given: Any, role: str) -> list[Any] | None:
    """The columns that `given` stands for, or None if it is one column and no list."""
    if isinstance(given, pl.Expr):
        if not takes_polars(source):
            return None
        with _blamed(role):
            names = source.frame.lazy().select(given).collect_schema().names()
        if len(names) == 1 and not given.meta.has_multiple_outputs():
            return None
        if given.meta.is_column_selection():
            return list(names)
        return [pl.struct(given).struct.field(name) for name in names]
    if isinstance(given, tuple):  # one name, if pandas has a column of that name
        if all(map(is_name, given)) and given in source.names:
            return None
    elif isinstance(given, _ARRAYS):
        if _holds_values(source, given):
            return None
    elif isinstance(given, str | bytes) or not isinstance(given, _LISTS):
        return None
    items = given.tolist() if isinstance(given, np.ndarray) else given
    return [each for item in items for each in _each(source, item, role)]


def _each(source: Source, item: Any, role: str) -> list[Any]:
    several = listed(source, item, role) if isinstance(item, pl.Expr) else None
    return [item] if several is None else several


def _holds_values(source: Source, array: Any) -> bool:
    """Whether it has a value for each row, as opposed to the names of columns."""
    if getattr(array, "ndim", 1) != 1:
        return True
    first = list(array[:1000] if not isinstance(array, pd.Series) else array.iloc[:1000])
    if not all(map(is_name, first)):
        return False
    if len(set(first)) == len(first) and set(first) <= set(source.names):
        return False
    if all(isinstance(value, float) for value in first):
        return True
    if source.stable and source.whole and len(array) == source.whole.height:
        return not isinstance(array, list) or not set(first) & set(source.names) & _texts(first)
    return not isinstance(array, list | pd.Index) and not set(first) & _texts(source.names)


def _texts(values: Sequence[Any]) -> set[str]:
    return {value for value in values if isinstance(value, str)}


@contextmanager
def _blamed(role: str) -> Iterator[None]:
    """The user's code may raise anything."""
    try:
        yield
    except DfdxError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise DfdxError(f"Could not compute {role}: {type(error).__name__}: {cause}") from error


def find(source: Source, given: Any, role: str) -> Found:
    """The column that `given` stands for. Its name is None if it has no natural one."""
    with _blamed(role):
        if _is_from(given, "pandas.", "Expression"):
            if isinstance(source, PandasSource):
                return _of_pandas_expression(source, given, role)
        elif _is_from(given, "pyspark.", "Column"):
            if isinstance(source, SparkSource):
                return _of_spark_column(source, given)
        elif _is_from(given, "dask.", "Series"):
            if isinstance(source, DaskSource):
                return _of_dask_series(source, given)
        elif isinstance(given, pl.Expr):
            if takes_polars(source):
                return _of_polars_expression(source, given)
        elif callable(given):
            result = given(source.assigned({}))
            return Found(result) if isinstance(result, str) else find(source, result, role)
        elif isinstance(source, PandasSource | PolarsSource) and (
            isinstance(given, list) or hasattr(given, "__array__")
        ):
            return _of_values(source, given, role)
    if "predict" in dir(given):
        raise DfdxError(
            f"{role} is a {type(given).__name__}, which has no predict_proba and is no fitted "
            "statsmodels result. Give its predicted probabilities instead."
        )
    library = type(given).__module__.partition(".")[0]
    raise DfdxError(
        f"{role} must be the name of a column, but is of type {library}.{type(given).__name__}. "
        f"{_TAKES[type(source)]}. Or add the column to the frame first."
    )


def _of_polars_expression(source: PolarsSource | LazySource, expression: pl.Expr) -> Found:
    (name,) = source.frame.lazy().select(expression).collect_schema().names()
    if expression.meta.is_column_selection():
        return Found(name)
    roots = tuple(expression.meta.root_names())
    values: Any = expression
    if isinstance(source, PolarsSource):
        values = source.frame.with_columns(expression)[name]
    natural = name if name != "literal" else next(iter(roots), None)
    return Found(natural, values, roots, expression if _goes_row_by_row(expression) else None)


def _goes_row_by_row(expression: pl.Expr) -> bool:
    # Before 2.2, polars also says so of an expression with a mean in it, and cannot be asked.
    if (pl.col("x") - pl.col("x").mean()).meta.is_row_separable():
        return False
    try:
        return expression.meta.is_row_separable()
    except pl.exceptions.PolarsError:  # it cannot tell without a schema
        return False


def _of_pandas_expression(source: PandasSource, expression: Any, role: str) -> Found:
    roots = tuple(name for name in source.names if f"col({name!r})" in repr(expression))
    values: Any = source.frame.assign(dfdx_values=expression).iloc[:, -1]
    found = _of_values(source, values.rename(roots[0] if roots else None), role)
    return found._replace(roots=roots)


def _of_dask_series(source: DaskSource, series: Any) -> Found:
    from dask.base import tokenize

    if series.name not in source.names:
        return Found(series.name, series)
    if tokenize(series) == tokenize(source.frame[series.name]):
        return Found(series.name)
    return Found(series.name, series, (series.name,))


def _of_spark_column(source: SparkSource, column: Any) -> Found:
    (name,) = source.given.select(column).columns
    if name in source.names and source.given.select(column).sameSemantics(source.only(name)):
        return Found(name)
    words = re.findall(r"\w+", name)
    return Found(name, column, tuple(each for each in source.names if each in words))


def _of_values(source: PandasSource | PolarsSource, values: Any, role: str) -> Found:
    name = getattr(values, "name", None)
    if isinstance(values, list) or not isinstance(values, _ARRAYS):
        values = pd.Series(values).array if isinstance(values, list) else np.asarray(values)
    if isinstance(values, np.ndarray):
        values = _flat(values, role)
    if isinstance(values, pd.Series) and isinstance(source, PandasSource):
        values = _aligned(values, source.frame.index, role)
    if len(values) != source.whole.height:
        raise DfdxError(
            f"{role} has {len(values):,} values, but the frame has {source.whole.height:,} rows. "
            "Give one for each row, in the same order."
        )
    convert = series_for_pandas if isinstance(source, PandasSource) else series_for_polars
    series: Any = convert(values)
    if name is None or name == "" or source.names.count(name) != 1:
        return Found(name or None, series)
    real = convert(source.whole.series[name])
    if real.dtype == series.dtype and real.equals(series):
        return Found(name)
    return Found(name, series, (name,))


def _flat(array: Any, role: str) -> Any:
    if np.ma.is_masked(array):
        array = np.ma.filled(array.astype(float if array.dtype.kind in "biuf" else object), np.nan)
    array = np.asarray(array)
    if array.ndim == 1 or array.shape[1:] == (1,):
        return array.reshape(-1)
    raise DfdxError(
        f"{role} has the shape {array.shape}, but must be one column. Of predict_proba's result, "
        "take the event's column, such as [:, 1], or give the fitted model itself."
    )


def _aligned(series: Any, index: Any, role: str) -> Any:
    """By label, as pandas would, unless the labels may be no more than positions."""
    if series.index.equals(index):
        return series
    if series.index.is_unique and series.index.nlevels == index.nlevels:
        known = index.isin(series.index)
        numbered = series.index.equals(pd.RangeIndex(len(series)))
        # A longer one is of the frame before a filter; a shorter one, of the rows that a fit used.
        if (known.all() and (len(series) > len(index) or not numbered)) or (
            not numbered and series.index.isin(index).all()
        ):
            return series.reindex(index)
    raise DfdxError(
        f"{role} is a Series whose index is not the frame's, so it is unclear which value goes "
        "with which row. Use .to_numpy() to match by position, or .reindex(frame.index) by label."
    )
