"""The covariance of the estimates under sampling weights or clusters."""

from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdx.glm.basis import Basis
from dfdx.glm.fit import Fit
from dfdx.glm.fits import Fits
from dfdx.kernels.arrays import Array, in_threads, lanes
from dfdx.kernels.logit import expit
from dfdx.stats.variance import Records, Variance

_BLOCK_VALUES = 1 << 21
_NO_SPREAD = 1e-11  # between clusters, where independent subjects would give 1
BLIND_SHARE = 0.1  # of a standard error: one that misses more than this is withheld


class Sandwiches(NamedTuple):
    """Each array has a matrix for each group, padded with zeros beyond that group's rank."""

    meat: Array  # the M for which RMR' is the covariance, where the model's would be RR'
    # Directions that lie within one cluster, as its indicator does. The fit makes their scores zero
    # in every cluster, so M shows none of their variance.
    blind: Array | None

    def covariance(self, group: Any, root: Array) -> Array:
        """Of quantities in one group or a stack. NaN for those that the clusters cannot judge."""
        rank = root.shape[-1]
        covariance = root @ self.meat[group, :rank, :rank] @ root.mT
        if self.blind is None:
            return covariance
        missed = ((root @ self.blind[group, :rank]) ** 2).sum(axis=-1)
        lost = missed > BLIND_SHARE**2 * np.einsum("...ii->...i", covariance).clip(0)
        return np.where(lost[..., None] | lost[..., None, :], np.nan, covariance)


def sandwiches(fits: Fits, variance: Variance, meat: Array | None = None) -> Sandwiches:
    """Weights alone make each subject a cluster."""
    meat = _meat(fits, variance) if meat is None else meat
    if variance.clusters is None or not meat.size:
        return Sandwiches(meat, None)
    padding = np.arange(meat.shape[1]) >= fits.active_rank[:, None]
    spread, axes = np.linalg.eigh(np.nan_to_num(meat) + np.eye(meat.shape[1]) * padding[:, None])
    is_flat = spread < _NO_SPREAD
    # G clusters span at most G - 1 directions. If they span that many, the rest are flat by chance.
    is_flat &= (fits.active_rank - is_flat.sum(axis=1) < variance.cluster_count - 1)[:, None]
    return Sandwiches(meat, axes * is_flat[:, None] if is_flat.any() else None)


def _meat(fits: Fits, variance: Variance) -> Array:
    p = expit(fits.eta)
    if len(fits.groups) > 1:
        width = int(fits.active_rank.max())
        columns = fits.per_pattern(lambda fit, _: _whitened(fit, width))
        return variance.of_values(columns * (1 - p), columns * -p)
    # A lone group may be large, so its design is made only a block at a time.
    fit = fits.alone(0)
    every = fit.basis.on(fit.design)  # a separated pattern has no residual, and adds nothing
    if variance.clusters is not None:
        totals = variance.clusters.totals(
            lambda records: cluster_scores(every, records.residuals(p), records)
        )
        (meat,) = variance.between_clusters(totals)
    else:
        assert variance.squares is not None
        meat = squared_scores(fit, variance.squares) * variance.subjects / variance.df
    return (fit.working_root.T @ meat @ fit.working_root)[None]


def squared_scores(fit: Fit, squares: Array) -> Array:
    """Of independent subjects, given Σw² of each pattern's events and non-events."""
    p = expit(fit.eta)
    noise = (squares[0] * (1 - p) ** 2 + squares[1] * p**2)[fit.active]
    return fit.basis.sum(lambda block, at: [block.gram(noise[at])])[0]


def _whitened(fit: Fit, width: int) -> Array:
    """Columns that span the design, and whose information is the identity."""
    columns = fit.basis.map(lambda block, _: block.times(fit.working_root))
    columns = np.concatenate([columns, np.zeros((width - len(columns), *columns.shape[1:]))])
    return fit.on_all_patterns(columns, 0.0)


def cluster_scores(basis: Basis, residuals: Array, records: Records) -> Array:
    """Each cluster's score for the working coefficients."""
    design = basis.design if isinstance(records.item, slice) else basis.design.take(records.item)
    basis = basis.on(design)

    def work(lane: list[slice]) -> Array:
        totals = np.zeros((basis.rank, records.clusters))
        for at in lane:
            block, cluster = basis.block_of(at), records.cluster[at].astype(np.intp)
            block.dense *= residuals[at]
            for column, values in zip(block.dense_at, block.dense, strict=True):
                totals[column] += np.bincount(cluster, values, records.clusters)
            if block.sparse is not None:
                stored = residuals[at], cluster, np.arange(len(cluster) + 1)
                spread = scipy.sparse.csc_array(stored, shape=(records.clusters, len(cluster)))
                totals[block.sparse_at] += (spread @ block.sparse).toarray().T
        return totals

    size = max(design.block_rows, min(records.clusters, _BLOCK_VALUES // (1 + len(design.entries))))
    return reduce(iadd, in_threads(work, lanes(design.height, size)))
