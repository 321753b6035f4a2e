import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from hypothesis import assume, given
from hypothesis import strategies as st

from dfdx import limits
from dfdx.glm.design import Design
from dfdx.glm.newton import Counts
from dfdx.glm.predictor import LinearPredictor
from dfdx.glm.solver import fit_counts
from dfdx.kernels.computing import computing
from tests.helpers import close, expit, quietly, simulate


@pytest.fixture(autouse=True)
def _computing():
    with computing():
        yield


def fit_rows(x, y):
    return fit_counts(Design.of(*x.T.astype(float)), Counts(np.ones(len(y)), y.astype(float)))


def limit_by_programme(x, y, row):
    """The least and greatest value of a row over all the separating directions."""
    walls = np.column_stack([np.ones(len(y)), x]) * (1 - 2 * y)[:, None]
    falls, rises = (
        scipy.optimize.linprog(sign * row, walls, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-9
        for sign in (1, -1)
    )
    return np.nan if rises and falls else float(rises) - falls


def limit(eta):
    return np.where(np.isfinite(eta), 0, np.sign(eta))


@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([2, 4, 1000]))
def test_predictions_along_a_separation_are_those_of_a_linear_programme(seed, width, values):
    rng = np.random.default_rng(seed)
    x, new = rng.integers(0, values, (25, width)), rng.integers(-1, values + 1, (6, width))
    score = (x - x[0]) @ rng.integers(-2, 3, width)
    y = np.where(score == 0, rng.integers(0, 2, 25), score > 0)
    assume(np.linalg.matrix_rank(x - x[0]) == width)
    fit = fit_rows(x, y)
    predictor = fit.predictor()
    close(predictor(fit.design), fit.eta)
    expected = [limit_by_programme(x, y, np.append(1, row)) for row in new]
    close(limit(predictor(Design.of(*new.T.astype(float)))), expected)


@pytest.mark.parametrize("seed", range(4))
def test_a_cone_of_too_many_edges_keeps_its_signs_and_its_own_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(80, 8))
    y = (x[:, 0] - x[:, 1] > 0.3).astype(int)
    fit = fit_rows(x, y)
    assert fit.directions.shape[1] <= 9 + limits.SEPARATION_EDGES
    close(limit(fit.estimate), [limit_by_programme(x, y, row) for row in np.eye(9)])
    close(fit.predictor()(fit.design), np.where(y, np.inf, -np.inf))


def test_few_new_rows_in_doubt_are_called_certain_by_a_cone_of_too_many_edges():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(40, 6)), rng.normal(size=(150, 6))
    y = (x[:, 0] - x[:, 1] > 0.3).astype(int)
    expected = np.array([limit_by_programme(x, y, np.append(1, row)) for row in new])
    found, in_doubt = limit(fit_rows(x, y).predictor()(Design.of(*new.T))), np.isnan(expected)
    close(found[~in_doubt], expected[~in_doubt])
    assert np.isnan(found[in_doubt]).mean() > 0.95


def hard_cases(rows):
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=(rows, 2)), rng.integers(0, 12, rows)
    y = rng.random(rows) < expit(x[:, 0])
    return {
        "far from zero": (x + 1e9, y),
        "aliased": (np.column_stack([x, x.sum(axis=1) + 3]), y),
        "levels": (np.column_stack([x, np.eye(12)[level, 1:]]), y & (level % 2 > 0)),
        "complete": (x, x[:, 0] + x[:, 1] > 0.5),
        "complete, with a gap": (np.column_stack([x, y]), y),
    }


@pytest.mark.parametrize("rows", [5_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", hard_cases(1))
def test_it_is_small_plain_data_that_predicts_the_same(case, rows):
    fit = fit_rows(*hard_cases(rows)[case])
    predictor = fit.predictor()
    text, pickled = json.dumps(predictor.to_data(), allow_nan=False), pickle.dumps(predictor)
    assert max(len(text), len(pickled)) < 8_000
    eta = predictor(fit.design)
    close(eta, fit.eta)
    for copy in LinearPredictor.from_data(json.loads(text)), pickle.loads(pickled):
        np.testing.assert_array_equal(copy(fit.design), eta)
    for array in fit.basis.centre, fit.basis.recipes, fit.full.recipes, fit.state.beta:
        array[:] = np.nan
    np.testing.assert_array_equal(predictor(fit.design), eta)


def test_the_first_format_keeps_its_meaning():
    def null(columns, weights):
        vector = {"columns": columns, "weights": weights, "noise": 1e-12}
        return {"centre": [0.0] * 4, "vectors": [vector], "error": 1e-13}

    data = {"centre": [0.0, 10.0, 0.0, 0.0], "slopes": [1.0, 2.0, 0.0, 0.0]}
    data |= {"separating": null([2], [-1.0]), "aliased": null([1, 3], [-2.0, 1.0])}
    rows = np.array([[11, 0, 22], [11, 1, 22], [11, -1, 22], [11, 0, 23]], float)
    close(LinearPredictor.from_data(data)(Design.of(*rows.T)), [3, -np.inf, np.inf, np.nan])
    assert LinearPredictor.from_data(data).to_data() == data


def test_plain_coefficients_are_copied():
    beta = np.array([1.0, 2.0])
    predictor = LinearPredictor.plain(beta)
    beta[:] = 0
    close(predictor(Design.of(np.array([0.0, 3.0]))), [1, 7])


def test_any_number_of_rows_may_lie_along_a_separation():
    data = simulate(5000).assign(y=lambda d: d.x > 0.3 * d.k)
    with quietly():
        scored = data.logdx.fit("y ~ x + k").predict(pd.concat([data, data]))
    close(scored.dx_fitted, scored.y)
