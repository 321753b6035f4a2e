"""The verbs beyond bins and patterns, against libraries and against their definitions."""

import inspect

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import logit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import dfdx
from dfdx import DfdxError, DfdxWarning, progress
from dfdx.study import parts
from tests.helpers import close, expit, make, quietly, read, run, same_table, simulate


def glm(formula, data, **options):
    model = smf.glm(formula, data, family=sm.families.Binomial(), **options)
    return model.fit(model.fit(tol=1e-13).params)


def by_test(kind, data, *arguments, **options):
    return run(kind, data, "gof", *arguments, **options).set_index("test")


class TestPatterns:
    def test_match_statsmodels_on_the_counts(self, kind):
        data = simulate(400)
        table = run(kind, data, "patterns", "y ~ k + g")
        counts = data.groupby(["k", "g"]).y.agg(y="sum", n="size").reset_index()
        fit = glm("y + I(n - y) ~ k + g", counts)
        influence = fit.get_influence(observed=False)
        h = influence.hat_matrix_diag
        close(
            table[["pearson", "deviance", "leverage"]].T, [fit.resid_pearson, fit.resid_deviance, h]
        )
        close(table.delta_chisq, fit.resid_pearson**2 / (1 - h))
        close(table.delta_deviance, fit.resid_deviance**2 / (1 - h))
        close(table.delta_beta, 4 * influence.cooks_distance[0])
        close(table.leverage_cutoff, 12 / 15)
        moves = run(kind, data, "dfbeta", "y ~ k + g").pivot(index="pattern", columns="term")
        close(moves.dfbeta[fit.params.index], influence.d_params)
        close(moves.dfbetas[fit.params.index], influence.d_params / fit.bse.to_numpy())
        lecture = run(kind, data, "patterns", "y ~ k + g", leverage="subject")
        close(lecture[["leverage", "leverage_cutoff"]].T, [h / counts.n, [12 / 400] * 15])

    def test_flags_follow_their_cutoffs(self):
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
    def test_bad_cutoffs(self, cutoffs):
        with pytest.raises(DfdxError, match="cut"):
            simulate(9).logdx.patterns("y ~ x", cutoffs=cutoffs)


class TestAugment:
    @pytest.mark.parametrize(
        "index", [[5, 5, 9] * 20, pd.MultiIndex.from_product([list("ba"), range(30)])]
    )
    def test_keeps_the_index_the_order_and_incomplete_rows(self, index):
        data = simulate(60).assign(k=lambda d: d.k.where(d.index != 1))
        data.index = index
        with pytest.warns(DfdxWarning, match="1 of 60"):
            model = data.logdx.fit("y ~ k")
        rows = model.augment()
        pd.testing.assert_frame_equal(rows[data.columns], data)
        assert rows.filter(like="dx_").iloc[1].isna().all()
        own = model.patterns().set_index("k").loc[data.k.dropna()]
        close(rows.dropna()[["dx_pattern", "dx_delta_beta"]], own[["pattern", "delta_beta"]])

    def test_rows_as_their_own_patterns(self, kind):
        data = simulate(150)
        influence = glm("y ~ k", data).get_influence(observed=False)
        rows = run(kind, data, "augment", "y ~ k", unit="row", prefix="")
        close(
            rows[["leverage", "std_pearson"]].T,
            [influence.hat_matrix_diag, influence.resid_studentized],
        )
        counted = data.groupby(["y", "k"]).size().reset_index(name="f")
        same = run(kind, counted, "augment", "y ~ k", unit="row", prefix="", freq="f")
        same_table(
            same.drop(columns="f"),
            rows.groupby(["y", "k"]).first().reset_index()[same.columns.drop("f")],
        )
        trials = data.groupby(["k", "g"]).y.agg(y="sum", n="size").reset_index()
        close(
            run(kind, trials, "augment", "y ~ k", unit="row", trials="n").dx_leverage_cutoff, 6 / 15
        )

    def test_a_taken_name_is_an_error(self, kind):
        with pytest.raises(DfdxError, match=r"'dx_fitted'.*prefix="):
            make(kind, simulate(9).assign(dx_fitted=1)).logdx.augment("y ~ x")


class TestMetrics:
    @pytest.mark.parametrize(("rows", "digits"), [(300, 1), (300, 15), (600_000, 15), (600_000, 3)])
    def test_match_scikit_learn_and_statsmodels(self, rows, digits):
        data = simulate(rows).assign(p=lambda d: (d.p**1.3).round(digits).clip(1e-3, 1 - 1e-3))
        y, p = data.y, data.p
        row = run("polars", data[["y", "p"]], "metrics", "y", "p").iloc[0]
        close(row.auc, metrics.roc_auc_score(y, p))
        close([row.brier, row.log_loss], [metrics.brier_score_loss(y, p), metrics.log_loss(y, p)])
        close(row.ks, stats.ks_2samp(p[y == 1], p[y == 0], method="asymp").statistic)
        isotonic = IsotonicRegression().fit_transform(p, y)
        close(row.miscalibration, row.brier - metrics.brier_score_loss(y, isotonic))
        close(row.brier, row.miscalibration - row.discrimination + row.uncertainty)
        close(row.ece, data.logdx.binned("y", "p", bins=10).count_residual.abs().sum() / rows)
        shift, line = glm("y ~ 1", data, offset=logit(p)), glm("y ~ logit(p)", data)
        expected = [shift.params.iloc[0], shift.bse.iloc[0], line.params.iloc[1], line.bse.iloc[1]]
        close(row.filter(regex="^calibration"), expected)
        steps = data.logdx.reliability("y", "p")
        close(steps.calibrated.iloc[np.searchsorted(steps.upper, p)], isotonic)

    def test_delong_by_brute_force(self, kind):
        data = simulate(120).round({"p": 1})
        wins = (
            np.sign(np.subtract.outer(*(data.p[data.y == k].to_numpy() for k in (1, 0)))) + 1
        ) / 2
        se = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
        row = run(kind, data, "metrics", "y", "p", level=0.9).iloc[0]
        close([row.auc_se, row.auc_high], [se, wins.mean() + stats.norm.ppf(0.95) * se])

    def test_of_a_formula(self, kind):
        data = simulate(300)
        for options in ({}, {"offset": "p"}):
            fit = glm("y ~ k + g", data, **{name: data[c] for name, c in options.items()})
            row = run(kind, data, "metrics", "y ~ k + g", **options).iloc[0]
            close([row.loglik, row.aic, row.bic], [fit.llf, fit.aic, fit.bic_llf])
            close(row.mcfadden, fit.pseudo_rsquared("mcf"), 1e-6)
            close(row.nagelkerke * -np.expm1(fit.llnull / 150), fit.pseudo_rsquared("cs"), 1e-6)
            close(row.tjur, fit.fittedvalues.groupby(data.y).mean().diff()[1])

    def test_certainties(self, kind):
        data = simulate(50)
        right = pd.concat([data, data[:2].assign(y=[0, 1], p=[0.0, 1.0])])
        close(
            run(kind, right, "metrics", "y", "p").calibration_slope,
            data.logdx.metrics("y", "p").calibration_slope,
        )
        row = run(kind, right.assign(y=1 - right.y), "metrics", "y", "p").iloc[0]
        close([row.log_loss, row.calibration_slope], [np.inf, np.nan])

    def test_sampling_weights(self, kind):
        data = simulate(400).assign(w=lambda d: 1 + d.k + 3 * (1 - d.y))
        row = run(kind, data, "metrics", "y", "p", sampling_weights="w").iloc[0]
        close(row.auc, metrics.roc_auc_score(data.y, data.p, sample_weight=data.w))
        close(row.brier, metrics.brier_score_loss(data.y, data.p, sample_weight=data.w))
        close(row.calibration_slope, glm("y ~ logit(p)", data, freq_weights=data.w).params.iloc[1])
        assert (
            by_test(kind, data, "y", "p", sampling_weights="w").note.str.contains("weights").all()
        )

    @pytest.mark.parametrize("survey", [False, True])
    def test_weighted_standard_errors_match_the_spread_of_estimates(self, survey):
        data = simulate(600_000, intercept=-2.5).assign(run=lambda d: d.index % 300)
        data["w"] = 1.0 + 3 * data.k if survey else np.where(data.y == 1, 1.0, 10.0)
        kept = data[np.random.default_rng(5).random(len(data)) < 1 / data.w]
        table = kept.logdx.metrics("y", "p", sampling_weights="w", by="run")
        for name in ("auc", "calibration_intercept", "calibration_slope"):
            assert 0.85 < table[f"{name}_se"].mean() / table[name].std() < 1.15


def test_roc_matches_scikit_learn(kind):
    data = simulate(200).round({"p": 2})
    table = run(kind, data, "roc", "y", "p")
    close(
        table[["fpr", "tpr", "threshold"]][::-1].T,
        metrics.roc_curve(data.y, data.p, drop_intermediate=False),
    )
    close(table.precision[:-1], metrics.precision_recall_curve(data.y, data.p)[0][:-1])


def test_the_reliability_band_holds_a_right_model_and_not_a_wrong_one():
    data = simulate(60_000).assign(run=lambda d: d.index % 40, q=lambda d: expit(logit(d.p) + 0.7))
    steps = data.logdx.reliability("y", ["p", "q"], by="run")
    outside = ~steps.calibrated.between(steps.band_low, steps.band_high)
    share = (outside * steps.n).groupby(steps.model).sum() / len(data)
    assert 0.002 < share["p"] < 0.07
    assert share["q"] > 0.7


class TestGof:
    def test_tests_of_a_formula_by_their_definitions(self, kind):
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
        close(
            table.statistic["sum_of_squares"], ((data.y - p) ** 2 - p * (1 - p)).sum() / spread**0.5
        )
        p = grouped.fittedvalues
        v = counts.n * p * (1 - p)
        spread = (
            2 * (15 - (1 / counts.n).sum())
            + sm.WLS((1 - 2 * p) / v, grouped.model.exog, v).fit().ssr
        )
        close(table.statistic["osius_rojek"], (grouped.pearson_chi2 - 11) / spread**0.5)

    def test_tests_of_scores_by_their_definitions(self, kind):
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
        below = (
            4 / np.pi * ((-1.0) ** (odd // 2) / odd) @ np.exp(-((odd * np.pi / largest) ** 2) / 8)
        )
        close(table.loc["cumulative", ["statistic", "p_value"]], [largest, 1 - below])

    def test_p_values_are_withheld_with_a_reason(self, kind):
        def withheld(*arguments, **options):
            table = by_test(kind, *arguments, **options)
            assert list(table.p_value.isna()) == list(table.note.notna())
            return set(table.index[table.p_value.isna()])

        data = simulate(500)
        assert (
            {"pearson", "deviance"}
            <= withheld(data, "y ~ x")
            <= {"pearson", "deviance", "osius_rojek"}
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

    def test_stukel_has_one_df_when_all_risks_are_low(self, kind):
        assert by_test(kind, simulate(900, intercept=-3.5), "y ~ x").df["stukel"] == 1


class TestCompare:
    def test_on_the_same_complete_rows(self, kind):
        data = simulate(300).assign(k=lambda d: d.k.where(d.index >= 20))
        formulas = ["y ~ x", "y ~ bs(x, df=4) + k", "y ~ k", "y ~ g"]
        with pytest.warns(DfdxWarning, match="20 of 300"):
            table = run(kind, data, "compare", formulas)
        fits = [glm(formula, data[20:]) for formula in formulas]
        close(table[["n", "loglik", "aic"]], [[280, fit.llf, fit.aic] for fit in fits])
        close(table.delta_aic, table.aic - table.aic.min())
        close(table.auc[0], metrics.roc_auc_score(data.y[20:], fits[0].fittedvalues))
        ratios = [2 * (fits[1].llf - fits[i].llf) for i in (0, 2)]
        close(table.lr_p_value, [np.nan, *stats.chi2.sf(ratios, 4), np.nan])

    def test_names_and_refusals(self):
        data = simulate(50)
        assert list(data.logdx.compare({"old": "y ~ 1"}, "y ~ x").model) == ["old", "y ~ x"]
        with pytest.raises(DfdxError, match="one outcome"):
            data.logdx.compare("y ~ x", "k ~ x")
        with pytest.raises(DfdxError, match="at least one"):
            data.logdx.compare([])


class TestSensitivity:
    def test_the_most_influential_are_refitted_first(self):
        data = simulate(400)
        flagged = data.logdx.patterns("y ~ x").query("flagged")
        with pytest.warns(DfdxWarning, match=f"Of {len(flagged)} flagged patterns, the 3"):
            table = data.logdx.sensitivity("y ~ x", max_refits=3)
        assert set(table.pattern.dropna()) == set(flagged.nlargest(3, "delta_beta").pattern)
        joint = table[table.pattern.isna()]
        close(joint.estimate_without, glm("y ~ x", data[~data.x.isin(flagged.x)]).params)
        close(
            joint.percent_change,
            100 * (joint.estimate_without - joint.estimate) / joint.estimate.abs(),
        )

    def test_losing_the_baseline_leaves_its_contrasts_undefined(self):
        assert simulate(90).logdx.sensitivity("y ~ g", patterns=[0]).estimate_without.isna().all()

    @pytest.mark.parametrize("patterns", [[3], [-1], ["a"], range(5000)])
    def test_bad_patterns(self, patterns):
        with pytest.raises(DfdxError, match="pattern"):
            simulate(90).logdx.sensitivity("y ~ g", patterns=patterns)


class TestCheckAndVif:
    def test_vif_by_determinants(self, kind):
        data = simulate(400)
        table = run(kind, data, "vif", "y ~ g * x + k").set_index("term")
        covariance = glm("y ~ g * x + k", data).cov_params().iloc[1:, 1:]
        own, det = covariance.index.isin(["g[T.b]", "g[T.c]"]), np.linalg.det
        gvif = det(covariance.loc[own, own]) * det(covariance.loc[~own, ~own]) / det(covariance)
        close(table.loc["g"], [2, gvif, gvif**0.25])

    def test_a_large_mean_is_no_collinearity(self, kind):
        data = simulate(400).assign(x=lambda d: d.x + 100, k=lambda d: d.k + 100)
        close(run(kind, data, "vif", "y ~ x + k").gvif, 1, 0.02)
        assert run(kind, data, "check", "y ~ x + k").empty

    def test_every_problem_is_named(self, kind):
        data = simulate(70).assign(twin=lambda d: 2 * d.x, near=lambda d: d.x + 0.01 * d.k, one="a")
        data.loc[:3, ["g", "y"]] = "A", 0
        data.loc[4:5, "x"] = np.nan
        table = run(kind, data, "check", "y ~ x + twin + near + g + one")
        found = {problem: list(rows.term) for problem, rows in table.groupby("problem")}
        assert found["aliased"] == ["twin", "one"]
        assert found["collinearity"] == ["x", "near"]
        assert found["zero_cell"] == found["similar_levels"] == ["g"]
        assert len(found["separation"]) == 4
        rows = table.set_index("problem")
        assert (rows.value["zero_cell"], rows.value["missing_rows"]) == (4, 2)
        close(rows.value["few_events"], data.dropna().y.value_counts().min() / 5)
        assert "combination of 'x'" in rows.detail["aliased"].iloc[0]

    def test_missing_rows_by_group(self, kind):
        data = simulate(900).assign(
            x=lambda d: d.x.where((d.g == "c") | ((d.g == "b") & (d.k > 0)))
        )
        table = run(kind, data, "check", "y ~ x", by="g")
        assert (
            dict(zip(table.g, table.value, strict=True))
            == data[data.x.isna()].g.value_counts().to_dict()
        )


class TestModel:
    def test_every_table_equals_the_verb_s_and_nothing_is_refitted(self, kind, monkeypatch):
        frame, formula = make(kind, simulate(300)), "y ~ k + g"
        names = [n for n in vars(dfdx.Model) if n in dfdx.__all__]
        assert len(names) == 13
        with quietly():
            tables = {name: read(getattr(dfdx, name)(frame, formula, by="h")) for name in names}
            on = read(dfdx.binned(frame, formula, by="h", on="x"))
        model = frame.logdx.fit(formula, by="h")
        monkeypatch.setattr(parts, "fit_counts", lambda *_: pytest.fail("refitted"))
        for name, table in tables.items():
            result = getattr(model, name)()
            assert type(result) is type(frame)
            same_table(read(result), table)
        same_table(read(model.binned(on="x")), on)
        assert repr(model) == "<dfdx.Model 'y ~ k + g': 300 subjects, 30 patterns in 2 groups>"

    def test_methods_take_only_their_own_options(self):
        model = simulate(50).logdx.fit("y ~ x")
        assert list(inspect.signature(model.patterns).parameters) == [
            "leverage",
            "cutoffs",
            "level",
        ]
        with pytest.raises(TypeError, match="by"):
            model.patterns(by="g")

    def test_later_edits_to_the_frame_do_not_reach_it(self):
        data = simulate(50)
        model = data.logdx.fit("y ~ x")
        before = model.augment().copy()
        data.loc[:, "x"] = 0.0
        pd.testing.assert_frame_equal(model.augment(), before)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    simulate(90).logdx.coefficients("y ~ x", by="g")
    printed = capsys.readouterr()
    assert ("fits" in printed.err, bool(printed.err), printed.out) == (terminal, terminal, "")
