"""Effects, tests of terms and profile limits against R, on public data that is read in place."""

import json

import pandas as pd
import pytest

from tests.helpers import close, close_p, run
from tests.test_reference import ROOT


def cases(kind):
    files = {path.stem: json.loads(path.read_text()) for path in ROOT.glob("inference/*.json")}
    names = sorted(name for name, file in files.items() if file["case"]["kind"] == kind)
    return pytest.mark.parametrize(
        ("case", "expected"), [(files[n]["case"], files[n]["expected"]) for n in names], ids=names
    )


def answer(kind, case, verb, **options):
    data, formula = pd.read_csv(ROOT / case["data"]), f"{case['outcome']} ~ {case['rhs']}"
    method = case.get("method", "mle")
    return run(kind, data, verb, formula, event=case["event"], method=method, **options)


@cases("effects")
def test_effects(kind, case, expected):
    at = {case["at_column"]: case["at"]} if "at" in case else None
    name, theirs = case["column"], pd.DataFrame(expected["contrasts"]).filter(regex="odds|prob")
    ours = answer(kind, case, "effects", columns=name, values={name: case["values"]}, at=at)
    close(ours[~ours.reference][theirs.columns], theirs, 1e-6)


@cases("terms")
def test_terms(kind, case, expected):
    ours, theirs = answer(kind, case, "anova"), pd.DataFrame(expected["terms"])
    assert list(ours.term) == list(theirs.term)
    close(ours[["df", "statistic"]], theirs[["df", "statistic"]], 1e-7)
    close(ours.nonlinear_statistic.sum(), expected.get("nonlinear_statistic", 0), 1e-7)


@cases("profile")
def test_profile(kind, case, expected):
    options = {} if case.get("method") == "firth" else {"interval": "profile"}
    ours = answer(kind, case, "coefficients", **options).set_index("term")
    theirs = pd.DataFrame(expected["coefficients"]).set_index("term")
    close(ours.loc[theirs.index, theirs.columns], theirs, 1e-6)
    close_p(ours.p_value[theirs.index], theirs.p_value, 1e-6)


def test_firth_finds_the_effect_that_wald_misses():
    if not (path := ROOT / "data" / "endometrial.csv").exists():
        pytest.skip("R's reference data is absent")
    model = pd.read_csv(path).logdx.fit("hg ~ nv + pi + eh", method="firth")
    for row in model.coefficients().iloc[1], model.effects().iloc[1]:
        close(row[["odds_ratio_low", "odds_ratio_high", "p_value"]], [1.84, 2578, 0.009], 1e-3)
    assert model.coefficients(interval="wald").odds_ratio_low[1] < 1


def test_the_textbook_model_of_glow_reads_sensibly():
    if not (path := ROOT / "data" / "glow500.csv").exists():
        pytest.skip("R's reference data is absent")
    model = pd.read_csv(path).logdx.fit("fracture ~ age * priorfrac + height + momfrac * armassist")
    assert model.effects().odds_ratio.max() < 5 < 50 < model.coefficients().odds_ratio[1:].max()
    assert "collinearity" not in set(model.check().problem)
    assert model.vif().gvif.max() > 10
