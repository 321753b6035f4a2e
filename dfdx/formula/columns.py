"""From factors to design columns, with formulaic's names, order and contrasts."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.formula import adapter
from dfdx.formula.conform import BadTermError
from dfdx.formula.factors import Factor, Numeric
from dfdx.formula.parse import Term
from dfdx.glm.design import Design, Entry, Lookup

# Past this many levels and rows, indicator columns cost less to hold sparse.
_WIDE_LEVELS = 24
WIDE_ROWS = 2_000


class _Coded(NamedTuple):
    names: Sequence[str]
    entries: Sequence[Entry]


def build_design(
    terms: Sequence[Term], factors: Mapping[str, Factor], height: int, sparse: bool
) -> Design:
    """With `sparse`, the indicators of a factor with many levels are held as one entry."""
    spanning = frozenset(name for name, factor in factors.items() if factor.spans_intercept)
    reduced = adapter.products(tuple(term.factors for term in terms), spanning)
    structure = list(zip(terms, reduced, strict=True))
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
            coded = _multiply([_code(factors[f], cut, sparse) for f, cut in members])
            scale = () if term.scale == 1 else (term.scale,)
            entries += [Entry(e.column + len(names), e.parts + scale, e.shifts) for e in coded[1]]
            names += coded.names
            owners += [term.name] * len(coded.names)
    return Design(entries, names, owners, height)


def _width(factor: Factor) -> int:
    return len(factor.columns if isinstance(factor, Numeric) else factor.levels)


def _code(factor: Factor, reduced: bool, sparse: bool) -> _Coded:
    if isinstance(factor, Numeric):
        columns = list(factor.columns.items())[reduced:]
        entries = [Entry(i, (values,)) for i, (_, values) in enumerate(columns)]
        return _Coded([name for name, _ in columns], entries)
    levels = list(factor.levels)
    if len(levels) <= reduced:
        return _Coded([], [])
    try:
        names, matrix = adapter.contrasts(factor.name, factor.contrasts, levels, reduced)
    except (TypeError, ValueError) as error:
        raise DfdxError(f"The contrasts of {factor.name} cannot be built: {error}") from error
    if sparse and len(levels) > _WIDE_LEVELS and (matrix != 0).sum(axis=1).max() == 1:
        value, column = matrix.sum(axis=1), np.abs(matrix).argmax(axis=1)
        entry = Entry(0, (Lookup(value, factor.codes),), (Lookup(column, factor.codes),))
        return _Coded(names, [entry])
    tables = np.ascontiguousarray(matrix.T)
    return _Coded(names, [Entry(i, (Lookup(t, factor.codes),)) for i, t in enumerate(tables)])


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
