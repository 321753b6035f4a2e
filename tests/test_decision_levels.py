"""Levels of `thresholds`, `compare` and `drift`, in seeded simulation."""

import numpy as np
import pytest

from benchmarks import decision_levels
from tests.helpers import quietly

RUNS = 400


@pytest.mark.slow
@pytest.mark.parametrize("design", ["400 rows", "5%, by both", "30 clusters"])
def test_tests_and_intervals_hold_their_level(design):
    with quietly():
        found = decision_levels.misses(design, RUNS)
    for name, share in found.items():
        assert share <= 0.07 + 2 * np.sqrt(0.07 * 0.93 / RUNS), name
    assert np.mean(list(found.values())) > 0.02


@pytest.mark.slow
def test_intervals_hold_where_few_clusters_pass_a_threshold():
    found = decision_levels.interval_misses(decision_levels.alike(1000), cluster="id")
    assert 0.02 < max(found.values()) <= 0.07 + 2 * np.sqrt(0.07 * 0.93 / 1000)
