"""Columns that all but give the outcome away, and so were probably recorded after it."""

from typing import NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.sums import sum_by
from dfdx.stats.cell_tests import Result, log_chi_square_tail
from dfdx.stats.inference import saturated_loglik
from dfdx.verbs.scan.rows import Sample
from dfdx.verbs.scan.segments import Segments
from dfdx.verbs.scan.trials import runs

# A normal predictor needs an odds ratio of about 150 for each standard deviation to explain this
# share of the deviance, and one of about 1,000 to settle a third of the rarer outcome.
_NEARLY_ALL = 0.65
_SETTLED = 1 / 3
_CERTAIN = 0.95  # the least rate in a segment that settles the outcome
_ODDS_RATIO = 100.0  # and its least odds, against those that the model expects
_MANY_EXPECTED = 15.0  # of the rarer outcome, where there is none


class Leak(NamedTuple):
    cells: Array  # whether each is in the segment that shows it best
    alone: Result  # the column's likelihood-ratio test, with no model
    is_exact: bool  # whether no cell has both outcomes


def find_leak(sample: Sample, segments: Segments) -> Leak | None:
    if sample.has(segments.column.name):
        return None
    terms = [sample.n, sample.events, sample.adjusted]
    n, events, expected = sum_by(segments.codes, len(segments.n), terms)
    if 2 * events.sum() > n.sum():
        events, expected = n - events, n - expected
    events = events.clip(0, n)
    scale, df = 2 * _independent(sample, segments) / n.sum(), len(n) - 1
    whole = -scale * float(saturated_loglik(n.sum(), events.sum()))
    left = -scale * saturated_loglik(n, events).sum()
    share = (whole - left - df) / (whole - df) if whole > 2 * df else 0.0
    if share < _SETTLED / 2:
        return None
    sets = runs(segments) if segments.is_ordered else np.eye(len(n))
    size, count, usual = sets @ n, sets @ events, sets @ expected
    is_settled = (
        (count >= _SETTLED * events.sum())
        & (count >= _CERTAIN * size)
        # One more subject of the other outcome, so that a few rows cannot settle anything.
        & (
            count * (size - usual)
            >= _ODDS_RATIO * usual * (size - count + n.sum() / sample.drawn.sum())
        )
    )
    best = np.argmax((2 * count - size).round(6))  # the most that it gets right
    if share < _NEARLY_ALL and not is_settled.any():
        # A column such as the cause of death is filled in for every event, and for few others.
        is_absent = segments.has_missing and n[-1] >= _SETTLED * (n.sum() - events.sum())
        unit = n.sum() / sample.drawn.sum()
        if not is_absent or events[-1] > 0 or expected[-1] < _MANY_EXPECTED * unit:
            return None
        best = np.intp(len(sets) - 1)
    alone = Result(whole - left, df, log_chi_square_tail(whole - left, df))
    return Leak(sets[best] > 0, alone, left < 1e-6 * whole)


def _independent(sample: Sample, segments: Segments) -> float:
    """A column that is constant in each cluster, such as a patient's age, is seen once in each.

    It may then tell the clusters apart, and with them an outcome that is constant in each too.
    """
    if sample.cluster is not None:
        codes, example = (
            segments.codes[sample.tested],
            np.full(sample.cluster.max(initial=0) + 1, -1),
        )
        example[sample.cluster] = codes
        if (example[sample.cluster] == codes).all():
            return float(np.count_nonzero(example >= 0))
    return float(segments.n.sum())
