import numpy as np
import pytest
from scipy import stats

from dfdx import DfdxError
from tests.helpers import close, run, simulate
from tests.oracles import glm


def test_match_statsmodels_on_the_counts(kind):
    data = simulate(400)
    table = run(kind, data, "patterns", "y ~ k + g")
    counts = data.groupby(["k", "g"]).y.agg(y="sum", n="size").reset_index()
    fit = glm("y + I(n - y) ~ k + g", counts)
    influence = fit.get_influence(observed=False)
    h = influence.hat_matrix_diag
    close(table[["pearson", "deviance", "leverage"]].T, [fit.resid_pearson, fit.resid_deviance, h])
    close(table.delta_chisq, fit.resid_pearson**2 / (1 - h))
    close(table.delta_deviance, fit.resid_deviance**2 / (1 - h))
    close(table.delta_beta, 4 * influence.cooks_distance[0])
    close(table.leverage_cutoff, 12 / 15)
    lecture = run(kind, data, "patterns", "y ~ k + g", leverage="subject")
    close(lecture[["leverage", "leverage_cutoff"]].T, [h / counts.n, [12 / 400] * 15])


@pytest.mark.parametrize("formula", ["y ~ k + g", "y ~ x", "y ~ round(x, 1)"])
def test_the_p_value_is_an_exact_tail(formula):
    data = simulate(400, intercept=-2).assign(x=lambda d: d.x.round(1 if "round" in formula else 9))
    t = data.logdx.patterns(formula)
    law = stats.binom(t.n, t.fitted)
    close(t.p_value, np.minimum(2 * np.minimum(law.cdf(t.observed), law.sf(t.observed - 1)), 1))
    close(data.logdx.augment(formula).groupby("dx_pattern").dx_p_value.first(), t.p_value)


def test_an_outlier_is_beyond_chance():
    data = simulate(5000)
    table = data.logdx.patterns("y ~ x + k + g")
    assert (table.flagged.sum() > 100, table.outlier.sum()) == (True, 0)
    data.loc[0, ["x", "y"]] = -25, 1
    rows = data.logdx.augment("y ~ x + k + g", unit="row")
    assert list(rows.index[rows.dx_outlier]) == [0]
    assert list(data.logdx.patterns("y ~ x + k + g").query("outlier").x) == [-25]


def test_the_p_value_is_withheld_where_a_count_is_not_binomial():
    data = simulate(300).assign(w=2.5, id=lambda d: d.index // 3, x=lambda d: d.x.round(2))
    assert data.logdx.patterns("y ~ x", sampling_weights="w").p_value.isna().all()
    table = data.logdx.patterns("y ~ x", cluster="id")
    close(table.p_value.isna(), table.n > 1)


def test_flags_follow_their_cutoffs():
    data, cutoffs = (
        simulate(300, intercept=-2),
        {"delta_chisq": 9, "delta_beta": 0.02, "leverage": 0.008},
    )
    t = data.logdx.patterns("y ~ x", cutoffs=cutoffs)
    flags = [
        (t.delta_chisq > 9) | (t.delta_deviance > 4),
        t.delta_beta > 0.02,
        t.leverage > 0.008,
    ]
    assert all(flag.any() for flag in flags)
    close(t[["poor_fit", "influential", "high_leverage"]].T, flags)
    close(t.flagged, np.any(flags, axis=0))
    t = data.logdx.patterns("y ~ x", level=0.99)
    close(t.poor_fit, (t.delta_chisq > 7) | (t.delta_deviance > 7))


@pytest.mark.parametrize("cutoffs", [{"cook": 1}, {"leverage": "high"}, 4])
def test_bad_cutoffs(cutoffs):
    with pytest.raises(DfdxError, match="cut"):
        simulate(9).logdx.patterns("y ~ x", cutoffs=cutoffs)
