import numpy as np
from scipy import stats

from dfdx.kernels.groups import Groups
from dfdx.stats.hosmer_lemeshow import true_size


@np.errstate(all="ignore")
def test_the_true_size_is_that_of_simulated_bins():
    rng, cases = np.random.default_rng(0), []
    for bins in [3, 10, 10, 25] * 6:
        n = rng.integers(20, 400, bins)
        rate = (10 ** rng.uniform(-2, 2) * rng.lognormal(0, 1, bins) / n).clip(0, 0.5)
        cases.append((n, np.where(rng.random(bins) < 0.3, 1 - rate, rate)))
    n, rate = map(np.concatenate, zip(*cases, strict=True))
    found = true_size(Groups.of_sizes([len(c[0]) for c in cases]), 1.0 * n, n * rate * (1 - rate))
    sizes = []
    for n, rate in cases:
        squares = (rng.binomial(n, rate, (20_000, len(n))) - n * rate) ** 2 / (
            n * rate * (1 - rate)
        )
        sizes.append(np.mean(squares.sum(axis=1) > stats.chi2.isf(0.05, len(n))))
    assert max(sizes) > 0.1
    np.testing.assert_allclose(found, sizes, atol=0.007)  # three standard errors at 0.12
