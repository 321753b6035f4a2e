"""How a sum over subjects varies: under the model, under sampling weights, or between clusters.

Every standard error and test asks here. Subjects are held as items, such as patterns or scores, and
a `loading` has a row for each sum and a column for each item.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.sampling import sampled_variance

FEWEST_CLUSTERS = 10


class Records(NamedTuple):
    """Some of the user's rows, each with its item and its cluster. The counts are weighted."""

    item: Array | slice
    cluster: Array
    clusters: int  # in all
    n: Array
    events: Array
    p: Any = None  # each row's own probability, where its item does not fix it

    def by_cluster(self, values: Array) -> Array:
        return np.bincount(self.cluster, values, self.clusters)

    def residuals(self, p: Array) -> Array:
        return self.events - self.n * p[self.item]

    def residual_totals(self, p: Array, loading: Array) -> Array:
        """Each cluster's Σw(y - p)x."""
        residuals = self.residuals(p)
        return np.array([self.by_cluster(x[self.item] * residuals) for x in loading])


class Clusters(NamedTuple):
    groups: Groups  # of the clusters
    # One pass over the rows, which adds up what it is told to work out from each lot of them.
    totals: Callable[[Callable[[Records], Array]], Array]
    worth: Array  # of each group's clusters, in clusters of equal size (Kish)


@dataclass(frozen=True)
class Variance:
    """Each covariance has a matrix for each group. It is NaN where clusters are too few."""

    groups: Groups
    events: Array
    others: Array
    subjects: Array  # of each group, as drawn
    squares: Array | None = None  # under sampling weights: Σw² of events, and of others
    weights: Array | None = None  # and the typical weight of each, at that item's risk
    clusters: Clusters | None = None

    @property
    def is_binomial(self) -> bool:
        return self.squares is None and self.clusters is None

    @property
    def cluster_count(self) -> Array:
        """Of each group. NaN where they are too few."""
        assert self.clusters is not None
        count = self.clusters.groups.sizes
        return np.where(count < FEWEST_CLUSTERS, np.nan, count)

    @property
    def df(self) -> Array:
        """Of the t distribution that goes with an estimated variance."""
        if self.clusters is not None:
            count, worth = self.cluster_count, self.clusters.worth
            is_lopsided = (worth < FEWEST_CLUSTERS) & (worth < count / 2)
            return np.where(is_lopsided, np.maximum(worth - 1, 1), count - 1)
        return self.subjects - 1 if self.squares is not None else np.full(len(self.groups), np.inf)

    def noise(self, p: Array) -> Array:
        """The variance of each item's Σw(y - p), if p is right and subjects are independent."""
        if self.weights is None:
            return (self.events + self.others) * p * (1 - p)
        return sampled_variance(p, np.array([self.events, self.others]), self.weights)

    def if_independent(self, p: Array, loading: Array) -> Array:
        """The covariance of Σw(y - p)x, whatever the clusters."""
        return self.groups.gram(loading, self.noise(p))

    def of_residuals(self, p: Array, loading: Array) -> Array:
        """The covariance of Σw(y - p)x."""
        if self.clusters is None:
            return self.if_independent(p, loading)
        return self.between_clusters(self._residual_totals(p, loading))

    def around_zero(self, p: Array, loading: Array) -> Array:
        """The sandwich for a test of whether the mean of Σw(y - p)x is zero: it is not centred."""
        if self.clusters is None:
            return self.of_values(loading * (1 - p), loading * p)
        known = np.where(np.isnan(self.cluster_count), np.nan, 1)
        return self.clusters.groups.gram(self._residual_totals(p, loading)) * known[:, None, None]

    def _residual_totals(self, p: Array, loading: Array) -> Array:
        assert self.clusters is not None
        return self.clusters.totals(lambda records: records.residual_totals(p, loading))

    def of_values(self, of_event: Array, of_other: Array) -> Array:
        """The covariance of Σwu with no model, where u is one loading or the other and Σwu = 0."""
        if self.clusters is None:
            ww1, ww0 = (self.events, self.others) if self.squares is None else self.squares
            return self.of_squares(
                self.groups.gram(of_event, ww1) + self.groups.gram(of_other, ww0)
            )

        def work(records: Records) -> Array:
            at, events, others = records.item, records.events, records.n - records.events
            pairs = zip(of_event, of_other, strict=True)
            return np.array([records.by_cluster(a[at] * events + b[at] * others) for a, b in pairs])

        return self.between_clusters(self.clusters.totals(work))

    def of_squares(self, raw: Array) -> Array:
        """The same for independent subjects, from each group's Σw²uu'."""
        return raw * (self.subjects / (self.subjects - 1))[:, None, None]

    def between_clusters(self, totals: Array) -> Array:
        """The covariance of a sum, from each cluster's part of it."""
        assert self.clusters is not None
        groups = self.clusters.groups
        totals = totals - groups.broadcast(groups.sum(totals) / groups.sizes)
        return groups.gram(totals) * (groups.sizes / (self.cluster_count - 1))[:, None, None]
