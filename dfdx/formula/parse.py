"""Parse a formula, and find out which columns it reads."""

import ast
import copy
import importlib
import inspect
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula import functions
from dfdx.formula.code import Expression, Scope
from dfdx.formula.stored import context_from_data, context_to_data, reading_saved
from dfdx.formula.terms import TermReader, split
from dfdx.formula.trust import require_harmless
from dfdx.kernels.column import Label
from dfdx.kernels.memo import memo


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
    context: Mapping[str, Any]  # only what the code uses

    @memo
    def handles_missing(self) -> frozenset[Label]:
        """Covariates whose every term deals with missing values, so that their rows can stay."""
        strict = (expression.needs_values for expression in self.expressions.values())
        return frozenset(self.covariates).difference(*strict)

    @property
    def predictors(self) -> list[str]:
        """The names of the terms, but for the intercept."""
        return [term.name for term in self.terms if term.factors]

    def with_terms(self, terms: Sequence[Term]) -> "Formula":
        """Only these terms of its factors, and no offset."""
        expressions = {name: self.expressions[name] for term in terms for name in term.factors}
        reads = _covariates(expressions)
        return Formula(self.text, self.outcome, tuple(terms), expressions, (), reads, self.context)

    def to_data(self) -> dict[str, Any]:
        """Part of the file format of a saved model, which every later release must open."""
        return {
            "text": self.text,
            "outcome": self.outcome,
            "terms": [list(term.factors) for term in self.terms],
            "offsets": list(self.offsets),
            # The code calls its columns _column0, _column1 and so on.
            "factors": {
                name: {"code": e.code, "columns": list(e.columns.values())}
                for name, e in self.expressions.items()
            },
            "context": {name: context_to_data(value) for name, value in self.context.items()},
        }

    @staticmethod
    @reading_saved()
    def from_data(
        data: Mapping[str, Any], *, trust: bool, context: Mapping[str, Any] | None = None
    ) -> "Formula":
        """Nothing is evaluated. Without `trust`, code that dfdx does not know is refused."""
        names = {
            name: context_from_data(name, saved, trust, context or {})
            for name, saved in data["context"].items()
        }
        terms, offsets = tuple(Term(tuple(term)) for term in data["terms"]), tuple(data["offsets"])
        expressions = {}
        for name in dict.fromkeys([*(name for term in terms for name in term.factors), *offsets]):
            saved = data["factors"][name]
            columns = {f"_column{i}": label for i, label in enumerate(saved["columns"])}
            expressions[name] = Expression(name, saved["code"], columns, trust)
            if not trust:
                require_harmless(expressions[name], names)
        covariates = _covariates(expressions)
        return Formula(
            data["text"], data["outcome"], terms, expressions, offsets, covariates, names
        )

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
    # Labels such as 1 and 1.0 are equal but are spelt differently, so the cache has both.
    spelt = tuple((str(name), name) for name in names)
    if context:
        return _parse(text, spelt, tuple(reserved), context)
    return _parse_cached(text, spelt, tuple(reserved))


def _parse(
    text: str,
    spelt: tuple[tuple[str, Label], ...],
    reserved: tuple[Label, ...],
    context: Mapping[str, Any] | None = None,
) -> Formula:
    labels = {unicodedata.normalize("NFKC", word): name for word, name in spelt}
    scope = Scope(labels | dict(spelt), context or {})
    if len(sides := split(text, "~")) != 3 or not sides[0]:
        raise DfdxError(f"The formula {text!r} must have the form 'outcome ~ terms'.")
    try:
        outcome = _outcome(sides[0], scope)
        reader = TermReader(scope, [name for _, name in spelt if name not in (*reserved, outcome)])
        terms = tuple(map(Term, reader.read(sides[2])))
    except RecursionError:
        raise DfdxError("The formula cannot be read: its brackets nest too deeply.") from None
    expressions = {name: reader.expressions[name] for term in terms for name in term.factors}
    expressions |= reader.offsets
    used = _covariates(expressions)
    if outcome in used:
        raise DfdxError(f"The outcome {outcome!r} is on both sides of the formula {text!r}.")
    absent = [label for label in _covariates(reader.expressions) if str(label) not in scope.labels]
    return Formula(
        text,
        outcome,
        terms,
        expressions,
        tuple(reader.offsets),
        tuple(dict.fromkeys([*used, *absent])),
        _used_context(scope.context, expressions),
    )


_parse_cached = lru_cache(maxsize=64)(_parse)


def _covariates(expressions: Mapping[str, Expression]) -> tuple[Label, ...]:
    return tuple(dict.fromkeys(label for e in expressions.values() for label in e.columns.values()))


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
