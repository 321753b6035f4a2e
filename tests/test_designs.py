"""Levels under clusters and weights, in seeded simulation. Bounds allow for its own error."""

import numpy as np
import pytest

from benchmarks import designs
from tests.helpers import quietly

pytestmark = pytest.mark.slow
RUNS, SLOW_RUNS = 600, 150


def require_levels(found, most=0.075):
    for name, share in found.items():
        runs = SLOW_RUNS if "scan" in name or "compare" in name else RUNS
        assert share <= most + 2 * np.sqrt(most * (1 - most) / runs), name
    assert np.mean(list(found.values())) > 0.02


@pytest.mark.parametrize(("clusters", "correlation"), [(30, 0.4), (100, 0.2)])
def test_clusters(clusters, correlation):
    with quietly():
        frame = designs.clustered(clusters, correlation, RUNS, size=600 // clusters)
        found = designs.misses(frame, SLOW_RUNS, cluster="id")
    # The coefficients' sandwich is the usual one, which is known to be a little narrow with few.
    usual = {name: found.pop(name) for name in list(found) if "coefficients" in name}
    require_levels(usual, 0.10 if clusters == 30 else 0.075)
    require_levels(found)


@pytest.mark.parametrize(("scheme", "rate"), [("outcome", 0.2), ("covariate", 0.5), ("both", 0.05)])
def test_weights(scheme, rate):
    with quietly():
        frame = designs.sampled(scheme, rate, RUNS)
        require_levels(designs.misses(frame, SLOW_RUNS, sampling_weights="w"))


@pytest.mark.parametrize("shape", designs.SHAPES)
def test_the_auc_s_interval(shape):
    with quietly():
        for auc in (0.6, 0.9, 0.99):
            assert designs.auc_coverage(shape, auc, 10, 200, 1000) >= 0.9
        assert 0.93 <= designs.auc_coverage(shape, 0.75, 200, 200, 2000) <= 0.97


@pytest.mark.parametrize(("shock", "rate"), [(0, 0.2), (0.3, 0.02), (0.5, 0.2)])
def test_a_daily_band(shock, rate):
    ordinary, bad = designs.daily(shock, rate, days=60, runs=30)
    assert 0.005 < ordinary <= 0.08
    assert bad >= 0.8
