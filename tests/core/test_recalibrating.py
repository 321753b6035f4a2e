"""Recalibration is a fit: from a classifier's scores to a saved model that corrects new ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier

import dfdx
from tests.helpers import close, expit, make, quietly, read, simulate


def test_a_saved_model_corrects_a_random_forest(kind, tmp_path):
    data = simulate(41_000)
    forest = RandomForestClassifier(20, random_state=0).fit(data[["x", "k"]][:1000], data.y[:1000])
    data["score"] = forest.predict_proba(data[["x", "k"]])[:, 1]
    seen, new = data[1000:21_000], data[21_000:]
    assert {0, 1} <= {*seen.score} & {*new.score}
    make(kind, seen).logdx.fit("y ~ rcs(logit(score), 4)").save(tmp_path / "fix.json")
    scored = read(dfdx.load(tmp_path / "fix.json").predict(make(kind, new[["y", "score"]])))
    with quietly():
        before, after = scored.logdx.metrics("y", ["score", "dx_fitted"]).itertuples()
    assert before.n_impossible > 0 == after.n_impossible
    assert after.ici < 0.02 < 0.1 < before.ici
    assert after.calibration_slope_low < 1 < after.calibration_slope_high
    assert after.brier < before.brier
    close(after.auc, before.auc, 0.01)


@given(st.integers(0, 99), st.floats(-2, 2), st.floats(0.2, 4), st.sampled_from([1, 15]))
def test_a_fitted_line_leaves_an_intercept_of_0_and_a_slope_of_1(seed, shift, scale, digits):
    data = simulate(300, seed)
    data["p"] = np.round(expit(shift + scale * logit(data.p)), digits)
    row = data.logdx.fit("y ~ logit(p)").predict(data).logdx.metrics("y", "dx_fitted").iloc[0]
    close(row[["calibration_intercept", "joint_intercept", "calibration_slope"]], [0, 0, 1], 1e-7)


def test_scores_that_all_but_separate_get_a_line_for_their_curve():
    rng = np.random.default_rng(1)
    p = rng.random(30_000)
    y = p + 1e-3 * rng.normal(size=len(p)) > 0.5
    row = make("pandas", {"y": y, "p": p}).logdx.metrics("y", "p").iloc[0]
    line = expit(np.clip(row.joint_intercept + row.calibration_slope * logit(p), -700, 700))
    close([(y - line).sum(), (y - line) @ logit(p), row.ici], [0, 0, abs(line - p).mean()], 1e-6)
