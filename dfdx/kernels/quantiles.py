"""Where quantile cuts fall among items that are sorted by group and value."""

from dataclasses import dataclass

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups

# Weighted running totals that should be whole may fall just beside it.
RANK_SLACK = 1e-4
_MOST_DEFAULT_BINS = 100


@dataclass(frozen=True)
class Quantiles:
    bins: int | Array | None = None

    def counts(self, subjects: Array) -> Array:
        """Bins in each group. More bins than subjects would only repeat cuts."""
        default = np.minimum(np.sqrt(subjects), _MOST_DEFAULT_BINS)
        return (default if self.bins is None else np.minimum(subjects, self.bins)).astype(np.int64)

    def positions(self, mass: Array | None, starts: Array, subjects: Array) -> Array:
        """The last item below each cut. Each group begins at its entry in `starts`.

        Cut k of B is at rank floor(k (n - 1) / B), where sampling weights count as if scaled to
        add up to the n subjects drawn. Without a `mass`, each item is one subject.
        """
        bins = self.counts(subjects)
        cuts = Groups.of_sizes(np.maximum(bins - 1, 0))
        group = cuts.index
        ranks = (cuts.places() + 1) * (subjects.astype(np.int64)[group] - 1) // bins[group]
        if mass is None:
            return starts[group] + ranks
        running = np.cumsum(mass)
        ends = np.append(starts[1:], len(mass)) - 1
        if not np.array_equal(running[ends], np.cumsum(subjects)):
            scale = subjects / np.add.reduceat(mass, starts)
            running = np.cumsum(mass * np.repeat(scale, ends - starts + 1))
        before = np.concatenate([[0], running[ends[:-1]]])
        found = np.searchsorted(running, before[group] + ranks + RANK_SLACK, side="right")
        return np.minimum(found, ends[group])
