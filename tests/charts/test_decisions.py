import pytest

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
    assert texts.count("withheld") == table.p_value.isna().sum() > 0


def test_a_decision_curve_finds_groups_that_were_moved():
    table = simulate(600).logdx.thresholds("y", "p", by="g")
    rows = records(table[[*table.columns[1:], "g"]].logdx.plot())
    assert list(rows.group) == [f"g = {g}" for g in table.g]
    close(rows.net_benefit, table.net_benefit)
