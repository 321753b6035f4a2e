"""The form in which a formula's code sees the columns, whichever library they came from.

Numbers and booleans are 64-bit floats, so that arithmetic cannot overflow, lose digits, or turn a
sum into an "or". Where the code tests or spells a value, it sees the column's own type.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from dfdx.frames.labels import time_series
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column

LOGICAL = ast.BitAnd | ast.BitOr | ast.BitXor | ast.Invert
_READS_OWN_TYPE = {"astype", "between", "isin", "map", "eq", "ne", "lt", "le", "gt", "ge"}


def bind_inputs(tree: ast.expr, columns: Mapping[str, Column]) -> dict[str, Callable[[], Any]]:
    """What makes the series for each name. Renames the uses that need a column's own type."""
    fills = False
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and called(node) == "fillna":
            fills = True
            for filler in node.args:
                if isinstance(filler, ast.Constant) and isinstance(filler.value, bool):
                    filler.value = int(filler.value)
    inputs: dict[str, Callable[[], Any]] = {
        alias: cache(partial(as_series, column, plain_text=fills))
        for alias, column in columns.items()
    }
    for use in list(_exact_uses(tree)):
        if isinstance(use, ast.Name) and use.id in columns and not columns[use.id].coded:
            column, use.id = columns[use.id], f"{use.id}_exact"
            inputs[use.id] = cache(partial(as_series, column, exact=True))
    return inputs


def _exact_uses(tree: ast.expr) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            yield from (node.left, *node.comparators)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, LOGICAL):
            yield from (node.left, node.right)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, LOGICAL):
            yield node.operand
        elif isinstance(node, ast.Subscript):
            yield node.slice
        elif isinstance(node, ast.Attribute) and node.attr in _READS_OWN_TYPE:
            yield node.value
        elif isinstance(node, ast.Call) and called(node) in ("where", "mask", "hashed"):
            yield from node.args[:1]


def called(node: ast.Call) -> str:
    """The name of the function or the method."""
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def as_series(column: Column, exact: bool = False, plain_text: bool = False) -> Any:
    values = column.values
    if column.coded:
        codes = values.astype(np.int64)
        codes = codes if column.missing is None else np.where(column.missing, -1, codes)
        levels = pd.Index(list(column.levels), dtype=object, tupleize_cols=False)
        series = pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True))
        return series.astype(object) if plain_text or column.kind == "text" else series
    if column.kind == "time":
        series = time_series(column)
    elif not exact or (column.missing is not None and values.dtype.kind != "f"):
        series = pd.Series(values.astype(float))
    else:
        narrow = values.dtype.kind in "iu" and values.itemsize < 8
        series = pd.Series(values.astype(np.int64) if narrow else values)
    return series if column.missing is None else series.mask(column.missing)


def as_floats(values: Any) -> Array:
    """Numbers, with times as days (since 1970, as in R)."""
    if getattr(getattr(values, "dtype", None), "kind", "") in ("M", "m"):
        times = pd.Series(values)
        times = times.dt.tz_convert(None) if getattr(times.dtype, "tz", None) else times
        ticks: Any = times.to_numpy()
        ticks = ticks - np.datetime64(0, "D") if ticks.dtype.kind == "M" else ticks
        return ticks / np.timedelta64(1, "D")
    return np.asarray(values, float)
