import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit

import dfdx
from dfdx.core import fitted
from tests.helpers import expit, make, quietly, read, same_table, simulate

F = "y ~ x + k + g"


def distorted(change, rows=20_000):
    return simulate(rows)[["y", "p"]].assign(p=lambda d: expit(change(logit(d.p))))


def test_one_fit_gives_the_verbs_own_tables(kind, monkeypatch):
    frame, fits, fit_groups = make(kind, simulate(500)), [], fitted.fit_groups
    monkeypatch.setattr(fitted, "fit_groups", lambda *a: fits.append(a) or fit_groups(*a))
    report = frame.logdx.report(F)
    assert len(fits) == 1
    assert len(report.tables) == 9
    for verb, table in report.tables.items():
        assert isinstance(table, pd.DataFrame if kind == "pandas" else pl.DataFrame)
        same_table(read(table), read(getattr(dfdx, verb)(frame, F)))


@pytest.mark.parametrize("leverage", ["pattern", "subject"])
def test_the_text_gives_the_tables_figures(leverage):
    report = simulate(500).logdx.report(
        "y ~ x + g", leverage=leverage, cutoffs={"delta_beta": 0.05}
    )
    table, bins = report.tables["patterns"], report.tables["binned"]
    for words in [
        f"The AUC was {report.tables['metrics'].auc[0]:.2f}",
        f"{bins.outside.sum()} of 22 bins fell outside the 95% band",
        "where chance would put up to 1.1",
        f"{table.flagged.sum()} were flagged: {table.poor_fit.sum()} for poor fit, "
        f"{table.influential.sum()} for influence and {table.high_leverage.sum()} for high",
        "exceeded 0.05, and",
        "exceeded 0.024",
    ]:
        assert words in report.text


def test_the_number_flagged_by_chance_is_what_a_right_model_gives():
    report = simulate(30_000).logdx.report(F, columns=[])
    chance = int(report.text.split("would give about ")[1].split()[0].replace(",", ""))
    assert abs(report.tables["patterns"].flagged.sum() - chance) < 3 * np.sqrt(chance)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda e: 0.6 * e - 0.15, "overpredicts at low risk, underpredicts at high risk"),
        (lambda e: 1.6 * e + 0.2, "underpredicts at low risk, overpredicts at high risk"),
        (lambda e: e + 0.4, "overpredicts overall"),
        (lambda e: e - 0.2 * ((e + 0.35) ** 2 - 0.7), "underpredicts at both low and high risk"),
    ],
)
def test_names_the_direction_of_a_trend(change, words):
    report = distorted(change).logdx.report("y", "p")
    assert repr(report).startswith(f"[problem] The model {words}")
    assert words in report.text


def test_tells_a_significant_misfit_from_one_that_matters():
    small = distorted(lambda e: e + 0.04, 400_000).logdx.report("y", "p")
    assert small.tables["gof"].p_value[0] < 0.001
    assert "[problem]" not in repr(small)
    assert "significant but small" in small.html
    assert "large enough to matter" in distorted(lambda e: e + 0.4).logdx.report("y", "p").html


def test_never_calls_a_model_correct():
    exact = pd.DataFrame({"p": np.arange(1, 10) / 10, "y": np.arange(1, 10) * 10, "n": 100})
    report = exact.logdx.report("y", "p", trials="n")
    assert "found no clear misfit" in repr(report)
    for claim in ("correct", "fits well", "good fit"):
        assert claim not in report.text + repr(report)


def test_problems_come_first():
    data = simulate(300).assign(
        z=lambda d: (d.y == 1) & (d.k == 0), x=lambda d: d.x.where(d.index > 2)
    )
    with quietly():
        report = data.logdx.report("y ~ x + z + I(2 * x)", columns=[])
    assert repr(report).startswith("[problem] Some coefficients have no finite estimate")
    for words in ("no finite estimate for z", "no estimate for I(2 * x)", "left out 3 of 300 rows"):
        assert words in report.text
    assert "ranks backwards" in repr(
        simulate(500).assign(p=lambda d: 1 - d.p).logdx.report("y", "p")
    )
    assert "Only one outcome" in repr(simulate(50).assign(y=0).logdx.report("y", "p"))


def test_groups_and_models_each_get_their_findings():
    data = simulate(4000).assign(q=lambda d: d.p.where(d.h == "u", d.p / 2), w=2.0)
    report = data.logdx.report("y", ["p", "q"], by="h", sampling_weights="w", columns=[])
    sections = repr(report).split("h = ")[1:]
    assert ["[problem]" in section for section in sections] == [False, False, False, True]
    assert "For h = v, model = q:" in report.text


def test_refusals():
    with pytest.raises(dfdx.DfdxError, match="200 groups"):
        simulate(200).logdx.report("y", "p", by="x")
    with pytest.raises(dfdx.DfdxError, match="no complete rows"):
        simulate(0).logdx.report("y", "p")


def test_shows_in_a_notebook():
    shown = simulate(100).logdx.report("y", "p", title='"><b>')._repr_html_()
    assert shown.startswith("<iframe sandbox")
    assert shown.count("<") == 2


def test_opens_offline_in_a_browser(tmp_path):
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser_path:
        pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    name, label = "<img src=x onerror=alert(1)>", "</script><b>x"
    data = simulate(900).replace({"a": label, "v": "</svg><i>"}).rename(columns={"h": name})
    data.logdx.report(f"y ~ x + 0 + g + `{name}`", title=label).save(tmp_path / "report.html")

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=browser_path)
        page, events = browser.new_context(offline=True).new_page(), []
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, events.append)
        page.goto((tmp_path / "report.html").as_uri())
        assert [getattr(event, "url", event) for event in events] == [page.url]
        figures = page.locator("figure > svg").all()
        assert len(figures) == 9
        for figure in figures:
            assert figure.bounding_box()["width"] > 200
            assert figure.locator(".role-mark path").count() > 0
        assert page.locator("script, img, b, i").count() == 0
        assert page.locator("h1").inner_text() == label
        assert f"g[{label}]" in figures[0].text_content()
        assert name in page.locator("table").all_inner_texts()[0]
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        browser.close()
