"""One group's design, for callers that fit a group at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfdx.formula.cohorts import learn
from dfdx.formula.parse import Formula
from dfdx.glm.design import Design
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label


@dataclass
class Coding:
    formula: Formula

    def factors(self, columns: Mapping[Label, Column], n: Array | None) -> Any:
        if n is None:
            return columns
        cohorts, failures = learn(self.formula, columns, n, np.array([0, len(n)]))
        if failures:
            raise failures[0]
        self.spec, self.learnt = cohorts[0].spec(0), [cohorts[0].design]
        return cohorts[0].factors

    def design(self, factors: Any, height: int) -> Design:
        if self.learnt:
            return self.learnt.pop()
        return self.spec.design(self.formula, factors, height)[0]
