"""The section on acting at a threshold."""

import decimal
from collections.abc import Iterator

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.reporting.evidence import Evidence
from dfdx.reporting.layout import Cells, Figure, Parts, Section, grid, rows_of
from dfdx.reporting.wording import fixed, percent, sentences

_RATES = {
    "Alerts": "alert_rate",
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "PPV": "ppv",
}


def decisions(parts: Parts) -> Iterator[Section]:
    if "thresholds" not in parts[0].tables:
        return
    text = sentences(
        "A threshold of 20% says that one event caught is worth four false alerts. Acting on the "
        "model is worth while where its net benefit is above both zero and that of acting on all.",
        _useful_range(parts[0]) if len(parts) == 1 else "",
        "These figures are apparent, and so flatter it." if parts[0].settings.is_apparent else "",
    )
    rate = min(part.metrics["observed"] / part.metrics["n"] for part in parts)
    decimals = 2 - int(np.floor(np.log10(rate or 0.1)))
    cells: Cells = {
        "Threshold": lambda r: _threshold(r["threshold"]),
        **{head: (lambda r, name=name: percent(r[name])) for head, name in _RATES.items()},
        "Net benefit": lambda r: fixed(r["net_benefit"], decimals),
        "If all are alerts": lambda r: fixed(r["net_benefit_all"], decimals),
    }
    rows = rows_of(parts, "thresholds", lambda part: _round_ones(part, 5 if len(parts) == 1 else 3))
    yield Section("Decisions", [text], [Figure("thresholds")], grid("", rows, cells))


def _threshold(value: float) -> str:
    return f"{100 * value:.4f}".rstrip("0").rstrip(".") + "%"


def _round_ones(part: Evidence, count: int) -> Array:
    """The roundest threshold in each of `count` stretches of those that divide the subjects."""
    thresholds, rate = (part.numbers("thresholds", name) for name in ("threshold", "alert_rate"))
    dividing = np.flatnonzero((rate > 0.005) & (rate < 0.98))

    def roundest(stretch: Array) -> int:
        def awkwardness(at: int) -> tuple[int, bool, float]:
            digits = decimal.Decimal(repr(float(thresholds[at]))).normalize().as_tuple().digits
            return len(digits), digits[-1] != 5 and len(digits) > 1, abs(at - stretch.mean())

        return min(stretch.tolist(), key=awkwardness)

    stretches = np.array_split(dividing if len(dividing) else np.arange(len(rate)), count)
    return np.array([roundest(stretch) for stretch in stretches if len(stretch)], int)


def _useful_range(part: Evidence) -> str:
    own, everyone, thresholds = (
        part.numbers("thresholds", name) for name in ("net_benefit", "net_benefit_all", "threshold")
    )
    helps = own > np.maximum(everyone, 0) + 1e-12
    if not helps.any():
        return "Here that is so at no threshold."
    if (part.corrected.get("auc", {}).get("conf_low") or part.metrics["auc_low"] or 1) <= 0.5:
        return "Here any advantage may be chance."
    starts, ends = np.flatnonzero(np.diff(helps, prepend=False, append=False)).reshape(-1, 2).T
    longest = np.argmax(ends - starts)
    low, high = (_threshold(thresholds[at]) for at in (starts[longest], ends[longest] - 1))
    where = f"at {low}" if low == high else f"from {low} to {high}"
    return f"Here that is so {where}{', and in patches elsewhere' if len(starts) > 1 else ''}."
