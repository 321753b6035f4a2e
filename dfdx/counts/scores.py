"""Subjects and events at each distinct probability, in rising order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy

from dfdx.counts.points import Points, Quantiles
from dfdx.kernels.arrays import BLOCK, Array, extremes, map_blocks, run_starts, sum_blocks
from dfdx.kernels.column import Label

# Fitted log-odds this close are equal but for rounding, and must not fall in different bins.
_TIED_LOG_ODDS = 1e-11


@dataclass(frozen=True)
class Scores:
    """Under sampling weights, `events` and `others` are weighted and `squares` holds Σw²."""

    p: Array
    events: Array
    others: Array
    subjects: float  # as drawn
    squares: tuple[Array, Array] | None = None  # of events, of others

    @staticmethod
    def of(p: Array, sums: Mapping[Label, Array]) -> "Scores":
        """From probabilities in any order, with the sums of a tally."""
        p, n, events = p.astype(float, copy=False), sums["n"], sums["events"]
        if "w1" not in sums and extremes(n[:1] if n.strides == (0,) else n)[1] == 1:
            return _of_single_subjects(p, events)
        parts = {"w1": events, "w0": n - events} if "w1" not in sums else {}
        parts |= {name: sums[name] for name in ("w1", "w0", "ww1", "ww0") if name in sums}
        points = Points.of(np.zeros(len(p), np.int8), p, dict(parts.items()))
        weighted, others, *squares = points.sums.values()
        pair = (squares[0], squares[1]) if squares else None
        return Scores(points.value, weighted, others, float(n.sum()), pair)

    @staticmethod
    def fitted(log_odds: Array, n: Array, events: Array) -> "Scores":
        points = Points.of(np.zeros(len(n), np.int8), log_odds, {"1": events, "0": n - events})
        eta = points.value
        apart = ~(np.diff(eta, prepend=np.nan) <= _TIED_LOG_ODDS)
        p = scipy.special.expit(eta[apart])
        starts = np.flatnonzero(apart)[distinct := run_starts(p)]
        events, others = (np.add.reduceat(term, starts) for term in points.sums.values())
        return Scores(p[distinct], events, others, float(n.sum()))

    def totals(self, starts: Array) -> Array:
        """A row each for the subjects, events and expected events from each start to the next."""

        def work(at: slice) -> list[Array]:
            first, last = np.searchsorted(starts, [at.start, at.stop - 1], side="right") - 1
            local = np.maximum(starts[first : last + 1] - at.start, 0)
            events = self.events[at].astype(float)
            n = events + self.others[at]
            sums = np.zeros((3, len(starts)))
            sums[:, first : last + 1] = [
                np.add.reduceat(t, local) for t in (n, events, n * self.p[at])
            ]
            return [sums]

        return sum_blocks(work, len(self.p))[0]

    def quantile_starts(self, bins: int | None) -> Array:
        """Where each quantile bin begins."""
        mass = self.events + self.others
        cuts = Quantiles(bins).positions(mass, np.zeros(1, int), np.array([self.subjects]))
        return np.unique(np.append(cuts[cuts < len(mass) - 1] + 1, 0))


def _of_single_subjects(p: Array, events: Array) -> Scores:
    """A float that is not negative sorts as its bits do, which leaves room for the outcome."""
    packed = np.empty(len(p), np.uint64)

    def pack(at: slice) -> None:
        np.left_shift(p[at].view(np.uint64), 1, out=packed[at])  # drops the sign of -0.0 too
        packed[at] |= events[at].astype(bool, copy=False)

    map_blocks(pack, len(p))
    # numpy's sort is quicker on some processors, and several times slower on others.
    ordered = pl.Series(packed).sort().to_numpy() if len(p) > BLOCK else np.sort(packed)
    outcome = np.empty(len(p), np.int8)

    def unpack(at: slice) -> None:
        np.right_shift(ordered[at], 1, out=packed[at])
        np.bitwise_and(ordered[at].astype(np.int8), 1, out=outcome[at])

    map_blocks(unpack, len(p))
    values = packed.view(float)
    repeated = values[1:] == values[:-1]
    if not repeated.any():
        return Scores(values, outcome, 1 - outcome, len(p))
    starts = np.flatnonzero(np.concatenate([[True], ~repeated]))
    events = np.add.reduceat(outcome, starts, dtype=float)
    return Scores(values[starts], events, np.diff(starts, append=len(p)) - events, len(p))
