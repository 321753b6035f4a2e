"""The value of a formula's factor on each pattern: numbers, or levels with their contrasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dfdx import limits
from dfdx.errors import DfdxError, counted, listing
from dfdx.formula.code import Expression
from dfdx.formula.conform import BadTermError, recode, used_levels
from dfdx.formula.evaluate import Columns, Evaluator, States, Subjects
from dfdx.formula.functions import AsCategory
from dfdx.formula.inputs import as_floats, as_series
from dfdx.frames.pandas_frame import read_series
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label


@dataclass(frozen=True)
class Numeric:
    columns: Mapping[str, Array]  # by the name of the coefficient
    spans_intercept: bool = False
    widths: Array | None = None  # how many of the columns each group has, if they may differ


@dataclass(frozen=True)
class Categorical:
    name: str
    codes: Array
    levels: Sequence[Any]
    contrasts: Any = None
    spans_intercept: bool = True
    baseline: Any = None  # which comes first, if it is among the levels


Factor: TypeAlias = Numeric | Categorical


def is_level(typed: Any, level: Any) -> bool:
    """R's levels are all text, so its users write "2" for 2."""
    return bool(typed == level) or str(typed) == str(level)


def on_rows(factor: Factor, rows: Array | slice) -> Factor:
    if isinstance(factor, Categorical):
        return replace(factor, codes=factor.codes[rows])
    return replace(factor, columns={name: v[rows] for name, v in factor.columns.items()})


def sum_offsets(factors: dict[str, Factor], names: Sequence[str]) -> Array | None:
    """Takes them out of `factors`."""
    offsets = [factors.pop(name) for name in names]
    columns = [c for f in offsets if isinstance(f, Numeric) for c in f.columns.values()]
    return reduce(np.add, columns) if columns else None


def evaluate_factor(
    expression: Expression,
    columns: Mapping[Label, Column],
    context: Mapping[str, Any],
    states: States,
    subjects: Subjects | None,
) -> Factor:
    """Learn a factor's `states` from `subjects`, or without them apply the states to new rows."""
    name, bare = expression.text, expression.bare_column
    inputs = [columns[label] for label in expression.columns.values()]
    if not inputs:
        raise BadTermError(f"The term {name} reads no column. Make it a column of the frame.")
    try:
        if bare is None:
            evaluator = Evaluator(expression, columns, context, states, subjects)
            value = evaluator.value(evaluator.tree)
        else:
            value = columns[bare]
        if not isinstance(value, AsCategory) and _holds_levels(value):
            value = AsCategory(value)
        factor = (_categorical if isinstance(value, AsCategory) else _numeric)(name, value)
    except DfdxError:
        raise
    except Exception as error:
        text = [column.name for column in inputs if column.kind == "text"]
        hint = f" Note that {listing(text)} holds text." if text else ""
        reason = str(error).rstrip(".")
        if "truth value" in reason:
            reason = "it takes a column for one value; use ifelse(test, a, b), pmax or pmin"
        raise DfdxError(f"The term {name} cannot be computed: {reason}.{hint}") from error
    if bare is not None and inputs[0].kind == "number":
        low, high = inputs[0].span
        if 1e-100 < max(-float(low), float(high)) < 1e100:
            return factor
    _require_usable(name, factor, len(inputs[0].values), subjects)
    return factor


def _holds_levels(value: Any) -> bool:
    if isinstance(value, Column):
        return value.coded
    return np.ndim(value) == 1 and read_series("", pd.Series(value)).coded


def _numeric(name: str, value: Any) -> Numeric:
    if isinstance(value, Column):
        return Numeric({name: as_floats(as_series(value)) if value.tick else value.values})
    if not isinstance(value, dict | pd.DataFrame):
        array = as_floats(value)
        if array.ndim < 2:
            return Numeric({name: np.atleast_1d(array)})
        value = dict(enumerate(array.T))
    columns = {f"{name}[{key}]": as_floats(part) for key, part in value.items()}
    if isinstance(value, Columns):
        return Numeric(columns, value.spans_intercept, value.widths)
    return Numeric(columns)


def _categorical(name: str, value: AsCategory) -> Categorical:
    column = value.data
    if not isinstance(column, Column):
        column = read_series(name, pd.Series(column))
    if column.missing is not None:
        raise DfdxError(f"The term {name} is missing for some rows. Give each row a level.")
    codes, found = used_levels(column)
    if len(found) > limits.DESIGN_COLUMNS:
        raise BadTermError(
            f"The factor {name} has {len(found):,} levels, past the limit of "
            f"{limits.DESIGN_COLUMNS:,} design columns. If it is an id, leave it out; "
            "if it holds numbers, convert it; otherwise merge its rare levels."
        )
    levels = found
    if value.levels is not None:
        by_text = {str(level): level for level in found} | {level: level for level in found}
        levels = list(dict.fromkeys(by_text[v] for v in value.levels if v in by_text))
    if value.baseline is not None:
        levels = sorted(levels, key=lambda level: not is_level(value.baseline, level))
    if levels is not found:
        codes = recode(name, codes, found, levels)
    return Categorical(name, codes, levels, value.contrasts, value.spans_intercept, value.baseline)


def _require_usable(name: str, factor: Factor, rows: int, subjects: Subjects | None) -> None:
    arrays = factor.columns.values() if isinstance(factor, Numeric) else [factor.codes]
    for values in arrays:
        if len(values) != rows:
            raise BadTermError(f"The term {name} does not give one value for each row.")
        if not rows or values.dtype.kind != "f":
            continue
        if 1e-100 < abs(values[0]) < 1e100 > abs(values.sum()):
            continue
        size = np.abs(values, dtype=float)
        if (bad := ~(size < 1e100)).any():
            count = counted(subjects.n[bad].sum() if subjects else bad.sum(), "row")
            raise DfdxError(
                f"The term {name} is undefined or infinite for {count}. "
                "Check its domain, such as the log of zero, or filter those rows."
            )
        if 0 < size.max() < 1e-100 and subjects:
            raise BadTermError(f"The term {name} is too small to compute with. Rescale it.")
