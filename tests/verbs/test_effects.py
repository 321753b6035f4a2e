import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

import dfdx
from tests.core.test_dependence import sandwich, visits
from tests.helpers import close, close_p, expit, quietly, run, same_table, simulate
from tests.oracles import glm

ODDS = ["odds_ratio", "odds_ratio_low", "odds_ratio_high"]
RISKS = ["probability", "probability_low", "probability_high"]
Z = np.array([0, -1, 1]) * 1.959963984540054


def setting(row, data):
    """The covariates that a row of the table sets."""
    pairs = [] if pd.isna(row.when) else [each.split(" = ") for each in row.when.split(", ")]
    held = {name: word if name in "gh" else float(word) for name, word in pairs}
    return data.assign(**held, **{row.column: row.value if pd.isna(row.level) else row.level})


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * g + k",
        "y ~ x + I(x ** 2) + g * h + h:k",
        "y ~ 0 + g + x:g + I(x * k)",
        "y ~ x * k + h",
    ],
)
def test_against_setting_every_subject_by_hand(formula):
    patsy, data = pytest.importorskip("patsy"), simulate(500).assign(o=lambda d: d.p / 2)
    fit = glm(formula, data, offset=data.o)
    info, covariance = patsy.dmatrix(formula[3:], data).design_info, fit.cov_params().to_numpy()
    table = data.logdx.effects(formula, offset="o", at={"x": [-1, 0.5]})
    for row in table.itertuples():
        x = np.asarray(patsy.dmatrix(info, setting(row, data)))
        p = expit(x @ fit.params.to_numpy() + data.o.to_numpy())
        slope = (p * (1 - p)) @ x / len(p) / p.mean() / (1 - p.mean())
        risks = expit(logit(p.mean()) + Z * np.sqrt(slope @ covariance @ slope))
        close([getattr(row, name) for name in RISKS], risks, 1e-7)
        if row.reference:
            base = x[0]
            close([row.odds_ratio, row.odds_ratio_low, row.p_value], [1, np.nan, np.nan])
        elif (x[0] != base).any():
            test = fit.t_test(x[0] - base)
            close([getattr(row, n) for n in ODDS], np.exp(test.effect + Z * test.sd[0]), 1e-7)
            close_p(row.p_value, test.pvalue, 1e-6)


def test_counts_and_crude_ratios(kind):
    data = simulate(900)
    table = run(kind, data, "effects", "y ~ x + I(x ** 2) + g * h")
    close(table.value[:3], data.x.quantile([0.25, 0.5, 0.75]))
    alone = logit(glm("y ~ x + I(x ** 2)", data).predict(pd.DataFrame({"x": table.value[:3]})))
    close(table.crude_odds_ratio[:3], np.exp(alone - alone[0]), 1e-7)
    assert table.n[:3].isna().all()
    cells, rows = data.groupby(["h", "g"]).y, table[table.column == "g"]
    assert list(rows.when) == ["h = u"] * 3 + ["h = v"] * 3
    close(rows[["n", "observed"]].T, [cells.size(), cells.sum()])
    odds = (cells.mean() / (1 - cells.mean())).to_numpy().reshape(2, 3)
    close(rows.crude_odds_ratio, (odds / odds[:, :1]).ravel())


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from([0, -7, 1e5]), st.sampled_from([1e-3, 1, 1e4]))
def test_no_change_with_origin_scale_or_coding(seed, shift, scale):
    data, numbers = simulate(400, seed), [*ODDS, "p_value", "crude_odds_ratio", *RISKS]
    expected = data.logdx.effects("y ~ rcs(x, 3) * g + k + I(k ** 2)")
    moved = data.assign(x=(data.x + shift) * scale, k=data.k + shift)
    found = moved.logdx.effects("y ~ 0 + rcs(center(x), 3) * C(g, contr.sum) + poly(k, 2)")
    same_table(found[numbers], expected[numbers], 1e-6)


def test_a_line_is_its_slope_and_a_lone_factor_averages_to_the_event_rate():
    data = simulate(300).assign(f=lambda d: d.k + 1)
    model = data.logdx.fit("y ~ x + g", freq="f")
    table, slope = model.effects(columns="x"), model.coefficients().estimate[1]
    close(table.value, np.quantile(data.x.repeat(data.f), [0.25, 0.5, 0.75]))
    close(table.odds_ratio, np.exp(slope * (table.value - table.value[0])))
    table = data.logdx.effects("y ~ g", sampling_weights="f")
    close(np.average(table.probability, weights=table.n), np.average(data.y, weights=data.f))
    close(table.n_drawn, data.groupby("g").size())


@pytest.mark.parametrize(
    ("term", "levels"),
    [
        ("C(g, ref='b')", ["b", "a", "c"]),
        ("C(g, contr.treatment('c'))", ["c", "a", "b"]),
        ("C(k)", list("01234")),
        ("flag", ["False", "True"]),
        ("I(x > 1.5)", ["not x > 1.5", "x > 1.5"]),
        ("cut(x, [-9, 0, 9])", ["(-9, 0]", "(0, 9]"]),
        ("rare", [None, None]),
    ],
)
def test_levels_are_those_of_the_coefficients(term, levels):
    data = simulate(400).assign(flag=lambda d: d.k > 2, rare=lambda d: (d.index < 30) * 1)
    table = data.logdx.effects(f"y ~ {term}")
    assert [None if pd.isna(level) else level for level in table.level] == levels
    close(table[ODDS][1:], data.logdx.coefficients(f"y ~ {term}")[ODDS][1:])
    close(table.probability, table.observed / table.n)
    close(table.crude_odds_ratio, table.odds_ratio)


def test_spikes_gaps_dates_and_offsets():
    data = simulate(500).assign(
        spike=lambda d: d.p * (d.index < 50), gap=lambda d: d.x.where(d.k > 0)
    )
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.index % 90, "D")
    model = data.logdx.fit("y ~ spike + gap.fillna(0) + gap.isna() + day + p + offset(log(p))")
    table, beta = model.effects().set_index("column"), model.coefficients().estimate
    close(table.value["spike"], [0, data.p[:50].median()])
    gap = table.loc["gap"]
    assert gap.level.iloc[-1] == "(missing)"
    close(gap.odds_ratio.iloc[-1], np.exp(beta[3] - beta[2] * gap.value.iloc[0]))
    close(gap.probability.iloc[-1], model.predict(data.assign(gap=np.nan)).dx_fitted.mean())
    days = model.effects(columns="day", values={"day": ["2024-01-01", "2024-01-11"]})
    assert list(days.level) == ["2024-01-01", "2024-01-11"]
    close(days.odds_ratio[1], np.exp(10 * beta[4]))
    p = table.loc["p"]
    close(p.odds_ratio, np.exp(beta[5] * (p.value - p.value.iloc[0])) * p.value / p.value.iloc[0])
    close(p.probability, [model.predict(data.assign(p=v)).dx_fitted.mean() for v in p.value])


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("y ~ x + g * h", lambda d: d[(d.g != "b") | (d.h != "v")]),
        ("y ~ x + g + h", lambda d: d.assign(y=d.y * (d.g != "b"))),
        ("y ~ x * h + g * h", lambda d: d.assign(y=d.y * ((d.g != "b") | (d.h != "v")))),
        ("y ~ x + k + g", lambda d: d.assign(k=2 * d.x)),
        ("y ~ x + I(2 * x) + g", lambda d: d),
        ("y ~ x + g", lambda d: d.assign(y=(d.x > 0.1) * 1)),
    ],
)
def test_what_the_data_leave_open_is_null_as_in_predict(formula, change):
    data = change(simulate(300))
    with quietly():
        model = data.logdx.fit(formula)
    for row in model.effects(at={"x": [0.5]}).itertuples():
        p = model.predict(setting(row, data)).dx_fitted
        close(row.probability, p.mean(skipna=False))
        base = p if row.reference else base  # noqa: F821
        ratios = (p / (1 - p) / base * (1 - base)).dropna()
        if len(ratios) and not row.reference:
            close(row.odds_ratio, ratios.iloc[0], 1e-6)


def test_a_contrast_is_null_only_if_it_is_open():
    data = simulate(300).query("g != 'b' or h != 'v'").assign(twin=lambda d: 2 * d.k)
    table = data.logdx.effects("y ~ g * h + k + twin + x + I(2 * x)").query("not reference")
    open_ = table[table.odds_ratio.isna()]
    assert list(open_.column) == ["g", "h", "k", "k", "twin", "twin"]
    assert list(open_.when[:2]) == ["h = v", "g = b"]
    assert table.odds_ratio_low.isna().equals(table.odds_ratio.isna())


def test_clusters_and_weights():
    data = visits()
    beta, covariance = sandwich("y ~ x * k", data, data.id, "w")
    options = {"columns": "x", "values": {"x": [0, 2]}, "at": {"k": 3}, "sampling_weights": "w"}
    row = data.logdx.effects("y ~ x * k", cluster="id", **options).iloc[1]
    contrast, t = np.array([0, 2, 0, 6]), np.array([0, -1, 1]) * 2.0153675744
    close(row[ODDS], np.exp(contrast @ beta + t * np.sqrt(contrast @ covariance @ contrast)), 1e-7)
    with quietly():
        few = data.logdx.effects("y ~ x * k", cluster="g", **options).iloc[1]
    close(few[[*ODDS, "probability_low"]], [row.odds_ratio, np.nan, np.nan, np.nan])


def test_a_wide_factor():
    data = simulate(4000).assign(w=lambda d: d.index % 30, x=lambda d: d.x + 500)
    model = data.logdx.fit("y ~ x + C(w)")
    table = model.effects(columns="w")
    close(table[ODDS][1:], model.coefficients()[ODDS][2:])
    close(table.probability[17], model.predict(data.assign(w=17)).dx_fitted.mean())


def test_a_curve_passes_through_the_table():
    data = simulate(400)
    model = data.logdx.fit("y ~ ns(x, 3) + g")
    curve = model.effects(curve=True).query("column == 'x'")
    assert curve.value.is_monotonic_increasing
    close(curve.value.iloc[[0, -1]], data.x.quantile([0.01, 0.99]))
    points = model.effects(columns="x", values={"x": [data.x.quantile(0.25), curve.value[70]]})
    close(pd.concat([curve[curve.reference], curve[70:71]])[ODDS + RISKS], points[ODDS + RISKS])


def test_many_partners_move_one_at_a_time():
    data = simulate(900).assign(a=lambda d: d.index % 7, b=lambda d: d.index % 11)
    table = data.logdx.effects("y ~ h * (x + k + a + b)", columns="h")
    assert len(table) == 2 * (1 + 4 * 2)
    assert table.when.str.count("=").eq(4).all()


def test_a_level_that_one_group_lacks_is_null_there():
    data = simulate(400).query("g != 'b' or h != 'v'")
    table = data.logdx.effects("y ~ g", by="h", values={"g": ["c", "b"]})
    assert list(table.level) == ["c", "b"] * 2
    assert list(table.odds_ratio.isna()) == list(table.probability.isna()) == [False] * 3 + [True]
    assert data.logdx.effects("y ~ 1", by="h").empty


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": "k"}, "formula does not read"),
        ({"values": [1, 2]}, "must map columns"),
        ({"at": {"X": 1}}, "Its columns are 'x', 'g'"),
        ({"values": {"x": []}}, "a list of 1 to"),
        ({"values": {"x": ["old"]}}, "holds numbers"),
        ({"values": {"x": [0, np.nan]}}, "finite"),
        ({"at": {"g": "B"}}, "no level 'B'. Its levels are 'a', 'b', 'c'"),
        ({"values": {"x": range(9000)}}, "limit of 20,000 rows"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(dfdx.DfdxError, match=words):
        simulate(99).logdx.effects("y ~ x * g", **options)


def test_crude_ratios_of_many_rows():
    data = simulate(70_000).assign(
        far=lambda d: 1e6 + d.p, rare=lambda d: d.y * (d.index < 9) * d.p
    )
    with quietly():
        table = data.logdx.effects("y ~ x + far + rare").set_index("column")
    for name, x in ("x", data.x), ("far", data.far - 1e6):
        own, slope = table.loc[name], glm("y ~ x", data.assign(x=x)).params.x
        close(own.crude_odds_ratio, np.exp(slope * (own.value - own.value.iloc[0])))
    close(table.crude_odds_ratio["rare"], [1, np.inf])


def test_values_that_do_not_go_together_are_null():
    data = simulate(400).assign(low=lambda d: d.x - d.p)
    model = data.logdx.fit("y ~ log(x - low) + low * h + h:k")
    with pytest.warns(dfdx.DfdxWarning, match="effects of 'x' are null"):
        table = model.effects(columns="x", values={"x": [2, 0, 3]}, at={"low": [-1, 1]})
    close(
        table.odds_ratio,
        np.array([1, 1 / 3, 4 / 3, 1, np.nan, 2]) ** model.coefficients().estimate[1],
    )
    close(table.probability[5], model.predict(data.assign(x=3, low=1)).dx_fitted.mean())
    assert list(table.probability.isna()) == list(table.odds_ratio.isna())
    with pytest.raises(dfdx.DfdxError, match="undefined"):
        model.effects(columns="x", values={"x": [0]}, at={"low": [1]})


DIFFERENCE = ["risk_difference", "risk_difference_low", "risk_difference_high"]
RATIO = ["risk_ratio", "risk_ratio_low", "risk_ratio_high"]


def test_the_risks_of_two_arms_are_the_textbook_s():
    data = pd.DataFrame({"arm": ["a", "b", "c"], "y": [15, 30, 0], "of": [100, 120, 20]})
    with quietly():
        table = data.logdx.effects("y ~ arm", trials="of", risks=True)
    close(table.loc[1, DIFFERENCE], 0.1 + Z * np.sqrt(0.15 * 0.85 / 100 + 0.25 * 0.75 / 120))
    se = np.sqrt(1 / 15 - 1 / 100 + 1 / 30 - 1 / 120)
    close(table.loc[1, RATIO], 0.25 / 0.15 * np.exp(Z * se))
    close(table.loc[0, DIFFERENCE + RATIO], [0, np.nan, np.nan, 1, np.nan, np.nan])
    # An arm without events has no variance to show, and must not pass for certain.
    close(table.loc[2, DIFFERENCE + RATIO], [-0.15, np.nan, np.nan, 0, np.nan, np.nan])


def test_an_adjusted_risk_difference_is_statsmodels_average_marginal_effect():
    data = simulate(500)
    formulas = pytest.importorskip("statsmodels.formula.api")
    effect = formulas.logit("y ~ h + x + k", data).fit(disp=0).get_margeff(dummy=True)
    table = data.logdx.effects("y ~ x + k + h", risks=True)
    close(table[DIFFERENCE].iloc[-1], effect.margeff[0] + Z * effect.margeff_se[0], 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("patients", "visits"), [(80, 1), (200, 1), (60, 4)])
def test_the_intervals_of_risks_cover_those_of_the_population(patients, visits):
    rng, runs = np.random.default_rng(1), 800
    x, own, arm = *rng.normal(size=(2, runs * patients)), rng.integers(2, size=runs * patients)
    p = expit(-1 + x + 0.8 * arm + own * (visits > 1))
    data = pd.DataFrame({"x": x, "arm": arm, "y": rng.binomial(visits, p), "visits": visits})
    data = data.assign(patient=data.index, run=data.index // patients)
    options = {"by": "run", "trials": "visits", "cluster": "patient" if visits > 1 else None}
    table = data.logdx.effects("y ~ arm + x", columns="arm", risks=True, **options)[1::2]
    spread = rng.normal(size=10**6) * np.sqrt(1 + (visits > 1))
    control, treated = expit(spread - 1).mean(), expit(spread - 0.2).mean()
    for (_, low, high), truth in ((DIFFERENCE, treated - control), (RATIO, treated / control)):
        assert 0.925 < ((table[low] < truth) & (truth < table[high])).mean() < 0.975
