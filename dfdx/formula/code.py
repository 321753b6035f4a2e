"""A factor as it was typed, in R's spelling or Python's, becomes Python code and its columns."""

import ast
import builtins
import copy
import difflib
import inspect
import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd

from dfdx.errors import DfdxError
from dfdx.formula import functions
from dfdx.formula.inputs import called
from dfdx.kernels.column import Label
from dfdx.kernels.memo import memo

QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
_NAME = r"(?<![\w.)\]`'\"])\.?[^\W\d]\w*(?:\.\w+)*"
# A mask of bits that is then compared, as in `k & 4 == 4`, keeps Python's order.
_PIECE = re.compile(rf"{QUOTED}|{_NAME}|\^|%in%|%%|&&?(?!\s*\d+\s*[=!])|\|\|?|!(?!=)")
_ARITHMETIC = {"^": "**", "%%": "%", "%in%": " in "}
# As words, these bind less tightly than comparisons, as they do in R.
_LOGIC = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "!": " not "}
_CONSTANTS = {"TRUE": "True", "T": "True", "FALSE": "False", "F": "False", "Inf": "np.inf"}
_SYNTAX = set("and or not in is if else for True False None".split())
_HANDLES_MISSING = {"isna", "isnull", "notna", "notnull", "fillna", "isnan", "nan_to_num"}


@dataclass(frozen=True)
class Expression:
    """A factor's Python code, in which `columns` have been given names of their own."""

    text: str
    code: str
    columns: Mapping[str, Label]
    is_trusted: bool = True

    @property
    def bare_column(self) -> Label | None:
        return self.columns.get(self.code)

    @property
    def nodes(self) -> list[ast.AST]:
        return [] if self.code in self.columns else list(ast.walk(ast.parse(self.code)))

    @property
    def needs_values(self) -> set[Label]:
        """Its columns, but for those whose missing values the code looks for or fills."""
        subjects = []
        for call in (node for node in self.nodes if isinstance(node, ast.Call)):
            if (name := called(call)) in _HANDLES_MISSING:
                subjects += [getattr(call.func, "value", None), *call.args[: name != "fillna"]]
        handled = {subject.id for subject in subjects if isinstance(subject, ast.Name)}
        return {label for alias, label in self.columns.items() if alias not in handled}


@dataclass
class Scope:
    """What the names in a formula can mean. Any other is taken for a column that is absent."""

    labels: Mapping[str, Label]
    context: Mapping[str, Any]

    @memo
    def namespace(self) -> dict[str, Any]:
        return vars(builtins) | functions.namespace(self.context)

    def is_value(self, name: str) -> bool:
        """`mean` or `c` on its own is more likely a column than dfdx's function."""
        return name in self.context or (name in self.namespace and name not in functions.KNOWN)

    def column(self, name: str) -> Expression:
        return Expression(name, "_column0", {"_column0": self.labels.get(name, name)})

    def expression(self, text: str) -> Expression:
        speller = _Speller(self, text)
        try:
            tree = ast.parse(f"({_PIECE.sub(speller.respell, text)})", mode="eval").body
        except SyntaxError as error:
            raise DfdxError(f"The term {text} cannot be read: {error.msg}.") from None
        tree = _Conditions().visit(tree)
        name = re.sub(r"_quoted\d+", lambda m: speller.typed.get(m[0], m[0]), ast.unparse(tree))
        finder = _ColumnFinder(self, tree, speller.typed)
        return Expression(name, ast.unparse(finder.visit(tree)), finder.columns)


class _Speller:
    def __init__(self, scope: Scope, text: str) -> None:
        self.scope = scope
        self.typed: dict[str, str] = {}  # the column names that Python could not read
        self.has_locals = bool(
            re.search(r"\blambda\b.*:|\bfor\b.*\bin\b", re.sub(QUOTED, "", text))
        )

    def _stand_in(self, typed: str) -> str:
        self.typed[name := f"_quoted{len(self.typed)}"] = typed
        return name

    def respell(self, found: re.Match[str]) -> str:
        piece, after, scope = found[0], found.string[found.end() :].lstrip(), self.scope
        if piece[0] == "`":
            return self._stand_in(piece)
        if piece in _LOGIC and not self.has_locals:
            return _LOGIC[piece]
        if not re.fullmatch(_NAME, piece):
            return _ARITHMETIC.get(piece, piece)
        if "." in piece:
            return self._dotted(piece, after)
        if piece not in scope.labels:
            return piece if piece in scope.context else _CONSTANTS.get(piece, piece)
        is_reserved = keyword.iskeyword(piece) and piece not in _SYNTAX and not self.has_locals
        return self._stand_in(piece) if is_reserved else piece

    def _dotted(self, piece: str, after: str) -> str:
        """In R a dot is a letter like any other, and in Python it reads an attribute."""
        is_called = after.startswith("(")
        if re.match("=[^=]", after) or (is_called and piece.startswith(("as.", "is."))):
            return piece.replace("is.na", "isna").replace(".", "_")
        parts = piece.split(".")
        owners = [".".join(parts[:count]) for count in range(len(parts) - is_called, 0, -1)]
        column = next((owner for owner in owners if owner in self.scope.labels), None)
        if column is None and not self.has_locals and not self.scope.is_value(parts[0]):
            column = owners[0]
        return piece if column is None else self._stand_in(column) + piece[len(column) :]


class _Conditions(ast.NodeTransformer):
    """Python's `and`, `not`, `in` and `a < x < b` take one value, and here they take columns."""

    def visit_Lambda(self, node: ast.AST) -> ast.AST:
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_Lambda

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        op = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda left, right: ast.BinOp(left, op, right), map(self.visit, node.values))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        are_tests = isinstance(node.left, ast.Compare) and isinstance(node.right, ast.Compare)
        node.op = ast.BitXor() if are_tests and isinstance(node.op, ast.Pow) else node.op
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return ast.Compare(self.visit(node.operand), [ast.Eq()], [ast.Constant(0)])
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1:
            sides = [node.left, *node.comparators]
            tests: list[ast.expr] = [
                ast.Compare(copy.deepcopy(sides[i]), [op], [sides[i + 1]])
                for i, op in enumerate(node.ops)
            ]
            return self.visit(ast.BoolOp(ast.And(), tests))
        self.generic_visit(node)
        if not isinstance(node.ops[0], ast.In | ast.NotIn):
            return node
        test = ast.Call(ast.Attribute(node.left, "isin", ast.Load()), node.comparators, [])
        return test if isinstance(node.ops[0], ast.In) else ast.UnaryOp(ast.Invert(), test)


class _ColumnFinder(ast.NodeTransformer):
    """Renames columns, so that one called `scale` or `my age` clashes with nothing."""

    def __init__(self, scope: Scope, tree: ast.expr, typed: Mapping[str, str]) -> None:
        self.scope, self.typed = scope, typed
        self.columns: dict[str, Label] = {}
        nodes = list(ast.walk(tree))
        self.local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.local |= {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}

    def _column(self, name: str) -> ast.Name:
        label = self.scope.labels.get(name, name)
        known = [alias for alias, other in self.columns.items() if other == label]
        alias = known[0] if known else f"_column{len(self.columns)}"
        self.columns[alias] = label
        return ast.Name(alias, ast.Load())

    def _name(self, node: ast.expr) -> str:
        name = node.id if isinstance(node, ast.Name) else ""
        return self.typed.get(name, name)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = self._name(node)
        is_column = name in self.scope.labels or not self.scope.is_value(name)
        return self._column(name.strip("`")) if is_column and name not in self.local else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self.scope.namespace.get(name := self._name(node.value))
        # To a lender, `pd` is the probability of default.
        is_column = owner is pd and name in self.scope.labels and hasattr(pd.Series, node.attr)
        is_library = inspect.ismodule(owner) or inspect.isclass(owner)
        if is_library and hasattr(owner, node.attr) and not is_column:
            return ast.Attribute(ast.Name(name, ast.Load()), node.attr, ast.Load())
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not (name := self._name(node.func)):
            return self.generic_visit(node)
        if name == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return self._column(str(node.args[0].value))
        if name not in self.scope.namespace and name not in self.local:
            raise DfdxError(f"The formula calls {name}(), which is not known. {_advice(name)}")
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node


def _advice(name: str) -> str:
    for names, advice in functions.INSTEAD.items():
        if name in names.split():
            return advice
    spellings = {known.lower(): known for known in functions.KNOWN}
    close = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.75)
    guess = f"Did you mean {spellings[close[0]]}()? " if close else ""
    return f"{guess}Pass a function of your own with context={{{name!r}: ...}}."
