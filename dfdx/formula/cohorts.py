"""The designs of all groups, with those that have the same columns held together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula.coding import Coding
from dfdx.formula.factors import Factor
from dfdx.formula.parse import Formula
from dfdx.formula.spec import DesignSpec
from dfdx.glm.design import Design
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label


@dataclass(frozen=True)
class Cohort:
    """Groups whose designs have the same columns."""

    members: Array  # group numbers, rising
    rows: Array | slice  # their patterns, end to end, as positions in the input columns
    design: Design  # over those rows; each group has its own knots and centring
    factors: Mapping[str, Factor]  # over those rows
    offset: Array | None  # the sum of the formula's offset(...) terms, over those rows
    _specs: Sequence[DesignSpec]

    def spec(self, member: int) -> DesignSpec:
        """What the `member`-th group of this cohort learnt."""
        return self._specs[member]


def learn(
    formula: Formula, columns: Mapping[Label, Column], n: Array, bounds: Array
) -> tuple[list[Cohort], dict[int, DfdxError]]:
    """The cohorts, and the reason for each group whose terms cannot be computed.

    The patterns of group g are `bounds[g]:bounds[g + 1]`, with `n` subjects in each.
    """
    cohorts, failures = [], {}
    for group in range(len(bounds) - 1):
        rows, coding = slice(int(bounds[group]), int(bounds[group + 1])), Coding(formula)
        try:
            own = {name: columns[name][rows] for name in formula.covariates}
            factors = coding.factors(own, n[rows])
            design = coding.design(factors, rows.stop - rows.start)
        except DfdxError as error:
            failures[group] = error
            continue
        specs = [DesignSpec(coding.memory)]
        cohorts.append(Cohort(np.array([group]), rows, design, factors, None, specs))
    return cohorts, failures
