"""The designs of all groups, with those that have the same columns held together."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula.columns import WIDE_ROWS, build_design
from dfdx.formula.conform import BadTermError, ColumnType
from dfdx.formula.evaluate import States, Subjects
from dfdx.formula.factors import Categorical, Factor, evaluate_factor, sum_offsets
from dfdx.formula.parse import Formula
from dfdx.formula.spec import DesignSpec
from dfdx.formula.transforms import State
from dfdx.glm.design import Design
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.numbering import members

_SPLITS = 16
_GROUPS_BY_LEVELS = 1 << 26


@dataclass(frozen=True)
class Cohort:
    """Groups whose designs have the same columns."""

    members: Array  # group numbers, rising
    rows: Array | slice  # their patterns, end to end, as positions in the input columns
    design: Design  # over those rows; each group has its own knots and centring
    factors: Mapping[str, Factor]  # over those rows
    offset: Array | None  # the sum of the formula's offset(...) terms, over those rows
    _shared: DesignSpec
    _states: Mapping[str, States]
    _places: Array  # of the members in the lists of states

    def spec(self, member: int) -> DesignSpec:
        """What the `member`-th group of this cohort learnt."""
        states = {
            name: {code: learnt[self._places[member]] for code, learnt in pieces.items()}
            for name, pieces in self._states.items()
            if pieces
        }
        return replace(self._shared, states=states)


Learnt = tuple[list[Cohort], dict[int, DfdxError]]


@np.errstate(all="ignore")
def learn(
    formula: Formula,
    columns: Mapping[Label, Column],
    n: Array,
    bounds: Array,
    learner: Callable[..., State] | None = None,
) -> Learnt:
    """The cohorts, and the reason for each group whose terms cannot be computed.

    The patterns of group g are `bounds[g]:bounds[g + 1]`, with `n` subjects in each.
    """
    patterns, groups = Subjects(n, bounds, learner), np.arange(len(bounds) - 1)
    if not len(groups):
        return [], {}
    cohorts, failures = _divide(formula, columns, patterns, groups)
    if failures and len(cohorts) > 1:  # the search for them parted groups that belong together
        with suppress(DfdxError):
            cohorts, _ = _together(formula, columns, patterns, np.delete(groups, list(failures)))
    return sorted(cohorts, key=lambda cohort: cohort.members[0]), dict(sorted(failures.items()))


def _divide(
    formula: Formula, columns: Mapping[Label, Column], patterns: Subjects, groups: Array
) -> Learnt:
    """Divide the groups until each part can be learnt at once, or is one group that fails."""
    try:
        return _together(formula, columns, patterns, groups)
    except DfdxError as error:
        if len(groups) == 1 and isinstance(error, BadTermError):
            raise
        if len(groups) == 1:
            return [], {int(groups[0]): error}
    splits = np.array_split(groups, min(_SPLITS, len(groups)))
    found = [_divide(formula, columns, patterns, split) for split in splits]
    return [c for cs, _ in found for c in cs], {g: e for _, es in found for g, e in es.items()}


def _together(
    formula: Formula, columns: Mapping[Label, Column], patterns: Subjects, groups: Array
) -> Learnt:
    rows, sizes = _rows(patterns.bounds, groups)
    subjects = Subjects(patterns.n[rows], np.append(0, np.cumsum(sizes)), patterns.learner)
    columns = {label: columns[label][rows] for label in formula.covariates}
    states: dict[str, States] = {name: {} for name in formula.expressions}
    factors = {
        name: evaluate_factor(expression, columns, formula.context, states[name], subjects)
        for name, expression in formula.expressions.items()
    }
    offset = sum_offsets(factors, formula.offsets)
    used = {name: _used(factor, sizes) for name, factor in factors.items()}
    types, cohorts = _types(formula, columns), []
    failures: dict[int, DfdxError] = {}
    for places in _alike(list(used.values()), len(groups)):
        within, heights = _rows(subjects.bounds, places)
        own = {name: _narrow(f, within, used[name][places[0]]) for name, f in factors.items()}
        sparse = bool(heights.max() > WIDE_ROWS)
        try:
            design = build_design(formula.terms, own, int(heights.sum()), sparse)
        except BadTermError:
            raise
        except DfdxError as error:
            failures |= dict.fromkeys(groups[places].tolist(), error)
            continue
        levels = {name: f.levels for name, f in own.items() if isinstance(f, Categorical)}
        shared = DesignSpec(types, levels, {}, sparse)
        moved = None if offset is None else offset[within]
        is_whole = len(groups) == len(patterns.bounds) - 1
        at = within if is_whole else _rows(patterns.bounds, groups[places])[0]
        cohorts.append(Cohort(groups[places], at, design, own, moved, shared, states, places))
    return cohorts, failures


def _rows(bounds: Array, groups: Array) -> tuple[Array | slice, Array]:
    """The patterns of these groups, and how many each has."""
    starts, stops = bounds[groups], bounds[groups + 1]
    sizes = stops - starts
    if groups[-1] - groups[0] == len(groups) - 1:
        return slice(int(starts[0]), int(stops[-1])), sizes
    return np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum()), sizes


def _used(factor: Factor, sizes: Array) -> Array:
    """For each group, which of a factor's levels or columns it has."""
    if not isinstance(factor, Categorical):
        widths = (
            np.full(len(sizes), len(factor.columns)) if factor.widths is None else factor.widths
        )
        return np.arange(len(factor.columns)) < widths[:, None]
    count = len(factor.levels)
    if len(sizes) * count > _GROUPS_BY_LEVELS:
        raise DfdxError("There are too many groups to take at once.")
    used = np.full((len(sizes), count), len(sizes) == 1)
    if len(sizes) > 1:
        cells = np.repeat(np.arange(0, used.size, count), sizes)
        used.ravel()[np.add(cells, factor.codes, out=cells, casting="unsafe")] = True
    return used


def _alike(used: list[Array], groups: int) -> list[Array]:
    if not (varying := [table for table in used if not table.all()]):
        return [np.arange(groups)]
    keys = np.packbits(np.hstack(varying), axis=1)
    return members(np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_inverse=True)[1])


def _narrow(factor: Factor, rows: Array | slice, used: Array) -> Factor:
    if not isinstance(factor, Categorical):
        kept = list(factor.columns.items())[: used.sum()]
        return replace(factor, columns={name: values[rows] for name, values in kept}, widths=None)
    codes = factor.codes[rows] if used.all() else (np.cumsum(used) - 1).take(factor.codes[rows])
    return replace(factor, codes=codes, levels=list(compress(factor.levels, used)))


def _types(formula: Formula, columns: Mapping[Label, Column]) -> dict[Label, ColumnType]:
    """Levels are kept only where code may compare them, since they can be the users' ids."""
    computed = [e for e in formula.expressions.values() if e.bare_column is None]
    in_code = {label for expression in computed for label in expression.columns.values()}
    types: dict[Label, ColumnType] = {}
    for label, column in columns.items():
        if column.kind == "category" and label in in_code:
            types[label] = ColumnType("category", list(column.levels))
        else:
            kind = "text" if column.coded else column.kind
            types[label] = ColumnType(kind, (), column.tick, column.zone)
    return types
