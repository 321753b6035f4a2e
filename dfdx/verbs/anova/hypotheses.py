"""Type II hypotheses: each term against the model of all others that do not contain it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dfdx.formula.code import Expression
from dfdx.formula.factors import Categorical, Factor
from dfdx.formula.parse import Formula, Term
from dfdx.verbs.anova.submodels import Terms


class Hypothesis(NamedTuple):
    term: int  # its row in the table
    is_line: bool  # whether the term is made straight, and not left out
    inner: Terms


def hypotheses(
    formula: Formula, factors: Mapping[str, Factor], lines: Mapping[str, Expression]
) -> dict[Terms, list[Hypothesis]]:
    """By the larger model of each test."""
    same = _spellings(formula, factors)
    parts = {term: {same.get(name, name) for name in term.factors} for term in formula.terms}
    found: dict[Terms, list[Hypothesis]] = {}
    for row, term in enumerate(term for term in formula.terms if term.factors):
        outer = tuple(other for other in formula.terms if not parts[term] < parts[other])
        tests = found.setdefault(outer, [])
        tests.append(Hypothesis(row, False, tuple(other for other in outer if other != term)))
        if lines.keys() & term.factors:
            line = Term(tuple(lines[name].text if name in lines else name for name in term.factors))
            tests.append(Hypothesis(row, True, tuple(line if t == term else t for t in outer)))
    return found


def _spellings(formula: Formula, factors: Mapping[str, Factor]) -> dict[str, str]:
    """For a factor that only recodes an earlier one, as C(g, contr.sum) does g, that one's name."""
    same: dict[str, str] = {}
    earlier: dict[object, list[Categorical]] = {}
    for name, factor in factors.items():
        if not isinstance(factor, Categorical):
            continue
        key = frozenset(formula.expressions[name].columns.values()), len(factor.levels)
        for other in earlier.setdefault(key, []):
            level = np.zeros(len(other.levels), int)
            level[other.codes] = factor.codes
            if (level[other.codes] == factor.codes).all():
                same.setdefault(name, other.name)
        earlier[key].append(factor)
    return same
