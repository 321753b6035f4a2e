import numpy as np

from dfdx.formula.cohorts import learn
from dfdx.formula.parse import parse_formula
from dfdx.kernels.column import number_column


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
