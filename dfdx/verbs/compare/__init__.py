"""`compare`: several formulas, or several columns of scores, on the same rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, Unpack

import numpy as np

from dfdx import accessor
from dfdx.core.columns import ColumnLike, ColumnsLike
from dfdx.core.options import Options, require_level
from dfdx.core.request import formula_request, open_request
from dfdx.core.signature import public
from dfdx.core.verb import SHAPES
from dfdx.errors import DfdxError
from dfdx.frames.given import is_fitted_model
from dfdx.verbs.compare import formulas as of_formulas
from dfdx.verbs.compare import scores as of_scores

F = TypeVar("F")
SHAPES["compare"], SHAPES["compare for scores"] = of_formulas.SHAPE, of_scores.SHAPE


@accessor.bind
@public
def compare(
    frame: F,
    formulas: Sequence[Any] | Mapping[str, Any] | ColumnLike,
    *more: ColumnsLike,
    level: float = 0.95,
    ranks_only: bool = False,
    **options: Unpack[Options],
) -> F:
    """Which model is better, on the rows that are complete for all of them?

    `compare(["y ~ a", "y ~ a + b"])` fits formulas. Each is tested against the one before it, if
    either is nested in the other. Nesting is judged by what the columns span, so `age` is nested
    in `bs(age, df=4)`.

    `compare("y", ["champion", "challenger"])` tests each column of scores against the first,
    paired by row. The test of two AUCs is DeLong's.

    Args:
        formulas: A list of formulas with one outcome, or a mapping from names to formulas. For
            columns of scores, the outcome column.
        *more: More formulas; or after an outcome, the columns of scores.
        level: The confidence level of the differences between scores.
        ranks_only: Whether the scores are any numbers, or ordered categories, that rise with
            risk. Only their AUCs are then compared.

    Returns:
        A row for each model, in the order given. For formulas: `model`, `n`, `n_parameters`,
            `loglik`, `aic`, `bic`, `auc`, `delta_aic` (above the lowest), and `lr_statistic`,
            `lr_df` and `lr_p_value`. Separation and Firth's method leave the p-value null. Under
            `cluster=` or `sampling_weights=` the test is Wald's. For scores: `model`, `n`, `auc`,
            `brier`, `log_loss`; `auc_diff` (this model's less the first's), `auc_diff_low`,
            `auc_diff_high`, `auc_p_value`; and the same four for `brier` and `log_loss`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.compare(["y ~ age + bmi", "y ~ age + bs(bmi, df=4)"])
        >>> table[["model", "delta_aic", "lr_df"]].round(1)
                             model  delta_aic  lr_df
        0            y ~ age + bmi      199.4    NaN
        1  y ~ age + bs(bmi, df=4)        0.0    3.0
        >>> table = df.logdx.compare("y", ["age", "p"], ranks_only=True)
        >>> table[["model", "auc", "auc_diff", "auc_diff_low", "auc_diff_high"]].round(3)
          model    auc  auc_diff  auc_diff_low  auc_diff_high
        0   age  0.629       NaN           NaN            NaN
        1     p  0.702     0.073         0.059          0.087
    """
    require_level(level)
    if more and not _is_formula(formulas):
        p = more[0] if len(more) == 1 else list(more)
        request = replace(open_request(frame, formulas, p, options, ranks_only), lists_models=True)
        return of_scores.plan(request, level).deliver(request)
    given: Any = formulas
    listed = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    texts = [*(given.values() if isinstance(given, Mapping) else listed), *more]
    if not texts:
        raise DfdxError("Give at least one formula to compare.")
    request = formula_request(frame, texts, options)
    # A fitted result goes by its formula.
    pairs = zip([*listed, *more], request.formulas, strict=True)
    names = [formula.text if is_fitted_model(name) else str(name) for name, formula in pairs]
    return of_formulas.plan(np.array(names, object)).deliver(request)


def _is_formula(given: object) -> bool:
    """Or several of them."""
    if isinstance(given, list | tuple):
        return not given or _is_formula(given[0])
    if isinstance(given, str):
        return "~" in given
    return isinstance(given, Mapping) or is_fitted_model(given)
