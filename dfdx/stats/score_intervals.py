"""Intervals for the O/E ratio, the Brier score and the calibration line."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups, Window
from dfdx.kernels.logit import expit, logit
from dfdx.stats.calibration import Lines, LogOdds
from dfdx.stats.inference import critical_t
from dfdx.stats.scores import CERTAIN, Scores
from dfdx.stats.variance import Records, Variance


class Spread(NamedTuple):
    """Of an estimate in each group."""

    se: Array
    widened: Array  # the same with any allowance for a small sample: the interval's own
    df: Array


def intervals(
    scores: Scores,
    odds: LogOdds,
    variance: Variance,
    table: Mapping[Hashable, Array],
    lines: Lines | None,
    level: float,
) -> dict[Hashable, Array]:
    """`table` has the estimates. With `lines`, the result has theirs too."""
    n, mean_p, brier = table["n"], table["expected"] / table["n"], table["brier"]
    ratio = np.where(mean_p > 0, table["oe_ratio"], 0)
    of_ratio, of_brier, if_right = _independent(scores, odds, ratio, brier)
    subjects = n if scores.squares is None else n**2 / scores.groups.sum(scores.squares).sum(axis=0)
    if variance.clusters is not None:
        spreads = _clustered(scores, variance, ratio, brier, lines)
    else:
        errors = [np.sqrt(of_ratio) / table["expected"], np.sqrt(of_brier) / n]
        if lines is not None and variance.is_binomial:
            errors += [lines.intercept_se, lines.slope_se]
        elif lines is not None:
            errors += _weighted_lines(scores, variance, lines)
        spreads = [Spread(se, se, np.full(len(n), np.inf)) for se in errors]
    reach = np.array([critical_t(level, spread.df) for spread in spreads])
    # A sample that happens to lack the rare, large errors also lacks their variance: allow one.
    unseen = np.clip((if_right - of_brier) / n**2, 0, subjects**-2.0)
    shares = np.array([table["observed"] / n, brier])
    se = np.array([spreads[0].widened * mean_p, np.sqrt(spreads[1].widened ** 2 + unseen)])
    of_rate, of_score = wilson(shares, se, reach[:2], subjects).swapaxes(0, 1)
    limits = {"oe_ratio": of_rate / np.where(mean_p > 0, mean_p, np.nan), "brier": of_score}
    found: dict[Hashable, Array] = {}
    for name, spread, t in zip(["intercept", "slope"], spreads[2:], reach[2:], strict=False):
        estimate, column = getattr(lines, name), f"calibration_{name}"
        found |= {column: estimate, f"{column}_se": spread.se}
        limits[column] = np.array([estimate - t * spread.widened, estimate + t * spread.widened])
    for name, (low, high) in limits.items():
        found |= {f"{name}_low": low, f"{name}_high": high}
    return found


def _independent(scores: Scores, odds: LogOdds, ratio: Array, brier: Array) -> Array:
    """Each group's `_deviations`, as for independent subjects."""
    if scores.squares is None:
        groups, p, events, others = odds.groups, odds.p, odds.events, odds.n - odds.events
    else:
        groups, p, (events, others) = scores.groups, scores.p, scores.squares

    def work(window: Window) -> list[Array]:
        at, estimates = window.at, window.of_groups(np.array([ratio, brier]))
        return list(window.sum(_deviations(p[at], events[at], others[at], *estimates)))

    totals = groups.totals(work)
    if scores.squares is None and scores.certain.any():
        totals += _deviations(CERTAIN, scores.certain[0], scores.certain[1], ratio, brier).sum(1)
    return totals


def _deviations(p: Array, events: Array, others: Array, ratio: Array, brier: Array) -> Array:
    """What these subjects add to Σ(y - ratio p)² and Σ((y - p)² - brier)², and what they would
    add to the variance of Σ(y - p)² if p were right.
    """
    expected, q = ratio * p, 1 - p
    return np.array(
        [
            events * (1 - expected) ** 2 + others * expected**2,
            events * (q * q - brier) ** 2 + others * (p * p - brier) ** 2,
            (events + others) * p * q * (q - p) ** 2,
        ]
    )


def wilson(share: Array, se: Array, reach: Array, subjects: Array) -> Array:
    """Wilson's limits for a mean of values between 0 and 1, at the sample size that gives its
    standard error (Korn and Graubard 1998). A mean of 0 or 1 counts the `subjects` instead.
    """
    spread = share * (1 - share)
    k = reach**2 * np.where(spread > 1e-14, se**2 / spread, 1 / subjects)
    half = np.sqrt(k * spread.clip(0) + k**2 / 4)
    return (np.array([share + k / 2 - half, share + k / 2 + half]) / (1 + k)).clip(0, 1)


def _weighted_lines(scores: Scores, variance: Variance, lines: Lines) -> list[Array]:
    """Sandwiches for the calibration intercept and slope, under sampling weights alone."""
    each = scores.groups.broadcast(_line_estimates(lines))
    found = []
    for p, column in _line_terms(scores.p, *each):
        information = scores.groups.dot((scores.events + scores.others) * p * (1 - p), column**2)
        found.append(np.sqrt(variance.of_residuals(p, column[None])[:, 0, 0]) / information)
    return found


def _line_estimates(lines: Lines) -> Array:
    return np.array([lines.intercept, lines.joint_intercept, lines.slope, lines.centre])


def _line_terms(
    p: Array, shift: Array, intercept: Array, slope: Array, centre: Array
) -> list[tuple[Array, Array]]:
    """The fitted probabilities, and the column that estimates each, net of any other."""
    inner = (p > 0) & (p < 1)
    eta = np.where(inner, logit(p), 0)
    return [
        (expit(eta + shift), inner * 1.0),
        (expit(intercept + slope * eta), inner * (eta - centre)),
    ]


def _clustered(
    scores: Scores, variance: Variance, ratio: Array, brier: Array, lines: Lines | None
) -> list[Spread]:
    """For the ratio, the Brier score and any intercept and slope, in one pass over the rows."""
    assert variance.clusters is not None
    estimates, given = np.array([ratio, brier]), scores.p
    if lines is not None:
        estimates = np.vstack([estimates, _line_estimates(lines)])
    group = scores.groups.index if len(scores.groups) > 1 else None

    def work(records: Records) -> Array:
        p, n, events = given[records.item], records.n, records.events
        ratio, brier, *line = estimates if group is None else estimates[:, group[records.item]]
        # Each estimate sets a sum to zero. With it goes the rate at which that sum changes.
        sums = [events - ratio * n * p, n * p, events * (1 - 2 * p) + n * (p * p - brier), n]
        for fitted, column in _line_terms(p, *line) if line else []:
            sums += [column * (events - n * fitted), column**2 * n * fitted * (1 - fitted)]
        return np.array([records.by_cluster(values) for values in sums])

    clusters, totals = variance.clusters.groups, variance.clusters.totals(work)
    found = []
    for part, rate in zip(totals[::2], totals[1::2], strict=True):
        whole = clusters.sum(rate)
        se = np.sqrt(variance.between_clusters(part[None])[:, 0, 0]) / whole
        share = rate / clusters.broadcast(whole)
        # How far leaving each cluster out would move the estimate (Mancl and DeRouen 2001).
        widened = np.sqrt(clusters.sum((part / (1 - share)) ** 2)) / whole
        found.append(Spread(se, np.maximum(widened, se), _effective_df(clusters, share, variance)))
    return found


def _effective_df(clusters: Groups, share: Array, variance: Variance) -> Array:
    """Satterthwaite's, where each cluster has this share of the information."""
    return np.minimum(variance.df, 1 / clusters.dot(share, share))


def jackknifed(variance: Variance, p: Array, columns: Array, inverse: Array) -> tuple[Array, Array]:
    """The covariance of a logistic fit's estimates, from leaving each cluster out, and its df.

    `inverse` is that of each group's information.
    """
    assert variance.clusters is not None
    width = len(columns)

    def work(records: Records) -> Array:
        x, fitted = columns[:, records.item], p[records.item]
        sides = [records.events - records.n * fitted, *(x * (records.n * fitted * (1 - fitted)))]
        return np.array([[records.by_cluster(row * side) for row in x] for side in sides])

    clusters = variance.clusters.groups
    totals = inverse[clusters.index] @ variance.clusters.totals(work).T
    part, leverage = totals[..., :1], totals[..., 1:]
    # The trace of damping is for a cluster that alone fixes some coefficient.
    moves = np.linalg.solve((1 + 1e-6) * np.eye(width) - leverage, part)[..., 0]
    share = np.einsum("cii->c", leverage)
    share /= clusters.broadcast(clusters.sum(share))
    return clusters.gram(moves.T), _effective_df(clusters, share, variance)
