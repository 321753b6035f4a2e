"""Run a factor's code on the patterns, with the result that it would have on the subjects."""

import ast
import copy
import operator
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdx.formula import functions
from dfdx.formula.code import Expression
from dfdx.formula.inputs import LOGICAL, as_floats, bind_inputs
from dfdx.formula.transforms import State, Transform
from dfdx.formula.unknown import apply_unknown, learn_unknown
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label

OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
    **{ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.Invert: operator.invert},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.BitXor: operator.xor, ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_EDGES = ("breaks", "bins")
# For each piece of a factor's code that learns, what it learnt in each group.
States = dict[str, list[State]]


class Subjects(NamedTuple):
    """The patterns of group g are `bounds[g]:bounds[g + 1]`, with `n` subjects in each."""

    n: Array
    bounds: Array
    # Where the patterns are a sample of one group, what learns from all of it. It is given the
    # function, its `Argument`, a function from n and x to the state, and the sample's x.
    learner: Callable[..., State] | None = None


class Argument(NamedTuple):
    """The first argument of a transform, to be computed on other rows."""

    expression: Expression
    context: Mapping[str, Any]
    states: States
    node: ast.Call

    @property
    def key(self) -> Hashable:
        return ast.unparse(self.node), *self.expression.columns.values()

    def of(self, columns: Mapping[Label, Column]) -> Array:
        evaluator = Evaluator(self.expression, columns, self.context, self.states, None)
        return as_floats(evaluator.value(self.node.args[0]))


class Columns(dict[int, Array]):
    """What a transform gives. A group with fewer than the others has only the first `widths`."""

    widths: Array | None = None
    spans_intercept = False


class Evaluator:
    """With `subjects` it learns, and fills `states`. Without, it applies them to new rows.

    Only what is known to work row by row is run on the patterns of several groups at once.
    """

    def __init__(
        self,
        expression: Expression,
        columns: Mapping[Label, Column],
        context: Mapping[str, Any],
        states: States,
        subjects: Subjects | None,
    ) -> None:
        self.expression, self.states, self.subjects = expression, states, subjects
        self.tree = ast.parse(expression.code, mode="eval").body
        self.columns = {alias: columns[label] for alias, label in expression.columns.items()}
        self.inputs = bind_inputs(self.tree, self.columns)
        self.context, self.names = context, functions.namespace(context)

    def value(self, node: ast.expr) -> Any:
        if not self._reads_rows(node):
            return self._run(node, {})
        value = self._compute(node)
        is_column = isinstance(value, np.ndarray | pd.Categorical) and value.ndim == 1
        return pd.Series(value, copy=False) if is_column else value

    def _run(self, node: ast.expr, inputs: Mapping[str, Any]) -> Any:
        return eval(compile(ast.Expression(node), "<formula>", "eval"), self.names | dict(inputs))

    def _reads_rows(self, node: ast.AST) -> bool:
        return any(isinstance(n, ast.Name) and n.id in self.inputs for n in ast.walk(node))

    def _compute(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self.inputs[name]()
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                read = self._operand if isinstance(op, ast.Invert) else self._summand
                return OPERATORS[type(op)](read(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in OPERATORS
            ):
                return self._binary(type(op), left, right)
            case ast.Attribute() if (found := functions.member(node))[1] in functions.DATE_PARTS:
                return operator.attrgetter(found[1])(self.value(found[0]))
            case ast.Call(ast.Attribute() as method) if self._reads_rows(method):
                return self._method(node, *functions.member(method))
            case ast.Call(function) if not self._reads_rows(function):
                return self._function(node, self._run(function, {}))
        return self._unknown(node)

    def _binary(self, op: type, left: ast.expr, right: ast.expr) -> Any:
        if op is ast.Pow and self._is_condition(left) and self._is_condition(right):
            return self._number(left) != self._number(right)  # what `^` means between conditions
        if op in (ast.Add, ast.Sub):
            return OPERATORS[op](self._summand(left), self._summand(right))
        read = self._number if op in (ast.Mult, ast.Div, ast.Pow, ast.Mod) else self._operand
        return OPERATORS[op](read(left), read(right))

    def _is_condition(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name) and node.id in self.columns:
            return self.columns[node.id].kind == "boolean"
        return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), LOGICAL)

    def _operand(self, node: ast.expr) -> Any:
        value = self.value(node)
        if type(value) in (list, tuple) or (np.ndim(value) and not self._reads_rows(node)):
            raise ValueError(
                "a list, or a vector from context=, cannot be matched to the rows; make it a column"
            )
        return value

    def _summand(self, node: ast.expr) -> Any:
        """numpy would add two conditions as an "or"."""
        value = self._operand(node)
        return value.astype(float) if _kind(value) == "b" else value

    def _number(self, node: ast.expr) -> Any:
        """Python would repeat text where it is multiplied, and let its integers grow for ever."""
        value = self._summand(node)
        if isinstance(value, int | str | bytes):
            return np.float64(value)
        return value.astype(float) if _kind(value) in ("O", "S", "U") else value

    def _call(self, function: Any, node: ast.Call, read: Any, *first: Any) -> Any:
        """`first` stands for the first argument that was written."""
        options = {str(keyword.arg): read(keyword.value) for keyword in node.keywords}
        arguments = [*first, *map(read, node.args[bool(first) :])]
        functions.require_usage(ast.unparse(node.func), function, arguments, options)
        return function(*arguments, **options)

    def _method(self, node: ast.Call, owner: ast.expr, name: str) -> Any:
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        if name in functions.LOOKUP_METHODS and not any(map(self._reads_rows, arguments)):
            read = self.value
        elif name in functions.ELEMENTWISE_METHODS:
            read = self._operand
        else:
            return self._unknown(node)
        fills_from_neighbours = {"method", "limit"} & {keyword.arg for keyword in node.keywords}
        if fills_from_neighbours or any(isinstance(a, ast.Lambda) for a in arguments):
            return self._unknown(node)
        return self._call(operator.attrgetter(name)(self.value(owner)), node, read)

    def _function(self, node: ast.Call, function: Any) -> Any:
        if not node.args or any(isinstance(a, ast.Starred) for a in node.args):
            return self._unknown(node)
        if isinstance(function, Transform):
            return self._transform(node, function)
        if function in functions.CATEGORIES.values():
            # A column's own values make better labels than floats do.
            column = self.columns.get(getattr(node.args[0], "id", ""))
            return self._call(function, node, self.value, column or self.value(node.args[0]))
        if function in (functions.cut, pd.cut):
            edges = [*node.args[1:], *(k.value for k in node.keywords if k.arg in _EDGES)]
            if not edges or np.ndim(self.value(edges[0])):
                return self._call(function, node, self.value)
            if _kind(x := self.value(node.args[0])) in ("i", "u", "f"):
                return self._divided(node, function, as_floats(x))
        if isinstance(function, np.ufunc) and function.signature is None:
            is_logical = function.__name__.startswith(("bitwise", "invert", "equal", "not_equal"))
            return self._call(function, node, self._operand if is_logical else self._number)
        if function in (*functions.ELEMENTWISE.values(), *functions.LIBRARY_ELEMENTWISE):
            return self._call(function, node, self._operand)
        return self._unknown(node)

    def _key(self, node: ast.expr) -> str:
        return self.expression.code.encode()[node.col_offset : node.end_col_offset].decode()

    def _transform(self, node: ast.Call, transform: Transform) -> Any:
        x, key = as_floats(self.value(node.args[0])), self._key(node)
        if x.ndim != 1:
            raise ValueError("its first argument must be one column")
        finite = np.isfinite(x)
        is_complete = finite.all()
        groups = [slice(None)]
        if self.subjects:
            n, groups = self.subjects.n, [slice(*at) for at in pairwise(self.subjects.bounds)]
            kept = groups if is_complete else [at.start + finite[at].nonzero()[0] for at in groups]
            if not is_complete and not all(len(x[at]) for at in kept):
                raise ValueError("its argument is undefined or infinite in every row")
            arguments = [self.value(argument) for argument in node.args[1:]]
            options = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
            name = ast.unparse(node.func)
            functions.require_usage(name, partial(transform.learn, n), [x, *arguments], options)

            def learn(n: Array, x: Array) -> State:
                return transform.learn(n, x, *arguments, **options)

            self.states[key] = [self._learnt(node, transform, learn, n[at], x[at]) for at in kept]
        x = x if is_complete else np.where(finite, x, np.nan)
        states = self.states[key]
        parts = [transform.apply(x[at], **state) for at, state in zip(groups, states, strict=True)]
        if not isinstance(parts[0], dict):
            return _end_to_end(parts)
        columns = Columns()
        columns.widths = np.array([len(part) for part in parts])
        columns.spans_intercept = bool(states[0].get("include_intercept"))
        for number in max(parts, key=len):
            # What pads a narrower group is never read.
            own = [part.get(number, x[at]) for at, part in zip(groups, parts, strict=True)]
            columns[number] = _end_to_end(own) if is_complete else _end_to_end(own) + 0 * x
        return columns

    def _learnt(
        self, node: ast.Call, function: Any, learn: Callable[..., State], n: Array, x: Array
    ) -> State:
        if not self.subjects or self.subjects.learner is None:
            return learn(n, x)
        argument = Argument(self.expression, self.context, dict(self.states), node)
        return self.subjects.learner(function, argument, learn, x)

    def _require_one_group(self) -> None:
        if self.subjects and len(self.subjects.bounds) > 2:
            raise ValueError("it must see one group at a time")

    def _divided(self, node: ast.Call, cut: Any, x: Array) -> Any:
        """`cut(x, 4)` divides the range that was fitted. New values beyond it join the ends."""
        self._require_one_group()
        if self.subjects:
            self.states[self._key(node)] = [self._learnt(node, cut, _range, self.subjects.n, x)]
        ends = self.states[self._key(node)][0]["range"]
        return self._call(cut, node, self.value, np.append(x.clip(*ends), ends))[:-2]

    def _unknown(self, node: ast.expr) -> Any:
        self._require_one_group()
        key = self._key(node)
        state = {} if self.subjects else self.states[key][0]
        if "value" not in state:
            if not self.expression.is_trusted and state.get("row_wise"):
                raise ValueError("it would run code that dfdx does not know, without trust=True")
            finder = _TransformsAsInputs(self)
            code = partial(self._run, finder.visit(copy.deepcopy(node)))
            if self.subjects is None:
                return apply_unknown(code, finder.inputs, state["row_wise"])
            output, state = learn_unknown(code, finder.inputs, self.subjects.n)
            self.states[key] = [state]
            if "value" not in state:
                return output
        return np.float64(state["value"]) if type(state["value"]) is float else state["value"]


class _TransformsAsInputs(ast.NodeTransformer):
    """Gathers what unknown code reads. A transform within it is computed first, as one more."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.inputs: dict[str, Any] = {}

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.evaluator.inputs:
            self.inputs[node.id] = self.evaluator.value(node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = self.evaluator.names.get(getattr(node.func, "id", ""))
        if not isinstance(function, Transform) or not node.args:
            return self.generic_visit(node)
        name = f"_transform{len(self.inputs)}"
        self.inputs[name] = self.evaluator.value(node)
        return ast.copy_location(ast.Name(name, ast.Load()), node)


def _range(_: Array, x: Array) -> State:
    return {"range": [float(np.nanmin(x)), float(np.nanmax(x))]}


def _kind(value: Any) -> str:
    return getattr(getattr(value, "dtype", None), "kind", "")


def _end_to_end(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
