"""`metrics`: discrimination, calibration and likelihood in one row."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from dfdx import limits
from dfdx.frames.source import Table, Type
from dfdx.glm.design import Design
from dfdx.glm.solver import fit_counts
from dfdx.kernels.column import Label
from dfdx.stats.calibration import accuracy, calibration_line, tjur
from dfdx.stats.discrimination import discrimination
from dfdx.stats.inference import information_criteria, pseudo_r_squared
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
    require_count,
    require_level,
)
from dfdx.study.output import floats
from dfdx.study.parts import FittedGroup, ScoredGroup
from dfdx.study.study import open_study
from dfdx.study.verb import verb

_SHARED = (
    "expected oe_ratio auc auc_se auc_low auc_high ks brier log_loss "
    "miscalibration discrimination uncertainty ece"
)
_OF_SCORES = "calibration_intercept calibration_intercept_se calibration_slope calibration_slope_se"
_OF_FIT = "loglik aic bic mcfadden nagelkerke tjur"


@verb
def metrics(
    frame: Any,
    y: Label,
    p: Labels = None,
    *,
    bins: int = 10,
    level: float = 0.95,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    sampling_weights: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """How well does the model rank, and how close are its probabilities?

    The Brier score equals `miscalibration` − `discrimination` + `uncertainty`.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        y: The outcome column; or, with no `p`, a formula to fit.
        p: A column of predicted probabilities, or a list of them.
        bins: Quantile bins for `ece`, the mean absolute gap between observed and expected rates.
        level: The confidence level of DeLong's interval for the AUC.

    Returns:
        A row for each group and model: `n`, `observed`, `expected`, `oe_ratio`, `auc`, `auc_se`,
            `auc_low`, `auc_high`, `ks`, `brier`, `log_loss`, `miscalibration`, `discrimination`,
            `uncertainty`, `ece`. For probabilities also `calibration_intercept`,
            `calibration_intercept_se`, `calibration_slope`, `calibration_slope_se`. For a
            formula also `n_patterns`, `n_parameters`, `loglik`, `aic`, `bic`, `mcfadden`,
            `nagelkerke`, `tjur`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.metrics("y", "p")[["n", "auc", "brier", "calibration_slope"]].round(3)
              n    auc  brier  calibration_slope
        0  6000  0.702  0.142              1.126
    """
    options = Options(by, event, trials, freq, offset, missing, method, context, sampling_weights)
    study = open_study(frame, y, p, options)
    bins = require_count("bins", bins, limits.BINS)
    require_level(level)
    count = study.count_type
    columns: dict[Label, Type] = {"n": count, "observed": count}
    columns |= floats(_SHARED)
    if study.formula:
        columns |= {"n_patterns": "int", "n_parameters": "int"}
    columns |= floats(_OF_FIT if study.formula else _OF_SCORES)

    def piece(part: FittedGroup | ScoredGroup) -> Table:
        row = accuracy(part.scores, bins) | discrimination(part.scores, level)
        return row | (
            _of_fit(part) if isinstance(part, FittedGroup) else calibration_line(part.scores)
        )

    return study.for_each(columns, piece, exact=study.formula is not None)


def _of_fit(part: FittedGroup) -> Table:
    counts, loglik = part.fit.counts, part.fit.state.loglik
    n, height = counts.n.sum(), len(counts.n)
    if counts.offset is None:
        outcomes = np.array([counts.events.sum(), n - counts.events.sum()])
        null_loglik = scipy.special.xlogy(outcomes, outcomes / n).sum()
    else:
        null_loglik = fit_counts(Design.constant(height), counts).state.loglik
    return {
        "n_patterns": height,
        "log_loss": abs(loglik) / n,  # from the log-odds, which do not round to certainty
        "tjur": tjur(part.scores),
        **information_criteria(loglik, part.fit.full.rank, n),
        **pseudo_r_squared(loglik, null_loglik, n),
    }
