"""The isotonic calibration curve, and the band in which a calibrated model's curve lies."""

from collections.abc import Hashable
from functools import cache

import numpy as np

from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Groups
from dfdx.stats.dependence import Inflation
from dfdx.stats.inference import critical_t, critical_z
from dfdx.stats.isotonic import isotonic_columns, isotonic_rows, isotonic_steps
from dfdx.stats.sampling import bin_weights
from dfdx.stats.scores import Scores

_RESAMPLES = 400
# Groups of up to this many cells, with up to this many subjects in each, are resampled together.
SMALL = 64
_CACHED_DRAWS = 1 << 17


def step_windows(scores: Scores) -> Array:
    """Where bins begin that are each about as large as a step."""
    return scores.quantile_starts((np.minimum(scores.subjects, 1e7) ** (1 / 3) / 2 + 1).astype(int))


def reliability_curve(
    scores: Scores, level: float, inflation: Inflation | None
) -> tuple[dict[Hashable, Array], Groups]:
    starts = isotonic_steps(scores)[0]
    steps, (size, events, expected) = scores.groups.among(starts), scores.totals(starts)
    lower, upper = scores.low[starts], scores.high[np.append(starts[1:], 0) - 1]
    rate = (expected / size).clip(lower, upper)
    low, high = _consistency_band(scores, steps.index, rate, level)
    if inflation is not None:  # of the step windows. On this scale a rate's spread is even.
        window = (
            np.searchsorted(
                step_windows(scores), (starts + np.append(starts[1:], len(scores.p))) // 2, "right"
            )
            - 1
        )
        wider = (np.sqrt(inflation.factor) * critical_t(level, inflation.df) / critical_z(level))[
            window
        ]
        centre, angles = np.arcsin(np.sqrt(rate)), np.arcsin(np.sqrt(np.clip([low, high], 0, 1)))
        low, high = np.sin((centre + wider * (angles - centre)).clip(0, np.pi / 2)) ** 2
    table: dict[Hashable, Array] = {
        "lower": lower,
        "upper": upper,
        "n": size,
        "observed": events,
        "expected_rate": rate,
        "calibrated": events / size,
        "band_low": low,
        "band_high": high,
    }
    return table, steps


def _cell_starts(scores: Scores) -> Array:
    """Steps hold about n^(2/3) subjects, so cells of a quarter of that are fine enough to draw
    in, except at the ends and where scores are sparse, which get finer ones.
    """
    groups, p = scores.groups, scores.p
    count = (4 * np.minimum(scores.subjects, 1e7) ** (1 / 3) + 1e-9).astype(int)
    even = Groups.of_sizes(count // 2)
    low, high = even.repeat(p[groups.starts]), even.repeat(p[groups.lasts])
    spaced = low + (high - low) * even.places() / even.repeat(even.sizes)
    ends = Groups.of_sizes(np.log2(2 * groups.sizes / count).clip(0).astype(int))
    doubling = 2 ** ends.places()
    begins = groups.repeat(groups.sizes <= 1.5 * count)
    begins[scores.quantile_starts(count)] = True
    begins[groups.search(p, even.index, spaced)] = True
    begins[ends.repeat(groups.starts) + doubling] = True
    begins[ends.repeat(groups.bounds[1:]) - doubling] = True
    return np.flatnonzero(begins)


def _consistency_band(scores: Scores, group: Array, at: Array, level: float) -> Array:
    """Quantiles of the curve at these probabilities, over outcomes drawn from the scores."""
    starts = _cell_starts(scores)
    cells, (size, events, expected) = scores.groups.among(starts), scores.totals(starts)
    rate = (expected / size).clip(scores.p[starts], scores.p[np.append(starts[1:], 0) - 1])
    above = np.minimum(cells.search(rate, group, at), cells.lasts[group])
    below = np.maximum(above - 1, cells.starts[group])
    limits, needed = np.zeros((2, len(starts))), np.zeros(len(starts), bool)
    needed[above] = needed[below] = True
    # One more curve falls below the k-th of R with chance k / (R + 1).
    ranks = (np.array([1 - level, 1 + level]) / 2 * (_RESAMPLES + 1) - 1).clip(0, _RESAMPLES - 1)

    def resample(members: Array) -> None:
        rows = cells.starts[members] + np.arange(cells.sizes[members[0]])[:, None]
        if small[members[0]]:
            curves = _small_curves(size[rows], rate[rows])[needed[rows]]
        else:
            own = rows[:, 0]
            curves = _curves(size[own], events[own], rate[own], *weights[:, own])
            curves = curves.T[needed[own]]
        curves.sort(axis=1)
        lower, upper = (curves[:, r.astype(int)].astype(float) for r in (ranks, np.ceil(ranks)))
        # Rounded, so that a rate that equals a limit is not put outside it by the last bits.
        found = (lower + (upper - lower) * (ranks % 1)).T
        limits[:, rows[needed[rows]]] = found.round(11)

    weights, small = np.ones((2, len(size))), (cells.sizes <= SMALL) & (cells.max(size) <= SMALL)
    if scores.squares is not None:
        totals, squares = (
            np.array([events, size - events]),
            np.add.reduceat(scores.squares, starts, 1),
        )
        weights, small[:] = bin_weights(totals, squares, cells.index), False
    work = list(np.flatnonzero(~small)[:, None])
    for count in np.unique(cells.sizes[small]):
        alike = np.flatnonzero(small & (cells.sizes == count))
        work += np.array_split(alike, -(-len(alike) * count * _RESAMPLES // _CACHED_DRAWS))
    in_threads(resample, work)
    share = np.nan_to_num((at - rate[below]) / (rate[above] - rate[below])).clip(0, 1)
    return limits[:, below] + share * (limits[:, above] - limits[:, below])


def _curves(size: Array, events: Array, rate: Array, w1: Array, w0: Array) -> Array:
    """A row for each resample of one group, whose events weigh w1 and non-events w0."""
    drawn = np.maximum((events / w1 + (size - events) / w0 + 1e-6).round(), 1).astype(np.int64)
    # Rounded, so that the draws do not hang on the last bits of a sum.
    chance = (rate * w0 / (rate * w0 + (1 - rate) * w1)).round(10)
    draws = np.random.default_rng(0).binomial(drawn, chance, (_RESAMPLES, len(drawn)))
    return isotonic_rows(draws * w1, draws * w1 + (drawn - draws) * w0)


def _small_curves(size: Array, rate: Array) -> Array:
    """By cell, group and resample. Each group gets the same dice, as it would on its own."""
    needs = ((rate + 1e-12) * 2**15).round().astype(np.uint16)
    draws = np.zeros((*size.shape, _RESAMPLES), np.uint8)
    for subject, dice in enumerate(_dice()[: int(size.max()), : len(size), None]):
        draws += (dice < (needs * (size > subject))[..., None]).view(np.uint8)
    return isotonic_columns(draws, size[..., None])


@cache
def _dice() -> Array:
    return np.random.default_rng(0).integers(
        2**15, size=(SMALL, SMALL, _RESAMPLES), dtype=np.uint16
    )
