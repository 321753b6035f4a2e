"""How much clusters inflate the variance of each bin of rows."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.clusters import Clustering
from dfdx.counts.moments import ScoredRows
from dfdx.counts.points import Points
from dfdx.kernels.arrays import Array, map_blocks, run_starts, sorted_keys
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.reading.rows import Rows
from dfdx.stats.dependence import Inflation, Shares, bin_inflation
from dfdx.stats.residuals import bin_variances
from dfdx.stats.variance import Records

_BLOCK = 1 << 16


def score_points(assessment: Assessment) -> Points:
    """The sums that describe a bin, at each of the scores."""
    scores = assessment.scores
    sums = dict(ScoredRows(scores.p, scores.events, scores.events + scores.others).moments())
    if scores.squares is not None:
        drawn = np.bincount(scores.place, assessment.grouped.sums["n"])
        sums |= {
            "drawn": drawn,
            "ww1": scores.squares[0],
            "ww0": scores.squares[1],
            "w0": scores.others,
        }
    return Points.of_sorted(scores.groups.index, scores.p, sums)


def inflation_of_scores(assessment: Assessment, starts: Array) -> Inflation | None:
    """For bins of the scores that begin at these."""
    if (clustering := assessment.counted.clustering) is None:
        return None
    scores, grouped = assessment.scores, assessment.grouped
    sums = {name: np.add.reduceat(t, starts) for name, t in score_points(assessment).sums.items()}
    sizes = np.zeros(len(clustering.clusters.groups), int)
    sizes[assessment.members] = scores.groups.among(starts).sizes
    of_score = Groups(np.append(starts, len(scores.p))).index
    tally, bin_, p = (
        grouped.tally,
        grouped.on_tally(of_score[scores.place], -1),
        grouped.on_tally(assessment.p),
    )

    def locate(rows: Rows) -> tuple[Array, Array]:
        at = tally.locate(rows)
        return np.where(at < 0, -1, bin_[at]), p[at]

    return inflation_of_bins(clustering, locate, sums, Groups.of_sizes(sizes))


def inflation_of_bins(
    clustering: Clustering,
    locate: Callable[[Rows], tuple[Array, Array]],
    sums: Mapping[Label, Array],
    bins: Groups,
) -> Inflation:
    """`locate` gives each row's bin, or -1, and its probability. `bins` has all the groups."""
    clusters = clustering.clusters.groups
    shift = clusters.height.bit_length()

    def shares(records: Records) -> _Sums:
        keys, both = (
            np.empty(len(records.cluster), np.int64),
            np.empty(len(records.cluster), complex),
        )

        def fill(at: slice) -> None:
            expected = records.n[at] * records.p[at]
            both.real[at], both.imag[at] = (
                records.events[at] - expected,
                expected * (1 - records.p[at]),
            )
            keys[at] = records.item[at] << shift | records.cluster[at]  # type: ignore[index]

        map_blocks(fill, len(keys), _BLOCK)
        return _Sums.of(keys, both)

    keys, both = clustering.add_up(locate, shares)
    reached = Groups(np.searchsorted(keys, np.arange(bins.height + 1) << shift))
    found = Shares(reached, keys & (1 << shift) - 1, both.real, both.imag)
    return bin_inflation(found, bins, clusters, *bin_variances(sums, bins.index))


class _Sums(NamedTuple):
    """A total for each distinct key, in rising order. A complex one holds two sums."""

    keys: Array
    totals: Array

    @staticmethod
    def of(keys: Array, values: Array) -> "_Sums":
        keys, order = sorted_keys(keys)
        starts, ordered = run_starts(keys), np.empty_like(values)
        map_blocks(
            lambda at: values.take(order[at], out=ordered[at], mode="wrap"), len(keys), _BLOCK
        )
        return _Sums(keys[starts], np.add.reduceat(ordered, starts))

    def __add__(self, other: Any) -> "_Sums":
        return _Sums.of(np.append(self.keys, other.keys), np.append(self.totals, other.totals))
