"""A model is a value: it is saved and pickled without its rows, and predicts the same after."""

import copy
import datetime as dt
import json
import os
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dfdx
from dfdx import DfdxError
from dfdx.core import model_file
from tests.helpers import close, make, quietly, read, same_table, simulate
from tests.oracles import glm

FORMULAS = [
    "y ~ rcs(x, 4) * h + g",
    "y ~ ns(x, 3) + center(k) + offset(logit(p))",
    "y ~ bs(x, df=4) + poly(k, 2) + C(g, ref='b')",
    "y ~ x + I(2 * x) + I((y_seen > 0) & (k == 0))",  # aliased and separated
    "y ~ I(x - x.mean()) + cut(k, [-1, 1, 4])",
]


def through_a_file(model, folder):
    model.save(folder / "model.json")
    return dfdx.load(folder / "model.json")


def through_a_pickle(model, _):
    return pickle.loads(pickle.dumps(model))


both_ways = pytest.mark.parametrize("trip", [through_a_file, through_a_pickle])


@both_ways
@pytest.mark.parametrize("formula", FORMULAS)
def test_it_predicts_exactly_and_keeps_its_coefficients(kind, formula, trip, tmp_path):
    data = simulate(600).assign(y_seen=lambda d: d.y, site=lambda d: d.index % 2)
    frame = make(kind, data)
    with quietly():
        model = (
            frame.logdx.fit(formula, by="site", offset="p", cluster=np.arange(600) // 8)
            if kind != "lazy"
            else frame.logdx.fit(formula)
        )
    again = trip(model, tmp_path)
    assert repr(again) == repr(model)
    np.testing.assert_array_equal(again.predict(data).dx_fitted, model.predict(data).dx_fitted)
    close(model.predict(data).dx_fitted, read(model.augment()).dx_fitted)
    for method, options in [("coefficients", {"level": 0.9}), ("covariance", {})]:
        ours, theirs = (getattr(each, method)(**options) for each in (again, model))
        assert type(ours) is type(frame)
        pd.testing.assert_frame_equal(read(ours), read(theirs))
    with pytest.raises(DfdxError, match="patterns needs the rows"):
        again.patterns()


DAYS = pd.Series(pd.to_datetime(["2024-01-05", "2024-07-31 12:00", None], format="ISO8601"))
KEYS = {
    "small": pd.Series([1, 2, 3], dtype="int8"),
    "nullable": pd.Series([1, 2, None], dtype="Int64"),
    "float": pd.Series([0.1, np.inf, np.nan], dtype="float32"),
    "boolean": pd.Series([True, False, None], dtype="boolean"),
    "text": pd.Series(["$", "é", None]),
    "category": pd.Series(pd.Categorical(["z", "a", None], ["z", "a"])),
    "time": DAYS,
    "zoned": DAYS.dt.tz_localize("Europe/Paris"),
    "duration": DAYS - DAYS[0],
    "period": DAYS.dt.to_period("M"),
    "interval": pd.Series(pd.cut([1, 5, 9], [0, 2, 6])),
    "date": pd.Series([dt.date(2024, 1, 1), dt.date(2024, 1, 2), None]),
    "decimal": pd.Series([Decimal("0.1"), Decimal("2"), None]),
    "bytes": pd.Series([b"a", b"\xff", None]),
}


@pytest.mark.parametrize("name", KEYS)
def test_groups_and_levels_of_any_type(name, tmp_path):
    data = simulate(240).assign(key=KEYS[name][np.arange(240) % 3].reset_index(drop=True))
    with quietly():
        models = [data.logdx.fit("y ~ x", by="key")]
        models += [] if name == "float" else [data.logdx.fit("y ~ C(key)")]
    for model in models:
        again = through_a_file(model, tmp_path)
        np.testing.assert_array_equal(again.predict(data).dx_fitted, model.predict(data).dx_fitted)
        ours, theirs = again.coefficients(), model.coefficients()
        if name in ("date", "decimal") and "key" in ours:  # objects come back as numpy's types
            theirs["key"] = theirs.key.astype(ours.key.dtype)
        same_table(ours, theirs)


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series([1, 2, None], dtype=pl.UInt8),
        pl.Series(["b", "a", None], dtype=pl.Enum(["b", "a"])),
        pl.Series([dt.date(2024, 1, 1), dt.date(2024, 2, 1), None]),
        pl.Series([dt.datetime(2024, 1, 1), dt.datetime(2024, 7, 1), None]).dt.replace_time_zone(
            "Asia/Tokyo"
        ),
    ],
)
def test_polars_groups_keep_their_dtype(keys, tmp_path):
    frame = make("polars", simulate(240)).with_columns(key=keys.gather(np.arange(240) % 3))
    model = frame.logdx.fit("y ~ x", by="key")
    assert through_a_file(model, tmp_path).coefficients().equals(model.coefficients())


@pytest.mark.parametrize("terms", ["h", "center(x)", "bs(x, df=4)"])
def test_a_pickle_holds_no_rows(terms):
    data = simulate(2000).assign(name="Private Person")
    model = data.logdx.fit(f"y ~ {terms}")
    pickled = pickle.dumps(model)
    assert b"Private" not in pickled
    assert len(pickled) < len(data) * 2
    close(pickle.loads(pickled).predict(data).dx_fitted, model.augment().dx_fitted)


def test_a_large_model_is_small_and_works_in_a_new_process(tmp_path):
    data = simulate(1_000_000).assign(name="Private Person", rare=lambda d: (d.index < 99) * d.y)
    with quietly():
        model = data.logdx.fit("y ~ rcs(x, 4) + g + rare", by="h")
    model.save(tmp_path / "model.json")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 6_000
        assert b"Private" not in path.read_bytes()
    data[:200].to_pickle(tmp_path / "rows")
    code = """
import dfdx, pandas, pickle
for model in dfdx.load("model.json"), pickle.load(open("model.pickle", "rb")):
    print(model.predict(pandas.read_pickle("rows")).dx_fitted.tolist())
"""
    path = {"PYTHONPATH": str(Path(dfdx.__file__).parents[1])}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | path
    )
    expected = model.predict(data[:200]).dx_fitted.tolist()
    assert 1.0 in expected
    assert [json.loads(line) for line in printed.splitlines()] == [expected] * 2


def test_covariance_is_that_of_statsmodels(kind):
    data = simulate(300).assign(twin=lambda d: 2 * d.x)
    table = read(make(kind, data).logdx.fit("y ~ x + g + twin").covariance())
    wide, expected = (
        table.set_index(["term", "other"]).covariance.unstack(),
        glm("y ~ x + g", data).cov_params(),
    )
    close(wide.loc[expected.index, expected.columns], expected)
    assert wide["twin"].isna().all()


def test_a_copy_keeps_its_rows():
    model = simulate(90).logdx.fit("y ~ x")
    same_table(copy.deepcopy(model).patterns(), model.patterns())


def test_a_computed_group_is_asked_for_again(tmp_path):
    data = simulate(200)
    model = data.logdx.fit("y ~ x", by=data.k > 1)
    again = through_a_file(model, tmp_path)
    same_table(again.coefficients(), model.coefficients())
    with pytest.raises(DfdxError, match=r"predict\(frame, by="):
        again.predict(data)
    close(again.predict(data, by=data.k > 1).dx_fitted, model.augment().dx_fitted)


class TestFile:
    @pytest.fixture
    def path(self, tmp_path):
        simulate(90).logdx.fit("y ~ x").save(tmp_path / "model.json")
        return tmp_path / "model.json"

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda text: text[: len(text) // 2], "cut short"),
            (lambda text: "", "cut short"),
            (lambda text: text.replace('"slopes": [', '"slopes": [1, '), "edited or damaged"),
            (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*Upgrade dfdx"),
            (lambda text: text.replace('"version": 1', '"version": "1"'), "edited or damaged"),
            (lambda text: "[1, 2]", "not a dfdx model"),
            (lambda text: "y,x\n1,2", "not a dfdx model"),
        ],
    )
    def test_a_bad_file_is_named(self, path, change, message):
        path.write_text(change(path.read_text()))
        with pytest.raises(DfdxError, match=message):
            dfdx.load(path)

    def test_reformatting_is_no_edit(self, path):
        before = dfdx.load(path).coefficients()
        text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
        same_table(dfdx.load(path).coefficients(), before)

    def test_another_layout_is_a_clear_error(self, path):
        model_file.write(path, {"formula": json.loads(path.read_text())["model"]["formula"]})
        with pytest.raises(DfdxError, match="not laid out as a model"):
            dfdx.load(path)

    def test_a_failed_save_leaves_the_old_file(self, path, monkeypatch):
        def full(_):
            raise OSError(28, "No space left on device")

        before = path.read_bytes()
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"No space.*model\.json"):
            simulate(90).logdx.fit("y ~ k").save(path)
        assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])

    def test_other_code_needs_trust(self, path):
        data = simulate(90)
        model = data.logdx.fit(
            "y ~ double(x) + g.str.swapcase()", context={"double": lambda v: 2 * v}
        )
        model.save(path)
        with pytest.raises(DfdxError, match=r"trust=True|context="):
            dfdx.load(path)
        again = dfdx.load(path, trust=True, context={"double": lambda v: 2 * v})
        close(again.predict(data).dx_fitted, model.predict(data).dx_fitted)


def test_version_1_still_opens():
    """Its rows were simulated. Never write this file again: it stands for those that users keep."""
    model = dfdx.load(Path(__file__).with_name("model_version_1.json"))
    table = model.coefficients()
    assert set(table.status) == {"ok", "aliased", "separated"}
    rows = pd.DataFrame(
        json.loads(Path(__file__).with_name("model_version_1_rows.json").read_text())
    )
    rows["day"] = pd.to_datetime(rows.day)
    close(model.predict(rows).dx_fitted, rows.fitted, 1e-12)


def test_a_saved_model_of_small_groups_holds_no_subjects_values(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(50, 9, 600), "z": rng.normal(size=600)})
    data = data.assign(y=rng.integers(2, size=600), g=np.arange(600) % 3)
    data.logdx.fit("y ~ x + z", by="g").save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert not [value for value in [*data.x, *data.z] if repr(value)[:12] in text]
    found = dfdx.load(tmp_path / "model.json").predict(data)["dx_fitted"]
    close(found[data.g == 1], glm("y ~ x + z", data[data.g == 1]).fittedvalues)
