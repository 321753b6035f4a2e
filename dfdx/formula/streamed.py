"""What a formula learns from all of a group's rows, when only a sample of them is held."""

import ast
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy

from dfdx.counts.lots import Lot, Lots
from dfdx.counts.stand_in import distinct, stand_in
from dfdx.errors import DfdxError
from dfdx.formula import transforms
from dfdx.formula.code import Expression
from dfdx.formula.cohorts import Cohort, learn
from dfdx.formula.conform import BadTermError
from dfdx.formula.evaluate import Argument, States, Subjects
from dfdx.formula.factors import evaluate_factor
from dfdx.formula.inputs import called
from dfdx.formula.parse import Formula
from dfdx.formula.spec import DesignSpec
from dfdx.formula.transforms import State
from dfdx.glm.design import Design
from dfdx.glm.newton import Counts
from dfdx.glm.streamed import UnseenError
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.lockstep import together
from dfdx.reading.values import as_numbers

_OF_MOMENTS = (transforms.CENTER, transforms.SCALE, transforms.STANDARDIZE, transforms.POLY)


@dataclass(frozen=True)
class FormulaCoder:
    formula: Formula
    spec: DesignSpec
    offset: Label
    scale: float

    def counts(self, lot: Lot, offset: Array | None) -> Counts:
        if self.offset is not None:
            column = as_numbers(lot.columns[self.offset]).values.astype(float)
            offset = column if offset is None else offset + column
        if "w1" not in lot.sums:
            return Counts(lot.sums["n"], lot.sums["events"], offset)
        events = lot.sums["w1"] * self.scale
        return Counts(events + lot.sums["w0"] * self.scale, events, offset)

    def __call__(self, lot: Lot) -> tuple[Design, Counts]:
        try:
            with _without_counts():
                design, offset = self.spec.design(self.formula, lot.columns, len(lot))
        except BadTermError as error:
            unseen = UnseenError(str(error))
            unseen.rows = self.spec.unseen_rows(self.formula, lot.columns)
            raise (unseen if len(unseen.rows) else error) from None
        return design, self.counts(lot, offset)


@contextmanager
def _without_counts() -> Iterator[None]:
    """A count of the rows at fault would be that of one batch."""
    try:
        yield
    except DfdxError as error:
        error.args = (re.sub(r"for [\d,]+ rows?\.", "for some rows.", str(error)),)
        raise


def can_stream(formula: Formula, sample: Lot) -> bool:
    """Whether no term needs all the rows at once, as `x - x.mean()` does."""
    for expression in formula.expressions.values():
        if any(
            isinstance(node, ast.Call) and called(node) in ("cr", "cs", "cc")
            for node in expression.nodes
        ):
            return False
        states: States = {}
        with suppress(DfdxError):  # the fit will raise it
            evaluate_factor(expression, sample.columns, formula.context, states, _plain(sample))
        if any("value" in state or state.get("row_wise") is False for (state,) in states.values()):
            return False
    return True


def _plain(lot: Lot) -> Subjects:
    return Subjects(np.ones(len(lot)), np.array([0, len(lot)]))


@dataclass(frozen=True)
class Learner:
    """For one group. It remembers what it learnt, since that takes passes."""

    lots: Lots
    _known: dict[Hashable, State] = field(default_factory=dict)

    def states(self, expression: Expression, core: Lot, context: Mapping[str, Any]) -> States:
        states: States = {}
        with _without_counts():
            subjects = _plain(core)._replace(learner=self._learn)
            evaluate_factor(expression, core.columns, context, states, subjects)
        return states

    def cohort(self, formula: Formula, core: Lot) -> Cohort:
        computed = [e for e in formula.expressions.values() if e.bare_column is None]
        together(lambda expression: self.states(expression, core, formula.context), computed)
        cohorts, failures = learn(formula, core.columns, *_plain(core)[:2], self._learn)
        for error in failures.values():
            raise error
        return replace(cohorts[0], members=np.array([self.lots.group]))

    def _learn(
        self, function: Any, argument: Argument, learn: Callable[..., State], x: Array
    ) -> State:
        if argument.key in self._known:
            return self._known[argument.key]
        scale = self.lots.scale

        def values(lot: Lot) -> tuple[Array, Array]:
            finite = np.isfinite(x := argument.of(lot.columns))
            kept = slice(None) if finite.all() else finite
            return lot.mass[kept] * scale, x[kept]

        if function in _OF_MOMENTS:
            size = learn(np.ones(len(x)), x).get("degree", 1) + 1
            found = self.lots.fold(
                lambda lot: _quadrature([values(lot)], size), lambda parts: _quadrature(parts, size)
            )
        else:
            found = stand_in(
                self.lots, values, x[np.isfinite(x)], lambda n, x: _numbers(learn(n, x))
            )
        return self._known.setdefault(argument.key, learn(*found))


def _numbers(state: State) -> Array:
    listed = [value if isinstance(value, list) else [value] for value in state.values()]
    return np.array([each for values in listed for each in values if isinstance(each, float)])


def _quadrature(parts: list[tuple[Array, Array]], size: int) -> tuple[Array, Array]:
    """Weights and `size` values that have the same first 2 `size` - 1 moments (Gauss)."""
    n, x = (np.concatenate(each) for each in zip(*parts, strict=True))
    if len(np.unique(x[:1000])) <= size and len(np.unique(x)) <= size:
        return distinct([(n, x)])
    middle = x[0]  # so that the spread of values far from zero keeps its digits
    shifts, norms = np.array(transforms.POLY.learn(n, x - middle, size)["steps"]).T
    nodes, vectors = scipy.linalg.eigh_tridiagonal(shifts, norms[:-1])
    return n.sum() * vectors[0] ** 2, nodes + middle
