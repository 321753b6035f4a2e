import numpy as np
import pytest
from scipy import special

from dfdx.kernels import beta
from dfdx.stats.bands import CountLaw, count_band


@pytest.mark.parametrize("largest", [3, 100, 1e9])
@np.errstate(all="ignore")
def test_the_approximation_is_within_its_margin(largest):
    rng = np.random.default_rng(0)
    a, b = 0.45 * (largest / 0.45) ** rng.random((2, 5000)) ** 2
    x = special.betaincinv(a, b, special.ndtr(rng.uniform(-6, 6, 5000)))
    below, above = special.betainc(a, b, x), special.betaincc(a, b, x)
    exact = np.where(below < 0.5, special.ndtri(below), -special.ndtri(above))
    error = np.abs(beta.deviate(a, b, x) - exact) / beta.margin(a, b)
    assert np.isfinite(error).mean() > 0.3
    assert np.nanmax(error) < 0.6


@pytest.mark.parametrize("tail", [CountLaw.at_least, CountLaw.jeffreys])
@pytest.mark.parametrize("alpha", [1e-9, 0.025, 0.45, 0.8])
@np.errstate(all="ignore")
def test_bands_are_those_of_the_exact_tails(tail, alpha, monkeypatch):
    rng = np.random.default_rng(1)
    n = np.ceil(1e5 ** rng.random(3000))
    p = special.expit(rng.normal(0, 4, 3000) + rng.normal(0, 0.5, (2, 3000)))
    v = p * (1 - p)
    law = CountLaw(n, n * p.mean(0), n * v.mean(0), (v * p).sum(0) / v.sum(0))
    count, bands = rng.binomial(n.astype(int), p[0]).astype(float), []
    for few in (0, np.inf):
        monkeypatch.setattr(beta, "_FEW", few)
        bands.append(count_band(law, count, np.full(3000, alpha), tail, 0))
    np.testing.assert_array_equal(*bands)
