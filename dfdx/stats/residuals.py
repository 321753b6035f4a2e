"""Binned residuals: observed against expected events in each bin."""

from collections.abc import Hashable, Mapping

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.stats.bands import CountLaw, count_band
from dfdx.stats.dependence import Inflation
from dfdx.stats.inference import critical_t, two_sided
from dfdx.stats.sampling import bin_weights


def _weights(sums: Mapping[Hashable, Array], group: Array) -> tuple[Array, Array]:
    if "ww1" not in sums:
        return np.ones(len(group)), np.ones(len(group))
    totals, squares = np.array([sums["events"], sums["w0"]]), np.array([sums["ww1"], sums["ww0"]])
    w1, w0 = bin_weights(totals, squares, group)
    return w1, w0


def bin_variances(sums: Mapping[Hashable, Array], group: Array) -> tuple[Array, Array]:
    """Of each bin's Σw(y - p) for independent subjects: under the model, and at the rate seen."""
    (w1, w0), n, expected = _weights(sums, group), sums["n"], sums["expected"]
    variance = (sums["variance"] - sums["variance_p"]) * w1 + sums["variance_p"] * w0
    rates = (
        (sums["events"] + w1 / 2) / (n + (w1 + w0) / 2),
        (expected + w1 / 2) / (n + (w1 + w0) / 2),
    )
    seen, predicted = (rate * (1 - rate) * ((1 - rate) * w1 + rate * w0) for rate in rates)
    return variance, variance * seen / predicted


def binned_residuals(
    sums: Mapping[Hashable, Array],
    group: Array,
    band: str,
    level: float,
    inflation: Inflation | None,
    side: int = 0,
) -> dict[Hashable, Array]:
    """`side` is 1 to test only for too many events, and -1 only for too few."""
    n, observed, expected = sums["n"], sums["events"], sums["expected"]
    law = CountLaw(
        n, expected, sums["variance"], np.nan_to_num(sums["variance_p"] / sums["variance"])
    )
    count, variance, (w1, w0) = observed, law.variance, _weights(sums, group)
    if "ww1" in sums:
        variance = bin_variances(sums, group)[0]
        count, others = (observed / w1).round(7), (sums["w0"] / w0).round(7)
        law = _as_sampled(law, variance, count + others, w1, w0)
    df, known = np.full(len(n), np.inf), np.ones(len(n))
    if inflation is not None:  # the bin is worth fewer subjects, at the same rates
        factor, df = np.nan_to_num(inflation.factor, nan=1), inflation.df
        law = CountLaw(law.n / factor, law.mean / factor, law.variance / factor, law.share)
        count, variance, known = (
            count / factor,
            variance * inflation.factor,
            0 * inflation.factor + 1,
        )
    reach = critical_t(2 * level - 1 if side else level, df)

    expected_rate = expected / n
    # Where every p is all but 1, rounding swamps n - Σp, which is then all but 2Σv - Σvp.
    shortfall = 2 * sums["variance"] - sums["variance_p"]
    certain = (n - expected < 1e-4) & (expected_rate > 1 - 1e-4)
    count_residual = np.where(certain, observed - n + shortfall, observed - expected)
    residual = count_residual / n
    se = np.sqrt(variance) / n
    z = residual / se
    if band == "normal":
        p_value = _upper_tail(side * z, df) if side else two_sided(z, df)
        band_high = se * reach
        band_low = -band_high
    else:
        tail = CountLaw.jeffreys if band == "jeffreys" else CountLaw.at_least
        p_value, low, high = count_band(law, count, scipy.special.ndtr(-reach), tail, side)
        if inflation is not None:
            tails = 1 if side else 2
            p_value = tails * _upper_tail(-scipy.special.ndtri(p_value / tails), df) * known

        def as_residual(events: Array) -> Array:
            events = events.clip(0, law.n)
            rate = events * w1 / (events * w1 + (law.n - events) * w0)
            # At the end of the scale, a count equal to the limit must compare as equal.
            return np.where(events == count, residual, rate - expected_rate)

        # Halfway to the first count that is refused, so that no bin lies on the line.
        band_low, band_high = as_residual(low - 0.5), as_residual(high + 0.5)
        band_low, band_high = (
            np.where(se > 0, limit, 0.0) * known for limit in (band_low, band_high)
        )
    if side > 0:
        band_low = -np.inf * known
    elif side < 0:
        band_high = np.inf * known
    outside = (residual < band_low) | (residual > band_high)
    return {
        "n": n,
        "n_drawn": sums.get("drawn", n),
        "observed": observed,
        "expected": expected,
        "observed_rate": observed / n,
        "expected_rate": expected_rate,
        "residual": residual,
        "count_residual": count_residual,
        "se": se,
        "z": z,
        "band_low": band_low,
        "band_high": band_high,
        "p_value": p_value,
        "outside": outside if inflation is None else outside * known,
    }


def _upper_tail(z: Array, df: Array) -> Array:
    return np.where(np.isinf(df), scipy.special.ndtr(-z), scipy.special.stdtr(df, -z))


def _as_sampled(law: CountLaw, variance: Array, drawn: Array, w1: Array, w0: Array) -> CountLaw:
    """The law of the events among the subjects drawn, whose odds are inflated by w0 / w1."""

    def sampled(p: Array) -> Array:
        return p * w0 / (p * w0 + (1 - p) * w1)

    rate = law.mean / law.n
    per_event = (1 - rate) * w1 + rate * w0  # what one more sampled event adds to Σ w (y - p)
    population = drawn * w0 * w1 / per_event  # that a right model would have drawn these from
    count_variance = variance * (population / law.n) / per_event**2
    return CountLaw(drawn, drawn * sampled(rate), count_variance, sampled(law.share))
