"""From factors to design columns, with formulaic's names, order and contrasts."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.formula.conform import BadTermError
from dfdx.formula.factors import Categorical, Factor, Memory, Numeric, evaluate_factor
from dfdx.formula.parse import Formula, Term
from dfdx.glm.design import Design, Entry, Lookup
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label

# Past this many levels and rows, indicator columns cost less to hold sparse.
_WIDE_LEVELS = 24
_WIDE_ROWS = 2_000

# The factors of one product, each with whether it loses a column to the terms before it.
_Product = tuple[tuple[str, bool], ...]


class _Coded(NamedTuple):
    names: Sequence[str]
    entries: Sequence[Entry]


@dataclass
class Coding:
    """A formula, and what its factors learnt from the patterns that were fitted."""

    formula: Formula
    memory: dict[str, Memory] = field(default_factory=dict)

    def factors(self, columns: Mapping[Label, Column], n: Array | None) -> dict[str, Factor]:
        """Learn from patterns of `n` subjects each; with no `n`, code new rows alike."""
        return {
            name: evaluate_factor(
                expression,
                columns,
                self.formula.namespace,
                self.memory.setdefault(name, Memory()),
                n,
            )
            for name, expression in self.formula.expressions.items()
        }

    def design(self, factors: Mapping[str, Factor], height: int) -> Design:
        terms = self.formula.terms
        spanning = frozenset(name for name, factor in factors.items() if factor.spans_intercept)
        structure = list(zip(terms, _structure(terms, spanning), strict=True))
        widths = {
            term.name: sum(math.prod(_width(factors[f]) - cut for f, cut in p) for p in products)
            for term, products in structure
        }
        if (width := sum(widths.values())) > limits.DESIGN_COLUMNS:
            widest = max(widths, key=widths.__getitem__)
            raise BadTermError(
                f"The formula has {width:,} design columns, {widths[widest]:,} of them from "
                f"{widest}; the limit is {limits.DESIGN_COLUMNS:,}. Merge levels or drop terms."
            )
        entries: list[Entry] = []
        names: list[str] = []
        owners: list[str] = []
        for term, products in structure:
            for members in products:
                coded = _multiply([_code(factors[f], cut, height) for f, cut in members])
                scale = () if term.scale == 1 else (term.scale,)
                entries += [
                    Entry(e.column + len(names), e.parts + scale, e.shifts) for e in coded[1]
                ]
                names += coded.names
                owners += [term.name] * len(coded.names)
        return Design(entries, names, owners, height)


def _width(factor: Factor) -> int:
    return len(factor.columns if isinstance(factor, Numeric) else factor.levels)


@lru_cache(maxsize=256)
def _structure(terms: tuple[Term, ...], spanning: frozenset[str]) -> list[list[_Product]]:
    """Ask formulaic which factors of each term to reduce so that the design has full rank.

    That depends only on which factors are categorical, so a two-row stand-in frame will do.
    """
    import formulaic

    if not spanning:
        return [[tuple((name, False) for name in term.factors)] for term in terms]
    alias = {name: f"f{i}" for i, name in enumerate({f for term in terms for f in term.factors})}
    original = {short: name for name, short in alias.items()}
    levels = pd.Categorical(["a", "b"])
    frame = pd.DataFrame({alias[f]: levels if f in spanning else [0.0, 1.0] for f in alias})
    written = [":".join(alias[name] for name in term.factors) or "1" for term in terms]
    formula = formulaic.SimpleFormula(
        formulaic.Formula(written, _ordering="none"), _ordering="none"
    )
    spec: Any = formula.get_model_matrix(frame, output="numpy").model_spec
    return [
        [tuple((original[f.factor.expr], f.reduced) for f in s.factors) for s in row.scoped_terms]
        for row in spec.structure
    ]


def _code(factor: Factor, reduced: bool, height: int) -> _Coded:
    if isinstance(factor, Numeric):
        columns = list(factor.columns.items())[reduced:]
        entries = [Entry(i, (values,)) for i, (_, values) in enumerate(columns)]
        return _Coded([name for name, _ in columns], entries)
    levels = list(factor.levels)
    if len(levels) <= reduced:
        return _Coded([], [])
    try:
        names, matrix = _contrasts(factor, levels, reduced)
    except (TypeError, ValueError) as error:
        raise DfdxError(f"The contrasts of {factor.name} cannot be built: {error}") from error
    if len(levels) > _WIDE_LEVELS and height > _WIDE_ROWS and (matrix != 0).sum(axis=1).max() == 1:
        value, column = matrix.sum(axis=1), np.abs(matrix).argmax(axis=1)
        entry = Entry(0, (Lookup(value, factor.codes),), (Lookup(column, factor.codes),))
        return _Coded(names, [entry])
    tables = np.ascontiguousarray(matrix.T)
    return _Coded(names, [Entry(i, (Lookup(t, factor.codes),)) for i, t in enumerate(tables)])


def _contrasts(factor: Categorical, levels: list[Any], reduced: bool) -> tuple[list[str], Array]:
    """The names of a factor's columns, and their values at each level."""
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

    given = TreatmentContrasts if factor.contrasts is None else factor.contrasts
    contrasts: Any = given() if inspect.isclass(given) else given
    contrasts = contrasts if isinstance(contrasts, Contrasts) else CustomContrasts(contrasts)
    fields = contrasts.get_coding_column_names(levels, reduced_rank=reduced)
    if isinstance(contrasts, TreatmentContrasts):  # spares a labelled frame for every group
        kept = set(fields)
        matrix = np.eye(len(levels))[:, [level in kept for level in levels]]
    else:
        matrix = np.asarray(contrasts.get_coding_matrix(levels, reduced_rank=reduced), float)
    pattern = contrasts.get_factor_format(levels, reduced_rank=reduced)
    return [pattern.format(name=factor.name, field=name) for name in fields], matrix


def _multiply(factors: Sequence[_Coded]) -> _Coded:
    """All products of one column from each factor, the first factor varying fastest."""
    if not factors:
        return _Coded(["Intercept"], [Entry(0)])
    names, entries = factors[0]
    for other in factors[1:]:
        stride = len(names)
        names = [f"{left}:{right}" for right, left in product(other.names, names)]
        entries = [
            Entry(
                left.column + stride * right.column,
                left.parts + right.parts,
                left.shifts + tuple(Lookup(stride * s.table, s.codes) for s in right.shifts),
            )
            for right, left in product(other.entries, entries)
        ]
    return _Coded(names, entries)
