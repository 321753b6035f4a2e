"""The value of a formula's factor on each pattern: numbers, or levels with their contrasts."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dfdx import limits
from dfdx.errors import DfdxError, counted, listing
from dfdx.formula.conform import BadTermError, conform, recode, used_levels
from dfdx.formula.evaluate import AsCategory, Evaluator
from dfdx.formula.inputs import as_floats, as_series
from dfdx.formula.parse import Expression
from dfdx.frames.pandas_frame import read_series
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label


@dataclass(frozen=True)
class Numeric:
    columns: Mapping[str, Array]  # by the name of the coefficient
    spans_intercept: bool = False


@dataclass(frozen=True)
class Categorical:
    name: str
    codes: Array
    levels: Sequence[Any]
    contrasts: Any = None
    spans_intercept: bool = True


Factor: TypeAlias = Numeric | Categorical


@dataclass
class Memory:
    """What a factor learnt from the patterns that were fitted."""

    inputs: dict[Label, Column] = field(default_factory=dict)  # with no rows
    code: dict[str, Any] = field(default_factory=dict)
    levels: Sequence[Any] | None = None


def evaluate_factor(
    expression: Expression,
    columns: Mapping[Label, Column],
    namespace: Mapping[str, Any],
    memory: Memory,
    n: Array | None,
) -> Factor:
    """Learn a factor from patterns of `n` subjects, or with no `n` apply what `memory` holds."""
    name, bare = expression.text, expression.bare_column
    inputs = {label: columns[label] for label in expression.columns.values()}
    if not inputs:
        raise BadTermError(f"The term {name} reads no column. Make it a column of the frame.")
    if n is not None:
        memory.inputs = {label: column[np.empty(0, int)] for label, column in inputs.items()}
    else:
        inputs = {label: conform(column, memory.inputs[label]) for label, column in inputs.items()}
    try:
        if bare is not None:
            value: Any = inputs[bare]
            value = AsCategory(value) if value.coded else value
        else:
            value = Evaluator(expression, inputs, namespace, memory.code, n).run()
            if (
                isinstance(value, AsCategory)
                and (label := _direct_argument(expression)) is not None
            ):
                value = value._replace(data=inputs[label])
        if not isinstance(value, AsCategory | Column) and _holds_levels(value):
            value = AsCategory(value)
        is_category = isinstance(value, AsCategory)
        if n is None and is_category != (memory.levels is not None):
            raise ValueError("it gives another kind of value than when the model was fitted")
        factor = _categorical(name, value, memory) if is_category else _numeric(name, value)
    except DfdxError:
        raise
    except Exception as error:
        text = [label for label, column in inputs.items() if column.kind == "text"]
        hint = f" Note that {listing(text)} holds text." if text else ""
        reason = str(error).rstrip(".")
        raise DfdxError(f"The term {name} cannot be computed: {reason}.{hint}") from error
    if bare is not None and inputs[bare].kind == "number":
        low, high = inputs[bare].span
        if 1e-100 < max(-float(low), float(high)) < 1e100:
            return factor
    _require_usable(name, factor, len(next(iter(inputs.values())).values), n, memory)
    return factor


def _direct_argument(expression: Expression) -> Label | None:
    """The column in `C(column, ...)`, whose own values make better labels than floats do."""
    tree = expression.tree
    first = tree.args[0] if isinstance(tree, ast.Call) and tree.args else None
    return expression.columns.get(first.id) if isinstance(first, ast.Name) else None


def _holds_levels(value: Any) -> bool:
    return np.ndim(value) == 1 and read_series("", pd.Series(value)).coded


def _numeric(name: str, value: Any) -> Numeric:
    if isinstance(value, Column):
        return Numeric({name: as_floats(as_series(value)) if value.tick else value.values})
    metadata = getattr(value, "__formulaic_metadata__", None)
    if not isinstance(value, dict | pd.DataFrame):
        array = as_floats(value)
        if array.ndim < 2:
            return Numeric({name: np.atleast_1d(array)})
        value = dict(enumerate(array.T))
    columns = {f"{name}[{key}]": as_floats(part) for key, part in value.items()}
    return Numeric(columns, bool(metadata and metadata.spans_intercept))


def _categorical(name: str, value: AsCategory, memory: Memory) -> Categorical:
    column = value.data
    if not isinstance(column, Column):
        column = read_series(name, pd.Series(column))
    if column.missing is not None:
        raise BadTermError(f"The term {name} is missing for some rows. Give each row a level.")
    codes, found = used_levels(column)
    if memory.levels is None:
        if len(found) > limits.DESIGN_COLUMNS:
            raise BadTermError(
                f"The factor {name} has {len(found):,} levels, past the limit of "
                f"{limits.DESIGN_COLUMNS:,} design columns. If it is an id, leave it out; "
                "if it holds numbers, convert it; otherwise merge its rare levels."
            )
        memory.levels = found if value.levels is None else [v for v in value.levels if v in found]
    if memory.levels is not found:
        codes = recode(name, codes, found, memory.levels)
    return Categorical(name, codes, memory.levels, value.contrasts, value.spans_intercept)


def _require_usable(name: str, factor: Factor, rows: int, n: Array | None, memory: Memory) -> None:
    arrays = factor.columns.values() if isinstance(factor, Numeric) else [factor.codes]
    for values in arrays:
        if len(values) != rows:
            raise BadTermError(f"The term {name} does not give one value for each row.")
        if values.dtype.kind != "f" or 1e-100 < abs(values[0]) < 1e100 > abs(values.sum()):
            continue
        size = np.abs(values, dtype=float)
        if (bad := ~(size < 1e100)).any():
            count = counted(bad.sum() if n is None else n[bad].sum(), "row")
            # A statistic of the rows, such as their spread, may be undefined in one poor group.
            raise (DfdxError if memory.code else BadTermError)(
                f"The term {name} is undefined or infinite for {count}. "
                "Check its domain, such as the log of zero, or filter those rows."
            )
        if 0 < size.max() < 1e-100 and n is not None:
            raise BadTermError(f"The term {name} is too small to compute with. Rescale it.")
