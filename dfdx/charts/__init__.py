"""Altair charts of the verbs' tables, which are known by their columns."""

from typing import Any

import numpy as np

from dfdx.charts import bins, curves, estimates, influence
from dfdx.charts.canvas import MOST_POINTS, Canvas
from dfdx.errors import DfdxError, listing, require_choice
from dfdx.frames.tidy import Tidy

_INFLUENCE = ["pattern", "fitted", *influence.PANELS, "leverage_cutoff", "flagged"]
# The columns that each chart reads, led by the table's own first column.
_COLUMNS = {
    "binned": "bin n observed expected observed_rate expected_rate residual z "
    "band_low band_high outside",
    "patterns": " ".join([*_INFLUENCE, "n", "observed"]),
    "coefficients": "term odds_ratio odds_ratio_low odds_ratio_high",
    "dfbeta": "pattern term dfbeta dfbetas",
    "sensitivity": "pattern term estimate estimate_without percent_change",
    "roc": "threshold fpr tpr",
    "reliability": "lower upper n expected_rate calibrated band_low band_high",
    "scan": "column other p_value p_adjusted flagged segment observed expected suggestion",
}
_KINDS = {
    "binned": ["residual", "calibration"],
    "patterns": ["panels", *influence.PANELS, "bubble"],
}
_SIMPLE = {
    "coefficients": estimates.forest,
    "dfbeta": estimates.dfbeta,
    "sensitivity": estimates.sensitivity,
    "roc": curves.roc,
    "reliability": curves.reliability,
    "scan": estimates.scan,
}


def _recognise(table: Tidy) -> tuple[str, str | None]:
    """The verb that made the table, and its prefix if that was `augment`."""
    names = set(table.names)
    for name in reversed(table.names):
        prefix = str(name).removesuffix("leverage_cutoff")
        if prefix not in (str(name), "") and {prefix + own for own in _INFLUENCE} <= names:
            return "patterns", prefix
    for verb, columns in _COLUMNS.items():
        if set(columns.split()) <= names:
            return verb, None
    if set(_INFLUENCE) <= names:
        return "patterns", ""
    closest = max(_COLUMNS, key=lambda verb: len(names & set(_COLUMNS[verb].split())))
    lacking = [name for name in _COLUMNS[closest].split() if name not in names]
    raise DfdxError(
        f"plot draws the result of augment, {', '.join(_COLUMNS)}. To be that of {closest}, "
        f"this frame would need {listing(lacking)}."
    )


@np.errstate(all="ignore")
def draw(table: Tidy, kind: str | None = None, x: str = "fitted", points: int = MOST_POINTS) -> Any:
    verb, prefix = _recognise(table)
    kinds = _KINDS.get(verb, [verb])
    require_choice("kind", kind := kinds[0] if kind is None else kind, kinds)
    require_choice("x", x, ["fitted", "leverage"] if verb == "patterns" else ["fitted"])
    keys = table.before(_COLUMNS[verb].split()[0]) if prefix is None else []
    canvas = Canvas(table, keys, points, models=verb in ("binned", "roc", "reliability", "scan"))
    if verb == "binned":
        return bins.binned(canvas, kind)
    if verb == "patterns":
        return influence.influence(canvas, kind, x, prefix)
    return _SIMPLE[verb](canvas)
