"""What a formula learnt from one group's patterns, and how it codes new rows alike."""

from collections.abc import Mapping
from dataclasses import dataclass

from dfdx.formula.coding import Coding
from dfdx.formula.factors import Memory
from dfdx.formula.parse import Formula
from dfdx.glm.design import Design
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label


@dataclass(frozen=True)
class DesignSpec:
    factors: dict[str, Memory]

    def design(
        self, formula: Formula, columns: Mapping[Label, Column], height: int
    ) -> tuple[Design, Array | None]:
        """New rows coded like the fitted ones, and their offset."""
        coding = Coding(formula, self.factors)
        return coding.design(coding.factors(columns, None), height), None
