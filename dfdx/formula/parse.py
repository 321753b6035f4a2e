"""Parse a formula, and find out which columns it reads."""

import ast
import copy
import importlib
import inspect
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula import functions
from dfdx.formula.code import Expression, Scope
from dfdx.formula.terms import TermReader, split
from dfdx.kernels.column import Label


class Term(NamedTuple):
    factors: tuple[str, ...]  # none for the intercept

    @property
    def name(self) -> str:
        return ":".join(self.factors) or "Intercept"


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: Label
    terms: tuple[Term, ...]
    expressions: Mapping[str, Expression]  # of the factors and the offsets
    offsets: tuple[str, ...]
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


def parse_formula(
    text: str, names: Sequence[Label], reserved: Sequence[Label], context: Mapping[str, Any] | None
) -> Formula:
    """`reserved` columns have another role, so `.` leaves them out.

    A name that is neither a column nor known is returned as a covariate, for the caller to refuse.
    """
    if context is not None and not isinstance(context, Mapping):
        raise DfdxError("context= must be a mapping of names, such as {'knots': [40, 60]}.")
    labels = {unicodedata.normalize("NFKC", str(name)): name for name in names}
    scope = Scope(labels | {str(name): name for name in names}, context or {})
    if len(sides := split(text, "~")) != 3 or not sides[0]:
        raise DfdxError(f"The formula {text!r} must have the form 'outcome ~ terms'.")
    try:
        outcome = _outcome(sides[0], scope)
        reader = TermReader(scope, [name for name in names if name not in (*reserved, outcome)])
        terms = tuple(map(Term, reader.read(sides[2])))
    except RecursionError:
        raise DfdxError("The formula cannot be read: its brackets nest too deeply.") from None
    expressions = {name: reader.expressions[name] for term in terms for name in term.factors}
    expressions |= reader.offsets
    used = dict.fromkeys(label for e in expressions.values() for label in e.columns.values())
    if outcome in used:
        raise DfdxError(f"The outcome {outcome!r} is on both sides of the formula {text!r}.")
    mentioned = (label for e in reader.expressions.values() for label in e.columns.values())
    absent = dict.fromkeys(label for label in mentioned if str(label) not in scope.labels)
    return Formula(
        text,
        outcome,
        terms,
        expressions,
        tuple(reader.offsets),
        tuple(used | absent),
        frozenset(used).difference(*(e.needs_values for e in expressions.values())),
        _used_context(scope.context, expressions),
    )


def _used_context(context: Mapping[str, Any], expressions: Mapping[str, Expression]) -> Any:
    names = {n.id for e in expressions.values() for n in e.nodes if isinstance(n, ast.Name)}
    return {
        name: copy.deepcopy(value) if type(value) in (list, dict, set, np.ndarray) else value
        for name, value in context.items()
        if name in names and (name not in functions.MODULES or value is not functions.MODULES[name])
    }


def _outcome(text: str, scope: Scope) -> Label:
    if text in scope.labels or re.fullmatch(r"[\w.]+", text):
        return scope.labels.get(text, text)
    if wrapped := re.fullmatch(r"(?:C|I|(?:as\.)?factor)?\((.*)\)", text):
        if re.fullmatch(r"[\w.]+|`[^`]*`", wrapped[1].strip()):
            return _outcome(wrapped[1].strip(), scope)
        text = wrapped[1].strip()
    if quoted := re.fullmatch(r"""`([^`]*)`|Q\(\s*(["'])(.*)\2\s*\)""", text):
        return scope.column(quoted[1] or quoted[3]).bare_column
    advice = "Compute it first; for events out of trials, write 'events ~ ...' with trials=."
    if test := re.fullmatch(r"([\w.]+|`[^`]*`)\s*==\s*([^&|]+)", text):
        advice = (
            f"Write '{test[1]} ~ ...' with event={test[2]}; if it has more than two values, "
            "compute the outcome as a column first."
        )
    raise DfdxError(f"The left of a formula must be one column, which {text} is not. {advice}")
