"""Parse a formula, and find out which columns it reads."""

import ast
import builtins
import importlib
import inspect
import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

from dfdx.errors import DfdxError
from dfdx.formula import functions
from dfdx.kernels.column import Label

_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_DOT = re.compile(r"(^|[\s~+\-(*:])\.($|[\s+\-)*:^])")
_MARK = "\N{WORD JOINER}"
_HANDLES_MISSING = {"isna", "isnull", "notna", "notnull", "fillna", "isnan", "nan_to_num"}


class Term(NamedTuple):
    name: str
    factors: tuple[str, ...]  # none for the intercept
    scale: float


@dataclass(frozen=True)
class Expression:
    """A factor's Python code, in which `columns` have been given names of their own."""

    text: str
    code: str
    columns: Mapping[str, Label]

    @property
    def bare_column(self) -> Label | None:
        return self.columns.get(self.code)


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: Label
    terms: tuple[Term, ...]
    expressions: Mapping[str, Expression]
    covariates: tuple[Label, ...]  # in the order written
    # Covariates whose every term deals with missing values itself, so that their rows can stay.
    handles_missing: frozenset[Label]
    context: Mapping[str, Any]  # only what the code uses

    @property
    def predictors(self) -> list[str]:
        """The names of the terms, but for the intercept."""
        return [term.name for term in self.terms if term.factors]

    def __getstate__(self) -> dict[str, Any]:
        context = {k: _Module(v) if inspect.ismodule(v) else v for k, v in self.context.items()}
        return vars(self) | {"context": context}


class _Module(NamedTuple):
    """Pickles as the import of a module."""

    module: ModuleType

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.module.__name__,)


@lru_cache(maxsize=256)
def _parse(text: str, available: tuple[str, ...]) -> tuple[str, tuple[Term, ...], frozenset[str]]:
    """The outcome, the terms, and those factors that are plain names."""
    import formulaic

    # formulaic would strip the backticks from a column called `class`, and then choke on it.
    marked = _QUOTED.sub(
        lambda m: f"`{m[2]}{_MARK}`" if keyword.iskeyword(m[2] or "") else m[0], text
    )
    try:
        parsed: Any = formulaic.Formula.from_spec(
            marked, context={"__formulaic_variables_available__": list(available)}
        )
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise DfdxError(
            f"The formula {text!r} cannot be read: {reason} "
            "Put a column name with spaces or signs in `backticks`."
        ) from None
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not isinstance(left, formulaic.SimpleFormula) or not isinstance(right, type(left)):
        raise DfdxError(f"The formula {text!r} must have the form 'outcome ~ terms'.")
    outcome = [factor for term in left for factor in term.factors]
    if len(outcome) != 1 or outcome[0].eval_method.value != "lookup":
        raise DfdxError(
            f"The left of the formula {text!r} must be one column. Compute it first; "
            "for events out of trials, use trials=."
        )
    terms, plain = [], set()
    for term in right:
        literals = [f.expr for f in term.factors if f.eval_method.value == "literal"]
        factors = tuple(_text(f) for f in term.factors if f.eval_method.value != "literal")
        plain |= {_text(f) for f in term.factors if f.eval_method.value == "lookup"}
        scale = 1.0
        for literal in literals:
            scale *= float(literal)
        terms.append(Term(":".join(factors) or "Intercept", factors, scale))
    return _text(outcome[0]), tuple(terms), frozenset(plain)


def _text(factor: Any) -> str:
    return factor.expr.replace(_MARK, "")


def parse_formula(
    text: str, names: Sequence[Label], reserved: Sequence[Label], context: Mapping[str, Any] | None
) -> Formula:
    """`reserved` columns have another role, so `.` leaves them out.

    A name that is neither a column nor known is returned as a covariate, for the caller to refuse.
    """
    if context is not None and not isinstance(context, Mapping):
        raise DfdxError("context= must be a mapping of names, such as {'knots': [40, 60]}.")
    labels = {unicodedata.normalize("NFKC", str(name)): name for name in names}
    labels |= {str(name): name for name in names}
    available = tuple(str(n) for n in names if n not in reserved) if _DOT.search(text) else ()
    outcome, terms, plain = _parse(text, available)
    context = dict(context or {})
    namespace = functions.namespace(context)
    expressions, strict, names_used = {}, set(), set()
    for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
        finder = _ColumnFinder(labels, namespace)
        tree = finder.column(factor) if factor in plain else finder.parse(factor)
        expressions[factor] = Expression(factor, ast.unparse(tree), finder.columns)
        names_used |= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        strict |= set(finder.columns.values()) - _handled(expressions[factor])
    used = dict.fromkeys(label for e in expressions.values() for label in e.columns.values())
    if labels.get(outcome, outcome) in used:
        raise DfdxError(f"The outcome {outcome!r} is on both sides of the formula {text!r}.")
    return Formula(
        text,
        labels.get(outcome, outcome),
        terms,
        expressions,
        tuple(used),
        frozenset(used.keys() - strict),
        {name: value for name, value in context.items() if name in names_used},
    )


def _handled(expression: Expression) -> set[Label]:
    """The columns whose missing values the code looks for or fills."""
    subjects = [
        subject
        for node in ast.walk(ast.parse(expression.code))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        if node.func.attr in _HANDLES_MISSING
        for subject in (node.func.value, *node.args[: node.func.attr != "fillna"])
    ]
    names = [subject.id for subject in subjects if isinstance(subject, ast.Name)]
    return {expression.columns[name] for name in names if name in expression.columns}


class _ColumnFinder(ast.NodeTransformer):
    """Renames columns, so that one called `scale` or `my age` clashes with nothing."""

    def __init__(self, labels: Mapping[str, Label], namespace: Mapping[str, Any]) -> None:
        self.labels, self.namespace = labels, namespace
        self.columns: dict[str, Label] = {}
        self.local: set[str] = set()

    def parse(self, code: str) -> ast.expr:
        code = _QUOTED.sub(lambda found: found[1] or f"Q({found[2]!r})", code)
        tree = ast.parse(code, mode="eval").body
        for node in ast.walk(tree):
            if isinstance(node, ast.arg):
                self.local.add(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self.local.add(node.id)
        return self.visit(tree)

    def column(self, name: str) -> ast.Name:
        label = self.labels.get(name, name)
        known = [alias for alias, other in self.columns.items() if other == label]
        alias = known[0] if known else f"_column{len(self.columns)}"
        self.columns[alias] = label
        return ast.Name(alias, ast.Load())

    def _is_known(self, name: str) -> bool:
        return name in self.namespace or hasattr(builtins, name)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_column = node.id in self.labels or not self._is_known(node.id)
        return self.column(node.id) if is_column and node.id not in self.local else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self.namespace.get(node.value.id) if isinstance(node.value, ast.Name) else None
        if (inspect.ismodule(owner) or inspect.isclass(owner)) and hasattr(owner, node.attr):
            return node
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = node.func
        if not isinstance(function, ast.Name):
            return self.generic_visit(node)
        if function.id == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return self.column(str(node.args[0].value))
        if not self._is_known(function.id) and function.id not in self.local:
            raise DfdxError(
                f"The formula calls {function.id}(), which is not known. "
                f"Pass it with context={{{function.id!r}: ...}}."
            )
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node
