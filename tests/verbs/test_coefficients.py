import numpy as np
import pandas as pd
import pytest

from dfdx import DfdxWarning
from tests.helpers import close, close_p, run, simulate
from tests.oracles import glm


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
