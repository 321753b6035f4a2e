"""`roc`: the receiver operating characteristic."""

from __future__ import annotations

from typing import Any

from dfdx.frames.source import Schema
from dfdx.kernels.column import Label
from dfdx.stats.discrimination import roc_curve
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
)
from dfdx.study.output import floats
from dfdx.study.study import open_study
from dfdx.study.verb import verb

COLUMNS: Schema = floats("threshold fpr tpr precision")


@verb
def roc(
    frame: Any,
    y: Label,
    p: Labels = None,
    *,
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
    """The error rates at every threshold, when p ≥ threshold is called an event.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        y: The outcome column; or, with no `p`, a formula to fit.
        p: A column of predicted probabilities, or a list of them.

    Returns:
        A row for each distinct probability, rising, and a last one at infinity that calls
            nothing: `threshold`, `fpr`, `tpr`, `precision`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.roc("y", "p").query("threshold >= 0.3").head(1).round(2)
              threshold   fpr   tpr  precision
        1889        0.3  0.08  0.26       0.44
    """
    options = Options(by, event, trials, freq, offset, missing, method, context, sampling_weights)
    study = open_study(frame, y, p, options)
    return study.for_each(COLUMNS, lambda part: roc_curve(part.scores))
