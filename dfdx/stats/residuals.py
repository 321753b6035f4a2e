"""Binned residuals: observed against expected events in each bin."""

from collections.abc import Hashable, Mapping

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.stats.bands import CountLaw, exact_band
from dfdx.stats.inference import critical_z, two_sided
from dfdx.stats.sampling import bin_weights


def binned_residuals(
    sums: Mapping[Hashable, Array], group: Array, band: str, level: float
) -> dict[Hashable, Array]:
    n, observed, expected = sums["n"], sums["events"], sums["expected"]
    law = CountLaw(
        n, expected, sums["variance"], np.nan_to_num(sums["variance_p"] / sums["variance"])
    )
    count, variance = observed, law.variance
    w1: Array | float = 1.0
    w0: Array | float = 1.0
    if "ww1" in sums:
        totals, squares = np.array([observed, sums["w0"]]), np.array([sums["ww1"], sums["ww0"]])
        w1, w0 = bin_weights(totals, squares, group)
        variance = law.variance * ((1 - law.share) * w1 + law.share * w0)
        count, others = (observed / w1).round(7), (sums["w0"] / w0).round(7)
        law = _as_sampled(law, variance, count + others, w1, w0)

    expected_rate = expected / n
    # Where every p is all but 1, rounding swamps n - Σp, which is then all but 2Σv - Σvp.
    shortfall = 2 * sums["variance"] - sums["variance_p"]
    certain = (n - expected < 1e-4) & (expected_rate > 1 - 1e-4)
    count_residual = np.where(certain, observed - n + shortfall, observed - expected)
    residual = count_residual / n
    se = np.sqrt(variance) / n
    z = residual / se
    if band == "normal":
        p_value = two_sided(z)
        band_high = se * critical_z(level)
        band_low = -band_high
    else:
        p_value, low, high = exact_band(law, count, level)

        def as_residual(events: Array) -> Array:
            events = events.clip(0, law.n)
            rate = events * w1 / (events * w1 + (law.n - events) * w0)
            # At the end of the scale, a count equal to the limit must compare as equal.
            return np.where(events == count, residual, rate - expected_rate)

        # Halfway to the first count that is refused, so that no bin lies on the line.
        band_low, band_high = as_residual(low - 0.5), as_residual(high + 0.5)
        band_low, band_high = (np.where(se > 0, limit, 0.0) for limit in (band_low, band_high))
    return {
        "n": n,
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
        "outside": (residual < band_low) | (residual > band_high),
    }


def _as_sampled(law: CountLaw, variance: Array, drawn: Array, w1: Array, w0: Array) -> CountLaw:
    """The law of the events among the subjects drawn, whose odds are inflated by w0 / w1."""

    def sampled(p: Array) -> Array:
        return p * w0 / (p * w0 + (1 - p) * w1)

    rate = law.mean / law.n
    per_event = (1 - rate) * w1 + rate * w0  # what one more sampled event adds to Σ w (y - p)
    population = drawn * w0 * w1 / per_event  # that a right model would have drawn these from
    count_variance = variance * (population / law.n) / per_event**2
    return CountLaw(drawn, drawn * sampled(rate), count_variance, sampled(law.share))
