import inspect

import pandas as pd
import pytest

import dfdx
from dfdx.core import fitted
from tests.helpers import make, quietly, read, same_table, simulate


def test_every_table_equals_the_verb_s_and_nothing_is_refitted(kind, monkeypatch):
    frame, formula = make(kind, simulate(300)), "y ~ k + g"
    names = [n for n in vars(dfdx.Model) if n in dfdx.__all__ and n != "report"]
    assert {"anova", "effects", "vif"} <= set(names)
    with quietly():
        tables = {name: read(getattr(dfdx, name)(frame, formula, by="h")) for name in names}
        on = read(dfdx.binned(frame, formula, by="h", on="x"))
    model = frame.logdx.fit(formula, by="h")
    monkeypatch.setattr(fitted, "fit_groups", lambda *_: pytest.fail("refitted"))
    for name, table in tables.items():
        result = getattr(model, name)()
        assert type(result) is type(frame)
        same_table(read(result), table)
    same_table(read(model.binned(on="x")), on)
    assert repr(model) == "<dfdx.Model 'y ~ k + g': 300 subjects, 30 patterns in 2 groups>"


def test_methods_take_only_their_own_options():
    model = simulate(50).logdx.fit("y ~ x")
    assert list(inspect.signature(model.patterns).parameters) == [
        "leverage",
        "cutoffs",
        "level",
    ]
    with pytest.raises(dfdx.DfdxError, match=r"no by=.*give it to fit"):
        model.patterns(by="g")


def test_later_edits_to_the_frame_do_not_reach_it():
    data = simulate(50)
    model = data.logdx.fit("y ~ x")
    before = model.augment().copy()
    data.loc[:, "x"] = 0.0
    pd.testing.assert_frame_equal(model.augment(), before)


def test_a_model_stands_for_its_predictions(kind, tmp_path):
    old, new = simulate(400), simulate(300, seed=1)
    simple, grouped = old.logdx.fit("y ~ x"), old.logdx.fit("y ~ rcs(x, 3) + g", by="h")
    grouped.save(tmp_path / "model.json")
    models = [simple, dfdx.load(tmp_path / "model.json")]
    scored = simple.predict(new).assign(dx_fitted_2=grouped.predict(new).dx_fitted)
    for verb in (dfdx.metrics, dfdx.compare):
        expected = verb(scored, "y", ["dx_fitted", "dx_fitted_2"])
        same_table(read(verb(make(kind, new), "y", models)), expected)


def test_a_model_that_cannot_stand_there_says_why():
    data = simulate(200)
    model = data.logdx.fit("y ~ x")
    with pytest.raises(dfdx.DfdxError, match=r"the outcome and then the Model as p.*\.formula"):
        data.logdx.compare([model, "y ~ k"])
    with pytest.raises(dfdx.DfdxError, match=r"'x'.*used by the model"):
        data.drop(columns="x").logdx.metrics("y", model)
    with pytest.raises(dfdx.DfdxError, match="Call predict"):
        data.logdx.metrics("y", data.logdx.fit("y ~ x", by=data.k > 2))


def test_knots_are_those_of_each_group_and_survive_saving(kind, tmp_path):
    data = simulate(600)
    model = make(kind, data).logdx.fit("y ~ rcs(x, 3) + bs(p, df=4) + scale(k)", by="h")
    expected = [
        (h, term, knot)
        for h, rows in data.groupby("h")
        for term, knots in [
            ("rcs(x, 3)", rows.x.quantile([0.1, 0.5, 0.9])),
            ("bs(p, df=4)", rows.p.quantile([0, 0.5, 1])),
        ]
        for knot in knots
    ]
    model.save(tmp_path / "model.json")
    for each in (model, dfdx.load(tmp_path / "model.json")):
        same_table(read(each.knots()), pd.DataFrame(expected, columns=["h", "term", "knot"]))
    assert read(make(kind, data).logdx.fit("y ~ x").knots()).shape == (0, 2)
