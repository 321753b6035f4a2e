"""`reliability`: the calibration curve, with no bins to choose."""

from __future__ import annotations

from typing import Any

from dfdx.frames.source import Type
from dfdx.kernels.column import Label
from dfdx.stats.isotonic import reliability_curve
from dfdx.study.options import Context, Labels, Method, Missing, Options, require_level
from dfdx.study.output import floats
from dfdx.study.study import open_study
from dfdx.study.verb import verb


@verb
def reliability(
    frame: Any,
    y: Label,
    p: Labels = None,
    *,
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
    """The isotonic regression of the outcome on p (Dimitriadis, Gneiting and Jordan 2021).

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        y: The outcome column; or, with no `p`, a formula to fit.
        p: A column of predicted probabilities, or a list of them.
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
    options = Options(by, event, trials, freq, offset, missing, method, context, sampling_weights)
    study = open_study(frame, y, p, options)
    require_level(level)
    count = study.count_type
    columns: dict[Label, Type] = {"lower": "float", "upper": "float", "n": count, "observed": count}
    columns |= floats("expected_rate calibrated band_low band_high")
    return study.for_each(columns, lambda part: reliability_curve(part.scores, level))
