import re
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pandas as pd
import pytest
import vl_convert
from scipy.spatial import KDTree

import dfdx
from tests.helpers import close, make, quietly, simulate

F = "y ~ k + g"
HOSTILE = '</script><b>x "q" \\ <!--'


def records(chart):
    (rows,) = chart.to_dict()["datasets"].values()
    return pd.DataFrame(rows)


def drawn(chart):
    """The chart's texts, and how many marks it has of each type."""
    root = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    marks = {}
    for group in root.iter():
        if found := re.match(r"mark-(\w+) role-mark", group.get("class", "")):
            marks[found[1]] = marks.get(found[1], 0) + len(group)
    return [text for text in root.itertext() if text], marks


@pytest.mark.parametrize(
    ("verb", "arguments", "options", "plot", "points", "words"),
    [
        ("binned", ["y", "p"], {"bins": 12}, {}, 12, "Observed minus expected event rate"),
        ("binned", [F], {"bins": 4}, {"kind": "calibration"}, 4, "Mean predicted probability"),
        ("binned", ["y", ["p", "q"]], {"bins": 9, "by": "h"}, {}, 36, "h = u"),
        ("binned", ["y", "p"], {"on": "g"}, {"kind": "calibration"}, 3, "Calibration by g"),
        ("binned", ["y", ["p", "q"]], {"on": "x"}, {"kind": "calibration"}, 48, "q"),
        ("binned", ["y", "p"], {"on": "day"}, {}, 5, "day"),
        ("binned", ["y", "p"], {"on": "wait"}, {}, 5, "wait (days)"),
        ("patterns", [F], {}, {}, 60, "Change in deviance (ΔD)"),
        ("patterns", [F], {"by": "h"}, {"x": "leverage"}, 120, "h = v"),
        ("patterns", [F], {}, {"kind": "delta_beta"}, 15, "Fitted probability"),
        ("patterns", [F], {}, {"kind": "bubble"}, 15, "Δβ"),
        ("augment", [F], {"prefix": "my_"}, {"kind": "leverage"}, 600, "Leverage (h) by row"),
        ("augment", [F], {"prefix": ""}, {"kind": "leverage"}, 600, "Leverage (h)"),
        ("coefficients", [F], {"by": "h"}, {}, 6, "g = b"),
        ("coefficients", ["y ~ x + I(x > 9)"], {}, {}, 1, "aliased"),
        ("coefficients", ["y ~ I(k / 100) + I(x * 100)"], {}, {}, 2, "Odds ratios"),
        ("coefficients", ["y ~ I(x * 100)"], {}, {}, 1, "Odds ratio (log scale)"),
        ("effects", [F], {"by": "h"}, {}, 12, "1 (reference)"),
        ("effects", ["y ~ g * h"], {}, {"kind": "probability"}, 12, "g, when h = v"),
        ("effects", ["y ~ ns(x, 2) * h + day"], {"curve": True}, {}, 17, "h = v"),
        ("effects", ["y ~ x + g"], {"curve": True, "by": "h"}, {"kind": "probability"}, 6, "x"),
        ("anova", ["y ~ ns(x, 2) * g"], {"by": "h"}, {}, 6, "ns(x, 2) × g"),
        ("dfbeta", [F], {}, {}, 60, "Intercept"),
        ("sensitivity", [F], {"patterns": [0, 1]}, {}, 12, "Without all of them"),
        ("scan", ["y", "p"], {"columns": ["x", "g"], "pairs": True}, {}, 3, "x × g"),
        ("roc", ["y", ["p", "q"]], {}, {}, 0, "ROC curve"),
        ("reliability", ["y ~ g"], {}, {}, 3, "Reliability curve"),
    ],
)
def test_every_chart_draws_its_points(verb, arguments, options, plot, points, words):
    data = simulate(600).assign(q=lambda d: d.p / 2, wait=lambda d: pd.to_timedelta(d.k, "D"))
    data["day"] = pd.Timestamp("2024-01-01") + data.wait
    table = getattr(dfdx, verb)(data, *arguments, **options)
    texts, marks = drawn(table.logdx.plot(**plot))
    assert marks.get("symbol", 0) == points
    assert verb in ("patterns", "augment") or marks.keys() & {"rule", "rect", "line"}
    assert words in texts
    assert not drawn(table[:0].logdx.plot(**plot))[1].get("symbol")


def test_all_kinds_of_frame_give_one_chart(kind):
    data = simulate(200)
    chart = make(kind, data).logdx.patterns(F, by="h").logdx.plot()
    pd.testing.assert_frame_equal(
        records(chart), records(data.logdx.patterns(F, by="h").logdx.plot())
    )


def test_a_bin_is_drawn_at_its_mean_even_when_impossible():
    data = pd.DataFrame({"p": [0.0] + [0.01] * 100, "y": [1] + [0] * 100})
    chart = data.logdx.binned("y", "p", bins=[-1, 0, 0.1]).logdx.plot()
    close(records(chart).expected_rate, [0, 0.01])
    assert list(records(chart).status) == ["Outside the band", "Inside the band"]
    assert drawn(chart)[1]["symbol"] == 2


def test_separation_is_shown_and_said():
    data = simulate(200).assign(z=lambda d: (d.y == 1) & (d.k == 0))
    with quietly():
        model = data.logdx.fit("y ~ x + z")
    texts, marks = drawn(model.coefficients().logdx.plot())
    assert ("∞ (separated)" in texts, marks["symbol"]) == (True, 2)
    assert f"Not shown: {data.z.sum()} covariate" in " ".join(
        drawn(model.patterns().logdx.plot())[0]
    )


def test_each_panel_marks_its_own_rule_and_names_its_highest_point():
    table = simulate(400, intercept=-2).logdx.patterns("y ~ x")
    rows = records(table.logdx.plot()).sort_values("pattern")
    assert (table.poor_fit & ~table.high_leverage).any()
    close(rows.delta_chisq_status == "Beyond it", table.delta_chisq > 4)
    close(rows.leverage_status == "Beyond it", table.high_leverage)
    assert str(table.delta_beta.idxmax()) in drawn(table.logdx.plot("delta_beta"))[0]


def test_the_leverage_axis_ends_by_1_and_thinning_is_said():
    table = simulate(300).logdx.patterns("y ~ g + h")
    assert table.leverage_cutoff[0] > 1
    assert "rule" not in drawn(table.logdx.plot("leverage"))[1]
    title = simulate(6000).logdx.patterns("y ~ x").logdx.plot().title
    assert "Of 6,000 points" in " ".join(title.subtitle)


def test_scan_is_drawn_by_size_and_role():
    table = simulate(3000).assign(z=lambda d: 1 - d.y).drop(columns="p").logdx.scan("y ~ k")
    rows = records(table.logdx.plot())
    close(rows["size"], 100 * table.gain.dropna())
    assert list(rows.status[:2]) == ["Leak", "Misfit"]


def test_a_usual_cutoff_is_drawn_only_if_it_was_used():
    data = simulate(300)
    for cutoffs, lines in [(None, 1), ({"delta_chisq": 2}, 0)]:
        chart = data.logdx.patterns("y ~ x", cutoffs=cutoffs).logdx.plot("delta_chisq")
        assert drawn(chart)[1].get("rule", 0) == lines


@pytest.mark.parametrize("rows", [5_001, 300_000])
def test_thinning_keeps_the_picture_and_its_extremes(rows):
    table, settings = simulate(rows).logdx.patterns("y ~ x + k + g"), repr(alt.data_transformers)
    kept = records(table.logdx.plot())
    assert len(kept) <= 5000
    assert repr(alt.data_transformers) == settings
    for name in ("delta_chisq", "delta_deviance", "delta_beta", "leverage"):
        assert (kept[name].min(), kept[name].max()) == (table[name].min(), table[name].max())
        # Every point has a kept one within a mark's width: 2% of either axis.
        scale = np.ptp(table[["fitted", name]].to_numpy(), axis=0)
        tree = KDTree(kept[["fitted", name]] / scale)
        assert tree.query(table[["fitted", name]] / scale, p=np.inf)[0].max() < 0.02


def test_many_terms_are_cut_to_the_strongest():
    data = simulate(9000).assign(w=lambda d: d.index % 80)
    chart = data.logdx.coefficients("y ~ x + C(w)").logdx.plot()
    assert (len(records(chart)), records(chart).term[0]) == (60, "x")
    assert "60 strongest of 80" in chart.title.subtitle[0]


@pytest.mark.parametrize("name", ["a.b", "x[0]", "a:b", "image", HOSTILE])
def test_users_text_stays_text(name, tmp_path):
    data = simulate(300).replace({"a": HOSTILE}).rename(columns={"g": name})
    for chart, label in [
        (data.logdx.binned("y", "p", on=name).logdx.plot(), HOSTILE),
        (data.logdx.binned("y", "p", by=name, bins=1).logdx.plot().properties(columns=1), name[:9]),
    ]:
        texts, marks = drawn(chart)
        assert marks["symbol"] == 3
        assert any(label in text for text in texts)
        chart.save(tmp_path / "chart.html")
        page = (tmp_path / "chart.html").read_text(encoding="utf-8")
        assert page.count("</script>") == page.count("<script")
        assert "<!--" not in page


@pytest.mark.parametrize(
    ("on", "kind", "by"), [("x", "residual", None), ("day", "calibration", "h")]
)
def test_the_bin_of_missing_values_is_off_the_axis(on, kind, by):
    data = simulate(300).assign(day=lambda d: pd.to_datetime(d.index % 9, unit="D"))
    data[on] = data[on].where(data.k > 0)
    chart = data.logdx.binned("y", "p", on=on, by=by).logdx.plot(kind)

    def items(node, mark, width=None):
        if node.get("role") == "mark" and node["marktype"] == mark:
            yield from (item["x"] / width for item in node["items"])
        for child in node.get("items", []):
            yield from items(child, mark, node.get("width") or width)

    scene = vl_convert.vegalite_to_scenegraph(chart.to_dict())["scenegraph"]
    places = np.array(list(items(scene, "symbol")))
    assert len(places) == len(records(chart))
    assert (places > 1.05).sum() == (places > 1).sum() == (2 if by else 1)
    assert drawn(chart)[0].count("missing") == (2 if by else 1)
