"""`coefficients`: estimates and odds ratios."""

from __future__ import annotations

from typing import Any

from dfdx.frames.source import Schema, Table
from dfdx.kernels.column import Label
from dfdx.stats.inference import wald
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
    require_level,
)
from dfdx.study.output import floats
from dfdx.study.parts import FittedGroup
from dfdx.study.study import open_study
from dfdx.study.verb import verb

_NUMBERS = "estimate se z p_value conf_low conf_high odds_ratio odds_ratio_low odds_ratio_high"
COLUMNS: Schema = {"term": "text", **floats(_NUMBERS), "status": "text"}


@verb
def coefficients(
    frame: Any,
    formula: str,
    *,
    level: float = 0.95,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """The fitted coefficients, with Wald intervals and odds ratios.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formula: A logistic regression, such as `"y ~ a * b"`.
        level: The confidence level of the intervals.

    Returns:
        A row for each coefficient: `term`, `estimate`, `se`, `z`, `p_value`, `conf_low`,
            `conf_high`, `odds_ratio`, `odds_ratio_low`, `odds_ratio_high`, `status`. The status
            is "ok"; "aliased", with a null estimate; or "separated", with an estimate of ±inf,
            or null where the data fix no direction.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.coefficients("y ~ age + smoker")[["term", "odds_ratio"]].round(2)
                    term  odds_ratio
        0      Intercept        0.02
        1            age        1.04
        2  smoker[T.yes]        1.70
    """
    options = Options(by, event, trials, freq, offset, missing, method, context)
    study = open_study(frame, formula, None, options)
    require_level(level)

    def piece(part: FittedGroup) -> Table:
        fit = part.fit
        return {"term": fit.design.names, **wald(fit.estimate, fit.se, level), "status": fit.status}

    return study.for_each(COLUMNS, piece)
