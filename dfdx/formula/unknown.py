"""Code that dfdx does not know. Trying it shows whether it is a constant or works row by row."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfdx.formula import adapter
from dfdx.formula.transforms import State, subjects
from dfdx.kernels.arrays import Array, spread_sample

Code = Callable[[Mapping[str, Any]], Any]  # from its inputs to its value


def learn_unknown(code: Code, inputs: Mapping[str, Any], n: Array) -> tuple[Any, State]:
    """Its value on the patterns, computed on the subjects, and the verdict to keep."""
    pattern, outputs = subjects(n), []
    # In two orders, since code that depends on row order has no meaning on patterns.
    for rows in (pattern, np.roll(pattern[::-1], len(pattern) // 3)):
        output = code(_at(inputs, rows))
        if adapter.has_own_encoding(output):
            raise ValueError("it encodes a factor of its own; give plain values to C(...) instead")
        if is_column := _length(output) == len(rows):
            example = np.empty(len(n), np.int64)
            example[rows] = np.arange(len(rows))
            output = _at(output, example)
        outputs.append(output)
    if not _same(*outputs):
        raise ValueError("it depends on the order of the rows; compute it as a column first")
    if not is_column:
        return None, {"value": plain(output)}
    return outputs[0], {"row_wise": _is_row_wise(code, inputs, outputs[0])}


def apply_unknown(code: Code, inputs: Mapping[str, Any], row_wise: bool) -> Any:
    # The new rows may show what the fitted ones did not, such as an outlier to trim.
    if row_wise and _is_row_wise(code, inputs, output := code(inputs)):
        return output
    raise ValueError(
        "its value depends on the other rows, so new rows would change its meaning; "
        "compute it as a column first"
    )


def plain(value: Any) -> Any:
    """Python's own scalars, and lists of them."""
    if isinstance(value, list | tuple | range | pd.Series | pd.Index | np.ndarray):
        return [plain(item) for item in value]
    if not pd.api.types.is_scalar(value):
        raise TypeError(f"it computes a {type(value).__name__}; compute it as a column first")
    return pd.Series([value]).tolist()[0] if isinstance(value, np.generic) else value


def _is_row_wise(code: Code, inputs: Mapping[str, Any], output: Any) -> bool:
    try:
        return all(_same(code(_at(inputs, rows)), _at(output, rows)) for rows in _trials(inputs))
    except Exception:  # it needs rows that the trial lacks
        return False


def _trials(inputs: Mapping[str, Any]) -> Iterator[Array]:
    """Sets of rows unlike the whole: parts of it, and each input's extremes and gaps alone."""
    if height := _length(inputs):
        sample = spread_sample(height, 1000)
        yield from (sample[len(sample) // 2 :], sample[::3])
    for values in inputs.values():
        if height and isinstance(values, pd.Series):
            keys = values if values.dtype.kind in "biuf" else pd.Series(pd.factorize(values)[0])
            ends = (keys.argmin(), keys.argmax()) if keys.notna().any() else ()
            yield from (np.array([row, row]) for row in {*ends, values.isna().argmax()})


def _length(value: Any) -> int | None:
    if isinstance(value, dict):
        return _length(next(iter(value.values()), None))
    return len(value) if np.ndim(value) else None


def _at(value: Any, rows: Array) -> Any:
    if isinstance(value, dict):
        return {key: _at(part, rows) for key, part in value.items()}
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.iloc[rows].reset_index(drop=True)
    return value[rows] if isinstance(value, pd.Categorical) else np.asarray(value)[rows]


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(_same(left[k], right[k]) for k in left)
    left, right = np.asarray(left), np.asarray(right)
    if left.shape != right.shape:
        return False
    if left.dtype.kind == right.dtype.kind == "f":
        rounding = 1e-12 * np.abs(right[np.isfinite(right)]).max(initial=0)
        return np.allclose(left, right, rtol=1e-9, atol=rounding, equal_nan=True)
    return bool(((left == right) | (pd.isna(left) & pd.isna(right))).all())
