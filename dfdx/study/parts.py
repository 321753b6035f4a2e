"""One group under one model: the unit that most verbs work on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dfdx.counts.scores import Scores
from dfdx.counts.tally import Tally
from dfdx.formula.coding import Coding
from dfdx.formula.factors import Factor
from dfdx.formula.parse import Formula
from dfdx.frames.labels import labels
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.memo import memo
from dfdx.reading.values import as_numbers


@dataclass
class Group:
    tally: Tally
    rows: Array | slice

    @property
    def key(self) -> int:
        """A row of the tally that has this group's `by` values."""
        return int(self.rows.start if isinstance(self.rows, slice) else self.rows[0])

    def column(self, name: Label) -> Column:
        return self.tally.columns[name][self.rows]

    def numbers(self, name: Label) -> Array:
        return as_numbers(self.column(name)).values.astype(float, copy=False)

    @property
    def sums(self) -> dict[Label, Array]:
        return {name: values[self.rows] for name, values in self.tally.sums.items()}

    def label(self, by: list[Label]) -> tuple[object, ...]:
        return tuple(labels(self.tally.columns[name][np.array([self.key])])[0] for name in by)


@dataclass
class ScoredGroup(Group):
    model: Label  # the column of probabilities

    @memo
    def scores(self) -> Scores:
        return Scores.of(self.numbers(self.model), self.sums)


@dataclass
class FittedGroup(Group):
    coding: Coding
    factors: Mapping[str, Factor]
    fit: Fit

    @memo
    def scores(self) -> Scores:
        return Scores.fitted(self.fit.eta, self.fit.counts.n, self.fit.counts.events)


def fit_group(group: Group, formula: Formula, offset: Label, method: str) -> FittedGroup:
    sums, coding = group.sums, Coding(formula)
    n, events = sums["n"], sums["events"].astype(float, copy=False)
    factors = coding.factors({name: group.column(name) for name in formula.covariates}, n)
    counts = Counts(n, events, None if offset is None else group.numbers(offset))
    fit = fit_counts(coding.design(factors, len(n)), counts, method)
    return FittedGroup(group.tally, group.rows, coding, factors, fit)
