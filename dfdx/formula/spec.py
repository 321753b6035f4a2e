"""What a formula learnt from one group's patterns, and how it codes new rows alike."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula.columns import build_design
from dfdx.formula.conform import ColumnType, conform, recode
from dfdx.formula.factors import Categorical, Factor, evaluate_factor, sum_offsets
from dfdx.formula.parse import Formula
from dfdx.formula.stored import reading_saved
from dfdx.formula.transforms import State
from dfdx.glm.design import Design
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label


@dataclass(frozen=True)
class DesignSpec:
    """Plain data, with no rows."""

    types: Mapping[Label, ColumnType]
    levels: Mapping[str, Sequence[Any]]  # of each categorical factor
    states: Mapping[str, Mapping[str, State]]  # by factor, and then by the code that learnt
    sparse: bool

    def design(
        self, formula: Formula, columns: Mapping[Label, Column], height: int
    ) -> tuple[Design, Array | None]:
        """New rows coded like the fitted ones, and their offset."""
        columns = {name: conform(columns[name], self.types[name]) for name in formula.covariates}
        factors = {name: self._factor(name, formula, columns) for name in formula.expressions}
        offset = sum_offsets(factors, formula.offsets)
        return build_design(formula.terms, factors, height, self.sparse), offset

    def knots(self) -> list[tuple[str, float]]:
        """Each knot of each spline, with the name of its factor."""
        return [
            (name, knot)
            for name, states in self.states.items()
            for state in states.values()
            for knot in (
                state.get("lower_bound"),
                *state.get("knots", ()),
                state.get("upper_bound"),
            )
            if knot is not None
        ]

    def to_data(self) -> dict[str, Any]:
        """Part of the file format of a saved model, which every later release must open."""
        types = [
            {"column": label} | {field: v for field, v in found._asdict().items() if v}
            for label, found in self.types.items()
        ]
        levels = {name: list(levels) for name, levels in self.levels.items()}
        states = copy.deepcopy(self.states)
        return {"types": types, "levels": levels, "states": states, "sparse": self.sparse}

    @staticmethod
    @reading_saved()
    def from_data(data: Mapping[str, Any]) -> "DesignSpec":
        types = {
            saved["column"]: ColumnType(**{k: v for k, v in saved.items() if k != "column"})
            for saved in data["types"]
        }
        levels = {name: list(levels) for name, levels in data["levels"].items()}
        states = {name: dict(pieces) for name, pieces in data["states"].items()}
        return DesignSpec(types, levels, states, bool(data["sparse"]))

    def unseen_rows(self, formula: Formula, columns: Mapping[Label, Column]) -> Array:
        """Those that have a level which this lacks."""
        found = [np.empty(0, np.intp)]
        for name in self.levels.keys() & formula.expressions.keys():
            if isinstance(factor := self.evaluated(name, formula, columns), Categorical):
                known = set(self.levels[name])
                is_new = np.array([level not in known for level in factor.levels], bool)
                found.append(np.flatnonzero(is_new[factor.codes]))
        return np.unique(np.concatenate(found))

    def evaluated(self, name: str, formula: Formula, columns: Mapping[Label, Column]) -> Factor:
        """A factor on new rows, with just the levels that they have."""
        states = {code: [state] for code, state in self.states.get(name, {}).items()}
        return evaluate_factor(formula.expressions[name], columns, formula.context, states, None)

    def _factor(self, name: str, formula: Formula, columns: Mapping[Label, Column]) -> Factor:
        factor = self.evaluated(name, formula, columns)
        if isinstance(factor, Categorical) != (name in self.levels):
            raise DfdxError(
                f"The term {name} gives another kind of value than when the model was fitted."
            )
        if not isinstance(factor, Categorical):
            return factor
        levels = self.levels[name]
        return replace(
            factor, codes=recode(name, factor.codes, factor.levels, levels), levels=levels
        )
