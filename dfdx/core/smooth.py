"""The smooth calibration curve: its table, and its distance from the diagonal."""

from collections.abc import Hashable

import numpy as np

from dfdx.core.recalibration import Recalibration, recalibrate
from dfdx.counts.scores import sorted_in_groups
from dfdx.glm.stack import solve_all
from dfdx.kernels.arrays import Array, in_threads, map_blocks
from dfdx.kernels.groups import Groups, Window
from dfdx.kernels.logit import expit, logit, unit_variance
from dfdx.kernels.ordering import sorting
from dfdx.stats.inference import critical_t
from dfdx.stats.score_intervals import jackknifed, wilson
from dfdx.stats.scores import CERTAIN, Scores
from dfdx.stats.spline import around_ranks
from dfdx.stats.variance import Variance

_SLICES = 100  # of the probabilities' range, and as many of the log-odds'
_CACHED = 1 << 15


def calibration_gaps(scores: Scores, fitted: Recalibration) -> dict[Hashable, Array]:
    """The mean over subjects of |curve - p|, and its 90th percentile (Austin and Steyerberg 2019).

    At p = 0 and p = 1 the curve is the event rate there.
    """
    odds, count = fitted.odds, len(scores.groups)
    group, eta, mass = odds.groups.index, odds.eta, odds.n
    at_ends = scores.certain.sum(axis=0)
    has_end = at_ends > 0
    end_gaps = abs(scores.certain[0] / at_ends - CERTAIN)[has_end]
    ranks = 0.9 * (scores.subjects - 1)

    def gap(eta: Array, group: Array) -> Array:
        def work(at: slice) -> Array:
            return expit(fitted.curve(eta[at], group[at])) - expit(eta[at])

        return np.concatenate(map_blocks(work, len(eta), _CACHED))

    def summarise(sizes: Array, group: Array, mass: Array) -> tuple[Array, Array]:
        """The mean, and the values just below and above the percentile."""
        groups = odds.groups
        if len(end_gaps) or odds.cells is not None:
            sizes, mass = np.append(sizes, end_gaps), np.append(mass, at_ends[has_end])
            group = np.append(group, has_end.nonzero()[1])
            groups = Groups.of_sizes(np.bincount(group, minlength=count))
        elif scores.is_single:
            around = around_ranks(groups, None, scores.subjects, ranks)
            return groups.sum(sizes) / groups.sizes, sorted_in_groups(groups, sizes)[around]
        order = sorting(group, np.where(np.isnan(sizes), 0, sizes))
        sizes, mass = sizes[order], mass[order]
        around = around_ranks(groups, mass, scores.subjects, ranks)
        return groups.dot(sizes, mass) / groups.sum(mass), sizes[around]

    if odds.cells is not None:
        # A cell may stand for its scores unless its gap may reach zero, or the percentile.
        first, last = logit(fitted.scores.p[odds.cells])
        left, middle, right = (gap(at, group) for at in (first, (first + last) / 2, last))
        bow = abs(left + right - 2 * middle)
        low, high = np.minimum(left, right) - bow, np.maximum(left, right) + bow
        least, most = np.maximum(low, -high).clip(0), np.maximum(-low, high)
        floor, ceiling = summarise(least, group, mass)[1][0], summarise(most, group, mass)[1][1]
        opened = (least == 0) | ((most >= floor[group]) & (least <= ceiling[group]))
        starts, at = np.unique(odds.cells[0, opened], return_index=True)
        cells = Groups.of_sizes(odds.cells[1, opened][at] - starts + 1)
        items, inner = cells.places() + cells.repeat(starts), fitted.scores
        group = np.append(group[~opened], cells.repeat(group[opened][at]))
        eta = np.append(eta[~opened], logit(inner.p[items]))
        mass = np.append(mass[~opened], inner.events[items] + inner.others[items])
    mean, (below, above) = summarise(abs(gap(eta, group)), group, mass)
    percentile = below + (above - below) * (ranks % 1)
    return {"ici": mean, "e90": np.where(np.isnan(mean), np.nan, percentile)}


def smooth_curve(
    scores: Scores, variance: Variance, level: float
) -> tuple[dict[Hashable, Array], Groups]:
    fitted = recalibrate(scores)
    starts = _slice_starts(scores, fitted.scores)
    slices, (size, events, expected) = scores.groups.among(starts), scores.totals(starts)
    lower, upper = scores.low[starts], scores.high[np.append(starts[1:], 0) - 1]
    rate = (expected / size).clip(lower, upper)
    eta, group = logit(rate), slices.index
    covariance, df = _covariance(scores, fitted, variance)
    x, reach = fitted.columns(eta, group), critical_t(level, df)[group]
    se = np.sqrt(sum(x[i] * x[j] * covariance[group, i, j] for i, j in np.ndindex(4, 4)))
    curve, sides = fitted.curve(eta, group), np.array([[-1], [1]]) * reach * se
    sides[:, np.isnan(curve)] = np.nan
    calibrated, limits, band = expit(curve), expit(curve + sides), expit(eta + sides)
    if len(ends := np.flatnonzero(np.isinf(eta))):
        calibrated[ends], band[:, ends] = (events / size)[ends], rate[ends]
        limits[:, ends] = _at_certainty(scores, variance, starts[ends], reach[ends])
    table: dict[Hashable, Array] = {
        "lower": lower,
        "upper": upper,
        "n": size,
        "observed": events,
        "expected_rate": rate,
        "calibrated": calibrated,
    }
    names = ["band_low", "band_high", "conf_low", "conf_high"]
    return table | dict(zip(names, [*band, *limits], strict=True)), slices


def _slice_starts(scores: Scores, inner: Scores) -> Array:
    """Slices are narrow on the scales of both probability and log-odds. 0 and 1 are apart."""
    ends = CERTAIN + np.zeros(len(scores.groups))
    if len(inner.p):
        ends = np.array(
            [inner.low.take(inner.groups.starts, mode="clip"), inner.high[inner.groups.lasts]]
        )

    def work(window: Window) -> Array:
        p, (low, high) = scores.p[window.at], window.of_groups(ends)
        along = [(p - low) / (high - low), (logit(p) - logit(low)) / (logit(high) - logit(low))]
        # The nudge keeps round scores from falling either side of a cut by rounding.
        cell = np.floor(np.nan_to_num(along).clip(0, 0.999) * _SLICES + 1e-7).sum(axis=0)
        cell[p == 0], cell[p == 1] = -1, -2
        return cell

    cell = np.concatenate(in_threads(work, scores.groups.windows()))
    return scores.groups.runs(cell[1:] != cell[:-1])


def _covariance(scores: Scores, fitted: Recalibration, variance: Variance) -> tuple[Array, Array]:
    """Of the curve's coefficients, with zeros for those that it lacks; and its df."""
    used, odds = np.arange(4)[:, None] < fitted.width, fitted.odds

    def terms(eta: Array, group: Array) -> tuple[Array, Array]:
        is_inner = np.isfinite(eta) & (fitted.width > 0)[group]
        eta = np.where(is_inner, eta, 0)
        columns = fitted.columns(eta, group) * (used[:, group] & is_inner)
        return columns, np.where(is_inner, fitted.curve(eta, group), 0)

    columns, curve = terms(odds.eta, odds.groups.index)
    information = odds.groups.gram(columns, odds.n * unit_variance(curve))
    inverse = solve_all(information, np.eye(4)[None])
    if variance.is_binomial:
        return inverse, variance.df
    columns, curve = terms(logit(scores.p), scores.groups.index)
    if variance.clusters is not None:
        return jackknifed(variance, expit(curve), columns, inverse)
    return inverse @ variance.of_residuals(expit(curve), columns) @ inverse, variance.df


def _at_certainty(scores: Scores, variance: Variance, items: Array, reach: Array) -> Array:
    """Limits for the event rate at these scores of 0 or 1."""
    size = scores.events[items] + scores.others[items]
    rate, subjects = scores.events[items] / size, size
    if scores.squares is not None:
        subjects = size**2 / scores.squares[:, items].sum(axis=0)
    se = np.sqrt(rate * (1 - rate) / subjects)
    if not variance.is_binomial:
        own, side = np.zeros(len(scores.p)), scores.p[items].astype(int)
        own[items], loading = rate, scores.p == CERTAIN
        group = np.searchsorted(scores.groups.bounds, items, side="right") - 1
        noise = variance.of_values(loading * (1 - own), loading * -own)[group, side, side]
        se = np.maximum(se, np.sqrt(noise) / size)
    return wilson(rate, se, reach, subjects)
