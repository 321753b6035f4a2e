"""`vif`: generalised variance inflation factors."""

from __future__ import annotations

from typing import Any

from dfdx.frames.source import Schema, Table
from dfdx.kernels.column import Label
from dfdx.stats.inference import term_inflation
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
)
from dfdx.study.parts import FittedGroup
from dfdx.study.study import open_study
from dfdx.study.verb import verb

COLUMNS: Schema = {"term": "text", "df": "int", "gvif": "float", "gvif_adjusted": "float"}


@verb
def vif(
    frame: Any,
    formula: str,
    *,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """How much does collinearity inflate the variance of each term?

    It is the generalised factor of Fox and Monette (1992), from the covariance of the
    coefficients, as in R's `car::vif`.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formula: A logistic regression, such as `"y ~ a * b"`.

    Returns:
        A row for each term but the intercept: `term`, `df`, `gvif`, and `gvif_adjusted`, which
            is gvif^(1 / 2df), the inflation of a standard error. Coefficients that are aliased
            or separated take no part, and a term with no others has `df` 0 and null factors.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.vif("y ~ age * smoker").round(1)
                 term  df  gvif  gvif_adjusted
        0         age   1   1.4            1.2
        1      smoker   1  33.6            5.8
        2  age:smoker   1  33.7            5.8
    """
    options = Options(by, event, trials, freq, offset, missing, method, context)
    study = open_study(frame, formula, None, options)

    def piece(part: FittedGroup) -> Table:
        return term_inflation(part.fit, part.coding.formula.predictors)

    return study.for_each(COLUMNS, piece)
