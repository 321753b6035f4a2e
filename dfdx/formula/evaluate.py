"""Run a factor's code on the patterns, with the result that it would have on the subjects."""

import ast
import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdx import limits
from dfdx.formula.inputs import as_floats, bind_inputs
from dfdx.formula.parse import Expression
from dfdx.formula.transforms import LEARNERS
from dfdx.kernels.arrays import Array, spread_sample
from dfdx.kernels.column import Column, Label

_ROW_WISE_METHODS = {
    *("abs", "astype", "between", "clip", "fillna", "isin"),
    *("isna", "isnull", "notna", "notnull", "round", "mask", "where"),
}
_ROW_WISE_FUNCTIONS = (abs, np.where, np.clip, np.round, np.nan_to_num)


class AsCategory(NamedTuple):
    """What `C(...)` gives."""

    data: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


class _Opaque(NamedTuple):
    """Code that can only be run again, and some patterns on which it must agree with itself."""

    state: dict[str, Any]
    inputs: dict[str, Any]
    output: Any


class Evaluator(ast.NodeTransformer):
    """Replaces each part of the code that looks across rows by its value, and runs the rest.

    With `n`, the subjects in each pattern, it learns and fills `memory`. Without, it applies it.
    """

    def __init__(
        self,
        expression: Expression,
        columns: Mapping[Label, Column],
        namespace: Mapping[str, Any],
        memory: dict[str, Any],
        n: Array | None,
    ) -> None:
        self.tree = copy.deepcopy(expression.tree)
        self.memory, self.n = memory, n
        self.inputs = bind_inputs(self.tree, {a: columns[c] for a, c in expression.columns.items()})
        self.names = {**namespace, **self.inputs, "C": AsCategory}

    def run(self) -> Any:
        return self._value(self.visit(self.tree))

    def _value(self, node: ast.expr) -> Any:
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")
        return eval(code, self.names)

    def _bind(self, value: Any) -> ast.Name:
        name = f"_value{len(self.names)}"
        is_column = isinstance(value, np.ndarray) and value.ndim == 1
        self.names[name] = pd.Series(value) if is_column else value
        return ast.Name(name, ast.Load())

    def _reads_rows(self, node: ast.AST) -> bool:
        return any(isinstance(n, ast.Name) and n.id in self.inputs for n in ast.walk(node))

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        return self.generic_visit(node) if self._reads_rows(node) else node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        value = self.names.get(node.id)
        if node.id not in self.inputs and len(getattr(value, "shape", ())) == 1:
            raise ValueError(
                f"{node.id!r} is a vector from context=, which cannot be matched to the rows; "
                "make it a column, or a list if it is not one value for each row"
            )
        return node

    def visit_Attribute(self, node: ast.expr) -> ast.AST:
        return self._opaque(node) if self._reads_rows(node) else node

    visit_Subscript = visit_ListComp = visit_Attribute

    def visit_Call(self, node: ast.Call) -> ast.AST:
        from formulaic.transforms import TRANSFORMS

        if not self._reads_rows(node):
            return node
        if self._reads_rows(node.func):
            if not isinstance(node.func, ast.Attribute) or node.func.attr not in _ROW_WISE_METHODS:
                return self._opaque(node)
            node.func.value = self.visit(node.func.value)
            node.args = [self.visit(a) if self._reads_rows(a) else a for a in node.args]
            node.keywords = [self.visit(keyword) for keyword in node.keywords]
            return node
        function = self._value(node.func)
        if isinstance(function, np.ufunc) or function in (
            *_ROW_WISE_FUNCTIONS,
            TRANSFORMS["I"],
            AsCategory,
        ):
            return self.generic_visit(node)
        for name, learner in LEARNERS.items():
            if function is TRANSFORMS[name] and node.args:
                return self._learnt(node, learner)
        return self._opaque(node)

    def _learnt(self, node: ast.Call, learner: Any) -> ast.AST:
        key = ast.unparse(node)
        self.generic_visit(node)
        x, *arguments = map(self._value, node.args)
        x = as_floats(x)
        if not np.isfinite(x).all():
            return self._bind(x)  # refused later, with a count of the rows
        if self.n is not None:
            options = {str(keyword.arg): self._value(keyword.value) for keyword in node.keywords}
            self.memory[key] = learner(self.n, x, *arguments, **options)
        return self._bind(self.memory[key](x))

    def _opaque(self, node: ast.expr) -> ast.AST:
        code = ast.unparse(node)
        if self.n is not None:
            return self._bind_learnt(code, self.n)
        learnt = self.memory[code]
        if not isinstance(learnt, _Opaque):
            return self._bind_constant(learnt)
        known = len(next(iter(learnt.inputs.values())))
        both = {
            alias: pd.concat([learnt.inputs[alias], series], ignore_index=True)
            for alias, series in self.inputs.items()
        }
        output = self._call(code, both, copy.deepcopy(learnt.state))
        if not _same(_at(output, slice(known)), learnt.output):
            raise ValueError(
                "its value depends on the other rows, so new rows would change its meaning; "
                "compute it as a column first"
            )
        return self._bind(_at(output, slice(known, None)))

    def _bind_constant(self, value: Any) -> ast.Name:
        return self._bind(value.tolist() if np.ndim(value) == 1 else value)

    def _bind_learnt(self, code: str, n: Array) -> ast.Name:
        if n.sum() > limits.EXPANDED_SUBJECTS and n.max() > 1:
            raise ValueError(
                f"it needs a row for each subject, and the limit is {limits.EXPANDED_SUBJECTS:,}; "
                "use center(), scale(), poly() or bs(), or compute it as a column first"
            )
        pattern = np.repeat(np.arange(len(n)), n.astype(np.int64))
        state: dict[str, Any] = {}
        outputs: list[Any] = []
        # In two orders, since code that depends on row order has no meaning on patterns.
        for rows in (pattern, np.roll(pattern[::-1], len(pattern) // 3)):
            output = self._call(code, {a: _at(s, rows) for a, s in self.inputs.items()}, state)
            if _length(output) == len(rows):
                example = np.empty(len(n), np.int64)
                example[rows] = np.arange(len(rows))
                output = _at(output, example)
            elif outputs and _same(output, outputs[0]):
                self.memory[code] = output
                return self._bind_constant(output)
            outputs.append(output)
        if not _same(*outputs):
            raise ValueError("it depends on the order of the rows; compute it as a column first")
        sample = spread_sample(len(n), 1000)
        inputs = {alias: _at(series, sample) for alias, series in self.inputs.items()}
        self.memory[code] = _Opaque(state, inputs, _at(outputs[0], sample))
        return self._bind(outputs[0])

    def _call(self, code: str, inputs: Mapping[str, Any], state: dict[str, Any]) -> Any:
        from formulaic.utils.stateful_transforms import stateful_eval

        return stateful_eval(code, {**self.names, **inputs}, None, state, None)


def _length(value: Any) -> int | None:
    if isinstance(value, dict):
        return _length(next(iter(value.values()), None))
    return len(value) if np.ndim(value) else None


def _at(value: Any, rows: Array | slice) -> Any:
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
        return np.allclose(left, right, rtol=1e-9, atol=1e-12, equal_nan=True)
    return bool(((left == right) | (pd.isna(left) & pd.isna(right))).all())
