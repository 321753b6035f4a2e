import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.formula.cohorts import learn
from dfdx.formula.parse import parse_formula
from dfdx.frames.pandas_frame import read_series
from dfdx.kernels.column import number_column
from tests.helpers import close, simulate


def matrix(design):
    return design.block(slice(0, design.height)).dense.T


def test_each_group_learns_its_own_mean_and_one_that_fails_is_set_aside():
    columns = {"x": number_column("x", np.array([1.0, 4.0, 0.0, 2.0, 10.0, 20.0]))}
    formula = parse_formula("y ~ center(x) + np.log(x)", ["y", "x"], [], None)
    with np.errstate(all="ignore"):
        cohorts, failures = learn(formula, columns, np.array([2, 1, 1, 1, 1, 1]), np.arange(4) * 2)
    assert list(failures) == [1]
    assert "np.log(x)" in str(failures[1])
    centred = np.concatenate([matrix(cohort.design)[:, 1] for cohort in cohorts])
    assert centred.tolist() == [-1, 2, -5, 5]
    design, offset = cohorts[0].spec(0).design(formula, {"x": columns["x"][4:]}, 2)
    assert matrix(design)[:, 1].tolist() == [8, 18]
    assert offset is None


TERMS = [
    "x + k",
    "g * h + np.log(k + 1)",
    "C(k) + center(x):g",
    "np.log(k) + g",
    "bs(x, df=4) + poly(k, 2) + I(scale(x) ** 2)",
    "C(g, contr.treatment(base='c')) + C(h, contr.sum)",
    "I(x - x.mean()) + g",
    "C(np.where(x > 1, g, 'low')) + center(np.log(k))",
    "1",
]


def columns_of(data):
    return {name: read_series(name, data[name]) for name in data}


@settings(max_examples=60)
@given(
    st.sampled_from(TERMS), st.lists(st.integers(1, 9), min_size=1, max_size=20), st.integers(0, 99)
)
def test_learning_groups_equals_learning_each_alone(terms, sizes, seed):
    data, bounds = simulate(sum(sizes), seed), np.cumsum([0, *sizes])
    n = np.random.default_rng(seed).integers(1, 4, len(data))
    formula = parse_formula(f"y ~ {terms}", list(data), [], None)
    cohorts, failures = learn(formula, columns_of(data), n, bounds)
    found = {g: (c, i) for c in cohorts for i, g in enumerate(c.members)}
    assert sorted([*found, *failures]) == list(range(len(sizes)))
    for group, size in enumerate(sizes):
        rows = np.arange(bounds[group], bounds[group + 1])
        own = columns_of(data.iloc[rows])
        alone, failed = learn(formula, own, n[rows], np.array([0, size]))
        if failed:
            assert str(failures[group]) == str(failed[0])
            continue
        cohort, member = found[group]
        within = np.isin(np.arange(len(data))[cohort.rows], rows)
        assert cohort.design.names == alone[0].design.names
        assert cohort.spec(member) == alone[0].spec(0)
        expected = matrix(alone[0].design)
        close(matrix(cohort.design)[within], expected, 1e-12)
        close(matrix(cohort.spec(member).design(formula, own, size)[0]), expected, 1e-12)


def test_groups_with_the_same_columns_share_a_cohort():
    data = simulate(4000)
    data.loc[300:399, "g"] = data.loc[900:999, "g"] = "a"
    data.loc[2000, "k"] = -1
    formula = parse_formula("y ~ g + bs(x, df=4) + np.log(k + 1)", list(data), [], None)
    cohorts, failures = learn(formula, columns_of(data), np.ones(4000), np.arange(41) * 100)
    assert list(failures) == [20]
    assert [len(cohort.members) for cohort in cohorts] == [37, 2]
    assert list(cohorts[1].members) == [3, 9]


@pytest.mark.parametrize(("fitted", "new"), [(1900, 3800), (3800, 50)])
def test_new_rows_keep_the_layout_of_the_fitted_ones(fitted, new):
    data = simulate(3800).assign(w=lambda d: (d.index % 26).map("w{:02}".format))
    formula = parse_formula("y ~ x + w", list(data), [], None)
    (cohort,), _ = learn(formula, columns_of(data[:fitted]), np.ones(fitted), np.array([0, fitted]))
    design, _ = cohort.spec(0).design(formula, columns_of(data[:new]), new)
    assert len(design.entries) == len(cohort.design.entries) == (3 if fitted > 2000 else 27)
