"""The metrics of many sets of log-odds at once: a row of them for each resample."""

from collections.abc import Sequence

import numpy as np

from dfdx.core.recalibration import fit_columns
from dfdx.glm.newton import Counts
from dfdx.glm.stack import SETTLED, first_shift
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import expit
from dfdx.stats.discrimination import row_aucs
from dfdx.stats.inference import pseudo_r_squared, saturated_loglik

# Each with the least and the most that it can be.
METRICS = {
    "auc": (0, 1),
    "brier": (0, 1),
    "log_loss": (0, np.inf),
    "nagelkerke": (-np.inf, 1),
    "calibration_intercept": (-np.inf, np.inf),
    "calibration_slope": (-np.inf, np.inf),
}


def measure(
    eta: Array,
    samples: Sequence[Counts],
    offset: Array | None,
    tolerance: float,
    *,
    first_is_calibrated: bool = False,
    rescaled: bool = False,
) -> Array:
    """By sample, metric and row. A sample may have one row of counts for all the rows of `eta`.

    If `rescaled`, Nagelkerke's R² is that of the calibration line, as in R's rms.
    """
    p, loss = expit(eta), _non_event_loss(eta)
    found: list[list[Array]] = []
    squared = p * p
    aucs = row_aucs(eta, [(counts.events, counts.n) for counts in samples])
    for counts, auc in zip(samples, aucs, strict=True):
        n, events = counts.n.sum(axis=-1), counts.events.sum(axis=-1)
        brier = (events - 2 * _dot(counts.events, p) + _dot(counts.n, squared)) / n
        best = loglik = _dot(counts.events, eta) - _dot(counts.n, loss)
        if first_is_calibrated and not found:
            intercept, slope = 0 * loglik, 0 * loglik + 1
        else:
            intercept, slope, gain = _calibration(eta, counts, tolerance, rescaled)
            best = loglik + np.nan_to_num(gain)
        null = saturated_loglik(n, events)
        if offset is not None:
            own = _stacked(counts, np.broadcast_to(offset, eta.shape))
            null = _loglik(offset + _shift(own, first_shift(own), tolerance)[:, None], counts)
        r_squared = pseudo_r_squared(best, null, n)["nagelkerke"]
        slope[np.ptp(eta, axis=-1) < 1e-8] = np.nan
        found.append([auc, brier.clip(0), abs(loglik) / n, r_squared, intercept, slope])
    return np.array(found)


def _dot(counts: Array, values: Array) -> Array:
    return np.einsum("...j,...j->...", counts, values)


def _non_event_loss(eta: Array) -> Array:
    """-log(1 - p). That of an event is less by η."""
    loss = np.copysign(eta, -1)
    np.log1p(np.exp(loss, out=loss), out=loss)
    loss += np.maximum(eta, 0)
    return loss


def _loglik(eta: Array, counts: Counts) -> Array:
    return _dot(counts.events, eta) - _dot(counts.n, _non_event_loss(eta))


def _stacked(counts: Counts, offset: Array) -> Counts:
    n, events = (
        np.broadcast_to(values.astype(offset.dtype, copy=False), offset.shape)
        for values in (counts.n, counts.events)
    )
    return Counts(n, events, offset)


def _shift(counts: Counts, start: Array, tolerance: float) -> Array:
    ones = np.ones((len(counts.n), 1, counts.n.shape[1]), counts.n.dtype)
    return fit_columns(ones, counts, start.astype(ones.dtype)[:, None], tolerance)[0][:, 0]


def _calibration(eta: Array, counts: Counts, tolerance: float, gain: bool) -> list[Array]:
    """The intercept and the slope; and if asked, what the line gains in log-likelihood."""
    columns = np.ones((len(eta), 2, eta.shape[1]), np.float32 if tolerance > SETTLED else float)
    np.subtract(eta, eta.mean(axis=1, keepdims=True), out=columns[:, 1], casting="same_kind")
    counts = _stacked(counts, eta.astype(columns.dtype, copy=False))
    beta = fit_columns(columns, counts, np.zeros((len(eta), 2)), tolerance)[0]
    found = [_shift(counts, np.zeros(len(eta)), tolerance), beta[:, 1] + 1, np.zeros(len(eta))]
    if gain:
        assert counts.offset is not None
        move = (beta[:, None].astype(columns.dtype) @ columns)[:, 0]
        loss = _non_event_loss(counts.offset + move) - _non_event_loss(counts.offset)
        found[2] = _dot(counts.events, move) - _dot(counts.n, loss)
    return found
