"""Passes over the rows that add things up by cluster. They hold a sum for each, and no row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from dfdx.counts.grouped import Grouped
from dfdx.counts.moments import ScoredRows
from dfdx.counts.tally import Tally
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows
from dfdx.stats.variance import Clusters, Records

T = TypeVar("T")


@dataclass(frozen=True)
class Clustering:
    reader: Reader
    clusters: Grouped  # a cluster that spans groups is one in each

    def add_up(self, locate: Callable[[Rows], tuple[Any, Any]], work: Callable[[Records], T]) -> T:
        """`locate` gives each row's item, or -1 to pass it over, and its probability or None.

        Neither function may refer to the frame.
        """
        tally = self.clusters.tally

        def kernel(rows: Rows) -> T:
            (item, p), cluster = locate(rows), tally.locate(rows)
            if not isinstance(item, slice) and item.min(initial=0) < 0:
                kept = np.flatnonzero(item >= 0)
                rows, item, cluster = rows.where(kept), item[kept], cluster[kept]
                p = None if p is None else p[kept]
            mass = ScoredRows(cluster, rows.events, rows.size, rows.weight).mass
            n = np.broadcast_to(1.0, len(rows)) if mass is None else mass
            events = rows.events if rows.weight is None else rows.events * rows.weight
            return work(Records(item, cluster, len(tally), n, events, p))

        return self.reader.fold(kernel, lambda parts: reduce(add, parts), grows=False)

    def of_items(self, tally: Tally, item: Array | None, members: Array, scale: Array) -> Clusters:
        """For the groups `members`, whose weights are multiplied by `scale`.

        `item` is that of each row of the tally, or -1; None if those rows are the items.
        """
        groups, kept = self.clusters.groups.only(members)

        def locate(rows: Rows) -> tuple[Array | slice, None]:
            if item is None:
                return slice(None) if tally.is_unmerged(rows) else tally.locate(rows), None
            return item[tally.locate(rows)], None

        def totals(work: Callable[[Records], Array]) -> Array:
            return self.add_up(locate, work)[..., kept] * groups.broadcast(scale)

        sizes = self.clusters.sums["n"][kept].astype(float)
        return Clusters(
            Groups(groups.bounds), totals, groups.sum(sizes) ** 2 / groups.dot(sizes, sizes)
        )
