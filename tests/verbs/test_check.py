import numpy as np
import pytest

from tests.helpers import close, run, simulate


def test_every_problem_is_named(kind):
    data = simulate(70).assign(twin=lambda d: 2 * d.x, near=lambda d: d.x + 0.01 * d.k, one="a")
    data.loc[:3, ["g", "y"]] = "A", 0
    data.loc[4:5, "x"] = np.nan
    table = run(kind, data, "check", "y ~ x + twin + near + g + one")
    found = {problem: list(rows.term) for problem, rows in table.groupby("problem")}
    assert found["aliased"] == ["twin", "one"]
    assert found["collinearity"] == ["x", "near"]
    assert found["zero_cell"] == found["similar_levels"] == ["g"]
    assert len(found["separation"]) == 4
    rows = table.set_index("problem")
    assert (rows.value["zero_cell"], rows.value["missing_rows"]) == (4, 2)
    close(rows.value["few_events"], data.dropna().y.value_counts().min() / 5)
    assert "combination of 'x'" in rows.detail["aliased"].iloc[0]


def test_missing_rows_by_group(kind):
    data = simulate(900).assign(x=lambda d: d.x.where((d.g == "c") | ((d.g == "b") & (d.k > 0))))
    table = run(kind, data, "check", "y ~ x", by="g")
    assert (
        dict(zip(table.g, table.value, strict=True))
        == data[data.x.isna()].g.value_counts().to_dict()
    )


@pytest.mark.parametrize(
    "terms",
    [
        "year * g",
        "year * age * h",
        "year + I(year ** 2) + I((year - 5) ** 3)",
        "year + age + I(year * age)",
        "rcs(age, 4) + h + age:h",
        "log(age) * C(g, contr.sum)",
        "0 + g + year",
    ],
)
def test_no_alarm_for_what_centring_would_remove(terms):
    data = simulate(1500).assign(year=lambda d: 2000 + d.k, age=lambda d: 60 + 4 * d.x)
    model = data.logdx.fit(f"y ~ {terms}", by=data.index % 2)
    assert model.vif().gvif_adjusted.max() ** 2 > 10
    assert "collinearity" not in set(model.check().problem)


def test_real_collinearity_is_still_found_beside_an_interaction():
    data = simulate(900).assign(age=lambda d: 60 + 4 * d.x, near=lambda d: d.x + 0.05 * d.k)
    found = data.logdx.check("y ~ age * h + near")
    centred = data.assign(h=(data.h == "v") - 0.5).logdx.vif("y ~ center(age) * h + near")
    assert list(found.term) == ["age", "near"]
    close(found.value, centred.gvif[[0, 2]], 0.02)
    assert len(data.logdx.check("y ~ age + log(age)")) == 2


def test_advice_on_missing_rows_fits_the_column():
    data = simulate(300).assign(id=lambda d: d.index // 2)
    data = data.assign(**{name: data[name].where(data.k > 0) for name in ("y", "x", "id")})
    advice = data.logdx.check("y ~ x", cluster="id").set_index("term").detail.str.lower()
    assert list(advice[advice.str.contains("impute|drop|lacks")].index) == ["x"]
    assert "why it is missing" in advice["y"]


@pytest.mark.parametrize(
    ("terms", "advice"),
    [
        ("rcs(x, 4) + h + x:h", "Keep x:h"),
        ("x + rcs(x, 4)", "Keep rcs(x, 4)"),
        ("rcs(x, 4) + x", "Drop x,"),
        ("g * h", "Merge levels"),
    ],
)
def test_only_a_term_that_adds_nothing_is_to_be_dropped(terms, advice):
    data = simulate(900).query("g != 'c' or h != 'v'")
    (detail,) = data.logdx.check(f"y ~ {terms}").query("problem == 'aliased'").detail
    assert advice in detail
