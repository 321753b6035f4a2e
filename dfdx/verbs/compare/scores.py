"""Columns of scores, each against the first, paired by row."""

import numpy as np

from dfdx.charts import comparison
from dfdx.core.assessment import Assessment
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, in_lots, typed
from dfdx.counts.scores import given_scores
from dfdx.frames.source import Table
from dfdx.kernels.arrays import Array
from dfdx.stats import paired
from dfdx.stats.paired import Estimate
from dfdx.verbs.compare.pairing import paired_variances

_MEASURES = {"auc": paired.auc, "brier": paired.brier, "log_loss": paired.log_loss}
_COLUMNS = typed("int", "n") | typed("float", " ".join(_MEASURES))
for _name in _MEASURES:
    _COLUMNS |= typed("float", f"{_name}_diff {_name}_diff_low {_name}_diff_high {_name}_p_value")
SHAPE = Shape({"model": "text", **_COLUMNS}, "model", comparison.SCORES)


def plan(request: Request, level: float) -> Plan:
    first: dict[str, Estimate] = {}

    @in_lots
    def compute(assessment: Assessment) -> Result:
        grouped, own = assessment.grouped, _estimates(assessment)
        table: Table = {name: np.full(len(grouped.groups), np.nan) for name in _COLUMNS}
        table |= {"n": grouped.subjects * grouped.mean_weight, "n_drawn": grouped.subjects}
        table |= {name: estimate.value for name, estimate in own.items()}
        if assessment.model == request.models[0]:
            first.update(own)
            return Result(table)
        if assessment.summary:
            other = assessment.beside(request.models[0])
            first.update(_estimates(other))
            spreads = paired_variances([assessment, other], [own, first])
        else:
            spreads = {
                n: _variance(assessment, n, own[n].influence - first[n].influence) for n in own
            }
        for name, (variance, df) in spreads.items():
            df = df if name == "auc" else np.minimum(df, grouped.subjects - 1)
            gap = own[name].value - first[name].value
            table |= paired.difference(name, gap, variance, df, level)
        return Result(table)

    return Plan(_COLUMNS, compute)


def _variance(assessment: Assessment, measure: str, influence: Array) -> tuple[Array, Array]:
    variance = assessment.variance
    if measure == "auc" and variance.clusters is not None:
        return paired.auc_between_clusters(variance, influence)
    return variance.of_values(influence[:1], influence[1:])[:, 0, 0], variance.df


def _estimates(assessment: Assessment) -> dict[str, Estimate]:
    """Their items are the rows of `grouped`, with weights of mean 1."""
    grouped, request = assessment.grouped, assessment.counted.request
    if request.is_binomial and not assessment.summary:
        scores = given_scores(grouped, assessment.p, placed=True, signed=request.ranks_only)
    else:
        scores = assessment.scores
    found = {}
    for name in ["auc"] if request.ranks_only else _MEASURES:
        value, influence = _MEASURES[name](scores)
        scale = grouped.mean_weight
        if name == "auc" and not request.cluster:
            scale = scale * paired.delong_scale(scores)
        found[name] = Estimate(
            value, influence.take(scores.place, axis=1) * grouped.groups.broadcast(scale)
        )
    return found
