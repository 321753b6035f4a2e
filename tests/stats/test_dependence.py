import numpy as np

from dfdx.kernels.groups import Groups
from dfdx.stats.dependence import Shares, bin_inflation
from tests.helpers import close


def test_a_bin_s_degrees_of_freedom_are_satterthwaite_s():
    rng = np.random.default_rng(0)
    information = rng.lognormal(1, 0.8, 40)
    residual = rng.normal(0, np.sqrt(information + 0.3 * information**2))
    clusters, variance = Groups.of_sizes([40]), information.sum(keepdims=True)
    shares = Shares(clusters, np.arange(40), residual, information)
    factor, df = bin_inflation(shares, Groups.of_sizes([1]), clusters, variance, variance)
    assert factor > 1.5
    tau_squared = (factor - 1) * variance / (information @ information)
    parts = information + tau_squared * information**2
    close(df * (1 - 1 / factor), parts.sum() ** 2 / (parts @ parts) - 1)
