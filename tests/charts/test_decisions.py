import pytest
from sklearn.metrics import roc_auc_score

import dfdx
from tests.charts.test_charts import drawn, records
from tests.helpers import close, simulate

BOTH = ["y", ["p", "q"]]


@pytest.mark.parametrize(
    ("verb", "arguments", "options", "plot", "marks", "words"),
    [
        ("thresholds", BOTH, {"by": "h"}, None, {"line": 6}, "Decision curve"),
        ("thresholds", ["y", "q"], {}, None, {"line": 2}, "Threshold probability (log scale)"),
        ("thresholds", ["y", "p"], {}, "rates", {"line": 4, "area": 4}, "Specificity"),
        ("thresholds", ["y", "k"], {"ranks_only": True}, None, {"symbol": 19}, "Threshold"),
        (
            "thresholds",
            ["y ~ x"],
            {},
            "precision_recall",
            {"line": 1, "area": 1},
            "Precision (PPV)",
        ),
        ("drift", ["y", "p"], {"over": "k", "columns": "g"}, None, {"symbol": 25}, "PSI of g"),
        ("drift", [None, "p"], {"over": "k"}, None, {"symbol": 5, "line": 1}, "Drift by k"),
        (
            "drift",
            BOTH,
            {"over": "g", "by": "h", "baseline": "b"},
            None,
            {"line": None, "symbol": 48},
            "h = v: AUC",
        ),
        ("vif", ["y ~ x + g"], {"by": "h"}, None, {"symbol": 4}, "Collinearity"),
        ("compare", BOTH, {"by": "h"}, None, {"symbol": 6}, "Difference from p"),
        ("compare", BOTH, {"ranks_only": True}, None, {"symbol": 1}, "AUC (higher is better)"),
        ("compare", ["y ~ 1", "y ~ x"], {}, None, {"symbol": 2}, "0.0 (p < 0.001)"),
    ],
)
def test_each_chart_draws_its_marks(verb, arguments, options, plot, marks, words):
    table = getattr(dfdx, verb)(simulate(600).assign(q=lambda d: d.p**8), *arguments, **options)
    texts, found = drawn(table.logdx.plot(plot))
    assert {name: found.get(name) for name in marks} == marks
    assert words in texts
    assert not drawn(table[:0].logdx.plot(plot))[1].get("symbol")


def test_a_test_of_fit_is_a_point_or_is_called_withheld():
    table = simulate(600).logdx.gof("y ~ x")
    texts, marks = drawn(table.logdx.plot())
    assert marks["symbol"] == table.p_value.count() > 0
    assert "Hosmer-Lemeshow" in texts
    assert texts.count("withheld") == table.p_value.isna().sum() > 0


def test_a_decision_curve_finds_groups_that_were_moved():
    table = simulate(600).logdx.thresholds("y", "p", by="g")
    rows = records(table[[*table.columns[1:], "g"]].logdx.plot())
    assert list(rows.group) == [f"g = {g}" for g in table.g]
    close(rows.net_benefit, table.net_benefit)


def test_the_cost_chart_rings_the_cheapest_threshold_of_each_group():
    data = simulate(900)
    table = data.logdx.thresholds("y", "p", by="h", costs={"fp": 1, "fn": 3})
    cheapest = table.loc[table.groupby("h").cost.idxmin(), "threshold"]
    chart = table.logdx.plot("cost")
    assert list(records(chart).cheapest.dropna()) == [f"{each:g}" for each in cheapest]
    assert drawn(chart)[1]["symbol"] == 2
    assert not drawn(table[:0].logdx.plot("cost"))[1].get("symbol")
    with pytest.raises(dfdx.DfdxError, match="give thresholds costs="):
        data.logdx.thresholds("y", "p").logdx.plot("cost")


def test_the_gains_chart_has_the_share_of_events_among_the_riskiest():
    data = simulate(600)
    chart = data.logdx.thresholds("y", "p", at=[0.3, 0.5]).logdx.plot("gains")
    expected = [[(data.p >= t).mean(), (data.p[data.y == 1] >= t).mean()] for t in (0.3, 0.5)]
    close(records(chart)[["alert_rate", "sensitivity"]], expected)
    assert "Cumulative gains" in drawn(chart)[0]


def test_a_whole_roc_curve_states_its_area():
    data = simulate(600).assign(q=lambda d: d.k / 10)
    table = data.logdx.roc("y", ["p", "q"], by="h")
    areas = [roc_auc_score(rows.y, rows[p]) for _, rows in data.groupby("h") for p in "pq"]
    stated = [text for text in drawn(table.logdx.plot())[0] if text.startswith("AUC")]
    assert stated == [f"AUC {area:.3f}" for area in areas]
    assert records(table[table.fpr < 0.5].logdx.plot()).area.isna().all()
