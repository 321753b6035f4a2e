import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

from tests.helpers import close, run, simulate
from tests.oracles import glm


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
    close(row.filter(regex="^calibration"), expected)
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
    row = run(kind, right.assign(y=1 - right.y), "metrics", "y", "p").iloc[0]
    close([row.log_loss, row.calibration_slope], [np.inf, np.nan])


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
