"""One-sided tests, and Jeffreys'."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dfdx
from tests.helpers import close, close_p, run, simulate

SIDES = ["two-sided", "underpredicts", "overpredicts"]


def grades():
    """Every count from 0 to 39, at each of three sizes and risks."""
    rows = [(d, n, p) for n, p in [(39, 0.7), (400, 0.02), (9000, 2e-4)] for d in range(40)]
    return pd.DataFrame(rows, columns=["d", "size", "p"]).assign(
        grade=lambda t: t.index.map("{:03}x".format)
    )


def require_p_values(table, alternative, under, over):
    expected = [np.minimum(2 * np.minimum(under, over), 1), under, over][SIDES.index(alternative)]
    close_p(table.p_value, expected, 1e-7)
    assert list(table.outside) == list(expected < 0.05)
    assert np.isneginf(table.band_low).all() == (alternative == "underpredicts")
    assert np.isposinf(table.band_high).all() == (alternative == "overpredicts")


@pytest.mark.parametrize("alternative", SIDES)
def test_each_band_agrees_with_its_textbook_test(kind, alternative):
    data = grades()
    d, n, p = data.d, data["size"], data.p
    for band, tails in {
        "jeffreys": (
            stats.beta.cdf(p, d + 0.5, n - d + 0.5),
            stats.beta.sf(p, d + 0.5, n - d + 0.5),
        ),
        "exact": (stats.binom.sf(d - 1, n, p), stats.binom.cdf(d, n, p)),
        "normal": (stats.norm.sf(z := (d - n * p) / np.sqrt(n * p * (1 - p))), stats.norm.cdf(z)),
    }.items():
        options = {"trials": "size", "on": "grade", "band": band, "alternative": alternative}
        require_p_values(run(kind, data, "binned", "d", "p", **options), alternative, *tails)


def test_jeffreys_takes_the_mean_and_never_finds_no_events_too_many():
    data = simulate(300).assign(
        p=lambda t: t.p.where(t.g != "c", 1e-6), y=lambda t: t.y * (t.g != "c")
    )
    table = data.logdx.binned("y", "p", on="g", band="jeffreys", alternative="underpredicts")
    d, n, p = (
        data.groupby("g").agg(v=pair).v for pair in [("y", "sum"), ("y", "size"), ("p", "mean")]
    )
    close_p(table.p_value, stats.beta.cdf(p, d + 0.5, n - d + 0.5))
    assert table.p_value[2] < 0.05
    assert not table.outside[2]


@pytest.mark.parametrize("band", ["exact", "jeffreys", "normal"])
@pytest.mark.parametrize("design", [{"sampling_weights": "k"}, {"cluster": "id"}])
def test_one_side_at_95_is_that_side_of_two_at_90(band, design):
    data = simulate(3000).assign(id=lambda t: t.index % 40, p=lambda t: t.p**1.2)
    both = data.logdx.binned("y", "p", bins=12, band=band, level=0.9, **design)
    for alternative, limit, sign in [
        ("underpredicts", "band_high", 1),
        ("overpredicts", "band_low", -1),
    ]:
        one = data.logdx.binned("y", "p", bins=12, band=band, alternative=alternative, **design)
        close(one[limit], both[limit])
        clear = sign * both.z > 0.5
        close_p(2 * one.p_value[clear], both.p_value[clear])
        assert list(one.outside) == list(one.p_value < 0.05)


def test_an_unknown_alternative():
    with pytest.raises(dfdx.DfdxError, match="underpredicts"):
        simulate(20).logdx.binned("y", "p", alternative="greater")
