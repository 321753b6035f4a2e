"""`rcs` and `ns`, and `logit` of scores that reach 0 and 1."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from dfdx import DfdxError
from tests.helpers import close, expit, run, simulate
from tests.test_reference import ROOT


def log_odds(model, **columns):
    return scipy.special.logit(model.predict(pd.DataFrame(columns)).dx_fitted.to_numpy())


@pytest.mark.skipif(not ROOT.is_dir(), reason="R's reference values are absent")
@pytest.mark.parametrize("name", ["burn_ns", "burn_rcs", "glow"])
def test_the_log_likelihood_is_r_s(kind, name):
    found = json.loads((ROOT / "inference" / f"{name}_terms.json").read_text())
    case = found["case"]
    formula = f"{case['outcome']} ~ {case['rhs']}"
    table = run(kind, pd.read_csv(ROOT / case["data"]), "metrics", formula, event=case["event"])
    close(-table.log_loss * table.n, [found["expected"]["loglik"]], 1e-10)


@pytest.mark.parametrize(
    ("term", "rows", "knots"),
    [
        ("rcs(x, 3)", 400, lambda x: np.quantile(x, [0.1, 0.5, 0.9])),
        ("rcs(x)", 400, lambda x: np.quantile(x, [0.05, 0.275, 0.5, 0.725, 0.95])),
        ("rcs(x, 7)", 400, lambda x: np.quantile(x, np.linspace(0.025, 0.975, 7))),
        ("rcs(x, 3)", 80, lambda x: [np.sort(x)[4], np.median(x), np.sort(x)[-5]]),
        ("rcs(x, c(-1, 0, 0.5, 1))", 400, lambda x: [-1, 0, 0.5, 1]),
        ("ns(x, 3)", 400, lambda x: np.quantile(x, [0, 1 / 3, 2 / 3, 1])),
        ("ns(x, knots=0, Boundary.knots=c(-1, 1))", 400, lambda x: [-1, 0, 1]),
    ],
)
def test_the_curve_is_the_natural_spline_on_those_knots(term, rows, knots):
    data = simulate(rows)
    knots = np.array(knots(data.x), float)
    spline = scipy.interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")

    def basis(x):
        inside = np.clip(x, knots[0], knots[-1])
        return spline(inside) + spline(inside, 1) * (x - inside)[:, None]

    fit = sm.GLM(data.y, basis(data.x.to_numpy()), sm.families.Binomial()).fit(tol=1e-13)
    grid = np.linspace(-5, 5, 21)
    close(log_odds(data.logdx.fit(f"y ~ {term}"), x=grid), basis(grid) @ fit.params, 1e-6)


@pytest.mark.parametrize(
    ("x", "count", "knots"),
    [  # as R's Hmisc::rcspline.eval gives them
        ([0] * 60 + list(range(1, 141)), 4, [1, 8.9, 71, 133.1]),
        ([0] * 60 + list(range(1, 141)) + [200] * 40, 4, [1, 70.5, 132.15, 140]),
        ([0] * 60 + list(range(1, 141)) + [200] * 40, 3, [1, 70.5, 140]),
        (list(range(6)) * 30, 4, [1, 2, 3, 4]),
    ],
)
def test_ties_move_the_knots_as_in_rms(x, count, knots):
    data = simulate(len(x)).assign(x=x)
    tables = [data.logdx.coefficients(f"y ~ rcs(x, {given})") for given in (count, knots)]
    close(*(table.estimate for table in tables))


@given(
    st.sampled_from(["rcs", "ns"]),
    st.integers(3, 7),
    st.dictionaries(st.integers(0, 40), st.sampled_from([1, 1, 2, 30, 900]), min_size=2),
)
def test_no_column_is_aliased_however_heavy_the_ties(name, size, counts):
    data = pd.DataFrame({"x": list(counts), "y": list(counts.values())})
    table = data.assign(n=2 * data.y).logdx.coefficients(f"y ~ {name}(x, {size})", trials="n")
    assert set(table.status) == {"ok"}
    assert len(table) >= min(3, len(counts))


@pytest.mark.parametrize("term", ["rcs(x, 4)", "ns(x, 4)"])
def test_groups_have_their_own_knots_and_number_of_them(term):
    data = simulate(900).assign(x=lambda d: d.x.mask(d.g == "b", d.k % 3), f=lambda d: 1 + d.k)
    table = data.logdx.coefficients(f"y ~ {term}", by="g", freq="f")
    for group, rows in data.groupby("g"):
        alone = rows.loc[rows.index.repeat(rows.f)].logdx.coefficients(f"y ~ {term}")
        close(table.estimate[table.g == group], alone.estimate, 1e-6)


class TestLogit:
    votes = simulate(600).assign(p=lambda d: (expit(4 * d.x) * 20).round() / 20)

    def test_zero_and_one_stand_for_half_the_nearest_score(self, kind):
        moved = self.votes.assign(z=scipy.special.logit(self.votes.p.clip(0.025, 0.975)))
        close(
            run(kind, self.votes, "coefficients", "y ~ logit(p)").estimate,
            moved.logdx.coefficients("y ~ z").estimate,
        )

    @pytest.mark.parametrize("terms", ["logit(p)", "rcs(logit(p), 3)"])
    @pytest.mark.parametrize("fitted", ["p >= 0", "p < 0.9", "0 < p < 1"])
    def test_new_scores_keep_their_order(self, terms, fitted):
        model = self.votes.query(fitted).logdx.fit(f"y ~ {terms}")
        eta = log_odds(model, p=[-1e-17, 0, 1e-4, 0.05, 0.5, 0.95, 0.9999, 1, 1 + 7e-16])
        assert np.isfinite(eta).all()
        assert (np.diff(eta) >= 0).all()

    def test_other_scores_are_left_alone(self):
        model = simulate(300).logdx.fit("y ~ logit(p)")
        p, (intercept, slope) = np.array([1e-12, 0.3]), model.coefficients().estimate
        close(log_odds(model, p=p), intercept + slope * scipy.special.logit(p))

    def test_percentages_are_refused(self):
        with pytest.raises(DfdxError, match="undefined"):
            self.votes.logdx.fit("y ~ logit(100 * p)")
