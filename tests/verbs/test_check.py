import numpy as np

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
