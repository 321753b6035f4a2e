import numpy as np
import statsmodels.api as sm
from scipy import stats
from scipy.special import logit
from sklearn import metrics

from tests.helpers import close, run, simulate
from tests.oracles import glm


def by_test(kind, data, *arguments, **options):
    return run(kind, data, "gof", *arguments, **options).set_index("test")


def test_tests_of_a_formula_by_their_definitions(kind):
    data = simulate(3000)
    table, fit = by_test(kind, data, "y ~ k + g"), glm("y ~ k + g", data)
    counts = data.groupby(["k", "g"]).y.agg(y="sum", n="size").reset_index()
    grouped = glm("y + I(n - y) ~ k + g", counts)
    close(
        table.loc[["pearson", "deviance"], "statistic"],
        [grouped.pearson_chi2, grouped.deviance],
    )
    close(table.p_value["pearson"], stats.chi2.sf(grouped.pearson_chi2, 11))
    p = fit.fittedvalues.to_numpy()
    eta = logit(p)
    extra = np.column_stack([np.maximum(eta, 0) ** 2, np.minimum(eta, 0) ** 2])
    close(table.statistic["stukel"], np.ravel(fit.score_test(exog_extra=extra)[0]))
    close(
        table.statistic["link"],
        glm("y ~ eta + I(eta ** 2)", data.assign(eta=eta)).tvalues.iloc[2],
    )
    spread = sm.WLS(1 - 2 * p, fit.model.exog, p * (1 - p)).fit().ssr
    close(table.statistic["sum_of_squares"], ((data.y - p) ** 2 - p * (1 - p)).sum() / spread**0.5)
    p = grouped.fittedvalues
    v = counts.n * p * (1 - p)
    spread = (
        2 * (15 - (1 / counts.n).sum()) + sm.WLS((1 - 2 * p) / v, grouped.model.exog, v).fit().ssr
    )
    close(table.statistic["osius_rojek"], (grouped.pearson_chi2 - 11) / spread**0.5)


def test_tests_of_scores_by_their_definitions(kind):
    data = simulate(800).sort_values("p")
    y, p, table = data.y, data.p, by_test(kind, data, "y", "p")
    bins = data.logdx.binned("y", "p", bins=10)
    statistic = (bins.count_residual**2 / (bins.expected * (1 - bins.expected_rate))).sum()
    close(table.loc["hosmer_lemeshow"][:3], [statistic, 10, stats.chi2.sf(statistic, 10)])
    accepted = (stats.chi2.isf(0.05, 10) - 10) * 800 / 1e6
    close(table.p_value["hosmer_lemeshow_large"], stats.ncx2.sf(statistic, 10, accepted))
    tilt, v = 1 - 2 * p, p * (1 - p)
    close(table.statistic["spiegelhalter"], (y - p) @ tilt / np.sqrt(tilt**2 @ v))
    ratio = 2 * (glm("y ~ logit(p)", data).llf + 800 * metrics.log_loss(y, p))
    close(table.loc["recalibration"][:2], [ratio, 2])
    largest = (y - p).cumsum().abs().max() / np.sqrt(v.sum())
    odd = 2 * np.arange(50) + 1  # the other series for the same distribution
    below = 4 / np.pi * ((-1.0) ** (odd // 2) / odd) @ np.exp(-((odd * np.pi / largest) ** 2) / 8)
    close(table.loc["cumulative", ["statistic", "p_value"]], [largest, 1 - below])


def test_p_values_are_withheld_with_a_reason(kind):
    def withheld(*arguments, **options):
        table = by_test(kind, *arguments, **options)
        assert list(table.p_value.isna()) == list(table.note.notna())
        return set(table.index[table.p_value.isna()])

    data = simulate(500)
    assert (
        {"pearson", "deviance"} <= withheld(data, "y ~ x") <= {"pearson", "deviance", "osius_rojek"}
    )
    assert withheld(data, "y", "p", in_sample=True) == {
        "spiegelhalter",
        "recalibration",
        "cumulative",
    }
    assert by_test(kind, data, "y", "p", in_sample=True).df["hosmer_lemeshow"] == 8
    assert "hosmer_lemeshow" in withheld(data, "y ~ h")
    assert len(withheld(data, "y ~ x", method="firth")) == 8
    assert withheld(simulate(500, intercept=-4.5), "y", "p") == {
        "hosmer_lemeshow",
        "hosmer_lemeshow_large",
    }


def test_stukel_has_one_df_when_all_risks_are_low(kind):
    assert by_test(kind, simulate(900, intercept=-3.5), "y ~ x").df["stukel"] == 1
