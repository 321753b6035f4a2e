"""The covariance of the estimates under sampling weights or clusters."""

import numpy as np
import scipy

from dfdx.glm.basis import Basis
from dfdx.glm.fit import Fit
from dfdx.glm.fits import Fits
from dfdx.kernels.arrays import Array, sum_blocks
from dfdx.kernels.logit import expit
from dfdx.stats.variance import Records, Variance

_BLOCK_VALUES = 1 << 21


def sandwiches(fits: Fits, variance: Variance) -> Array:
    """For each group the M for which RMR' is the covariance, where the model's would be RR'.

    M is padded with zeros beyond its group's rank. Weights alone make each subject a cluster.
    """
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
        noise = (variance.squares[0] * (1 - p) ** 2 + variance.squares[1] * p**2)[fit.active]
        (meat,) = fit.basis.sum(lambda block, at: [block.gram(noise[at])])
        meat = meat * variance.subjects / variance.df
    return (fit.working_root.T @ meat @ fit.working_root)[None]


def _whitened(fit: Fit, width: int) -> Array:
    """Columns that span the design, and whose information is the identity."""
    columns = fit.basis.map(lambda block, _: block.times(fit.working_root))
    columns = np.concatenate([columns, np.zeros((width - len(columns), *columns.shape[1:]))])
    return fit.on_all_patterns(columns, 0.0)


def cluster_scores(basis: Basis, residuals: Array, records: Records) -> Array:
    """Each cluster's score for the working coefficients."""
    design = basis.design if isinstance(records.item, slice) else basis.design.take(records.item)
    basis = basis.on(design)

    def work(at: slice) -> list[Array]:
        block, cluster = basis.block_of(at), records.cluster[at].astype(np.intp)
        totals = np.empty((basis.rank, records.clusters))
        for column, values in zip(block.dense_at, block.dense, strict=True):
            totals[column] = np.bincount(cluster, values * residuals[at], records.clusters)
        if block.sparse is not None:
            stored = residuals[at], cluster, np.arange(len(cluster) + 1)
            spread = scipy.sparse.csc_array(stored, shape=(records.clusters, len(cluster)))
            totals[block.sparse_at] = (spread @ block.sparse).toarray().T
        return [totals]

    size = max(design.block_rows, min(records.clusters, _BLOCK_VALUES // (1 + len(design.entries))))
    return sum_blocks(work, design.height, size)[0]
