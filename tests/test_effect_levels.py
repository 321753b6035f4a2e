"""Levels of effects, anova and intervals, in seeded simulation. Bounds allow for its own error."""

import numpy as np
import pytest

from benchmarks import designs, effect_levels
from tests.helpers import quietly

pytestmark = pytest.mark.slow
RUNS = 400


@pytest.mark.parametrize("options", [{}, {"method": "firth"}, {"cluster": "id"}])
def test_levels(options):
    frame = effect_levels.independent(150, RUNS)
    if "cluster" in options:
        frame = designs.clustered(100, 0.2, RUNS, size=6)
    with quietly():
        shares = np.array(list(effect_levels.misses(frame, **options).values()))
    assert np.nanmax(shares) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / RUNS)
    assert np.nanmean(shares) > 0.025
