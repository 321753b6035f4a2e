"""From factors to design columns, with formulaic's names, order and contrasts."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError, listing
from dfdx.formula import adapter
from dfdx.formula.conform import BadTermError
from dfdx.formula.factors import Factor, Numeric, is_level
from dfdx.formula.parse import Term
from dfdx.glm.design import Design, Entry, Lookup

# Past this many levels and rows, indicator columns cost less to hold sparse.
_WIDE_LEVELS = 24
WIDE_ROWS = 2_000
_MOST_CROSSED = limits.DESIGN_COLUMNS.bit_length() - 1


class _Coded(NamedTuple):
    names: Sequence[str]
    entries: Sequence[Entry]


def build_design(
    terms: Sequence[Term], factors: Mapping[str, Factor], height: int, sparse: bool
) -> Design:
    """With `sparse`, the indicators of a factor with many levels are held as one entry."""
    for term in terms:  # before formulaic lists every subset of a term's factors
        if sum(factors[name].spans_intercept for name in term.factors) > _MOST_CROSSED:
            raise BadTermError(
                f"The term {term.name} crosses more than {_MOST_CROSSED} factors, which is past "
                f"the limit of {limits.DESIGN_COLUMNS:,} design columns. Cross fewer."
            )
    spanning = frozenset(name for name, factor in factors.items() if factor.spans_intercept)
    reduced = adapter.products(tuple(term.factors for term in terms), spanning)
    structure = list(zip(terms, reduced, strict=True))
    widths = {
        term.name: sum(math.prod(_width(factors[f]) - cut for f, cut in p) for p in products)
        for term, products in structure
    }
    if (width := sum(widths.values())) > limits.DESIGN_COLUMNS:
        widest = max(widths, key=widths.__getitem__)
        is_one_term = 10 * widths[widest] > width
        most = (
            f"{widths[widest]:,} of them from {widest}"
            if is_one_term
            else f"in {len(terms):,} terms"
        )
        raise BadTermError(
            f"The formula has {width:,} design columns, {most}; the limit is "
            f"{limits.DESIGN_COLUMNS:,}. Merge levels or drop terms."
        )
    entries: list[Entry] = []
    names: list[str] = []
    owners: list[str] = []
    for term, products in structure:
        for members in products:
            coded = _multiply([_code(factors[f], cut, sparse) for f, cut in members])
            entries += [e._replace(column=e.column + len(names)) for e in coded.entries]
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
    if factor.baseline is not None and not is_level(factor.baseline, levels[0]):
        raise DfdxError(
            f"The baseline of {factor.name} is none of its levels, which are {listing(levels)}."
        )
    if len(levels) <= reduced:
        return _Coded([], [])
    try:
        names, matrix = adapter.contrasts(factor.name, factor.contrasts, levels, reduced)
        if matrix.shape != (len(levels), len(names)):
            raise ValueError("they need a row for each level")
    except Exception as error:
        raise DfdxError(
            f"The contrasts of {factor.name} cannot be built: {str(error).rstrip('.')}. Its levels "
            f"are {listing(levels)}. Write, say, C(x, ref={levels[0]!r}) or C(x, contr.sum)."
        ) from error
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
