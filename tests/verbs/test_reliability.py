from scipy.special import logit

from tests.helpers import expit, simulate


def test_the_reliability_band_holds_a_right_model_and_not_a_wrong_one():
    data = simulate(60_000).assign(run=lambda d: d.index % 40, q=lambda d: expit(logit(d.p) + 0.7))
    steps = data.logdx.reliability("y", ["p", "q"], by="run")
    outside = ~steps.calibrated.between(steps.band_low, steps.band_high)
    share = (outside * steps.n).groupby(steps.model).sum() / len(data)
    assert 0.002 < share["p"] < 0.07
    assert share["q"] > 0.7
