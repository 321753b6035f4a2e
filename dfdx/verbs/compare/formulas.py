"""Several formulas on the same rows, each against the one before."""

from functools import reduce
from itertools import product

import numpy as np
import scipy

from dfdx.charts import comparison
from dfdx.core.assessment import Assessment, assess
from dfdx.core.counted import Needs
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.counts.lots import Lot
from dfdx.frames.source import Schema, Table
from dfdx.glm.basis import find_basis
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.streamed import stream_of
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.discrimination import discrimination
from dfdx.stats.inference import joint_wald
from dfdx.stats.scores import Scores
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
        common = reduce(np.intersect1d, first.each(lambda each: each.fitted.members, models))
        places = [np.searchsorted(each.fitted.members, common) for each in models]
        rows = [_summary(*pair) for pair in zip(models, places, strict=True)]
        table = {name: np.column_stack([row[name] for row in rows]) for name in rows[0]}
        table["delta_aic"] = table["aic"] - table["aic"].min(axis=1, keepdims=True)
        tests = np.full((len(common), len(models), 3), np.nan)

        def fill(at: tuple[int, int]) -> None:
            group, i = at
            tests[at] = _nested_test([(models[j], places[j][group]) for j in (i - 1, i)])

        first.each(fill, list(product(range(len(common)), range(1, len(models)))))
        table |= dict(
            zip(["lr_statistic", "lr_df", "lr_p_value"], tests.transpose(2, 0, 1), strict=True)
        )
        table = {name: values.ravel() for name, values in table.items()}
        groups = Groups.of_sizes(np.full(len(common), len(models)))
        keys = first.keys.take(first.counted.request.by, places[0])
        return Result(table | {"model": np.tile(names, len(common))}, groups, keys)

    return Plan(COLUMNS, compute, Needs(streams=True))


def _summary(assessment: Assessment, groups: Array) -> Table:
    def auc(scores: Scores) -> Array:
        plain = Variance(scores.groups, scores.events, scores.others, scores.subjects)
        return discrimination(scores, plain, 0.95)["auc"]

    subjects = assessment.grouped.subjects
    table = assessment.criteria() | {"n_drawn": subjects}
    table |= {
        "n": subjects * assessment.grouped.mean_weight,
        "auc": np.concatenate([auc(lot.scores) for lot in assessment.lots()]),
    }
    return {name: values[groups] for name, values in table.items()}


def _gap(small: Fit, large: Fit) -> Array:
    """In their offsets, for the larger model to make up."""
    offsets = [0 if fit.counts.offset is None else fit.counts.offset for fit in (small, large)]
    return np.zeros(large.design.height) + offsets[0] - offsets[1]


def _both(small: Fit, large: Fit) -> Design:
    both = large.design.gathered().plus(small.design.gathered())
    has_offset = small.counts.offset is not None or large.counts.offset is not None
    return both.beside([_gap(small, large)]) if has_offset else both


def _is_nested(small: Fit, large: Fit) -> bool:
    if large.counts.stream is None:
        return find_basis(_both(small, large)).rank <= large.full.rank
    inner, outer = stream_of(small).fit, stream_of(large).fit
    return stream_of(large).keeps_rank(
        lambda lot: _both(lot.once(inner), lot.once(outer)), large.full.rank
    )


def _nested_test(pair: list[tuple[Assessment, int]]) -> tuple[float, float, float]:
    """Of one group under two models: the likelihood ratio, or with a sandwich Wald's test."""
    pair.sort(key=lambda each: each[0].fits.rank[each[1]])
    small, large = (assessment.fits.alone(group) for assessment, group in pair)
    df = large.full.rank - small.full.rank
    if not df or not _is_nested(small, large):
        return np.nan, np.nan, np.nan
    assessment, group = pair[1]
    if assessment.sandwiches is None:
        statistic = max(2 * (large.state.loglik - small.state.loglik), 0)
        p_value = scipy.special.chdtrc(df, statistic)
    elif large.is_separated:
        statistic = p_value = np.nan
    else:
        if large.counts.stream:  # each has a sample of its own
            small = stream_of(small).fit(Lot.of(stream_of(large).core))
        estimate, root = large.beyond(small.full, _gap(small, large))
        statistic, p_value = joint_wald(
            estimate, assessment.covariance(group, root), assessment.df[group], large.full.rank
        )
    return statistic, df, np.nan if large.is_separated or large.penalised else p_value
