"""Size and power in seeded simulation. Bounds allow for three standard errors of it."""

import numpy as np
import pytest

from benchmarks import simulations as sim

pytestmark = pytest.mark.slow


def error(rate, runs):
    return 3 * np.sqrt(rate * (1 - rate) / runs)


@pytest.mark.parametrize("spread", [0, 2])
@pytest.mark.parametrize("expected", [0.02, 0.2, 1, 5, 20, 100, 1000])
def test_the_band_holds_its_level(expected, spread):
    share = sim.share_outside(expected, spread)
    assert share <= 0.05 + error(0.05, 20_000)
    assert expected < 100 or share >= 0.035


def may_withhold(scenario, rows, test):
    """The dashes and stars in docs/size-and-power.md."""
    if test in ("pearson", "deviance"):
        return scenario != "few patterns"
    if test == "osius_rojek":
        return (scenario, rows) == ("continuous", 500)
    return test.startswith("hosmer_lemeshow") and (scenario, rows) == ("2% events", 500)


@pytest.mark.parametrize("rows", [500, 20_000])
@pytest.mark.parametrize("scenario", sim.RIGHT)
def test_fit_tests_hold_their_size(scenario, rows):
    found = sim.rejections(sim.RIGHT[scenario], rows)
    assert len(found) == 13
    for (_, test), (given, rejected) in found.items():
        if not may_withhold(scenario, rows, test):
            assert given >= 0.9 * sim.RUNS, test
            assert rejected / given >= 0.01, test
        assert not given or rejected / given <= 0.07 + error(0.07, given), test


@pytest.mark.parametrize("rows", [20_000, 200_000])
def test_down_sampled_negatives(rows):
    right = sim.down_sampled(rows).mean()
    assert 0.01 <= right <= 0.07
    assert sim.down_sampled(rows, 2).min() > 0.07


@pytest.mark.parametrize("fault", sim.FAULTS)
def test_scan_finds_and_clears_a_planted_fault(fault):
    first, cleared = sim.scan_power(fault)
    assert first >= 0.95
    assert cleared >= 0.85


@pytest.mark.parametrize("intercept", [-1.0, -5.2])
@pytest.mark.parametrize(("formula", "pairs"), [(True, False), (True, True), (False, False)])
def test_scan_seldom_accuses_a_right_model(intercept, formula, pairs):
    assert sim.scan_false_alarms(intercept, formula, pairs) <= 0.07
