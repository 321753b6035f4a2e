import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from scipy.special import logit
from sklearn import metrics

from tests.helpers import close, close_p, run, simulate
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
    close_p(table.p_value["pearson"], stats.chi2.sf(grouped.pearson_chi2, 11))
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
    deciles = data.groupby(pd.qcut(p, 10, labels=False))[["y", "p"]].sum()
    cells = pd.concat([deciles, 80 - deciles])
    pearson = stats.chisquare(cells.y, cells.p, ddof=9)
    close(table.loc["hosmer_lemeshow"][:2], [pearson.statistic, 10])
    close_p(table.p_value["hosmer_lemeshow"], pearson.pvalue)
    tilt, v = 1 - 2 * p, p * (1 - p)
    close(table.statistic["spiegelhalter"], (y - p) @ tilt / np.sqrt(tilt**2 @ v))
    ratio = 2 * (glm("y ~ logit(p)", data).llf + 800 * metrics.log_loss(y, p))
    close(table.loc["recalibration"][:2], [ratio, 2])
    largest = (y - p).cumsum().abs().max() / np.sqrt(v.sum())
    odd = 2 * np.arange(50) + 1  # the other series for the same distribution
    below = 4 / np.pi * ((-1.0) ** (odd // 2) / odd) @ np.exp(-((odd * np.pi / largest) ** 2) / 8)
    close(table.statistic["cumulative"], largest)
    close_p(table.p_value["cumulative"], 1 - below)


def test_the_form_for_large_samples_accepts_what_is_borderline_in_a_million():
    p, rng, runs = np.linspace(0.2, 0.8, 10), np.random.default_rng(0), 2000

    def simulated(subjects, gap):
        y = rng.binomial(subjects // 10, p + gap, (runs, 10)).ravel()
        data = {"y": y, "p": np.tile(p, runs), "n": subjects // 10, "run": np.arange(len(y)) // 10}
        table = by_test("pandas", data, "y", "p", trials="n", by="run")
        return table.statistic["hosmer_lemeshow"].mean(), (table.p_value < 0.05).groupby("test")

    gap = 0.00131  # at which the usual statistic averages its 5% point, 18.3
    close(simulated(10**6, gap)[0], 18.3, 0.02)
    for subjects in (10**5, 10**6, 10**7):
        assert 0.035 < simulated(subjects, gap)[1].mean()["hosmer_lemeshow_large"] < 0.065
    assert simulated(10**7, 1.5 * gap)[1].mean()["hosmer_lemeshow_large"] > 0.95
    rejected = simulated(10**7, 0.7 * gap)[1].mean()
    assert rejected["hosmer_lemeshow_large"] < 0.01 < 0.95 < rejected["hosmer_lemeshow"]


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


def test_a_saturated_model_has_no_test():
    table = simulate(1500).logdx.gof("y ~ g * h")
    assert table.p_value.isna().all()
    assert table.note.str.contains("nothing for this test").all()
