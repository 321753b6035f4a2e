"""The band, against drawing each subject's outcome and fitting with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import isotonic_regression

from dfdx.stats import reliability
from dfdx.stats.isotonic import isotonic_columns, isotonic_rows
from tests.helpers import close, expit

SCORES = {
    "spread": lambda rng, n: expit(rng.normal(-0.5, 1, n)),
    "rare": lambda rng, n: expit(rng.normal(-4.3, 1, n)),
    "tied": lambda rng, n: expit(rng.normal(-1, 1, n).round(0)),
}


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 9)), min_size=1, max_size=12))
def test_both_isotonic_fits_are_scikit_learn_s(cells):
    size, events = np.array(cells, float).T
    events = np.array([events % (size + 1), size - events % (size + 1)])
    expected = [isotonic_regression(row / size, sample_weight=size) for row in events]
    close(isotonic_rows(events, np.array([size, size])), expected)
    close(isotonic_columns(events.T, size[:, None]).T, expected, 1e-6)


def resampled_curves(p, at, rng, resamples):
    values, codes, size = np.unique(p, return_inverse=True, return_counts=True)
    rates = (np.bincount(codes, rng.random(len(p)) < p) / size for _ in range(resamples))
    return np.array(
        [np.interp(at, values, isotonic_regression(r, sample_weight=size)) for r in rates]
    )


@pytest.mark.parametrize("shape", SCORES)
@pytest.mark.parametrize("rows", [50, 500, 5000])
def test_the_band_holds_what_resampling_each_subject_gives(shape, rows, monkeypatch):
    rng = np.random.default_rng(rows)
    p = SCORES[shape](rng, rows)
    data = pd.DataFrame({"p": p, "y": rng.random(rows) < p})
    tables = [data.logdx.reliability("y", "p")]
    monkeypatch.setattr(reliability, "SMALL", 0)  # the route of large groups
    tables.append(data.logdx.reliability("y", "p"))
    curves = resampled_curves(p, tables[0].expected_rate, rng, 400)
    tails = np.array([0.05, 0.005])
    widths = np.quantile(curves, 1 - tails, axis=0) - np.quantile(curves, tails, axis=0)
    at_90, at_99 = widths @ tables[0].n
    for table in tables:
        low, high = table.band_low.to_numpy(), table.band_high.to_numpy()
        outside = ((curves < low - 1e-9) | (curves > high + 1e-9)).mean(axis=0)
        assert np.average(outside, weights=table.n) < 0.08
        assert at_90 < (high - low) @ table.n < at_99


@pytest.mark.slow
@pytest.mark.parametrize("shape", SCORES)
@pytest.mark.parametrize("rows", [50, 500, 5000])
def test_the_band_holds_its_level(shape, rows):
    rng = np.random.default_rng(0)
    p = SCORES[shape](rng, 400 * rows)
    data = pd.DataFrame({"p": p, "y": rng.random(len(p)) < p, "run": np.arange(len(p)) // rows})
    steps = data.logdx.reliability("y", "p", by="run")
    outside = ~steps.calibrated.between(steps.band_low, steps.band_high)
    shares = (outside * steps.n).groupby(steps.run).sum() / rows
    assert shares.mean() < 0.05 + 3 * shares.sem()
