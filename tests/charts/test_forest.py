import numpy as np
import pytest

from dfdx.charts.forest import with_interval
from tests.charts.test_charts import HOSTILE, drawn, records
from tests.helpers import simulate

CURVE, CROSSED, ODDS = "part of a curve", "part of an interaction", "odds, not a ratio"


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("x * h + k", {"x": CROSSED, "h = v": CROSSED, "k": None, "x × (h = v)": None}),
        (
            "rcs(x, 3) + log(p)",
            {"rcs(x, 3), column 1": CURVE, "rcs(x, 3), column 2": CURVE, "log(p)": None},
        ),
        ("x + I(x ** 2) + k + I(k > 2)", {"x": CURVE, "x ** 2": CURVE, "k": None, "k > 2": None}),
        ("center(x) + k + I(x * k)", {"center(x)": CROSSED, "k": CROSSED, "x * k": None}),
        ("C(h, ref='v') + size", {"h = u": None, "size = <=20": None, "size = a:[b]": None}),
        ("0 + h + x", {"h = u": ODDS, "h = v": ODDS, "x": None}),
        ("C(h, contr.sum)", {"h, contrast S.u": None}),
        (
            "`waist (cm)` + `hip(cm)` + `a:b` + k",
            dict.fromkeys(["waist (cm)", "hip(cm)", "a × b", "k"]),
        ),
        (
            "log(`hip(cm)`) * h",
            {"log(`hip(cm)`)": CROSSED, "h = v": CROSSED, "log(`hip(cm)`) × (h = v)": None},
        ),
    ],
)
def test_only_what_can_be_read_alone_is_drawn(terms, expected):
    data = simulate(400).assign(size=lambda d: d.g.map({"a": "0", "b": "<=20", "c": "a:[b]"}))
    data = data.assign(**{"waist (cm)": data.x, "hip(cm)": data.p, "a:b": data.index % 7})
    chart = data.logdx.coefficients(f"y ~ {terms}").logdx.plot()
    rows, (texts, marks) = records(chart), drawn(chart)
    reasons = [cell if cell in (CURVE, CROSSED, ODDS) else None for cell in rows.cell0]
    assert reasons == list(expected.values())
    assert marks.get("symbol", 0) == reasons.count(None)
    assert set(expected) <= set(texts)
    assert any("effects()" in text for text in texts) == any(reasons)


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ((1.7, 1.486, 1.94), "1.70 (1.49 to 1.94)"),
        ((1.00031, 1.00012, 1.0005), "1.00031 (1.00012 to 1.00050)"),
        ((18.71, 1.84, 2577.6), "18.7 (1.84 to 2,578)"),
        ((0, 0, 0.0342), "0 (0 to 0.034)"),
        ((np.inf, np.nan, np.nan), "∞"),
    ],
)
def test_numbers_have_the_digits_that_matter(numbers, words):
    assert with_interval(*numbers) == words


@pytest.mark.parametrize("curve", [False, True])
def test_users_text_stays_text_in_effects(curve, tmp_path):
    data = simulate(300).replace({"a": HOSTILE}).rename(columns={"g": "<b>", "x": "</script>"})
    chart = data.logdx.effects("y ~ `</script>` * `<b>`", curve=curve).logdx.plot()
    texts, marks = drawn(chart)
    assert any("<b>x" in text for text in texts)
    assert marks["line" if curve else "symbol"] == (3 if curve else 18)
    chart.save(tmp_path / "chart.html")
    page = (tmp_path / "chart.html").read_text(encoding="utf-8")
    assert page.count("</script>") == page.count("<script")
    assert "<!--" not in page


def test_many_levels_are_cut_to_the_strongest_with_their_reference():
    data = simulate(4000).assign(w=lambda d: d.index % 80)
    rows = records(data.logdx.effects("y ~ x + C(w)").logdx.plot())
    assert list(rows.status.value_counts()) == [60, 2]
