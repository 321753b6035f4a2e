"""One column against the fit's residuals: its tests, its worst segment, and what it would gain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.formula.splines import RCS
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.memo import memo
from dfdx.stats.cell_tests import Cells, Result, log_chi_square_tail, shifted_drop
from dfdx.verbs.scan.rows import Sample
from dfdx.verbs.scan.segments import Segments

FEW_LEVELS = 12
_SPARSE = 1.0  # a level with less variance than this joins the other rare ones
_CELL_INFORMATION = 4.0  # that neighbouring cells of a number are pooled to reach
_OWN_SHARES = {"bend": 5, "curve": 2}  # of the level, where any other test has 1
_ETA_STEP = 0.25
_SPARSE_BIAS = 1.2  # the most that sparse cells raise the mean of a likelihood ratio


@dataclass(frozen=True)
class Trial:
    sample: Sample
    segments: Segments
    cells: Cells

    @property
    def name(self) -> Label:
        return self.segments.column.name

    @memo
    def shapes(self) -> dict[str, Array]:
        """What is tested, as columns of values on the cells."""
        segments = self.segments
        found = {"missing": self.beside_missing(np.empty((len(segments.first), 0)))}
        if segments.centres is None:
            rare = self.cells.variance < _SPARSE
            found["levels"] = np.column_stack([np.eye(len(rare))[:, ~rare], rare])
        else:
            # The model's own line would test only what the cells have rounded away.
            if not self.sample.has(self.name):
                found["line"] = self.beside_missing(spline(segments, 2))
            if self.sample.has(self.name) and len(segments.first) > 3:
                found["bend"] = self.curve(3)
            if len(segments.first) > 4:
                found["curve"] = self.curve(4)
            if len(segments.first) > 2 or self.sample.has(self.name):
                found["levels"] = self.beside_missing(self._pooled())
        return {shape: contrasts for shape, contrasts in found.items() if contrasts.size}

    def beside_missing(self, values: Array) -> Array:
        """From values on the cells that are not missing, with an indicator of the one that is."""
        present, cells = len(self.segments.first), len(self.segments.n)
        padded = np.vstack([values, np.zeros((cells - present, values.shape[1]))])
        return np.column_stack([padded, np.eye(cells)[:, present:]])

    def curve(self, knots: int) -> Array:
        """A natural spline; for a covariate of the model, only its departure from a line."""
        columns = spline(self.segments, knots)
        if self.sample.has(self.name):
            root = np.sqrt(self.cells.variance[: len(columns), None])
            line = np.column_stack([np.ones(len(columns)), columns[:, 0]])
            bends = columns[:, 1:]
            columns = bends - line @ np.linalg.lstsq(line * root, bends * root)[0]
        return self.beside_missing(columns)

    def _pooled(self) -> Array:
        """Indicators of the cells, of which those with little information join a neighbour."""
        variance = self.cells.variance[: len(self.segments.first)]
        enough = min(_CELL_INFORMATION, variance.sum() / 6) * (1 - 1e-6)
        pool, number, held = [], 0, 0.0
        for each in variance.tolist():
            pool.append(number)
            number, held = (number + 1, 0.0) if held + each >= enough else (number, held + each)
        if held < min(_SPARSE, enough / 2):
            number -= 1
        return np.eye(max(number, 0) + 1)[np.minimum(pool, max(number, 0))]

    @memo
    def results(self) -> dict[str, Result]:
        """Of the shapes that the model lacks."""
        found = {shape: self.cells.test(contrasts) for shape, contrasts in self.shapes.items()}
        return {shape: result for shape, result in found.items() if result}

    @memo
    def result(self) -> Result | None:
        """The best of the tests, allowing for their number. None if the model has it all."""
        tests, segments = dict(self.results), self.segments
        is_sparse = len(segments.n) > FEW_LEVELS or (self.cells.variance < _SPARSE).any()
        if segments.centres is None and is_sparse and (z_squared := self._worst[1]):
            log_p = log_chi_square_tail(z_squared, 1) + np.log(len(segments.n))
            tests["one level"] = Result(
                z_squared, 1, log_p, z_squared - 1 - 2 * np.log(len(segments.n))
            )
        if not tests:
            return None
        # A covariate that is wrongly taken for a line is far more often curved than jagged.
        shares = {s: _OWN_SHARES.get(s, 1) if self.sample.has(self.name) else 1 for s in tests}
        adjusted = {s: t.log_p + np.log(sum(shares.values()) / shares[s]) for s, t in tests.items()}
        best = min(tests, key=lambda shape: round(adjusted[shape], 6))
        drop = max(test.drop - luck(test.df) * test.design_effect for test in tests.values())
        return tests[best]._replace(log_p=min(adjusted[best], 0), drop=drop)

    @memo
    def shape(self) -> Array:
        """The contrasts that take most off the deviance."""
        if not self.results:
            return self.shapes["levels"]
        return self.shapes[max(self.results, key=lambda s: round(self.results[s].drop, 6))]

    @memo
    def _worst(self) -> tuple[Array, float]:
        sets = runs(self.segments)
        worst, strength = worst_set(self.cells, sets, self.segments.n)
        return sets[worst], strength

    @property
    def worst(self) -> Array:
        """Whether each cell is in the segment that departs most."""
        return self._worst[0] > 0

    @memo
    def drop(self) -> float:
        """In the deviance, beyond chance. A score statistic alone understates a large effect."""
        if self.result is None:
            return 0.0
        if self.result.drop < 0.02 * self.sample.deviance or self.result.log_p > np.log(0.01):
            return self.result.drop
        fit, cells = self.sample.fit, len(self.segments.n)
        step = np.floor(fit.state.eta.clip(-20, 20) / _ETA_STEP + 1 / np.e).astype(np.intp)
        step -= step.min()
        mass = np.bincount(step, fit.counts.n)
        eta = np.bincount(step, fit.counts.n * fit.state.eta) / np.where(mass > 0, mass, 1)
        place = self.segments.codes[self.sample.tested].astype(np.intp) * len(eta) + step
        n = np.bincount(place, fit.counts.n, cells * len(eta)).reshape(cells, -1)
        chance = (_SPARSE_BIAS * (cells - 1) + luck(cells - 1)) * self.result.design_effect
        return max(self.result.drop, shifted_drop(n, eta, self.cells.score) - chance)

    @property
    def gain(self) -> float:
        return float(np.clip(self.drop / self.sample.deviance, 0, 1))


def luck(df: int) -> float:
    """Two standard deviations of a chi-square, less those for one df.

    Among many columns, some flexible one would otherwise outrank the true cause by chance.
    """
    return float(2 * (np.sqrt(2 * df) - np.sqrt(2)))


def trials(sample: Sample, each: Sequence[Segments]) -> list[Trial]:
    return [Trial(sample, *pair) for pair in zip(each, sample.cells(each), strict=True)]


def spline(segments: Segments, knots: int) -> Array:
    """A natural spline on the cells' centres, whose first column is the line."""
    assert segments.centres is not None
    centres, n = segments.centres, segments.n[: len(segments.first)]
    centres = centres - np.average(centres, weights=n)
    centres = centres / (np.abs(centres).max() or 1)
    if knots < 3:
        return centres[:, None]
    # Knots go between the cells, so that a value shared by many subjects takes at most one.
    mass, tail = np.minimum(n, n.sum() / knots), 0.1 if knots == 3 else 0.05
    at = np.interp(
        np.linspace(tail, 1 - tail, knots), (np.cumsum(mass) - mass / 2) / mass.sum(), centres
    )
    return np.column_stack(list(RCS.apply(centres, knots=np.unique(at).tolist()).values()))


def runs(segments: Segments) -> Array:
    """Memberships of the segments worth naming: a level, or any run of neighbouring values."""
    cells, present = len(segments.n), len(segments.first)
    if not segments.is_ordered:
        return np.eye(cells)
    start, end = np.triu_indices(present)
    inside = (np.arange(cells) >= start[:, None]) & (np.arange(cells) <= end[:, None])
    return np.vstack([inside, np.eye(cells)[present:]])


def worst_set(cells: Cells, sets: Array, n: Array) -> tuple[int, float]:
    """The set that departs most. A set and the rest mirror each other, so the smaller is named."""
    z, strength = cells.departures(sets)
    size = sets @ n
    eligible = (size > 0) & (2 * size <= n.sum())
    order = np.lexsort([size, z.round(6) < 0, -np.abs(z).round(6), -strength.round(6), ~eligible])
    return int(order[0]), float(strength[order[0]])
