"""Cells as programs and people really write them."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dfdx
from dfdx import DfdxError, DfdxWarning
from tests.helpers import close, make, quietly, read, run, same_table, simulate

DATA = simulate(300)


def test_a_proportion_with_trials_gets_advice_that_works(route):
    data = pd.DataFrame({"share": [0.29, 0.57, 1], "n": [100, 100, 4], "dose": [1, 2, 3]})
    with pytest.raises(DfdxError, match="proportion, multiply it by 'n'"):
        run(route, data, "patterns", "share ~ dose", trials="n")
    table = run(route, data.assign(y=data.share * data.n), "patterns", "y ~ dose", trials="n")
    assert list(table.observed) == [29, 57, 4]


def test_the_zero_of_read_sas(route):
    sas = DATA.astype({"y": float, "k": float}).replace(0, 5.397605346934028e-79)
    for formula, options in [("y ~ C(k)", {}), ("y ~ x", {"freq": "k"})]:
        ours, clean = (run(route, d, "coefficients", formula, **options) for d in (sas, DATA))
        same_table(ours, clean)


@pytest.mark.parametrize("verb", ["binned", "metrics", "roc", "gof", "reliability", "scan"])
def test_rounding_error_in_p_is_0_or_1(route, verb):
    clean, rounded = DATA.copy(), DATA.copy()
    rows = [*DATA.index[DATA.y == 1][:2], *DATA.index[DATA.y == 0][:2]]
    clean.loc[rows, "p"], rounded.loc[rows, "p"] = [1, 1, 0, 0], [1 + 7e-16, 1, -1e-17, 0]
    with quietly():
        same_table(run(route, rounded, verb, "y", "p"), run(route, clean, verb, "y", "p"))
    with pytest.raises(DfdxError, match="outside the range"):
        run(route, clean.assign(p=clean.p * 1.0001), verb, "y", "p")


@pytest.mark.parametrize(
    "totals",
    [{"p": 131.5, "k": 2.5}, {"p": "Total", "k": 1}, {"y": 131, "k": 1}, {"p": np.inf, "k": -1}],
)
def test_a_row_that_is_left_out_is_not_judged(route, totals):
    data = pd.concat([DATA, pd.DataFrame([totals])], ignore_index=True)
    data = data.astype({"p": str}) if totals.get("p") == "Total" else data
    with pytest.warns(DfdxWarning, match="1 of 301 rows"):
        table = run(route, data, "metrics", "y", "p", freq="k")
    same_table(table, run(route, DATA, "metrics", "y", "p", freq="k"))


def test_predicted_classes_get_a_hint(route):
    with pytest.warns(DfdxWarning, match="'p' holds only 0 and 1.*predict_proba") as caught:
        run(route, DATA.assign(p=DATA.p > 0.5), "binned", "y", "p")
    assert len(caught) == 1
    assert len(run(route, DATA.assign(p=DATA.p.where(DATA.index == 299, DATA.y)), "roc", "y", "p"))


def test_composed_and_decomposed_accents_are_one_level(route):
    clean = DATA.replace({"a": "Créteil", "b": "Crf"})
    mixed = clean.assign(g=clean.g.where(clean.k > 1, clean.g.str.normalize("NFD")))
    assert mixed.g.nunique() == 4
    same_table(*(run(route, d, "coefficients", "y ~ g") for d in (mixed, clean)))
    fitted = dfdx.fit(clean, "y ~ g").predict(make(route, mixed))
    close(read(fitted).dx_fitted, clean.groupby("g").y.transform("mean"))
    outcome = DATA.assign(y=DATA.y.map({1: unicodedata.normalize("NFD", "décès"), 0: "vie"}))
    assert run(route, outcome, "metrics", "y", "p", event="décès").observed[0] == DATA.y.sum()


@pytest.mark.parametrize("level", ["a\u200b", "a\x1a"])
def test_levels_that_differ_in_an_invisible_character_get_a_warning(route, level):
    with pytest.warns(DfdxWarning, match="differ only"):
        run(route, DATA.replace({"b": level}), "coefficients", "y ~ g")


@pytest.mark.parametrize("junk", ["#DIV/0!", "####", "?", "#VALUE!", "--", "NA"])
def test_junk_among_numbers_is_refused(route, junk):
    data = DATA.assign(k=DATA.k.astype(str).replace("0", junk))
    with pytest.raises(DfdxError, match=r"'k' holds numbers, and also.*C\(k\)"):
        run(route, data, "coefficients", "y ~ k")
    with quietly():
        assert len(run(route, data, "coefficients", "y ~ C(k)")) == 5


def test_levels_such_as_three_or_more_are_no_junk(route):
    data = DATA.assign(k=DATA.k.astype(str).replace("4", "4+"))
    assert len(run(route, data, "coefficients", "y ~ k")) == 5


def test_one_labelled_value_from_stata(tmp_path):
    DATA.to_stata(tmp_path / "a.dta", value_labels={"k": {0: "refused"}})
    with pytest.raises(DfdxError, match=r"'refused'.*convert_categoricals=False"):
        pd.read_stata(tmp_path / "a.dta").logdx.coefficients("y ~ k")


@pytest.mark.parametrize("column", ["k", "x"])
@pytest.mark.parametrize("row", [{"y": 1, "cell": " "}, {"y": None, "cell": "Total"}])
def test_numbers_that_are_text_for_one_cell_give_the_clean_result(route, column, row):
    clean = DATA[["y", column]]
    text = clean.to_csv(index=False) + f"{row['y'] or ''},{row['cell']}\n"
    frame = (pd if route == "pandas" else pl).read_csv(
        io.StringIO(text), **({} if route == "pandas" else {"infer_schema_length": None})
    )
    frame, formula = frame.lazy() if route == "lazy" else frame, f"y ~ {column}"
    with quietly():
        same_table(read(frame.logdx.coefficients(formula)), clean.logdx.coefficients(formula))
        close(read(frame.logdx.patterns(formula)).fitted, clean.logdx.patterns(formula).fitted)
        fitted = [*clean.logdx.augment(formula).dx_fitted, np.nan]
        close(read(frame.logdx.augment(formula)).dx_fitted, fitted)
        close(read(frame.logdx.fit(formula).predict(frame.head(300))).dx_fitted, fitted[:-1])


def test_codes_with_a_blank_stay_levels(route):
    data = DATA.assign(k=("0" + DATA.k.astype(str)).where(DATA.index > 0, ""))
    with pytest.warns(DfdxWarning, match="1 of 300"):
        assert len(run(route, data, "coefficients", "y ~ k")) == 5
