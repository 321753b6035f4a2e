"""One group's fit, asked what would happen at other values of its covariates."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from dfdx.counts.lots import no_rows
from dfdx.errors import DfdxError, warn
from dfdx.formula.parse import Formula
from dfdx.formula.spec import DesignSpec
from dfdx.frames.source import Table
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.margins import Held, mean_predictions
from dfdx.glm.predictor import LinearPredictor
from dfdx.glm.profile import profile
from dfdx.glm.quick import fit_predictor
from dfdx.glm.uncertainty import Uncertainty, log_odds_ratios
from dfdx.kernels.arrays import Array, blocks, map_columns
from dfdx.kernels.column import Column, Label
from dfdx.kernels.logit import logit
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import number_rows
from dfdx.stats.inference import critical_t, probability_limits, wald
from dfdx.verbs.effects.choices import Choices, Covariate
from dfdx.verbs.effects.settings import Settings, reads

T = TypeVar("T")
# For each of the other covariates that has levels: its place among them, and which level.
Stratum: TypeAlias = tuple[tuple[int, int], ...]


def rows_in(
    settings: Settings, stratum: Stratum, places: Callable[[Choices], Array]
) -> Array | slice:
    others = list(settings.others.values())
    flags = [places(others[place]) == at for place, at in stratum]
    return np.flatnonzero(np.logical_and.reduce(flags)) if flags else slice(None)


def count_levels(places: Array, values: Array, levels: int) -> Array:
    return np.bincount(places.astype(np.intp) + 1, values, levels + 1)[1:]


def _of_patterns(choices: Choices) -> Array:
    assert choices.of_pattern is not None
    return choices.of_pattern


def as_matrix(design: Design) -> Array:
    return design.block(slice(0, design.height)).times(np.eye(design.width)).T


@dataclass(frozen=True)
class Group:
    formula: Formula
    spec: DesignSpec
    columns: Mapping[Label, Column]
    offset: Array | None  # that of `offset=`, without the formula's own
    fit: Fit
    predictor: LinearPredictor
    uncertainty: Uncertainty
    df: float
    is_profiled: bool
    sums: Mapping[Label, Array]  # the counts that the table reports, for each pattern

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        return map_columns(work, items, self.fit.design.height)

    def covariate(self, own: Covariate, asked: Sequence[tuple[Any, bool]]) -> Covariate:
        """One that is right for these arguments of `choices`, given that of the patterns."""
        return own

    def level_counts(self, settings: Settings, stratum: Stratum) -> Table:
        rows, own = rows_in(settings, stratum, _of_patterns), settings.own
        places = _of_patterns(own)[rows]
        return {name: count_levels(places, v[rows], len(own)) for name, v in self.sums.items()}

    def fit_alone(self, alone: Formula, settings: Settings, stratum: Stratum) -> LinearPredictor:
        """A formula of the one covariate, by maximum likelihood and with no offset."""
        rows, name = rows_in(settings, stratum, _of_patterns), settings.name
        n, events = self.fit.counts.n[rows], self.fit.counts.events[rows]
        if not len(n):
            raise no_rows()
        design = self.spec.design(alone, {name: self.columns[name][rows]}, len(n))[0]
        return fit_predictor(design, n, events)

    def where_defined(self, settings: Settings) -> Settings:
        """Values that each occur may not go together, as in log(a - b)."""
        try:
            self._rows(settings)
        except DfdxError as error:
            undefined = [row for row in range(len(settings)) if not self._has_row(settings, row)]
            if len(undefined) == len(settings):
                raise
            warn(f"Some effects of {settings.name!r} are null. At the values shown: {error}")
            return replace(settings, undefined=undefined)
        return settings

    def _has_row(self, settings: Settings, row: int) -> bool:
        with suppress(DfdxError):
            return bool(self._design(settings, np.array([row]), np.array([0])))
        return False

    def odds_ratios(self, settings: Settings, level: float) -> Table:
        matrix, offsets = self._rows(settings)
        references = settings.references
        contrasts, gaps = matrix - matrix[references], offsets - offsets[references]
        estimate = log_odds_ratios(self.predictor, contrasts) + gaps
        se = self.uncertainty.of_contrasts(contrasts)
        is_flat = np.isfinite(estimate) & self.uncertainty.leaves_open(contrasts)
        estimate[is_flat | ~(settings.known & settings.known[references])] = np.nan
        table = wald(estimate, np.where(se > 0, se, np.nan), np.full(len(se), self.df), level)
        if self.is_profiled and (tested := np.isfinite(estimate) & (se > 0)).any():
            basis = self.fit.basis
            root = contrasts[tested] @ basis.recipes[:, basis.kept] @ self.fit.working_root
            low, high, table["p_value"][tested] = profile(self.fit, estimate[tested], root, level)
            table["odds_ratio_low"][tested], table["odds_ratio_high"][tested] = np.exp([low, high])
        return {name: table[name] for name in table if str(name).startswith(("odds", "p_"))}

    def means(self, every: Sequence[Settings]) -> tuple[Array, Array]:
        """The mean prediction in each setting, and its gradient."""
        fit, found = self.fit, {}
        shared = {i: self._held(each) for i, each in enumerate(every) if self._is_a_shift(each)}
        if shared:
            arguments = fit.design, fit.counts.offset, fit.counts.n, self.predictor
            means = mean_predictions(*arguments, list(shared.values()))
            found = {place: [mean] for place, mean in zip(shared, means, strict=True)}
        parts = [part for i, each in enumerate(every) for part in found.get(i) or self._anew(each)]
        p, gradient = (np.concatenate(each) for each in zip(*parts, strict=True))
        return p, gradient

    def probabilities(self, every: Sequence[Settings], level: float) -> Table:
        p, gradient = self.means(every)
        p = np.where(np.concatenate([each.known for each in every]), p.clip(0, 1), np.nan)
        se = self.uncertainty.of_contrasts(np.nan_to_num(gradient / (p * (1 - p))[:, None]))
        low, high = probability_limits(logit(p), np.where(se > 0, se, np.nan), self.df, level)
        table: Table = {"probability": p, "probability_low": low, "probability_high": high}
        starts = np.cumsum([0, *map(len, every)])
        references = [each.references + start for each, start in zip(every, starts, strict=False)]
        gradient = np.where(np.isnan(low)[:, None], np.nan, gradient)
        return table | self._risks(p, gradient, np.concatenate(references), level)

    def _risks(self, p: Array, gradient: Array, references: Array, level: float) -> Table:
        """By the delta method, which for the ratio is on its log."""

        def reach(slopes: Array) -> Array:
            contrasts = slopes - slopes[references]
            se = self.uncertainty.of_contrasts(np.nan_to_num(contrasts))
            is_known = (se > 0) & ~np.isnan(contrasts).any(axis=1)
            return critical_t(level, np.array([self.df])) * np.where(is_known, se, np.nan)

        difference, margin = p - p[references], reach(gradient)
        ratio, factor = p / p[references], np.exp(reach(gradient / p[:, None]))
        return {
            "risk_difference": difference,
            "risk_difference_low": np.maximum(difference - margin, -1),
            "risk_difference_high": np.minimum(difference + margin, 1),
            "risk_ratio": ratio,
            "risk_ratio_low": ratio / factor,
            "risk_ratio_high": ratio * factor,
        }

    @memo
    def _reads(self) -> list[set[Label]]:
        """The covariates behind each column of the design."""
        terms = {term.name: reads(self.formula, term.factors) for term in self.formula.terms}
        return [terms[name] for name in self.fit.design.terms]

    @memo
    def _known_rows(self) -> dict[Label, tuple[Array, Array]]:
        return {}

    def _design(
        self, settings: Settings, rows: Array, patterns: Array
    ) -> tuple[Design, Array | None]:
        """Each of these patterns, set as in the row beside it."""
        held = {name: column[rows] for name, column in settings.held.items()}
        rest = {name: c[patterns] for name, c in self.columns.items() if name not in held}
        return self.spec.design(self.formula, rest | held, len(rows))

    def _rows(self, settings: Settings) -> tuple[Array, Array]:
        """The design and the offset of any one subject, in each setting."""
        if settings.name not in self._known_rows:
            rows = np.arange(len(settings))
            design, offsets = self._design(settings, rows, 0 * rows)
            offsets = np.zeros(len(rows)) if offsets is None else offsets
            self._known_rows[settings.name] = as_matrix(design), offsets
        return self._known_rows[settings.name]

    def _is_a_shift(self, settings: Settings) -> bool:
        """Whether the settings replace some columns with constants, and change nothing else."""
        held = {settings.name, *settings.others}
        in_offset = held & reads(self.formula, self.formula.offsets)
        return not in_offset and all(read <= held for read in self._reads if read & held)

    def _held(self, settings: Settings) -> Held:
        held, rows = {settings.name, *settings.others}, np.arange(len(settings))
        columns = np.array([bool(read & held) for read in self._reads], bool)
        return Held(columns, self._rows(settings)[0], 0.0 * rows, self._limits(settings, rows))

    def _anew(self, settings: Settings) -> list[tuple[Array, Array]]:
        """With a design for each combination, within which the covariate is only a shift."""
        (matrix, offsets), n = self._rows(settings), self.fit.counts.n
        columns, found = np.array([settings.name in read for read in self._reads], bool), []
        for combination in range(len(settings.combinations)):
            rows = np.arange(len(settings))[settings.rows(combination)]
            first = rows[settings.known[rows].argmax()]
            try:
                design, offset = self._design(settings, np.full(len(n), first), np.arange(len(n)))
            except DfdxError:  # some subject cannot be set so
                found.append((np.nan * rows, np.nan * matrix[rows]))
                continue
            if self.offset is not None:
                offset = self.offset if offset is None else offset + self.offset
            shifts = offsets[rows] - offsets[first]
            held = Held(columns, matrix[rows], shifts, self._limits(settings, rows))
            found += mean_predictions(design, offset, n, self.predictor, [held])
        return found

    @memo
    def _unsettled(self) -> set[Label] | None:
        """The covariates that decide whether a prediction is infinite or undetermined."""
        parts = [p.vectors for p in (self.predictor.separating, self.predictor.aliased) if p]
        if not parts:
            return None
        size = np.abs(np.hstack(parts)) * self.fit.full.norms[:, None]
        used = (size > 1e-9 * size.max(axis=0)).any(axis=1) | (self.fit.full.norms == 0)
        return set().union(*(self._reads[column] for column in np.flatnonzero(used)))

    @memo
    def _own_limits(self) -> tuple[Array, Array]:
        eta = self.predictor(self.fit.design)
        return np.array([[0, np.inf, -np.inf]]), (eta == np.inf) + 2 * (eta == -np.inf)

    def _limits(self, settings: Settings, rows: Array) -> tuple[Array, Array] | None:
        if self._unsettled is None:
            return None
        held = {settings.name, *settings.others}
        if not held & self._unsettled:
            return self._own_limits[0].repeat(len(rows), axis=0), self._own_limits[1]
        deciding = [c for name, c in self.columns.items() if name in self._unsettled - held]
        kinds, examples = number_rows(deciding, self.fit.design.height)
        limits = np.empty(len(rows) * len(examples), np.float16)
        for at in blocks(len(limits)):
            row, kind = np.divmod(np.arange(at.start, at.stop), len(examples))
            eta = self.predictor(self._design(settings, rows[row], examples[kind])[0])
            limits[at] = np.where(np.isfinite(eta), 0, eta)
        return limits.reshape(len(rows), -1), kinds
