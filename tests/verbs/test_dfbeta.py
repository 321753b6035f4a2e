import pytest

from dfdx import DfdxError, limits
from tests.helpers import close, run, simulate
from tests.oracles import glm


def test_matches_statsmodels_on_the_counts(kind):
    data = simulate(400)
    counts = data.groupby(["k", "g"]).y.agg(y="sum", n="size").reset_index()
    fit = glm("y + I(n - y) ~ k + g", counts)
    expected = fit.get_influence(observed=False).d_params
    moves = run(kind, data, "dfbeta", "y ~ k + g").pivot(index="pattern", columns="term")
    close(moves.dfbeta[fit.params.index], expected)
    close(moves.dfbetas[fit.params.index], expected / fit.bse.to_numpy())


def test_is_the_estimate_with_the_row_less_that_without():
    data = simulate(2000).sort_values("x", ignore_index=True)
    change = glm("y ~ x", data).params - glm("y ~ x", data[1:]).params
    close(data.logdx.dfbeta("y ~ x").dfbeta[:2] / change.to_numpy(), 1, 0.01)


def test_has_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "DFBETA_ROWS", 99)
    with pytest.raises(DfdxError, match="50 patterns by 2 coefficients"):
        simulate(50).logdx.dfbeta("y ~ x")
