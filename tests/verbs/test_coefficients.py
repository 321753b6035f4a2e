import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import chi2

from dfdx import DfdxError, DfdxWarning, limits
from tests.helpers import close, close_p, run, same_table, simulate
from tests.oracles import best_loglik, glm


def test_match_statsmodels_far_into_the_tail(kind):
    data = simulate(3000).assign(f=lambda d: d.k % 2 + 1, o=lambda d: d.k / 5)
    fit = glm("y ~ g + x", data, freq_weights=data.f, offset=data.o)
    table = run(kind, data, "coefficients", "y ~ g + x", freq="f", offset="o", level=0.8)
    close(table[["estimate", "se", "z"]].T, [fit.params, fit.bse, fit.tvalues])
    close(table[["conf_low", "conf_high"]], fit.conf_int(0.2))
    close(table[["odds_ratio_low", "odds_ratio_high"]], np.exp(fit.conf_int(0.2)))
    assert fit.pvalues.x < 1e-50
    close_p(table.p_value, fit.pvalues)


def test_an_empty_cell_is_separated_and_firth_adds_a_half_to_each():
    data = pd.DataFrame({"x": [0, 1], "y": [3, 0], "n": [10, 6]})
    with pytest.warns(DfdxWarning, match="Separation"):
        table = data.logdx.coefficients("y ~ x + I(2 * x)", trials="n")
    assert list(table.status) == ["ok", "separated", "aliased"]
    close(table.estimate, [np.log(3 / 7), -np.inf, np.nan])
    firth = data.logdx.coefficients("y ~ x", trials="n", method="firth")
    close(firth.odds_ratio, [3.5 / 7.5, (0.5 / 6.5) / (3.5 / 7.5)], 1e-6)


@pytest.mark.parametrize("method", ["mle", "firth"])
def test_profile_limits_are_where_the_likelihood_falls_to(method):
    data, is_firth = simulate(50).assign(o=lambda d: d.p), method == "firth"
    options = {"method": method, "offset": "o", "interval": "profile", "level": 0.9}
    table = data.logdx.coefficients("y ~ x + I(2 * x) + h", **options)
    assert table.iloc[2, 1:-1].isna().all()
    x = np.column_stack([np.ones(50), data.x, data.h == "v"])
    top = best_loglik(x, data.y, {}, is_firth, data.o.to_numpy())
    for column, row in enumerate(table.drop(2).itertuples()):
        held = [{column: value} for value in (row.conf_low, row.conf_high, 0)]
        falls = [top - best_loglik(x, data.y, each, is_firth, data.o.to_numpy()) for each in held]
        close(chi2.sf(2 * np.array(falls), 1), [0.1, 0.1, row.p_value], 1e-6)
        assert row.odds_ratio_low < row.odds_ratio < row.odds_ratio_high


@pytest.mark.parametrize("rows", [90, 2400])
def test_a_separated_coefficient_has_one_finite_limit(rows):
    data = simulate(rows).assign(w=lambda d: d.index % (rows // 80 + 1), x=lambda d: d.x + 50)
    data = data.assign(y=data.y * (data.w != 1), twin=data.w == 1)
    with pytest.warns(DfdxWarning, match="Separation"):
        table = data.logdx.coefficients("y ~ x + C(w) + twin", interval="profile")
    rest = data[data.w != 1]
    others = rest.logdx.coefficients("y ~ x + C(w)", interval="profile")
    close(table[["conf_low", "conf_high"]][:2], others[["conf_low", "conf_high"]][:2], 1e-6)
    row, top = table.iloc[2], glm("y ~ x + C(w)", rest).llf
    merged = data.assign(w=data.w * (data.w != 1))
    held = (glm("y ~ x + C(w)", merged, offset=v * data.twin).llf for v in (row.conf_high, 0))
    close(np.log([chi2.sf(2 * (top - v), 1) for v in held]), np.log([0.05, row.p_value]), 1e-6)
    assert (row.conf_low, row.odds_ratio_low) == (-np.inf, 0)


def test_under_complete_separation_a_free_coefficient_is_unbounded():
    data = pd.DataFrame({"x": [-2, -1, 1, 2.0], "y": [0, 0, 1, 1]})
    with pytest.warns(DfdxWarning, match="Separation"):
        table = data.logdx.coefficients("y ~ x", interval="profile")
    low = brentq(lambda b: 2 * np.logaddexp(0, [-b, -2 * b]).sum() - chi2.isf(0.05, 1) / 2, 0, 9)
    close(table[["conf_low", "conf_high"]], [[-np.inf, np.inf], [low, np.inf]])


def test_no_profile_under_clusters_or_past_the_limit(monkeypatch):
    data = simulate(200).assign(id=lambda d: d.index // 4)
    for options in {"cluster": "id"}, {"sampling_weights": "p"}:
        model = data.logdx.fit("y ~ x", method="firth", **options)
        same_table(model.coefficients(), model.coefficients(interval="wald"))
        with pytest.raises(DfdxError, match="misses its level"):
            model.coefficients(interval="profile")
    with pytest.raises(DfdxError, match="'wald', 'profile'"):
        model.coefficients(interval="lr")
    monkeypatch.setattr(limits, "PROFILE_COLUMNS", 1)
    model = data.logdx.fit("y ~ x", method="firth")
    with pytest.warns(DfdxWarning, match="these are Wald intervals"):
        same_table(model.coefficients(), model.coefficients(interval="wald"))
    with pytest.raises(DfdxError, match="past the limit"):
        model.coefficients(interval="profile")


def test_rare_levels_keep_their_profiles_in_a_vast_sample():
    data = simulate(300)

    def limits(copies):
        freq = np.where(data.index < 20, 1, copies)
        rare = data.assign(rare=1 * (data.index < 20), z=data.x.where(data.index < 20, 0))
        table = rare.logdx.coefficients("y ~ x + rare + z", freq=freq, method="firth")
        return table[["conf_low", "conf_high"]][2:]

    close(limits(10**9), limits(10**4), 0.01)
