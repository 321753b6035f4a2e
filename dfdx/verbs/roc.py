"""`roc`: the receiver operating characteristic."""

from __future__ import annotations

from typing import Unpack

from dfdx.charts import curves
from dfdx.core.counted import Needs
from dfdx.core.options import Options
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, in_lots, typed
from dfdx.core.verb import verb
from dfdx.stats.discrimination import roc_curve

SHAPE = Shape(typed("float", "threshold fpr tpr precision"), "threshold", curves.ROC)


@verb(SHAPE)
def roc(request: Request, *, ranks_only: bool = False, **_: Unpack[Options]) -> Plan:
    """The error rates at every threshold, when p ≥ threshold is called an event.

    Args:
        ranks_only: Whether p is any number, or an ordered category, that rises with risk.
            A category's threshold is the place of its level, from 0.

    Returns:
        A row for each distinct probability, rising, and a last one at infinity (or null, if
            a score is infinite) that calls nothing: `threshold`, `fpr`, `tpr`, `precision`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.roc("y", "p").query("threshold >= 0.3").head(1).round(2)
              threshold   fpr   tpr  precision
        1889        0.3  0.08  0.26       0.44
    """
    return Plan(
        SHAPE.columns, in_lots(lambda each: Result(*roc_curve(each.scores))), Needs(streams=True)
    )
