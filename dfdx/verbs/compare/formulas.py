"""Several formulas on the same rows, each against the one before."""

from functools import reduce
from itertools import product

import numpy as np
import scipy

from dfdx.charts import comparison
from dfdx.core.assessment import Assessment, assess
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.frames.source import Schema, Table
from dfdx.glm.basis import find_basis
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.discrimination import discrimination
from dfdx.stats.inference import joint_wald
from dfdx.stats.variance import Variance

COLUMNS: Schema = {
    "model": "text",
    **typed("int", "n n_parameters"),
    **typed("float", "loglik aic bic auc delta_aic lr_statistic"),
    "lr_df": "int?",
    "lr_p_value": "float",
}
SHAPE = Shape(COLUMNS, "model", comparison.FORMULAS)


def plan(names: Array) -> Plan:
    def compute(first: Assessment) -> Result:
        models = [first, *assess(first.counted)[1:]]
        common = reduce(np.intersect1d, [each.fitted.members for each in models])
        places = [np.searchsorted(each.fitted.members, common) for each in models]
        rows = [_summary(*pair) for pair in zip(models, places, strict=True)]
        table = {name: np.column_stack([row[name] for row in rows]) for name in rows[0]}
        table["delta_aic"] = table["aic"] - table["aic"].min(axis=1, keepdims=True)
        tests = np.full((len(common), len(models), 3), np.nan)
        for group, i in product(range(len(common)), range(1, len(models))):
            tests[group, i] = _nested_test([(models[j], places[j][group]) for j in (i - 1, i)])
        table |= dict(
            zip(["lr_statistic", "lr_df", "lr_p_value"], tests.transpose(2, 0, 1), strict=True)
        )
        table = {name: values.ravel() for name, values in table.items()}
        groups = Groups.of_sizes(np.full(len(common), len(models)))
        keys = first.counted.grouped.only(common).keys
        return Result(table | {"model": np.tile(names, len(common))}, groups, keys)

    return Plan(COLUMNS, compute)


def _summary(assessment: Assessment, groups: Array) -> Table:
    scores = assessment.scores
    plain = Variance(scores.groups, scores.events, scores.others, scores.subjects)
    table = assessment.criteria() | {"n_drawn": scores.subjects}
    table |= {
        "n": scores.subjects * assessment.grouped.mean_weight,
        "auc": discrimination(scores, plain, 0.95)["auc"],
    }
    return {name: values[groups] for name, values in table.items()}


def _nested_test(pair: list[tuple[Assessment, int]]) -> tuple[float, float, float]:
    """Of one group under two models: the likelihood ratio, or with a sandwich Wald's test."""
    pair.sort(key=lambda each: each[0].fits.rank[each[1]])
    small, large = (assessment.fits.alone(group) for assessment, group in pair)
    within = small.design.gathered()
    offsets = [0 if fit.counts.offset is None else fit.counts.offset for fit in (small, large)]
    gap = np.zeros(within.height) + offsets[0] - offsets[1]  # for the larger model to make up
    both = large.design.gathered().plus(within)
    df = large.full.rank - small.full.rank
    if not df or find_basis(both.beside([gap]) if gap.any() else both).rank > large.full.rank:
        return np.nan, np.nan, np.nan
    assessment, group = pair[1]
    if assessment.sandwiches is None:
        statistic = max(2 * (large.state.loglik - small.state.loglik), 0)
        p_value = scipy.special.chdtrc(df, statistic)
    elif large.is_separated:
        statistic = p_value = np.nan
    else:
        estimate, root = large.beyond(small.full, gap)
        statistic, p_value = joint_wald(
            estimate, assessment.covariance(group, root), assessment.df[group], large.full.rank
        )
    return statistic, df, np.nan if large.is_separated or large.penalised else p_value
