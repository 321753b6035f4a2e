"""`effects`: what each covariate does, in its own units."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Unpack

import numpy as np

from dfdx import limits
from dfdx.charts.effects import CHART
from dfdx.core.assessment import Assessment
from dfdx.core.cohorts import cohorts_of
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_level
from dfdx.core.profiles import profiles_by_default
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import formula_verb
from dfdx.errors import DfdxError, listing
from dfdx.formula.factors import Factor, on_rows
from dfdx.formula.parse import Formula
from dfdx.frames.source import Schema, Table
from dfdx.glm.uncertainty import Uncertainty
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.reading.values import as_numbers
from dfdx.verbs.effects.choices import Choices, Covariate
from dfdx.verbs.effects.crude import crude
from dfdx.verbs.effects.group import Group
from dfdx.verbs.effects.settings import Settings, partners, reads
from dfdx.verbs.effects.streamed import StreamedGroup

COLUMNS: Schema = {
    **typed("text", "column level"),
    **{"value": "float", "reference": "bool", "when": "text"},
    **typed("int?", "n observed"),
    **typed("float", "odds_ratio odds_ratio_low odds_ratio_high p_value crude_odds_ratio"),
    **typed("float", "probability probability_low probability_high"),
}
RISKS = typed("float", "risk_difference risk_difference_low risk_difference_high")
RISKS |= typed("float", "risk_ratio risk_ratio_low risk_ratio_high")


@formula_verb(Shape({**COLUMNS, **RISKS}, "column level value when", CHART))
def effects(
    request: Request,
    *,
    columns: Any = None,
    values: Mapping[Any, Any] | None = None,
    at: Mapping[Any, Any] | None = None,
    curve: bool = False,
    risks: bool = False,
    level: float = 0.95,
    **_: Unpack[Options],
) -> Plan:
    """What does each covariate do, in its own units, however many terms it has?

    A factor has a row for each level, and a number for each quartile. The first is the reference.
    A covariate in an interaction is repeated at its partners' levels or quartiles.

    Args:
        columns: The covariates to show; by default, all.
        values: Values to show, the reference first, such as `{"age": [60, 70, 80]}`.
        at: Values for the partners in an interaction, such as `{"age": [55, 80]}`.
        curve: Show each number on a fine grid: from its 1st to its 99th percentile, or over the
            range of its `values`.
        risks: Also compare each `probability` with the reference's, as `risk_difference` and
            `risk_ratio`, each with `_low` and `_high`.
        level: The confidence level of the intervals.

    Returns:
        A row for each contrast: `column`, `level` or `value`, `reference` (true in that row),
            `when`, a level's `n` and `observed`, `odds_ratio` with `_low` and `_high`, `p_value`,
            `crude_odds_ratio` (with no other covariate), and `probability` with `_low` and
            `_high`: the mean prediction with every subject set to that row's values. What the
            data do not determine is null.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.effects("y ~ age * smoker", columns="smoker", at={"age": [50, 70]})
        >>> table[["level", "when", "odds_ratio", "probability"]].round(2)
          level      when  odds_ratio  probability
        0    no  age = 50        1.00         0.11
        1   yes  age = 50        1.63         0.16
        2    no  age = 70        1.00         0.21
        3   yes  age = 70        1.73         0.31
    """
    require_level(level)
    formula = request.formulas[0]
    estimated = reads(formula, (factor for term in formula.terms for factor in term.factors))
    shown = [name for name in formula.covariates if name in estimated]
    if columns is not None:
        shown = _covariates(formula, request.columns.several(columns, "columns="), "columns=")
    chosen = _chosen(formula, values, "values="), _chosen(formula, at, "at=")

    def compute(assessment: Assessment) -> Result:
        asked = _Asked(shown, *chosen, curve, level)
        parts = _for_each_group(assessment, asked.table)
        asked.require_known_levels()
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Result(table, Groups.of_sizes([len(part["column"]) for part in parts]))

    return Plan({**COLUMNS, **RISKS} if risks else COLUMNS, compute, Needs(streams=True))


def _covariates(formula: Formula, names: Sequence[Label], option: str) -> list[Label]:
    if strays := [name for name in names if name not in formula.covariates]:
        raise DfdxError(
            f"{option} has {listing(strays)}, which the formula does not read. Its columns are "
            f"{listing(formula.covariates)}."
        )
    return list(names)


def _chosen(formula: Formula, given: object, option: str) -> dict[Label, list[Any]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise DfdxError(f"{option} must map columns to their values, such as {{'age': [60, 70]}}.")
    found = {}
    for name in _covariates(formula, list(given), option):
        own = given[name]
        own = list(own) if _is_list(own) else [own]
        if not 0 < len(own) <= limits.EFFECT_ROWS or any(map(_is_list, own)):
            raise DfdxError(
                f"{option} must give {name!r} a list of 1 to {limits.EFFECT_ROWS:,} values."
            )
        found[name] = list({str(value): value for value in own}.values())
    return found


def _is_list(value: object) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes)


def _for_each_group(
    assessment: Assessment, table: Callable[[Group, Mapping[str, Factor]], Table]
) -> list[Table]:
    assert assessment.formula is not None
    formula, grouped, offset = assessment.formula, assessment.grouped, None
    columns, sandwiches = grouped.columns(formula.covariates), assessment.sandwiches
    if (name := assessment.counted.request.offset) is not None:
        offset = as_numbers(grouped.columns([name])[name]).values
    events, others, _ = grouped.weighted
    sums = {"n": events + others, "n_drawn": grouped.sums["n"], "observed": events}
    every = {
        number: (cohort, place, groups.items(place))
        for cohort, groups, numbers in cohorts_of(assessment)
        for place, number in enumerate(numbers.tolist())
        if number >= 0
    }
    df, is_profiled = assessment.df, profiles_by_default(assessment)
    kind = StreamedGroup if assessment.is_streamed else Group

    def of_group(number: int) -> Table:
        cohort, place, within = every[number]
        rows, fit = grouped.groups.items(number), assessment.fits.alone(number)
        group = kind(
            formula,
            cohort.spec(place),
            {name: column[rows] for name, column in columns.items()},
            None if offset is None else offset[rows],
            fit,
            fit.predictor(),
            Uncertainty.of(fit, sandwiches, number),
            df[number],
            is_profiled,
            {name: values[rows] for name, values in sums.items()},
        )
        factors = {name: on_rows(factor, within) for name, factor in cohort.factors.items()}
        return table(group, factors)

    return assessment.each(of_group, sorted(every), "groups")


@dataclass
class _Asked:
    shown: Sequence[Label]
    values: Mapping[Label, Sequence[Any]]
    at: Mapping[Label, Sequence[Any]]
    curve: bool
    level: float
    # The levels that the user named: those that some group lacks, with its own, and those found.
    unseen: dict[tuple[Label, str], list[str]] = field(default_factory=dict)
    seen: set[tuple[Label, str]] = field(default_factory=set)

    def table(self, group: Group, factors: Mapping[str, Factor]) -> Table:
        every = [group.where_defined(each) for each in self._settings(group, factors)]
        if not every:
            empty = {"text": object, "bool": bool}
            types = {**COLUMNS, **RISKS, "n_drawn": "float"}
            return {name: np.empty(0, empty.get(str(t), float)) for name, t in types.items()}
        crudes = group.each(lambda each: crude(group, each), every)
        parts = [
            each.words() | own | group.odds_ratios(each, self.level)
            for each, own in zip(every, crudes, strict=True)
        ]
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return table | group.probabilities(every, self.level)

    def _settings(self, group: Group, factors: Mapping[str, Factor]) -> list[Settings]:
        formula = group.formula
        linked = {name: partners(formula, name) for name in self.shown}
        # One that is nobody's partner changes no odds ratio, but it does set the probabilities.
        loose = [name for name in self.at if not any(name in each for each in linked.values())]
        asked = {name: [(self.values.get(name), self.curve)] for name in self.shown}
        for name in dict.fromkeys(chain(*linked.values(), loose)):
            asked.setdefault(name, []).append((self.at.get(name), False))
        found = group.each(
            lambda name: group.covariate(_covariate(group, factors, name), asked[name]), list(asked)
        )
        covariates = dict(zip(asked, found, strict=True))
        owns = group.each(lambda name: self._choices(covariates[name], *asked[name][0]), self.shown)
        every, rows = [], 0
        for name, own in zip(self.shown, owns, strict=True):
            others = {
                other: self._choices(covariates[other], self.at.get(other))
                for other in [*linked[name], *loose]
                if other != name
            }
            every.append(Settings.of(name, own, others, self.at, limits.EFFECT_ROWS - rows))
            rows += len(every[-1])
        return every

    def _choices(
        self, covariate: Covariate, given: Sequence[Any] | None, curve: bool = False
    ) -> Choices:
        choices, name = covariate.choices(given, curve), covariate.column.name
        for level, is_known in zip(choices.levels, choices.known, strict=True) if given else ():
            if is_known:
                self.seen.add((name, str(level)))
            else:
                self.unseen[name, str(level)] = covariate.choices(None).words
        return choices

    def require_known_levels(self) -> None:
        for (name, level), levels in self.unseen.items():
            if (name, level) not in self.seen:
                raise DfdxError(
                    f"Column {name!r} has no level {level!r}. Its levels are {listing(levels)}."
                )


def _covariate(group: Group, factors: Mapping[str, Factor], name: Label) -> Covariate:
    uses = [e for e in group.formula.expressions.values() if name in e.columns.values()]
    own = {
        each.text: factors[each.text]
        for each in uses
        if each.text in factors and len(each.columns) == 1 and each.bare_column is None
    }
    return Covariate(group.columns[name], group.fit.counts.n, own, len(own) == len(uses))
