"""Summaries do not say which scores of two models share a row, so one more pass pairs them."""

from collections.abc import Mapping, Sequence

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.counts.coarseness import AUC_ERROR
from dfdx.kernels.arrays import Array
from dfdx.reading.rows import Rows
from dfdx.stats import paired
from dfdx.stats.paired import Estimate


def paired_variances(
    sides: Sequence[Assessment], estimates: Sequence[Mapping[str, Estimate]]
) -> dict[str, tuple[Array, Array]]:
    """Of the difference in each measure between two sides, and its degrees of freedom."""
    variance, grouped, clustering = (
        sides[0].score_variance,
        sides[0].grouped,
        sides[0].counted.clustering,
    )
    group_of, scale, subjects = grouped.groups.index, 1 / grouped.mean_weight, grouped.subjects
    tallies, models = [side.grouped.tally for side in sides], [side.model for side in sides]
    own, other = (each["auc"].influence for each in estimates)
    gaps = {name: each.value - estimates[1][name].value for name, each in estimates[0].items()}
    clusters = None if clustering is None else clustering.clusters.tally

    def kernel(rows: Rows) -> Array:
        items = np.array([tally.locate(rows) for tally in tallies])
        if (items < 0).any():
            kept = np.flatnonzero(items[0] >= 0)
            rows, items = rows.where(kept), items[:, kept]
        group, p = group_of[items[0]], [rows.columns[name].values.astype(float) for name in models]
        weight = scale[group] * (1 if rows.weight is None else rows.weight)
        counts = np.array([rows.events, (1.0 if rows.size is None else rows.size) - rows.events])
        # A loss comes from the row's own scores, which may differ by less than a cell's width.
        influences = [own[:, items[0]] - other[:, items[1]]] + [
            (loss(p[0]) - loss(p[1]) - gaps[name][group]) / subjects[group]
            for name, loss in paired.LOSSES.items()
            if name in gaps
        ]
        terms = [np.where(counts > 0, each * weight, 0) for each in influences]
        if clusters is None:
            return np.array(
                [np.bincount(group, (counts * t * t).sum(0), len(scale)) for t in terms]
            )
        cluster = clusters.locate(rows)
        return np.array(
            [[np.bincount(cluster, x, len(clusters)) for x in counts * t] for t in [weight, *terms]]
        )

    sums = sides[0].counted.reader.fold(kernel, lambda parts: np.sum(parts, axis=0), grows=False)
    if clustering is None:
        found = [(variance.of_squares(raw[:, None, None]).ravel(), variance.df) for raw in sums]
    else:
        counts, of_auc, *of_losses = sums[..., clustering.clusters.groups.only(sides[0].members)[1]]
        found = [paired.auc_jackknife(variance, counts, of_auc)]
        found += [
            (variance.between_clusters(t.sum(0)[None]).ravel(), variance.df) for t in of_losses
        ]
    if any(side.scores.spans for side in sides):  # two models that rank alike differ by this error
        found[0] = np.maximum(found[0][0], AUC_ERROR**2), found[0][1]
    return dict(zip(gaps, found, strict=True))
