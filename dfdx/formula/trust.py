"""What a saved formula may hold without `trust=True`. Anything that is not listed is refused.

The evaluator does arithmetic on columns in floats, so only that on constants needs a bound here.
"""

import ast
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula import functions
from dfdx.formula.code import Expression
from dfdx.formula.evaluate import OPERATORS
from dfdx.formula.inputs import called


def _names(prefix: str, names: str) -> set[str]:
    return {prefix + name for name in names.split()}


_ON_NUMBERS = {name: getattr(np, name) for name in "log log2 log10 log1p exp sqrt".split()}
_NUMBERS = {"np.pi": math.pi, "np.e": math.e, "np.inf": math.inf, "np.nan": math.nan}
_TYPES = _names("", "float int bool str")
_DTYPES = _TYPES | _names("", "float32 float64 int32 int64 category")
_CONTRASTS = _names("contr.", "treatment sum poly helmert diff SAS custom")
_CONTRASTS |= _names("", "Treatment Sum Poly Helmert Diff")
_SUMMARIES = _names("", "mean median std var min max sum quantile")
_METHODS = functions.ELEMENTWISE_METHODS | functions.LOOKUP_METHODS | _SUMMARIES
_LIBRARY = {
    *(f"np.{name}" for name in (*_ON_NUMBERS, *_SUMMARIES, "percentile")),
    *_names("np.", "abs ceil clip cos exp2 expm1 floor isnan maximum minimum nan_to_num power"),
    *_names("np.", "round sign sin square tanh trunc where"),
    *_names("pd.", "cut isna isnull notna notnull"),
    *_names("", "abs round min max"),
}
_KEYWORDS = _names(
    "", "bins ddof include_lowest inclusive labels lower nan other q right upper value"
)


class _RefusedError(Exception):
    pass


def require_harmless(expression: Expression, context: Mapping[str, Any]) -> None:
    """`context` has the plain values that were saved with the formula."""
    tree = ast.parse(expression.code, mode="eval").body
    try:
        _Checker(expression, context).check(tree)
    except (_RefusedError, ArithmeticError, TypeError):
        raise needs_trust(f"The term {expression.text[:200]}") from None


def needs_trust(what: str) -> DfdxError:
    return DfdxError(
        f"{what} is code that dfdx does not know, and could do anything. If you trust where the "
        "file came from, load it with trust=True."
    )


def _require(condition: object) -> None:
    if not condition:
        raise _RefusedError


class _Checker:
    def __init__(self, expression: Expression, context: Mapping[str, Any]) -> None:
        self.columns, self.context = expression.columns, context

    def _reads_rows(self, node: ast.AST) -> bool:
        return any(isinstance(n, ast.Name) and n.id in self.columns for n in ast.walk(node))

    def check(self, *nodes: ast.expr | None) -> None:
        for node in nodes:
            match node:
                case ast.Constant():
                    pass
                case ast.Name(name):
                    _require(name in {*self.columns, *self.context, *_TYPES, *_CONTRASTS})
                case ast.List(items) | ast.Tuple(items):
                    self.check(*items)
                case ast.Dict(keys, values):
                    self.check(*keys, *values)
                case ast.Subscript(ast.Name(name), ast.Constant()):
                    _require(name in self.context and name not in self.columns)
                case ast.BinOp() if not self._reads_rows(node):
                    self._number(node)
                case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                    self.check(operand)
                case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                    _require(type(op) in OPERATORS)
                    self.check(left, right)
                case ast.Attribute() if self._reads_rows(node):
                    owner, name = functions.member(node)
                    _require(name in functions.DATE_PARTS)
                    self.check(owner)
                case ast.Attribute():
                    _require(self._global(node) in {*_NUMBERS, *_CONTRASTS})
                case ast.Call():
                    self._call(node)
                case _:
                    raise _RefusedError

    def _global(self, node: ast.expr) -> str:
        """A name such as `log` or `np.log`, which the file has not given another meaning."""
        root = node.value if isinstance(node, ast.Attribute) else node
        _require(isinstance(root, ast.Name) and root.id not in {*self.columns, *self.context})
        return ast.unparse(node)

    def _call(self, node: ast.Call) -> None:
        keywords = {keyword.arg for keyword in node.keywords}
        self.check(*node.args, *(keyword.value for keyword in node.keywords))
        is_plain = keywords <= _KEYWORDS and len(node.args) <= 3
        own = node.args[1:]
        if isinstance(node.func, ast.Attribute) and self._reads_rows(node.func):
            owner, name = functions.member(node.func)
            _require(name in _METHODS and is_plain)
            self.check(owner)
            own = node.args
        elif (name := self._global(node.func)) in {"c", *_CONTRASTS}:
            _require(None not in keywords)
        elif name in ("np.array", "pd.Timestamp", "pd.Timedelta"):
            _require(len(node.args) == 1 and not keywords and not self._reads_rows(node))
        elif not self._reads_rows(node):
            self._number(node)
        else:
            _require(node.args and None not in keywords)
            _require(name in functions.KNOWN or (name in _LIBRARY and is_plain))
        # A dtype can ask for any amount of memory, and rounding for any power of ten.
        if called(node) == "astype":
            _require(len(own) == 1 and ast.unparse(own[0]).strip("'") in _DTYPES - {*self.context})
        if called(node) == "round":
            _require(all(abs(self._number(digits)) < 100 for digits in own))

    def _number(self, node: ast.expr) -> Any:
        """Arithmetic on constants, a step at a time, so that no step is past a float's range."""
        match node:
            case ast.Constant(value):
                found: Any = value
            case ast.Name(name):
                found = self.context.get(name)
            case ast.Subscript(ast.Name(name), ast.Constant(key)) if name in self.context:
                found = np.asarray(self.context[name][key]).item()
            case ast.Attribute():
                return _NUMBERS.get(self._global(node))
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)](self._number(operand))
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                a, b = self._number(left), self._number(right)
                _require(not isinstance(op, ast.Pow) or abs(float(a) ** b) < 1e300)
                found = OPERATORS[type(op)](a, b)
            case ast.Call(function, [argument], []):
                name = self._global(function).removeprefix("np.")
                _require(name in _ON_NUMBERS)
                with np.errstate(all="ignore"):
                    found = _ON_NUMBERS[name](float(self._number(argument)))
            case _:
                raise _RefusedError
        _require(isinstance(found, int | float) and abs(found) < 1e300)
        return found
