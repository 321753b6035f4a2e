"""`reliability`: the calibration curve, with no bins to choose."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx.charts import curves
from dfdx.core.assessment import Assessment
from dfdx.core.dependence import inflation_of_scores
from dfdx.core.options import Options, require_level
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import verb
from dfdx.stats.reliability import reliability_curve, step_windows

COLUMNS = typed("float", "lower upper") | typed("int", "n observed")
COLUMNS |= typed("float", "expected_rate calibrated band_low band_high")


@verb(Shape(COLUMNS, "lower", curves.RELIABILITY))
def reliability(request: Request, *, level: float = 0.95, **_: Unpack[Options]) -> Plan:
    """The isotonic regression of the outcome on p (Dimitriadis, Gneiting and Jordan 2021).

    Args:
        level: The share of a calibrated model's curves that the band holds at each point.

    Returns:
        A row for each step: `lower` and `upper`, its least and greatest p; `n`, `observed`,
            `expected_rate`; `calibrated`, its event rate; and `band_low` and `band_high`, which
            bound that rate for a calibrated model, by seeded resampling.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> steps = df.logdx.reliability("y", "p")
        >>> steps["calibrated"].is_monotonic_increasing, int(steps["n"].sum())
        (True, 6000)
    """
    require_level(level)

    def compute(assessment: Assessment) -> Result:
        scores = assessment.scores
        wider = inflation_of_scores(assessment, step_windows(scores)) if request.cluster else None
        table, steps = reliability_curve(scores, level, wider)
        if scores.squares is not None:
            step = steps.search(table["upper"], scores.groups.index, scores.p)[scores.place]
            table["n_drawn"] = np.bincount(step, assessment.grouped.sums["n"])
        return Result(table, steps)

    return Plan(COLUMNS, compute)
