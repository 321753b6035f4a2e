"""A group whose patterns are only a sample. What the table needs of all its rows takes passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dfdx.counts.lots import Lot
from dfdx.counts.stand_in import stand_in
from dfdx.formula.factors import Factor
from dfdx.formula.parse import Formula
from dfdx.formula.spec import DesignSpec
from dfdx.formula.streamed import FormulaCoder
from dfdx.frames.labels import labels
from dfdx.frames.source import Table
from dfdx.glm.fit import Fit
from dfdx.glm.predictor import LinearPredictor
from dfdx.glm.streamed import stream_of
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.lockstep import together
from dfdx.kernels.numbering import number_rows
from dfdx.reading.values import as_numbers
from dfdx.verbs.effects.choices import Choices, Covariate, as_column, is_discrete
from dfdx.verbs.effects.group import Group, Stratum, count_levels, rows_in
from dfdx.verbs.effects.settings import Settings

T = TypeVar("T")


class StreamedGroup(Group):
    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        return together(work, items)

    def covariate(self, sampled: Covariate, asked: Sequence[tuple[Any, bool]]) -> Covariate:
        column, name = sampled.column, sampled.column.name
        if column.coded or column.kind == "boolean":  # the sample has every level
            return sampled
        lots, dtype = stream_of(self.fit).lots, float if column.values.dtype.kind == "f" else int
        keys = [as_column(factor) for factor in sampled.own.values() if is_discrete(factor)]
        keys += [] if column.missing is None else [Column("", "boolean", column.missing)]
        examples, scale = column[number_rows(keys, len(sampled.n)).examples], lots.scale

        def values(lot: Lot) -> tuple[Array, Array]:
            own = lot.columns[name]
            n = lot.mass if own.missing is None else lot.mass[~own.missing]
            return n * scale, own.present().astype(dtype, copy=False)

        def standing(n: Array, x: Array) -> Covariate:
            """With an example of each level, at no weight."""
            missing = examples.missing
            missing = None if missing is None else np.append(missing, np.zeros(len(x), bool))
            own = replace(column, values=np.append(examples.values, x), missing=missing)
            factors = {f: self.spec.evaluated(f, self.formula, {name: own}) for f in sampled.own}
            return replace(
                sampled, column=own, n=np.append(np.zeros(len(examples.values)), n), own=factors
            )

        def shown(n: Array, x: Array) -> Array:
            covariate = standing(n, x)
            every = [covariate.choices(*each) for each in asked]
            numbers = [each.column.present() for each in every if each.of_pattern is None]
            return np.concatenate([np.empty(0, dtype), *numbers])

        sample = column.present().astype(dtype)
        if not len(sample):
            return sampled
        return standing(*stand_in(lots, values, sample, shown, sampled.shows_only_seen))

    def means(self, every: Sequence[Settings]) -> tuple[Array, Array]:
        every, stream = [each.without_patterns() for each in every], stream_of(self.fit)
        coder = stream.fit.coder
        assert isinstance(coder, FormulaCoder)
        shared = {name: getattr(self, name) for name in Group.__dataclass_fields__}
        del shared["columns"], shared["offset"], shared["fit"], shared["sums"]

        def totals(fit: Fit, lot: Lot) -> list[Array]:
            offset = None if coder.offset is None else as_numbers(lot.columns[coder.offset]).values
            columns = {name: lot.columns[name] for name in coder.formula.covariates}
            group = Group(columns=columns, offset=offset, fit=fit, sums={}, **shared)
            return [mean * fit.counts.n.sum() for mean in group.means(every)]

        p, gradient = stream.map(totals)
        return p / stream.subjects, gradient / stream.subjects

    def level_counts(self, settings: Settings, stratum: Stratum) -> Table:
        formula, spec, settings = self.formula, self.spec, settings.without_patterns()

        def count(lot: Lot) -> list[Array]:
            lot = lot.where(_rows_in(formula, spec, settings, stratum, lot))
            sums = [lot.mass, lot.sums["n"], lot.sums.get("w1", lot.sums["events"])]
            places = _places(formula, spec, settings.own, lot)
            return [count_levels(places, each, len(settings.own)) for each in sums]

        found = stream_of(self.fit).lots.sum(count)
        return dict(zip(["n", "n_drawn", "observed"], found, strict=True))

    def fit_alone(self, alone: Formula, settings: Settings, stratum: Stratum) -> LinearPredictor:
        formula, spec, settings = self.formula, self.spec, settings.without_patterns()
        stream = stream_of(self.fit)
        coder = FormulaCoder(alone, spec, None, stream.lots.scale)
        only = partial(_rows_in, formula, spec, settings, stratum) if stratum else None
        return stream.fit_other(coder, only=only).predictor()


def _rows_in(
    formula: Formula, spec: DesignSpec, settings: Settings, stratum: Stratum, lot: Lot
) -> Array:
    rows = rows_in(settings, stratum, lambda choices: _places(formula, spec, choices, lot))
    return np.arange(len(lot))[rows]


def _places(formula: Formula, spec: DesignSpec, choices: Choices, lot: Lot) -> Array:
    """Which of these levels each row has, or -1."""
    if not len(lot):
        return np.empty(0, int)

    def keys(column: Column) -> list[Column]:
        factors: Mapping[str, Factor] = {
            name: spec.evaluated(name, formula, {column.name: column}) for name in choices.told_by
        }
        return [as_column(factor) for factor in factors.values()] or [column]

    def named(columns: Sequence[Column], rows: Array) -> list[tuple[Label, ...]]:
        return list(zip(*(labels(column[rows]) for column in columns), strict=True))

    known = np.flatnonzero(choices.known)
    place = dict(zip(named(keys(choices.column), known), known.tolist(), strict=True))
    own = keys(lot.columns[choices.column.name])
    codes, examples = number_rows(own, len(lot))
    return np.array([place.get(key, -1) for key in named(own, examples)])[codes]
