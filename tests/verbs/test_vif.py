import numpy as np

from tests.helpers import close, run, simulate
from tests.oracles import glm


def test_vif_by_determinants(kind):
    data = simulate(400)
    table = run(kind, data, "vif", "y ~ g * x + k").set_index("term")
    covariance = glm("y ~ g * x + k", data).cov_params().iloc[1:, 1:]
    own, det = covariance.index.isin(["g[T.b]", "g[T.c]"]), np.linalg.det
    gvif = det(covariance.loc[own, own]) * det(covariance.loc[~own, ~own]) / det(covariance)
    close(table.loc["g"], [2, gvif, gvif**0.25])


def test_a_large_mean_is_no_collinearity(kind):
    data = simulate(400).assign(x=lambda d: d.x + 100, k=lambda d: d.k + 100)
    close(run(kind, data, "vif", "y ~ x + k").gvif, 1, 0.02)
    assert run(kind, data, "check", "y ~ x + k").empty


def test_an_aliased_term_takes_no_part(kind):
    data = simulate(400).assign(twin=lambda d: 2 * d.x)
    table = run(kind, data, "vif", "y ~ x + twin + k")
    correlation = glm("y ~ x + k", data).cov_params().pipe(lambda c: c.x.k**2 / (c.x.x * c.k.k))
    close(table.gvif, np.array([1, np.nan, 1]) / (1 - correlation))
    assert list(table.df) == [1, 0, 1]
