import numpy as np
import pandas as pd
from scipy.special import logit
from statsmodels.stats.proportion import proportion_confint

from tests.helpers import close, expit, run, simulate
from tests.oracles import natural_spline, spline_fit


def test_the_reliability_band_holds_a_right_model_and_not_a_wrong_one():
    data = simulate(60_000).assign(run=lambda d: d.index % 40, q=lambda d: expit(logit(d.p) + 0.7))
    steps = data.logdx.reliability("y", ["p", "q"], by="run")
    outside = ~steps.calibrated.between(steps.band_low, steps.band_high)
    share = (outside * steps.n).groupby(steps.model).sum() / len(data)
    assert 0.002 < share["p"] < 0.07
    assert share["q"] > 0.7


def test_the_smooth_curve_and_its_interval_match_statsmodels(kind):
    data = simulate(800).assign(p=lambda d: d.p**1.4)
    slices, fit = (
        run(kind, data, "reliability", "y", "p", smooth=True, level=0.9),
        spline_fit(data.y, data.p),
    )
    theirs = fit.get_prediction(natural_spline(slices.expected_rate, fit.knots)).summary_frame(0.1)
    close(slices[["calibrated", "conf_low", "conf_high"]], theirs.drop(columns="mean_se"), 1e-6)
    counts = data.groupby(np.searchsorted(slices.upper, data.p)).y.agg(["size", "sum"])
    close(slices[["n", "observed"]], counts)
    assert (slices.upper - slices.lower).max() < 0.01


def test_scores_of_0_and_1_are_slices_of_their_own():
    ends = pd.DataFrame({"p": [0.0] * 40 + [1.0] * 5, "y": [1] * 4 + [0] * 36 + [1] * 5})
    slices = pd.concat([simulate(300), ends]).logdx.reliability("y", "p", smooth=True).iloc[[0, -1]]
    close(slices[["n", "calibrated"]], [[40, 0.1], [5, 1]])
    close(slices[["conf_low", "conf_high"]].T, proportion_confint([4, 5], [40, 5], method="wilson"))
