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
    assert len(report.tables) == 14
    same_table(read(report.tables.pop("smooth")), read(frame.logdx.reliability(F, smooth=True)))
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
        f"The AUC was {report.tables['validate'].corrected[0]:.2f}",
        f"from an apparent {report.tables['metrics'].auc[0]:.2f}",
        f"{bins.outside.sum()} of 22 bins fell outside the 95% band",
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
        (lambda e: 0.6 * e - 0.15, "overpredicts at low risk and underpredicts at high risk"),
        (lambda e: 1.6 * e + 0.2, "underpredicts at low risk and overpredicts at high risk"),
        (lambda e: e + 0.4, "overpredicts overall"),
        (lambda e: e - 0.2 * ((e + 0.35) ** 2 - 0.7), "underpredicts at both low and high risk"),
    ],
)
def test_names_the_direction_of_a_trend(change, words):
    report = distorted(change).logdx.report("y", "p")
    first = report.findings.iloc[0]
    assert first.severity == "problem"
    assert f"The model {words}" in f"{first.headline} {first.detail}"


def test_tells_a_significant_misfit_from_one_that_matters():
    small = distorted(lambda e: e + 0.04, 400_000).logdx.report("y", "p")
    assert small.tables["gof"].p_value[0] < 0.001
    assert "[problem]" not in repr(small)
    assert "real but small" in small.findings.detail[0]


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
    assert list(report.findings.column[:2]) == ["z", "I(2 * x)"]
    for words in ("no finite estimate for 1", "no estimate for 1", "left out 3 of 300 rows"):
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
        assert len(figures) >= 8
        for figure in figures:
            assert figure.bounding_box()["width"] > 200
            assert figure.locator(".role-mark path").count() > 0
        assert page.locator("script, img, b, i").count() == 0
        assert page.locator("h1").inner_text() == label
        assert any(label in figure.text_content() for figure in figures)
        assert name in "".join(page.locator("table").all_inner_texts())
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        browser.close()


def exact_counts(shifts, n):
    """Evenly spread risks, each with its expected events after a shift in the log-odds."""
    p = np.linspace(0.2, 0.6, len(shifts))
    return pd.DataFrame({"p": p, "n": n, "y": (n * expit(logit(p) + shifts)).round()})


@pytest.mark.parametrize(("odd", "too_many"), [(2, False), (4, True)])
def test_bins_outside_with_no_trend_are_a_finding_beyond_chance(odd, too_many):
    # Of 20 bins, chance puts 2 or more outside in 26% of samples, and 4 or more in 1.6%.
    shifts = np.zeros(20)
    shifts[[9, 10, 12, 7][:odd]] = [0.3, -0.3, 0.3, -0.3][:odd]
    report = exact_counts(shifts, 1000).logdx.report("y", "p", trials="n", bins=20)
    assert report.tables["binned"].outside.sum() == odd
    assert ("shape" in set(report.findings.kind)) == too_many
    assert ("against at most 1 expected" if too_many else "which is within chance") in report.text


@pytest.mark.parametrize(("odds_ratio", "weight"), [(1.06, "caution"), (1.14, "problem")])
def test_a_segment_s_gap_is_small_under_a_tenth_in_the_odds(odds_ratio, weight):
    shifts = {"a": np.log(odds_ratio), "b": 0, "c": 0}
    data = pd.concat(exact_counts(np.full(5, s), 10**5).assign(site=g) for g, s in shifts.items())
    report = data.logdx.report("y", "p", trials="n")
    assert f"[{weight}] The model does not capture the effect of site." in repr(report)
    assert ("real but small" in report.findings.query("column == 'site'").detail.iloc[0]) == (
        weight == "caution"
    )


@pytest.mark.parametrize("fault", [np.nan, -1.0])
def test_a_group_with_no_fit_is_named_here_and_by_check(kind, fault):
    data = simulate(600).assign(age=lambda d: (d.k + 1.0).where(d.g != "b", fault))
    frame = make(kind, data)
    problems = read(frame.logdx.check("y ~ np.log(age)", by="g")).query("problem == 'not_fitted'")
    assert list(problems.g) == ["b"]
    cause = "no complete row" if np.isnan(fault) else "log(age)"
    assert cause in problems.detail.iloc[0]
    with pytest.warns(dfdx.DfdxWarning) as caught:
        report = frame.logdx.report("y ~ np.log(age)", by="g", columns=[])
    assert any("'b'" in str(warning.message) for warning in caught)
    assert list(read(report.tables["metrics"]).g) == ["a", "c"]
    assert list(read(report.findings).query("kind == 'not_fitted'").g) == ["b"]
    assert "No result could be obtained for g = b" in report.text


def test_a_group_with_no_probabilities_is_named():
    data = simulate(300).assign(p=lambda d: d.p.where(d.g != "c"))
    with quietly():
        assert "obtained for g = c" in data.logdx.report("y", "p", by="g", columns=[]).text
