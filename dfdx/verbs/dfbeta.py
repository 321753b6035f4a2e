"""`dfbeta`: each pattern's pull on each coefficient."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.frames.source import Schema, Table
from dfdx.kernels.column import Label
from dfdx.stats.influence import remaining_share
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

COLUMNS: Schema = {"pattern": "int", "term": "text", "dfbeta": "float", "dfbetas": "float"}


@verb
def dfbeta(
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
    """How far does each pattern move each coefficient, by a one-step approximation?

    `dfbeta` is (X'VX)⁻¹ x (observed − expected) / (1 − h): the estimate with the pattern, less
    the estimate without it.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formula: A logistic regression, such as `"y ~ a * b"`.

    Returns:
        A row for each pattern and coefficient: `pattern`, `term`, `dfbeta`, and `dfbetas`,
            which is in standard errors.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.dfbeta("y ~ age + smoker + diabetes")
        >>> table.nlargest(1, "dfbetas").round(2)
             pattern           term  dfbeta  dfbetas
        626      156  smoker[T.yes]    0.03     0.43
    """
    options = Options(by, event, trials, freq, offset, missing, method, context)
    study = open_study(frame, formula, None, options)

    def piece(part: FittedGroup) -> Table:
        fit = part.fit
        height, width = fit.design.height, fit.design.width
        if len(part.tally) * width > limits.DFBETA_ROWS:
            raise DfdxError(
                f"{len(part.tally):,} patterns by {width:,} coefficients are past the limit of "
                f"{limits.DFBETA_ROWS:,} rows. Use delta_beta from patterns, or sensitivity."
            )
        pull = fit.moments[0] / remaining_share(fit.counts.n[fit.active] * fit.subject_leverage)
        to_estimates = fit.working_root @ np.nan_to_num(fit.estimate_root).T
        change = fit.on_all_patterns(
            fit.basis.map(lambda block, at: block.times(to_estimates) * pull[at])
        ).T
        change[:, fit.status != "ok"] = np.nan
        return {
            "pattern": np.repeat(np.arange(height), width),
            "term": np.tile(np.array(fit.design.names, object), height),
            "dfbeta": change.ravel(),
            "dfbetas": (change / fit.se).ravel(),
        }

    return study.for_each(COLUMNS, piece, exact=True)
