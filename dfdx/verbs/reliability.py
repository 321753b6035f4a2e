"""`reliability`: the calibration curve, with no bins to choose."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx.charts import curves
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.dependence import inflation_of_scores
from dfdx.core.options import Options, require_level
from dfdx.core.request import Request
from dfdx.core.smooth import smooth_curve
from dfdx.core.table import Plan, Result, Shape, in_lots, typed
from dfdx.core.verb import verb
from dfdx.stats.reliability import reliability_curve, step_windows

COLUMNS = typed("float", "lower upper") | typed("int", "n observed")
COLUMNS |= typed("float", "expected_rate calibrated band_low band_high")
_SMOOTH = COLUMNS | typed("float", "conf_low conf_high")


@verb(Shape(_SMOOTH, "lower", curves.RELIABILITY))
def reliability(
    request: Request, *, smooth: bool = False, level: float = 0.95, **_: Unpack[Options]
) -> Plan:
    """The isotonic regression of the outcome on p (Dimitriadis, Gneiting and Jordan 2021).

    Args:
        smooth: Fit a restricted cubic spline in logit(p) instead, the curve behind `ici` and `e90`.
        level: The share of a calibrated model's curves that the band holds at each point, and the
            confidence level of a smooth curve's interval.

    Returns:
        A row for each step, or if `smooth` for each narrow slice of risk: `lower` and `upper`, its
            least and greatest p; `n`, `observed`, `expected_rate`; `calibrated`, the curve there;
            and `band_low` and `band_high`, which bound the curve of a calibrated model. If
            `smooth`, also `conf_low` and `conf_high`, which bound this model's true curve.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> steps = df.logdx.reliability("y", "p")
        >>> steps["calibrated"].is_monotonic_increasing, int(steps["n"].sum())
        (True, 6000)
    """
    require_level(level)

    @in_lots
    def compute(assessment: Assessment) -> Result:
        scores = assessment.scores
        if smooth:
            table, steps = smooth_curve(scores, assessment.score_variance, level)
        else:
            windows = step_windows(scores) if request.cluster else None
            wider = None if windows is None else inflation_of_scores(assessment, windows)
            table, steps = reliability_curve(scores, level, wider)
        if scores.squares is not None:
            step = steps.search(table["upper"], scores.groups.index, scores.p)[scores.place]
            table["n_drawn"] = np.bincount(step, assessment.grouped.sums["n"])
        return Result(table, steps)

    return Plan(_SMOOTH if smooth else COLUMNS, compute, Needs(streams=True))
