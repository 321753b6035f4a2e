"""The regression of the outcome on the log-odds of given probabilities (Cox 1958)."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.design import Design
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.glm.stack import SETTLED, StackedBlock, alike, climb, first_shift, padded
from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Window
from dfdx.kernels.logit import Binomial, logit
from dfdx.kernels.memo import memo
from dfdx.stats.calibration import Lines, LogOdds, inner_scores, log_odds, pooled_log_odds
from dfdx.stats.scores import Scores
from dfdx.stats.spline import spline_columns, spline_knots

# Groups of many scores are fitted on pooled ones, in cells of this share of their spread.
POOLED_FROM = 4096
_CELL_WIDTH = 0.01
_STEEPEST = 0.1  # the most that the fitted log-odds may change across a cell
# A line whose log-odds rise by more between the inner knots is a step, with no bend to be found.
_STEP = 100
_FEWEST = 10, 3, 3  # of each outcome, for a spline: in all, and to either side of its middle
# The columns of the shift, the line and the spline, and the last move of each. The spline's
# information is not used, and a step leaves an error of the square of its length.
_MODELS = (1, SETTLED), (2, SETTLED), (4, 1e-5)


@dataclass(frozen=True)
class Recalibration:
    """Three nested fits in each group, each with the log-odds as its offset."""

    scores: Scores  # strictly between 0 and 1
    odds: LogOdds  # those, perhaps pooled
    knots: Array
    beta: Array  # by model, coefficient and group; NaN where there is no finite fit
    information: Array  # by group: that of the shift, and the 2 by 2 of the line in a row

    @memo
    def lines(self) -> Lines:
        shift, (level, tilt), origin = self.beta[0, 0], self.beta[1, :2], self.knots[1]
        of_shift, of_level, cross, _, of_tilt = self.information.T
        shift_se, tilt_se = of_shift**-0.5, (of_tilt - cross**2 / of_level) ** -0.5
        centre = origin + cross / of_level
        return Lines(shift, shift_se, level - tilt * origin, tilt + 1, tilt_se, centre)

    @property
    def gain(self) -> Array:
        """In log-likelihood, of the line over the probabilities as they are."""
        groups, eta, n, events = self.odds[:4]
        intercept, slope = groups.broadcast(np.array(self.lines[2:4]))
        line, given = (Binomial(at, n, events).logliks() for at in (intercept + slope * eta, eta))
        return np.where(np.isnan(self.lines.slope), np.nan, groups.sum(line - given))

    @memo
    def width(self) -> Array:
        """The columns of each group's curve: the spline's, or failing that the line's."""
        has_shift, has_line, has_spline = ~np.isnan(self.beta[:, 0])
        return np.where(has_spline, 4, 2 * has_line + (has_shift & (self.scores.groups.sizes == 1)))

    @memo
    def _curve(self) -> Array:
        best = self.beta[self.width // 2, :, np.arange(len(self.width))].T
        return np.where(self.width > 0, best, np.nan)

    def columns(self, eta: Array, group: Array) -> Array:
        return spline_columns(eta, self._of(self.knots, group))

    def curve(self, eta: Array, group: Array) -> Array:
        """The smooth log-odds of the outcome, at these log-odds of these groups."""
        return eta + (self.columns(eta, group) * self._of(self._curve, group)).sum(axis=0)

    def _of(self, values: Array, group: Array) -> Array:
        return values if values.shape[1] == 1 else values.take(group, axis=1)


def recalibrate(scores: Scores, spline: bool = True) -> Recalibration:
    scores = inner_scores(scores)
    groups, knots = scores.groups, np.arange(4.0)[:, None] + np.zeros(len(scores.groups))
    wanted = scores.alternations > np.array([[0], [1], [3 if spline else np.inf]])
    if groups.height:
        # Without a spline, the second knot is only the origin of the line.
        knots += logit(scores.p[np.minimum(groups.starts + groups.sizes // 2, groups.lasts)]) - 1
    if wanted[2].any():
        placed = spline_knots(scores)
        is_apart = wanted[2] & (placed[1:] > placed[:-1]).all(axis=0)
        knots, wanted[2] = np.where(is_apart, placed, knots), is_apart
    if scores.spans is not None or groups.height < POOLED_FROM * (len(groups) + 4):
        odds = log_odds(scores)
        return Recalibration(scores, odds, knots, *_fit(odds, scores, knots, wanted))
    quarters = np.minimum(groups.starts + np.outer([1, 3], groups.sizes) // 4, groups.height - 1)
    width = _CELL_WIDTH * np.diff(logit(scores.p[quarters]), axis=0)[0].clip(1e-9, 1)
    odds = pooled_log_odds(scores, width)
    found = Recalibration(scores, odds, knots, *_fit(odds, scores, knots, wanted))
    at_knots = np.array([found.curve(row, np.arange(len(groups))) for row in knots])
    slopes = np.vstack([np.diff(at_knots, axis=0) / np.diff(knots, axis=0), found.lines.slope])
    too_coarse = wanted[1] & ~(abs(slopes).max(axis=0) * width < _STEEPEST)
    if not too_coarse.any():
        return found
    members = np.flatnonzero(too_coarse)
    steep, beta, information = scores.only(members), found.beta, found.information
    beta[..., members], information[members] = _fit(
        log_odds(steep), steep, knots[:, members], wanted[:, members]
    )
    return Recalibration(scores, odds, knots, beta, information)


def _fit(odds: LogOdds, scores: Scores, knots: Array, wanted: Array) -> tuple[Array, Array]:
    groups = odds.groups
    counts = Counts(odds.n, odds.events, odds.eta)
    if scores.squares is not None:  # the solver's tolerances expect counts of subjects
        scale = groups.broadcast(scores.subjects / groups.sum(odds.n))
        counts = Counts(odds.n * scale, odds.events * scale, odds.eta)
    if wanted[2].any():
        wanted = np.array([*wanted[:2], wanted[2] & _can_bend(odds, scores, knots)])
    beta, information = np.full((3, 4, len(groups)), np.nan), np.full((len(groups), 5), np.nan)

    def work(members: Array) -> None:
        own = padded(counts, groups.starts[members], groups.sizes[members])[1]
        assert own.offset is not None
        columns = spline_columns(own.offset, knots[:, members, None]).swapaxes(0, 1)
        start = np.zeros((len(members), 4))
        start[:, 0] = first_shift(own)
        for model, (width, tolerance) in enumerate(_MODELS):
            is_wanted = wanted[model, members]
            if width == 4:
                is_wanted &= abs(start[:, 1] + 1) * np.diff(knots[1:3, members], axis=0)[0] < _STEP
            if not is_wanted.all():
                members, own = members[is_wanted], own[is_wanted]
                columns, start = columns[is_wanted], start[is_wanted]
            if not len(members):
                return
            found, curvature = fit_columns(columns[:, :width], own, start[:, :width], tolerance)
            start[:, :width] = np.where(np.isnan(found), 0, found)
            beta[model, :width, members], beta[model, width:, members] = found, 0
            if width < 4:
                information[members, model : model + width**2] = curvature.reshape(-1, width**2)

    numbers = np.flatnonzero(wanted[0])
    in_threads(work, [numbers[at] for at in alike(groups.sizes[numbers], 4, large=True)])
    return beta, information


def _can_bend(odds: LogOdds, scores: Scores, knots: Array) -> Array:
    """A spline can be flat beyond either inner knot, so each side needs both outcomes."""

    def work(window: Window) -> list[Array]:
        eta, n, events = (values[window.at] for values in odds[1:4])
        outcomes, (low, high) = np.array([events, n - events]), window.of_groups(knots[1:3])
        return [window.sum(outcomes), *(window.dot(outcomes, at) for at in (eta > low, eta < high))]

    counts = odds.groups.totals(work)
    if scores.squares is not None:  # in units of each outcome's typical weight
        counts *= counts[0] / scores.groups.sum(scores.squares)
    return np.all(np.array(_FEWEST) - 0.5 < counts.T, axis=(1, 2))


def fit_columns(
    columns: Array, counts: Counts, start: Array, tolerance: float
) -> tuple[Array, Array]:
    """The estimates and information of a stack whose first column is 1. NaN if there are none."""
    assert counts.offset is not None
    block = StackedBlock(columns, np.arange(columns.shape[1]))
    eta = counts.offset + block.times(start) if start.any() else counts.offset
    state, settled = climb(block, counts, start, eta, tolerance)
    beta, information = state.beta, state.information
    for group in np.flatnonzero(~settled).tolist():
        beta[group] = information[group] = np.nan
        real = counts.n[group] > 0
        x = columns[group][:, real].astype(float)
        own = Counts(
            *(a[group, real].astype(float) for a in (counts.n, counts.events, counts.offset))
        )
        with suppress(DfdxError):
            fit = fit_counts(Design.constant(len(own.n)).beside(list(x[1:])), own)
            if (fit.status == "ok").all():
                beta[group], information[group] = fit.estimate, (x * fit.moments[1]) @ x.T
    return beta, information
