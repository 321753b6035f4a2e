from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dfdx
from dfdx.glm import newton, steep
from tests.helpers import close, expit, quietly, run, simulate


def determinant(rows):
    if not rows:
        return 1
    return sum(
        (-1) ** i * value * determinant([row[:i] + row[i + 1 :] for row in rows[1:]])
        for i, value in enumerate(rows[0])
    )


def separating_rays(design, y):
    """Every edge of the separating cone, in whole numbers: each is orthogonal to k - 1 rows."""
    signed = np.unique(design * (2 * y - 1)[:, None], axis=0)
    width, rays = design.shape[1], []
    for rows in combinations(signed.tolist(), width - 1):
        normal = np.array(
            [(-1) ** i * determinant([r[:i] + r[i + 1 :] for r in rows]) for i in range(width)]
        )
        rays += [ray for ray in (normal, -normal) if normal.any() and (signed @ ray >= 0).all()]
    return np.array(rays, int).reshape(-1, width)


@st.composite
def designs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, width = draw(st.integers(3, 16)), draw(st.integers(1, 3))
    x = rng.integers(0, draw(st.sampled_from([2, 3, 12])), (rows, width))
    eta = (x - x.mean(axis=0)) @ rng.normal(size=width) * draw(st.sampled_from([0, 1, 3]))
    return x, (rng.random(rows) < expit(eta)).astype(int)


@settings(max_examples=4 * settings.default.max_examples)
@given(designs())
def test_agrees_with_brute_force_and_with_statsmodels(drawn):
    x, y = drawn
    design = np.column_stack([np.ones(len(y), int), x])
    assume(np.linalg.matrix_rank(design) == design.shape[1])
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    with quietly():
        model = data.logdx.fit("y ~ .")
    table, rows, rays = model.coefficients(), model.augment(), separating_rays(design, y)

    separated = (design @ rays.T != 0).any(axis=1)
    assert list(rows.dx_separated) == list(separated)
    rises, falls = (rays > 0).any(axis=0), (rays < 0).any(axis=0)
    assert list(table.status == "separated") == list(rises | falls)
    limit = np.where(rises & falls, np.nan, np.where(rises, np.inf, -np.inf))
    close(table.estimate[rises | falls], limit[rises | falls])
    close(model.predict(data).dx_fitted, rows.dx_fitted)
    if not separated.any() and rows.dx_pattern.nunique() > design.shape[1]:
        plain = sm.Logit(y, design).fit(tol=1e-12, maxiter=200, disp=0)
        close(table[["estimate", "se"]].T, [plain.params, plain.bse], 1e-6)


@given(designs())
def test_firth_solves_its_score_equations(drawn):
    x, y = drawn
    design = np.column_stack([np.ones(len(y)), x])
    assume(np.linalg.matrix_rank(design) == design.shape[1])
    table = pd.DataFrame(x).add_prefix("x").assign(y=y).logdx.coefficients("y ~ .", method="firth")
    p = expit(design @ table.estimate.to_numpy())
    weighted = design * np.sqrt(p * (1 - p))[:, None]
    hat = (weighted @ np.linalg.pinv(weighted)).diagonal()
    close(design.T @ (y - p + hat * (0.5 - p)), 0, 1e-7)


def test_a_level_without_non_events(kind):
    data = {"x": [0, 1], "y": [2, 3], "n": [4, 3]}
    with pytest.warns(dfdx.DfdxWarning, match="Separation: 'x' has no finite estimate"):
        table = run(kind, data, "coefficients", "y ~ x", trials="n")
    close(table[["estimate", "se", "odds_ratio"]], [[0, 1, 1], [np.inf, np.nan, np.inf]])
    assert list(table.status) == ["ok", "separated"]
    firth = run(kind, data, "coefficients", "y ~ x", trials="n", method="firth")
    close(firth.estimate, [0, np.log(3.5 / 0.5)])


@pytest.mark.parametrize("rows", [300, 90_000])
@pytest.mark.parametrize("level", ["0 baseline", "z"])
def test_the_others_have_the_fit_without_the_separated(rows, level):
    data = simulate(rows)
    data.loc[:6, ["g", "y"]] = level, 0
    with pytest.warns(dfdx.DfdxWarning, match="Separation"):
        table = data.logdx.patterns("y ~ x + g")
    apart = table[table.separated]
    assert list(apart.g) == [level] * 7
    assert (apart.fitted == 0).all()
    assert apart[["leverage", "delta_beta"]].isna().all(axis=None)
    names = ["fitted", "leverage", "delta_beta", "leverage_cutoff"]
    close(table[~table.separated][names], data[7:].logdx.patterns("y ~ x + g")[names])


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(scipy.optimize, "nnls", lambda *_, **__: pytest.fail("sought a separation"))


@pytest.mark.usefixtures("no_search")
@pytest.mark.parametrize("far", [60, 1e4, 1e12])
def test_steep_but_overlapping_is_not_separated(far):
    data = pd.DataFrame({"x": [-far, -2, -1, -0.1, 0.1, 1, 2, far], "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    table = data.logdx.patterns("y ~ x")
    assert not table.separated.any()
    assert table.fitted[0] < 1e-12
    close(
        table.fitted[1:-1],
        sm.Logit(data.y[1:-1], sm.add_constant(data.x[1:-1])).fit(disp=0).predict(),
    )


@pytest.mark.usefixtures("no_search")
def test_a_rare_level_far_from_the_rest_converges():
    data = simulate(80_000, intercept=-7)
    data.loc[:3, "g"], data.loc[:3, "y"] = "z", [1, 1, 1, 0]
    table = data.logdx.patterns("y ~ g")
    close(table.fitted, data.groupby("g").y.mean())


def test_complete_separation_of_many_rows():
    data = simulate(70_000).assign(y=lambda d: d.x + 0.3 * d.k > 1)
    with quietly():
        close(data.logdx.coefficients("y ~ x + k").estimate, [-np.inf, np.inf, np.inf])


def test_many_levels_that_lack_an_outcome():
    data = simulate(3000).assign(g=lambda d: (d.index // 6).map("level {:03}".format))
    rate = data.groupby("g").y.mean()
    assert 0 < rate.iloc[0] < 1
    with quietly():
        table = data.logdx.coefficients("y ~ x + g")[2:]
    assert list(table.estimate == -np.inf) == list(rate[1:] == 0)
    assert list(table.estimate == np.inf) == list(rate[1:] == 1)


def test_a_fit_that_has_not_converged_gives_no_numbers(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 1)
    monkeypatch.setattr(steep, "_BARRIERS", [1e-12])
    monkeypatch.setattr(steep, "_MOST_STEPS", 1)
    with pytest.raises(dfdx.DfdxError, match="did not converge"):
        simulate(100).logdx.coefficients("y ~ x")


def test_one_degenerate_group_spoils_no_other(kind):
    data = simulate(200).assign(y=lambda d: d.y * (d.h == "u"))
    with pytest.warns(dfdx.DfdxWarning, match=r"1 group of 'h' \('v'\)"):
        table = run(kind, data, "metrics", "y ~ x", by="h")
    close(table.auc, [data.query("h == 'u'").logdx.metrics("y ~ x").auc[0], np.nan])


def test_predictions_along_the_separation():
    data = pd.DataFrame({"x": [1, 2, 5, 6], "y": [0, 0, 1, 1]})
    with quietly():
        scored = data.logdx.fit("y ~ x").predict(pd.DataFrame({"x": [0, 2, 3, 9]}))
    close(scored.dx_fitted, [0, 0, np.nan, 1])


@pytest.mark.parametrize("seed", range(8))
def test_a_spline_with_no_events_below_its_knot(seed):
    """The first basis function fades to nothing at the knot, so its last rows barely count."""
    data = simulate(3000, seed).assign(y=lambda d: d.y * (d.x > d.x.quantile(0.34)))
    with quietly():
        table = data.logdx.coefficients("y ~ bs(x, df=5)")
    assert set(table.status) == {"separated"}


@pytest.mark.parametrize("seed", range(8))
def test_separation_is_found_when_a_step_jumps_past_the_drift(seed):
    rng = np.random.default_rng(seed)
    data = simulate(2000, seed).assign(o=rng.normal(10, 6, 2000))
    data.loc[:2, ["g", "y", "o"]] = "0 baseline", 0, -60
    with quietly():
        rows = data.logdx.augment("y ~ x + g", offset="o")
    assert list(rows.index[rows.dx_separated]) == [0, 1, 2]
