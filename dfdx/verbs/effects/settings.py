"""The rows of the table: each covariate's values, at the values of those that it interacts with."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.formula.parse import Formula
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.memo import memo
from dfdx.verbs.effects.choices import Choices

_MOST_COMBINATIONS = 64


def reads(formula: Formula, factors: Iterable[str]) -> set[Label]:
    return {label for name in factors for label in formula.expressions[name].columns.values()}


def partners(formula: Formula, name: Label) -> list[Label]:
    """The covariates on which the effect of this one depends."""
    parts = [*(term.factors for term in formula.terms), *([offset] for offset in formula.offsets)]
    linked = set().union(*(read for part in parts if name in (read := reads(formula, part))))
    return [other for other in formula.covariates if other in linked and other != name]


@dataclass(frozen=True)
class Settings:
    """A row for each of `own`, in each combination of the values of `others`."""

    name: Label
    own: Choices
    others: Mapping[Label, Choices]
    combinations: Sequence[tuple[int, ...]]
    undefined: Sequence[int] = ()  # rows at which some term has no value

    @staticmethod
    def of(
        name: Label,
        own: Choices,
        others: Mapping[Label, Choices],
        given: Container[Label],
        room: int,
    ) -> "Settings":
        """If there are too many combinations, those not `given` move one at a time."""
        every: dict[Label, Sequence[int]] = {n: range(len(each)) for n, each in others.items()}
        grids, free = [every], [other for other in others if other not in given]
        if math.prod(len(every[other]) for other in free) > _MOST_COMBINATIONS:
            usual = every | {other: [_usual(others[other])] for other in free}
            grids = [usual | {other: every[other]} for other in free]
        if len(own) * sum(math.prod(map(len, grid.values())) for grid in grids) > room:
            raise DfdxError(
                f"With {name!r}, the effects are past the limit of {limits.EFFECT_ROWS:,} rows "
                "for a group. Ask for fewer with columns=, values= or at=."
            )
        found = (combination for grid in grids for combination in product(*grid.values()))
        return Settings(name, own, others, list(dict.fromkeys(found)))

    def __len__(self) -> int:
        return len(self.own) * len(self.combinations)

    def without_patterns(self) -> "Settings":
        def bare(choices: Choices) -> Choices:
            places = choices.of_pattern
            return replace(choices, of_pattern=None if places is None else places[:0])

        others = {name: bare(choices) for name, choices in self.others.items()}
        return replace(self, own=bare(self.own), others=others)

    def rows(self, combination: int) -> slice:
        return slice(combination * len(self.own), (combination + 1) * len(self.own))

    def _places(self) -> list[tuple[Label, Choices, Array]]:
        places = np.array(self.combinations, int).repeat(len(self.own), axis=0).T
        own = self.name, self.own, np.arange(len(self)) % len(self.own)
        return [own, *zip(self.others, self.others.values(), places, strict=True)]

    @memo
    def held(self) -> dict[Label, Column]:
        """Another row stands in for an undefined one."""
        rows = np.arange(len(self))
        rows[list(self.undefined)] = np.delete(rows, list(self.undefined))[0]
        return {name: choices.column[at[rows]] for name, choices, at in self._places()}

    @memo
    def known(self) -> Array:
        known = np.logical_and.reduce([choices.known[at] for _, choices, at in self._places()])
        known[list(self.undefined)] = False
        return known

    @property
    def references(self) -> Array:
        """The row that each is compared with."""
        return np.arange(len(self)) // len(self.own) * len(self.own) + self.own.reference

    def words(self) -> dict[Label, Array]:
        def when(combination: tuple[int, ...]) -> str | None:
            pairs = zip(self.others.items(), combination, strict=True)
            return (
                ", ".join(f"{name} = {choices.words[at]}" for (name, choices), at in pairs) or None
            )

        times = len(self.combinations)
        return {
            "column": np.full(len(self), str(self.name), object),
            "level": np.tile(np.array(self.own.levels, object), times),
            "value": np.tile(self.own.values, times),
            "reference": self.references == np.arange(len(self)),
            "when": np.array(list(map(when, self.combinations)), object).repeat(len(self.own)),
        }


def _usual(choices: Choices) -> int:
    """The first level, or the median."""
    return 0 if choices.of_pattern is not None else (len(choices) - 1) // 2
