"""How much clusters inflate the variance of each bin of rows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy

from dfdx.core.assessment import Assessment
from dfdx.core.clusters import Clustering
from dfdx.counts.moments import ScoredRows
from dfdx.counts.points import Points
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.reading.rows import Rows
from dfdx.stats.dependence import Inflation, Shares, bin_inflation
from dfdx.stats.residuals import bin_variances
from dfdx.stats.variance import Records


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
        return bin_[at], p[at]

    return inflation_of_bins(clustering, locate, sums, Groups.of_sizes(sizes))


def inflation_of_bins(
    clustering: Clustering,
    locate: Callable[[Rows], tuple[Array, Array]],
    sums: Mapping[Label, Array],
    bins: Groups,
) -> Inflation:
    """`locate` gives each row's bin, or -1, and its probability. `bins` has all the groups."""
    shape = clustering.clusters.groups.height, bins.height

    def shares(records: Records) -> Any:
        # Converting adds up repeated entries, and complex ones hold both sums.
        both = np.empty(len(records.cluster), complex)
        expected = records.n * records.p
        both.real, both.imag = records.events - expected, expected * (1 - records.p)
        return scipy.sparse.coo_array((both, (records.cluster, records.item)), shape).tocsr()

    total = clustering.add_up(locate, shares).tocoo()
    found = Shares(total.col, total.row, total.data.real.copy(), total.data.imag.copy())
    return bin_inflation(found, bins, clustering.clusters.groups, *bin_variances(sums, bins.index))
