"""The report's tables and its text for a paper."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score

from dfdx.reporting.wording import figures, interval, shown
from tests.helpers import make, quietly, simulate


def section(report, title):
    return report.markdown.partition(f"## {title}\n")[2].partition("\n## ")[0]


def cells(text):
    rows = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("| ")]
    return pd.DataFrame(
        [[c.strip() for c in row] for row in rows[1:]], columns=[c.strip() for c in rows[0]]
    )


def test_the_results_give_odds_ratios():
    data = simulate(2000)
    fit = smf.logit("y ~ x + h", data).fit(disp=0)
    ratio, (low, high) = np.exp(fit.params["h[T.v]"]), np.exp(fit.conf_int().loc["h[T.v]"])
    text = data.logdx.report("y ~ x + h", columns=[]).text
    assert f"for h, {ratio:.2f} ({low:.2f} to {high:.2f}) at v versus u" in text
    assert f"{np.exp(fit.params.x * np.diff(data.x.quantile([0.25, 0.75])))[0]:.2f} (" in text


def test_a_reader_can_rebuild_the_model():
    data = simulate(2000)
    model = data.logdx.fit("y ~ rcs(x, 3) * h + log1p(k)")
    report = model.report(columns=[])
    own = section(report, "Coefficients")
    told = cells(own).Coefficient.str.replace("−", "-").astype(float)
    np.testing.assert_allclose(told, model.coefficients().estimate, rtol=1e-3)
    assert all(shown(knot) in own for knot in np.quantile(data.x, [0.1, 0.5, 0.9]).tolist())
    assert list(cells(section(report, "Tests of terms")).Term) == ["x", "h", "k", "x × h"]
    assert "the logarithm of 1 plus k" in report.text
    assert re.search(r"against a straight line gave p . [\d.]+ for x", report.text)


@pytest.mark.parametrize("scale", [1, 0.01])
def test_the_decisions_are_at_round_thresholds_and_the_range_is_true(scale):
    data = simulate(40_000).assign(p=lambda d: d.p * scale)
    data["y"] = np.random.default_rng(0).random(len(data)) < data.p
    own = section(data[["y", "p"]].logdx.report("y", "p"), "Decisions")
    thresholds = cells(own).Threshold.str.rstrip("%")
    assert thresholds.nunique() == 5
    assert thresholds.str.replace(".", "").str.strip("0").str.len().max() <= 2
    for end in re.search(r"from ([\d.]+)% to ([\d.]+)%", own).groups():
        threshold = float(end) / 100
        benefit = data.y - ~data.y * threshold / (1 - threshold)
        assert benefit[data.p >= threshold].sum() > max(benefit.sum(), 0)


@pytest.mark.parametrize("written", [int, "2024-0{}".format, lambda k: pd.Timestamp(2024, k, 1)])
def test_periods_get_their_stability(kind, written):
    data = simulate(3000).assign(month=lambda d: (d.k + 1).map(written))
    report = make(kind, data).logdx.report("y", "p", on=["month", "g"], columns=[])
    told = cells(section(report, "Stability over month"))
    wanted = [f"{roc_auc_score(own.y, own.p):.2f}" for _, own in data.groupby("month")]
    assert list(told.AUC) == wanted
    assert "Stability over g" not in report.markdown
    assert "shown at its mean" not in report.markdown
    assert "shown at its mean" in data.logdx.report("y", "p", on="x", columns=[]).markdown


def test_a_few_models_stand_side_by_side():
    data = simulate(2000).assign(q=lambda d: d.p / 2)
    table = cells(section(data.logdx.report("y", ["p", "q"], columns=[]), "Performance"))
    gini = table.set_index("Measure").loc["Gini coefficient"]
    assert gini.to_dict() == dict.fromkeys(
        ["model = p", "model = q"], f"{2 * roc_auc_score(data.y, data.p) - 1:.2f}"
    )


@pytest.mark.parametrize(
    ("value", "text"),
    [(14409.372500000001, "14409"), (1990.25, "1990.2"), (100.0, "100"), (-0.125, "−0.125")],
)
def test_a_value_is_rounded(value, text):
    assert shown(value) == text


def test_limits_have_the_decimals_of_their_estimate():
    row = {"b": 0.153, "b_low": 0.09701, "b_high": 0.2322}
    assert interval(row, "b", figures) == "0.153 (0.097 to 0.232)"


def test_complete_separation_gets_no_measures_of_fit():
    data = simulate(200).assign(z=lambda d: d.y)
    with quietly():
        report = data.logdx.report("y ~ x + z")
    assert report.findings.column[0] == "z"
    assert not re.search("## (Performance|Calibration|Decisions|Influence)|AUC", report.markdown)


def test_a_spline_of_a_function_is_named_as_such():
    text = simulate(500).assign(z=lambda d: np.exp(d.x)).logdx.report("y ~ rcs(log(z), 4)").text
    assert "a restricted cubic spline of the logarithm of z with 4 knots" in text


def test_a_factor_of_many_levels_gets_the_range_of_its_odds_ratios():
    data = simulate(2000)
    ratios = np.exp(smf.logit("y ~ C(k) + h", data).fit(disp=0).params.filter(like="C(k)"))
    text = data.logdx.report("y ~ C(k) + h", columns=[]).text
    assert re.search(rf"for k, from {ratios.min():.2f} [^;]* to {ratios.max():.2f} ", text)
