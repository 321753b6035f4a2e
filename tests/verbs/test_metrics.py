import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import dfdx
from dfdx.glm.stack import climb
from tests.helpers import close, quietly, run, same_table, simulate
from tests.oracles import glm, spline_fit


@pytest.mark.parametrize(("rows", "digits"), [(300, 1), (300, 15), (600_000, 15), (600_000, 3)])
def test_match_scikit_learn_and_statsmodels(rows, digits):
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
    close(row.filter(regex="^calibration_[a-z]+(_se)?$"), expected)
    close(
        row.filter(regex="^calibration.*(low|high)"),
        [*shift.conf_int().iloc[0], *line.conf_int().iloc[1]],
    )
    close(row.joint_intercept, line.params.iloc[0])
    close(row.average_precision, metrics.average_precision_score(y, p))
    close([row.gini, row.scaled_brier], [2 * row.auc - 1, metrics.r2_score(y, p)])
    if rows > 300 or digits > 1:
        gaps = abs(spline_fit(y, p).fittedvalues - p)
        close([row.ici, row.e90], [gaps.mean(), np.quantile(gaps, 0.9)])
    steps = data.logdx.reliability("y", "p")
    close(steps.calibrated.iloc[np.searchsorted(steps.upper, p)], isotonic)


def test_delong_by_brute_force(kind):
    data = simulate(120).round({"p": 1})
    wins = (np.sign(np.subtract.outer(*(data.p[data.y == k].to_numpy() for k in (1, 0)))) + 1) / 2
    se = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    row = run(kind, data, "metrics", "y", "p", level=0.9).iloc[0]
    close([row.auc, row.auc_se], [wins.mean(), se])


def test_of_a_formula(kind):
    data = simulate(300)
    for options in ({}, {"offset": "p"}):
        fit = glm("y ~ k + g", data, **{name: data[c] for name, c in options.items()})
        row = run(kind, data, "metrics", "y ~ k + g", **options).iloc[0]
        close([row.loglik, row.aic, row.bic], [fit.llf, fit.aic, fit.bic_llf])
        close(row.mcfadden, fit.pseudo_rsquared("mcf"), 1e-6)
        close(row.nagelkerke * -np.expm1(fit.llnull / 150), fit.pseudo_rsquared("cs"), 1e-6)
        close(row.tjur, fit.fittedvalues.groupby(data.y).mean().diff()[1])


def test_certainties(kind):
    data = simulate(50)
    right = pd.concat([data, data[:2].assign(y=[0, 1], p=[0.0, 1.0])])
    close(
        run(kind, right, "metrics", "y", "p").calibration_slope,
        data.logdx.metrics("y", "p").calibration_slope,
    )
    wrong = right.assign(y=1 - right.y, w=3.0)
    for options in ({}, {"sampling_weights": "w"}):
        with pytest.warns(dfdx.DfdxWarning, match="'p' called 2 outcomes impossible"):
            row = run(kind, wrong, "metrics", "y", "p", **options).iloc[0]
        close([row.log_loss, row.calibration_slope, row.n_impossible], [np.inf, np.nan, 2])
        close(row.brier, metrics.brier_score_loss(wrong.y, wrong.p))


def test_at_scores_of_0_and_1_the_curve_is_the_event_rate():
    data = simulate(400)
    ends = pd.DataFrame({"p": [0.0] * 60 + [1.0] * 5, "y": [1] * 15 + [0] * 45 + [1] * 5})
    gaps = np.r_[abs(spline_fit(data.y, data.p).fittedvalues - data.p), [0.25] * 60, [0] * 5]
    with quietly():
        row = pd.concat([data, ends]).logdx.metrics("y", "p").iloc[0]
    close([row.ici, row.e90], [gaps.mean(), np.quantile(gaps, 0.9)])


def test_too_few_events_for_a_spline_get_the_line():
    data = simulate(150, intercept=-3.5)
    assert 2 < data.y.sum() < 10
    gaps = abs(glm("y ~ logit(p)", data).fittedvalues - data.p)
    close(data.logdx.metrics("y", "p").ici, gaps.mean())


def test_counts_mean_the_expanded_rows(kind):
    data = simulate(150).assign(f=lambda d: d.k + 1)
    expanded = run(kind, data.loc[data.index.repeat(data.f)], "metrics", "y", "p")
    same_table(run(kind, data, "metrics", "y", "p", freq="f"), expanded)


@pytest.mark.parametrize("intercept", [-5, -0.5, 3.5])
def test_intervals_cover_where_an_outcome_is_rare(intercept):
    data = simulate(100_000, intercept=intercept).assign(run=lambda d: d.index % 500)
    table, brier = data.logdx.metrics("y", "p", by="run"), (data.p * (1 - data.p)).mean()
    assert 0.92 < ((table.oe_ratio_low < 1) & (table.oe_ratio_high > 1)).mean() < 0.99
    assert 0.92 < ((table.brier_low < brier) & (table.brier_high > brier)).mean() < 0.995


@pytest.mark.slow
def test_intervals_hold_their_level_with_30_clusters_or_weights():
    from benchmarks import designs

    for frame, options in [
        (designs.clustered(30, 0.4, 1500), {"cluster": "id"}),
        (designs.sampled("both", 0.05, 600), {"sampling_weights": "w"}),
    ]:
        assert all(
            0.02 < m < 0.07 for m in designs.score_misses(frame, by="run", **options).values()
        )


def test_sampling_weights(kind):
    data = simulate(400).assign(w=lambda d: 1 + d.k + 3 * (1 - d.y))
    row = run(kind, data, "metrics", "y", "p", sampling_weights="w").iloc[0]
    close(row.auc, metrics.roc_auc_score(data.y, data.p, sample_weight=data.w))
    close(row.brier, metrics.brier_score_loss(data.y, data.p, sample_weight=data.w))
    close(row.calibration_slope, glm("y ~ logit(p)", data, freq_weights=data.w).params.iloc[1])


@pytest.mark.parametrize("survey", [False, True])
def test_weighted_standard_errors_match_the_spread_of_estimates(survey):
    data = simulate(600_000, intercept=-2.5).assign(run=lambda d: d.index % 300)
    data["w"] = 1.0 + 3 * data.k if survey else np.where(data.y == 1, 1.0, 10.0)
    kept = data[np.random.default_rng(5).random(len(data)) < 1 / data.w]
    table = kept.logdx.metrics("y", "p", sampling_weights="w", by="run")
    for name in ("auc", "calibration_intercept", "calibration_slope"):
        assert 0.85 < table[f"{name}_se"].mean() / table[name].std() < 1.15


def test_the_calibration_line_is_the_same_by_the_careful_route(monkeypatch):
    def unsettled(*arguments):
        state, settled = climb(*arguments)
        return state, np.zeros_like(settled)

    data, names = simulate(600), ["calibration_slope", "calibration_slope_se", "ici"]
    expected = data.logdx.metrics("y", "p", by="h")[names]
    monkeypatch.setattr("dfdx.core.recalibration.climb", unsettled)
    close(data.logdx.metrics("y", "p", by="h")[names], expected, 1e-5)
