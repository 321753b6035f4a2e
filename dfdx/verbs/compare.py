"""`compare`: several formulas on the same rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from dfdx.errors import DfdxError, listing
from dfdx.frames.source import Schema, Table
from dfdx.glm.basis import find_basis
from dfdx.glm.fit import Fit
from dfdx.kernels.column import Label
from dfdx.stats.discrimination import discrimination
from dfdx.stats.inference import information_criteria
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
)
from dfdx.study.output import floats
from dfdx.study.parts import FittedGroup
from dfdx.study.study import Study
from dfdx.study.verb import verb

COLUMNS: Schema = {
    "model": "text",
    "n": "int",
    "n_parameters": "int",
    **floats("loglik aic bic auc delta_aic lr_statistic"),
    "lr_df": "int?",
    "lr_p_value": "float",
}


@verb
def compare(
    frame: Any,
    formulas: str | Sequence[str] | Mapping[str, str],
    *more: str,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """Fit several formulas to the rows that are complete for all of them.

    Each is tested against the one before it, if either is nested in the other. Nesting is judged
    by what the columns span, so `age` is nested in `bs(age, df=4)`.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formulas: A list of formulas with one outcome, or a mapping from names to formulas.
        *more: Formulas may also be given one by one.

    Returns:
        A row for each model, in the order given: `model`, `n`, `n_parameters`, `loglik`, `aic`,
            `bic`, `auc`, `delta_aic` (above the lowest), and `lr_statistic`, `lr_df` and
            `lr_p_value`. Separation and Firth's method leave the p-value null.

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
        list(formulas)
        if isinstance(formulas, Iterable) and not isinstance(formulas, str)
        else [formulas]
    )
    texts = [*(formulas.values() if isinstance(formulas, Mapping) else listed), *more]
    names = [str(name) for name in (*listed, *more)]
    if not texts:
        raise DfdxError("Give at least one formula to compare.")
    study = Study(
        frame, texts[0], None, Options(by, event, trials, freq, offset, missing, method, context)
    )
    parsed = [study.parse(text) for text in texts]
    if len(outcomes := dict.fromkeys(formula.outcome for formula in parsed)) > 1:
        raise DfdxError(f"The formulas must share one outcome, but have {listing(outcomes)}.")
    for formula in parsed:
        study.add_covariates(formula)
    schema = study.with_keys(COLUMNS)

    def compute() -> Table:
        run = study.run()
        fitted = [{part.key: part for part in run.fit_groups(formula)} for formula in parsed]
        groups = [group for group in run.groups if all(group.key in fits for fits in fitted)]
        pieces = [_side_by_side(names, [fits[group.key] for fits in fitted]) for group in groups]
        return study.assemble(schema, COLUMNS, run.tally.keys, groups, pieces)

    return study.deliver(schema, compute)


def _side_by_side(names: list[str], parts: list[FittedGroup]) -> Table:
    n, fits = parts[0].fit.counts.n.sum(), [part.fit for part in parts]
    criteria = [information_criteria(fit.state.loglik, fit.full.rank, n) for fit in fits]
    table: Table = {name: np.array([row[name] for row in criteria]) for name in criteria[0]}
    tests = np.array([(np.nan,) * 3, *map(_likelihood_ratio, fits, fits[1:])])
    return table | {
        "model": names,
        "n": np.full(len(fits), n),
        "auc": [discrimination(part.scores, 0.95)["auc"] for part in parts],
        "delta_aic": table["aic"] - table["aic"].min(),
        **dict(zip(["lr_statistic", "lr_df", "lr_p_value"], tests.T, strict=True)),
    }


def _likelihood_ratio(*pair: Fit) -> tuple[float, float, float]:
    small, large = sorted(pair, key=lambda fit: fit.full.rank)
    df = large.full.rank - small.full.rank
    if not df or find_basis(large.design.plus(small.design)).rank > large.full.rank:
        return np.nan, np.nan, np.nan
    statistic = max(2 * (large.state.loglik - small.state.loglik), 0)
    holds = not large.is_separated and not large.penalised
    return statistic, df, scipy.special.chdtrc(df, statistic) if holds else np.nan
