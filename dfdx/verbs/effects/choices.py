"""The values at which a covariate is shown: its levels, its quartiles, or the user's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from dfdx.errors import DfdxError, listing
from dfdx.formula import adapter
from dfdx.formula.factors import Categorical, Factor, is_level
from dfdx.formula.inputs import as_floats, as_series
from dfdx.formula.transforms import quantiles
from dfdx.frames.labels import as_ticks, labels
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import Numbering, number_rows

_QUARTILES = np.array([0.25, 0.5, 0.75])
_CURVE_ENDS, _CURVE_POINTS = np.array([0.01, 0.99]), 100
_MISSING = "(missing)"


@dataclass(frozen=True)
class Choices:
    column: Column  # a row for each
    levels: Sequence[str | None]
    values: Array
    known: Array  # false for a level that this group lacks, whose row in `column` is a stand-in
    reference: int = 0
    of_pattern: Array | None = None  # for levels: which one each pattern has, or -1
    told_by: Sequence[str] = ()  # the factors that tell the levels apart, if the values do not

    def __len__(self) -> int:
        return len(self.levels)

    @memo
    def words(self) -> list[str]:
        """Numbers have the fewest digits, from four, that tell them apart. None is cut off."""
        for digits in range(4, 18):
            words = [
                _rounded(value, digits) if level is None else level
                for level, value in zip(self.levels, self.values.tolist(), strict=True)
            ]
            if len(set(words)) == len(words):
                break
        return words


def _rounded(value: float, digits: int) -> str:
    digits = max(digits, len(f"{abs(value):.0f}") + 2)
    return np.format_float_positional(value, digits, fractional=False, trim="-")


@dataclass(frozen=True)
class Covariate:
    """Of one group."""

    column: Column
    n: Array
    own: Mapping[str, Factor]  # the computed factors that read only this column
    is_only_own: bool  # whether it has no other use

    def choices(self, given: Sequence[Any] | None, curve: bool = False) -> Choices:
        levels = self._levels
        if levels is not None and given is None:
            return levels
        if levels is not None and given is not None:
            chosen = _chosen(levels, given)
            if chosen.known.all() or self._is_factor:
                return chosen
        numbers = self._quartiles if given is None else self._typed(given)
        if not curve:
            return self._numbers(numbers, with_missing=given is None)
        has_range = given is not None and len(numbers) > 1
        ends = (numbers.min(), numbers.max()) if has_range else self._spread(_CURVE_ENDS)[[0, -1]]
        grid = self._possible(np.linspace(ends[0], ends[1], _CURVE_POINTS))
        grid = np.union1d(grid[~np.isclose(grid, numbers[0], 0, 1e-9 * np.ptp(grid))], numbers[:1])
        return replace(self._numbers(grid), reference=int(np.searchsorted(grid, numbers[0])))

    @memo
    def _categories(self) -> list[Categorical]:
        return [factor for factor in self.own.values() if isinstance(factor, Categorical)]

    @memo
    def _distinct(self) -> int:
        return len(number_rows([self.column], len(self.n)).examples)

    @memo
    def _is_factor(self) -> bool:
        if self.column.coded or self.column.kind == "boolean":
            return True
        return any(len(factor.levels) == self._distinct for factor in self._categories)

    @memo
    def _levels(self) -> Choices | None:
        """Of a factor, a number with two values, or one that the formula only cuts into ranges."""
        column, keys = self.column, [as_column(factor) for factor in self._categories]
        told_by: Sequence[str] = ()
        if self._is_factor or (len(np.unique(column.present()[:99])) <= 2 and self._distinct <= 2):
            numbering = self._baseline_first(number_rows([*keys, column], len(self.n)))
            found = column[numbering.examples]
            shown = (
                self._numbers(found.values, missing=found.missing) if not self._is_factor else None
            )
            words = [_MISSING if label is None else str(label) for label in labels(found)]
        elif self.is_only_own and all(map(is_discrete, self.own.values())):
            keys = [as_column(factor, name) for name, factor in self.own.items()]
            numbering, shown = self._baseline_first(number_rows(keys, len(self.n))), None
            named = zip(*(labels(key[numbering.examples]) for key in keys), strict=True)
            words, told_by = [", ".join(map(str, each)) for each in named], list(self.own)
        else:
            return None
        count = len(words)
        plain = Choices(
            column[numbering.examples], words, np.full(count, np.nan), np.ones(count, bool)
        )
        return replace(
            shown or plain, column=plain.column, of_pattern=numbering.codes, told_by=told_by
        )

    def _baseline_first(self, numbering: Numbering) -> Numbering:
        """Contrasts may name a baseline of their own: the level at which they are all zero."""
        for factor in self._categories[:1]:
            if factor.contrasts is not None and len(factor.levels) > 1:
                matrix = adapter.contrasts(factor.name, factor.contrasts, factor.levels, True)[1]
                order = np.argsort(
                    matrix[factor.codes[numbering.examples]].any(axis=1), stable=True
                )
                return Numbering(np.argsort(order)[numbering.codes], numbering.examples[order])
        return numbering

    @memo
    def _present(self) -> tuple[Array, Array]:
        missing = self.column.missing
        return self.column.present(), self.n if missing is None else self.n[~missing]

    @memo
    def _quartiles(self) -> Array:
        return self._spread(_QUARTILES)

    def _spread(self, shares: Array) -> Array:
        """Distinct quantiles. If one value is all of them, it and the median of the others."""
        x, n = self._present
        found = np.unique(self._possible(quantiles(x.astype(float, copy=False), n, shares)))
        if len(found) == 1 and (other := x != found[0]).any():
            side = other & (x > found[0]) if x.max() > found[0] else other
            middle = quantiles(x[side].astype(float), n[side], np.array([0.5]))
            found = np.union1d(found, self._possible(middle))
        return found

    @property
    def shows_only_seen(self) -> bool:
        """Whether a value between those that occur might be no date, or have no level."""
        return self.column.kind == "time" or bool(self._categories)

    def _possible(self, numbers: Array) -> Array:
        if not self.shows_only_seen:
            return numbers
        seen = np.unique(self._present[0])
        return seen[np.searchsorted(seen.astype(float), numbers).clip(max=len(seen) - 1)]

    def _typed(self, given: Sequence[Any]) -> Array:
        if self.column.kind == "time":
            return as_ticks(given, self.column).round().astype(np.int64)
        if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in given):
            raise DfdxError(
                f"Column {self.column.name!r} holds numbers, so it cannot be set to "
                f"{listing(given)}. Give finite numbers."
            )
        return np.array(given, float)

    def _numbers(
        self, numbers: Array, missing: Array | None = None, with_missing: bool = False
    ) -> Choices:
        if with_missing and self.column.missing is not None:
            numbers = np.append(numbers, numbers[:1])
            missing = np.arange(len(numbers)) == len(numbers) - 1
        if self.column.values.dtype.kind in "iu" and (numbers % 1 == 0).all():
            numbers = numbers.astype(np.int64) if np.abs(numbers).max() < 2**63 else numbers
        column = replace(self.column, values=numbers, missing=missing)
        levels = [
            _MISSING if label is None else str(label) if column.kind == "time" else None
            for label in labels(column)
        ]
        return Choices(column, levels, as_floats(as_series(column)), np.ones(len(levels), bool))


def _chosen(levels: Choices, given: Sequence[Any]) -> Choices:
    def matches(typed: Any, place: int, label: Any) -> bool:
        return str(typed) == levels.levels[place] or (is_own_name[place] and is_level(typed, label))

    found = labels(levels.column)
    is_own_name = [word in (None, str(v)) for word, v in zip(levels.levels, found, strict=True)]
    at = np.array(
        [next((i for i, v in enumerate(found) if matches(typed, i, v)), -1) for typed in given]
    )
    place = np.full(len(levels) + 1, -1)
    place[at] = np.arange(len(at))
    words = [str(typed) if i < 0 else levels.levels[i] for typed, i in zip(given, at, strict=True)]
    return Choices(
        levels.column[at],
        words,
        levels.values[at],
        at >= 0,
        0,
        place[levels.of_pattern],
        levels.told_by,
    )


def is_discrete(factor: Factor) -> bool:
    if isinstance(factor, Categorical):
        return True
    return all(((values == 0) | (values == 1)).all() for values in factor.columns.values()) and (
        len(factor.columns) == 1
    )


def as_column(factor: Factor, name: str = "") -> Column:
    if isinstance(factor, Categorical):
        return Column(name, "category", factor.codes, None, factor.levels)
    (values,), condition = factor.columns.values(), re.sub(r"^I\((.*)\)$", r"\1", name)
    levels = [f"not {condition}", condition]
    return Column(name, "category", (values == 1).view(np.int8), None, levels)
