"""`compare`: several formulas on the same rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import TypeVar, Unpack

import numpy as np
import scipy

from dfdx import accessor
from dfdx.core.assessment import Assessment, assess
from dfdx.core.options import Options
from dfdx.core.request import formula_request
from dfdx.core.signature import public
from dfdx.core.table import Plan, Result, typed
from dfdx.errors import DfdxError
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
F = TypeVar("F")


@accessor.bind
@public
def compare(
    frame: F,
    formulas: str | Sequence[str] | Mapping[str, str],
    *more: str,
    **options: Unpack[Options],
) -> F:
    """Fit several formulas to the rows that are complete for all of them.

    Each is tested against the one before it, if either is nested in the other. Nesting is judged
    by what the columns span, so `age` is nested in `bs(age, df=4)`.

    Args:
        formulas: A list of formulas with one outcome, or a mapping from names to formulas.
        *more: Formulas may also be given one by one.

    Returns:
        A row for each model, in the order given: `model`, `n`, `n_parameters`, `loglik`, `aic`,
            `bic`, `auc`, `delta_aic` (above the lowest), and `lr_statistic`, `lr_df` and
            `lr_p_value`. Separation and Firth's method leave the p-value null. Under
            `cluster=` or `sampling_weights=` the test is Wald's.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.compare(["y ~ age + bmi", "y ~ age + bs(bmi, df=4)"])
        >>> table[["model", "delta_aic", "lr_df"]].round(1)
                             model  delta_aic  lr_df
        0            y ~ age + bmi      199.4    NaN
        1  y ~ age + bs(bmi, df=4)        0.0    3.0
    """
    listed = (
        [formulas] if isinstance(formulas, str) or not np.iterable(formulas) else list(formulas)
    )
    texts = [*(formulas.values() if isinstance(formulas, Mapping) else listed), *more]
    names = np.array([str(name) for name in (*listed, *more)], object)
    if not texts:
        raise DfdxError("Give at least one formula to compare.")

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

    return Plan(COLUMNS, compute).deliver(formula_request(frame, texts, options))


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
