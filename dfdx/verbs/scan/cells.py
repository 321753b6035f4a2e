"""The sums over cells of rows that the score tests need, in one pass over the design."""

from collections.abc import Sequence

import numpy as np
import scipy

from dfdx.glm.block import Block
from dfdx.glm.design import Design, Lookup
from dfdx.glm.fit import Fit
from dfdx.glm.sandwich import cluster_scores
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import expit
from dfdx.stats.cell_tests import Cells
from dfdx.stats.sampling import cell_weights, sampled_variance
from dfdx.stats.variance import Records


def cell_scores(
    fit: Fit,
    partitions: Sequence[tuple[Array, int]],
    weights: Array | None,
    cluster: Array | None,
) -> list[Cells]:
    """One pass for all the partitions, each being (a cell for every pattern, number of cells).

    `weights` are each one's Σw and Σw², of events and of non-events.
    """
    if weights is not None and len(partitions) > 1:  # each has its own typical weights
        return [cell_scores(fit, [each], weights, cluster)[0] for each in partitions]
    residual, variance = fit.moments
    p, noise = expit(fit.state.eta), variance
    bounds = np.cumsum([0] + [size for _, size in partitions])
    codes = [cells[fit.active] for cells, _ in partitions]
    if weights is not None:
        total, squares = weights[..., fit.active]
        typical = cell_weights(codes[0], np.zeros(bounds[-1], int), p, total, squares)[:, codes[0]]
        noise = sampled_variance(p, total, typical)
        p = p * typical[1] / (p * typical[1] + (1 - p) * typical[0])  # among those drawn
    variance_p = noise * p

    def work(block: Block, at: slice) -> list[Array]:
        cells = np.column_stack(
            [c[at] + np.int32(first) for c, first in zip(codes, bounds, strict=False)]
        )
        pointers = np.arange(0, cells.size + 1, len(codes), dtype=np.int32)

        def scatter(weights: Array) -> object:
            stored = np.repeat(weights, len(codes)), cells.ravel(), pointers
            return scipy.sparse.csc_array(stored, shape=(bounds[-1], len(cells)))

        terms = np.column_stack([residual[at], variance[at], variance_p[at], noise[at]])
        found = [scatter(np.ones(len(cells))) @ terms, block.totals(residual[at])]
        found.append(block.grouped(scatter(variance[at])))
        if weights is not None:
            found += [block.grouped(scatter(noise[at])), block.gram(noise[at])]
        return found

    sums, model_score, cross, *weighted = fit.basis.sum(work)
    result, clustered, count = [], None, 0
    if cluster is not None:
        cluster, counts = cluster[fit.active], fit.counts[fit.active]
        count = int(np.count_nonzero(np.bincount(cluster)))
        records = Records(slice(None), cluster, cluster.max(initial=0) + 1, counts.n, counts.events)
        scores = cluster_scores(fit.basis, residual, records)
    for own, at in zip(codes, map(slice, bounds, bounds[1:]), strict=True):
        score, cell_variance, cell_variance_p, cell_noise = sums[at].T
        slopes = cross[at] @ fit.covariance  # of each cell's indicator on the design
        if weighted:  # the sandwich
            shared = weighted[0][at] @ slopes.T
            absorbed = shared + shared.T - slopes @ weighted[1] @ slopes.T
        else:
            absorbed = slopes @ cross[at].T
        share = np.nan_to_num(cell_variance_p / cell_noise).clip(1e-12, 1 - 1e-12)
        covariance = np.diag(cell_noise) - absorbed
        if cluster is not None:
            totals = scipy.sparse.coo_array(
                (residual, (own, cluster)), (len(score), records.clusters)
            ).tocsr()
            shared = totals @ scores.T @ slopes.T
            clustered = (
                (totals @ totals.T).toarray()
                - shared
                - shared.T
                + slopes @ (scores @ scores.T) @ slopes.T
            )
        result.append(
            Cells(
                score - slopes @ model_score,
                covariance,
                cell_variance,
                cell_noise,
                share,
                clustered,
                count,
                cross[at] @ fit.working_root,
            )
        )
    return result


def on_cells(contrasts: Array, codes: Array) -> Design:
    """The design whose columns have these values in each row's cell."""
    columns = [Lookup(np.ascontiguousarray(values), codes) for values in contrasts.T]
    return Design([], [], [], len(codes)).beside(columns)
