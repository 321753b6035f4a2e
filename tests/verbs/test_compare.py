import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from dfdx import DfdxError, DfdxWarning
from tests.helpers import close, close_p, run, simulate
from tests.oracles import glm


def test_on_the_same_complete_rows(kind):
    data = simulate(300).assign(k=lambda d: d.k.where(d.index >= 20))
    formulas = ["y ~ x", "y ~ bs(x, df=4) + k", "y ~ k", "y ~ g"]
    with pytest.warns(DfdxWarning, match="20 of 300"):
        table = run(kind, data, "compare", formulas)
    fits = [glm(formula, data[20:]) for formula in formulas]
    close(table[["n", "loglik", "aic"]], [[280, fit.llf, fit.aic] for fit in fits])
    close(table.delta_aic, table.aic - table.aic.min())
    close(table.auc[0], metrics.roc_auc_score(data.y[20:], fits[0].fittedvalues))
    ratios = [2 * (fits[1].llf - fits[i].llf) for i in (0, 2)]
    close_p(table.lr_p_value, [np.nan, *stats.chi2.sf(ratios, 4), np.nan])


def test_names_and_refusals():
    data = simulate(50)
    assert list(data.logdx.compare({"old": "y ~ 1"}, "y ~ x").model) == ["old", "y ~ x"]
    with pytest.raises(DfdxError, match="one outcome"):
        data.logdx.compare("y ~ x", "k ~ x")
    with pytest.raises(DfdxError, match="at least one"):
        data.logdx.compare([])
