"""The sums over cells of rows that the score tests need, in one pass over the design."""

from collections.abc import Sequence

import numpy as np
import scipy

from dfdx.glm.block import Block
from dfdx.glm.fit import Fit
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import expit
from dfdx.stats.cell_tests import Cells


def cell_scores(
    fit: Fit, partitions: Sequence[tuple[Array, int]], inflation: Array | None
) -> list[Cells]:
    """One pass for all the partitions, each being (a cell for every pattern, number of cells).

    `inflation` is each pattern's variance under sampling weights, as a multiple of its own.
    """
    residual, variance = fit.moments
    variance_p = variance * expit(fit.state.eta)
    noise = variance if inflation is None else variance * inflation[fit.active]
    bounds = np.cumsum([0] + [size for _, size in partitions])
    codes = [cells[fit.active] for cells, _ in partitions]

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
        if inflation is not None:
            found += [block.grouped(scatter(noise[at])), block.gram(noise[at])]
        return found

    sums, model_score, cross, *weighted = fit.basis.sum(work)
    result = []
    for at in map(slice, bounds, bounds[1:]):
        score, cell_variance, cell_variance_p, cell_noise = sums[at].T
        slopes = cross[at] @ fit.covariance  # of each cell's indicator on the design
        if weighted:  # the sandwich
            shared = weighted[0][at] @ slopes.T
            absorbed = shared + shared.T - slopes @ weighted[1] @ slopes.T
        else:
            absorbed = slopes @ cross[at].T
        share = np.nan_to_num(cell_variance_p / cell_variance).clip(1e-12, 1 - 1e-12)
        covariance = np.diag(cell_noise) - absorbed
        result.append(
            Cells(score - slopes @ model_score, covariance, cell_variance, cell_noise, share)
        )
    return result
