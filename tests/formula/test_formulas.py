"""dfdx builds its design from patterns. It must be the one that formulaic builds from the rows."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm

from dfdx import DfdxError, DfdxWarning
from tests.helpers import close, close_p, expit, make, read, run, same_table, simulate

CONTEXT = {"knots": np.array([-0.5, 0.5]), "shrink": lambda v: v / v.std(), "pd": pd}
FORMULAS = [
    "x * g",
    "0 + g + x",
    "g:h",
    "x:g + k",
    "(x + g + h) ** 2",
    "C(k) + C(g, contr.sum) * x",
    "C(g, contr.treatment(base='c')) + C(k, contr.poly)",
    "C(g, levels=['c', 'a', 'b'])",
    "C(g, [[1], [0], [-1]])",
    "bs(x, df=5)",
    "bs(x, knots=knots, degree=2):h",
    "bs(x, df=4, include_intercept=True)",
    "cr(x, df=3, constraints='center')",
    "center(x) * scale(k) + standardize(p):h",
    "poly(x, 3) + poly(k, 2, raw=True)",
    "I(x - x.mean()) + I((k - np.median(k)) ** 2)",
    "shrink(x) + np.log(k + 1) + {x > 0}",
    "np.where(g == 'a', x, 0) + x.abs() + g.isin(['b'])",
    "C(x > x.quantile(0.3)) + I((g == 'a') & (k > 1))",
    "x.where(x > 0, 0) + I(k & 1) + C(k.astype(str).str[-1] == '2') + I((k > 1) ^ (x > 0))",
    "g.str.upper() + x.clip(upper=np.quantile(x, [0.2, 0.9])[1])",
]


def tied(rows):
    return simulate(rows).assign(x=lambda d: np.exp(d.x / 2).round(1) - 1)


def statsmodels_fit(formula, data, **options):
    y, design = formulaic.model_matrix(
        formula, data.astype({"g": object, "h": object}), context=CONTEXT
    )
    design_floats = pd.DataFrame(design).astype(float)
    fit = sm.GLM(np.ravel(y), design_floats, sm.families.Binomial(), **options).fit(tol=1e-13)
    return sm.GLM(np.ravel(y), design_floats, fit.family, **options).fit(
        fit.params
    ), design.model_spec


@pytest.mark.parametrize("terms", FORMULAS)
def test_the_fit_and_its_predictions_match_the_rows(kind, terms):
    data, formula = tied(700), f"y ~ {terms}"
    fit, _ = statsmodels_fit(formula, data)
    model = make(kind, data).logdx.fit(formula, context=CONTEXT)
    table = read(model.coefficients())
    assert list(table.term) == list(fit.params.index)
    close(table[["estimate", "se"]].T, [fit.params, fit.bse], 1e-7)
    close_p(table.p_value, fit.pvalues, 1e-7)
    close(table[["odds_ratio_low", "odds_ratio_high"]], np.exp(fit.conf_int()), 1e-6)
    if "shrink" not in terms:
        close(read(model.predict(make(kind, data[:25]))).dx_fitted, fit.fittedvalues[:25], 1e-7)


@pytest.mark.parametrize("terms", ["x + w", "x * w", "h:w + x", "w + twin + x"])
def test_wide_factors(terms):
    data = simulate(6000).assign(w=lambda d: (d.index % 30).map("w{:02}".format))
    data["twin"] = data.w.str[:2]
    rows = data.logdx.augment(f"y ~ {terms}")
    fit, _ = statsmodels_fit(f"y ~ {terms.replace(' + twin', '')}", data)
    close(rows.dx_fitted, fit.fittedvalues)
    close(rows.dx_leverage, fit.get_influence(observed=False).hat_matrix_diag)


def test_many_rows_match_statsmodels():
    data = simulate(280_000).assign(o=lambda d: d.k / 5)
    fit, _ = statsmodels_fit("y ~ x + g", data, offset=data.o)
    close(
        data.logdx.coefficients("y ~ x + g", offset="o")[["estimate", "se"]].T,
        [fit.params, fit.bse],
        1e-10,
    )
    rows, influence = data.logdx.augment("y ~ x + g", offset="o"), fit.get_influence(observed=False)
    np.testing.assert_allclose(rows.dx_leverage, influence.hat_matrix_diag, rtol=1e-6)
    np.testing.assert_allclose(rows.dx_delta_beta, 4 * influence.cooks_distance[0], rtol=1e-6)


def test_badly_scaled_columns(kind):
    data = simulate(300).assign(
        time=lambda d: 1.7e9 + (30 * d.x).round(), tiny=lambda d: 1e-6 * d.k
    )
    plain = data.assign(time=(data.time - 1.7e9) / 30, tiny=data.k)
    for formula in ("y ~ time + tiny", "y ~ time * g"):
        assert set(run(kind, data, "coefficients", formula).status) == {"ok"}
        close(
            run(kind, data, "augment", formula).dx_fitted,
            plain.logdx.augment(formula).dx_fitted,
            1e-7,
        )


def test_raw_powers_of_a_year():
    data = simulate(400).assign(year=lambda d: 2010 + (4 * d.x).round())
    raw = data.logdx.patterns("y ~ year + I(year ** 2) + I(year ** 3)")
    same_table(raw, data.logdx.patterns("y ~ poly(year, 3)"), 1e-6)


def test_aliased_columns_are_reported(kind):
    data = simulate(200).assign(total=lambda d: 0.1 * d.x + 0.7 * d.k + 3, flat=0.1)
    table = run(kind, data, "coefficients", "y ~ x + k + total + flat + g")
    assert list(table.term[table.status == "aliased"]) == ["total", "flat"]
    same_table(table.dropna(), run(kind, data, "coefficients", "y ~ x + k + g"))
    model = make(kind, data).logdx.fit("y ~ x + k + total")
    new = data[:2].assign(total=data.total[:2] + np.arange(2))
    assert list(model.predict(new).dx_fitted.isna()) == [False, True]


def test_a_saturated_model(kind):
    data = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [1, 2, 3, 5], "n": [7] * 4}
    table = run(kind, data, "patterns", "y ~ a * b", trials="n")
    close(table[["pearson", "deviance", "leverage"]], [[0, 0, 1]] * 4)
    assert table[["delta_chisq", "delta_beta", "std_pearson"]].isna().all(axis=None)
    assert run(kind, data, "gof", "y ~ a * b", trials="n").p_value.drop([2, 3]).isna().all()


def test_patterns_are_covariates_and_not_fitted_values(kind):
    table = run(
        kind, {"x": [1, 2, 3], "y": [1, 2, 3], "n": [4, 8, 12]}, "patterns", "y ~ x", trials="n"
    )
    close(table.fitted, [0.25] * 3)


def test_small_integers_do_not_overflow(kind):
    data = simulate(200).assign(
        a=lambda d: (25 * d.k).astype("int8"), b=lambda d: d.a[::-1].to_numpy()
    )
    for formula in ("y ~ a:b", "y ~ I(a * b)"):
        wide = data.astype({"a": float, "b": float})
        same_table(
            run(kind, data, "coefficients", formula), run(kind, wide, "coefficients", formula)
        )


def test_the_first_used_category_is_the_baseline():
    data, order = (
        simulate(200).replace({"a": "low", "b": "mid", "c": "high"}),
        ["none", "low", "mid", "high"],
    )
    enum = make("polars", data).cast({"g": pl.Enum(order)})
    for frame in (data.astype({"g": pd.CategoricalDtype(order, ordered=True)}), enum, enum.lazy()):
        assert list(read(frame.logdx.coefficients("y ~ g")).term[1:]) == ["g[T.mid]", "g[T.high]"]
        assert list(read(frame.logdx.patterns("y ~ I(g > 'low')")).g) == order[1:]


def test_dates_are_days(kind):
    data = simulate(200).assign(
        day=lambda d: pd.Timestamp("2024-01-30") + pd.to_timedelta(d.k, "D")
    )
    close(
        run(kind, data, "coefficients", "y ~ day").estimate[1],
        data.logdx.coefficients("y ~ k").estimate[1],
    )
    assert run(kind, data, "coefficients", "y ~ C(day)").term[1] == "C(day)[T.2024-01-31]"
    assert run(kind, data, "coefficients", "y ~ C(day.dt.month)").term[1] == "C(day.dt.month)[T.2]"


def test_terms_that_handle_missing_values_keep_their_rows(kind):
    data = simulate(300).assign(x=lambda d: d.x.where(d.k > 0), g=lambda d: d.g.where(d.k != 1))
    table = run(kind, data, "coefficients", "y ~ x.isna() + x.fillna(0) + C(g.fillna('z'))")
    filled = data.assign(gap=data.x.isna(), x=data.x.fillna(0), g=data.g.fillna("z"))
    close(table.estimate, filled.logdx.coefficients("y ~ gap + x + g").estimate)


def test_stateful_terms_need_no_row_for_each_subject():
    data = tied(300).assign(f=lambda d: 1 + d.k)
    formula = "y ~ bs(x, df=5) + center(k)"
    huge = data.assign(f=data.f * 10**9)
    close(
        huge.logdx.coefficients(formula, freq="f").estimate,
        data.logdx.coefficients(formula, freq="f").estimate,
    )
    with pytest.raises(DfdxError, match="a row for each subject"):
        huge.logdx.coefficients("y ~ I(x - x.mean())", freq="f")


def test_a_large_offset_converges():
    data = simulate(100).assign(o=lambda d: 900 + d.x)
    close(
        expit(data.logdx.coefficients("y ~ 1", offset="o").estimate[0] + data.o).sum(), data.y.sum()
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ np.log(k)", r"np.log\(k\) is undefined or infinite for \d+ rows"),
        ("y ~ bs(np.log(k), df=4)", "undefined or infinite"),
        ("y ~ x +", "cannot be read"),
        ("~ x", "outcome ~ terms"),
        ("y ~ x | k", "outcome ~ terms"),
        ("y + k ~ x", "one column"),
        ("y ~ y", "both sides"),
        ("y ~ bs(xx, df=4)", "no column 'xx'"),
        ("y ~ mystery(x)", "context="),
        ("y ~ np.sqrt(g)", "'g' holds text"),
        ("y ~ x.cumsum()", "order of the rows"),
        ("y ~ I(x * knots)", "vector from context="),
        ("y ~ I(3)", "reads no column"),
        ("y ~ I(x.mean())", "one value for each row"),
        ("y ~ I(x * 1e-200)", "too small"),
        ("y ~ bs(x, df=2)", "df= of at least 3"),
        ("y ~ poly(x, 5000)", "limit of 2,000"),
        ("y ~ C(x):C(p)", "design columns.*limit is 2,000"),
        ("y ~ C(g, levels=['a', 'b'])", "'c', which the model does not know"),
        ("y ~ C(g, contr.treatment(base='z'))", "contrasts"),
        ("y ~ C(pd.cut(x, [0, 1]))", "missing for some rows"),
    ],
)
def test_bad_formulas(kind, formula, message):
    with pytest.raises(DfdxError, match=message):
        run(kind, simulate(60), "patterns", formula, context=CONTEXT)


def test_a_group_that_cannot_be_fitted_is_named_and_left_out(kind):
    data = simulate(300).query("h == 'u' or g != 'c'")
    formula = "y ~ C(g, contr.treatment(base='c'))"
    for verb, column, options in [
        ("patterns", "n", {}),
        ("binned", "n", {"on": "x"}),
        ("augment", "dx_fitted", {}),
    ]:
        with pytest.warns(DfdxWarning, match=r"No fit.*\('v'\)"):
            table = run(kind, data, verb, formula, by="h", **options)
        assert set(table.dropna(subset=column).h) == {"u"}


def test_float32_compares_as_written(kind):
    data = simulate(300).assign(dose=lambda d: (d.k + 1) / 10, b=lambda d: d.h == "u")
    formula = "y ~ I(dose > 0.1) + I(dose == 0.3) + x.mask(b, 0) + b.map({True: 'u', False: 'v'})"
    table = run(kind, data.astype({"dose": "float32"}), "coefficients", formula)
    assert set(table.status) == {"ok"}
    same_table(table, run(kind, data, "coefficients", formula))


def test_imputing_in_the_formula_keeps_the_rows(kind):
    data = simulate(300).assign(
        x=lambda d: d.x.where(d.k > 0), b=lambda d: (d.h == "u").astype(object).where(d.k != 1)
    )
    table = run(
        kind, data, "coefficients", "y ~ x.fillna(x.median()) + np.isnan(x) + b.fillna(False)"
    )
    filled = data.assign(gap=data.x.isna(), x=data.x.fillna(data.x.median()), b=data.b.eq(True))
    close(table.estimate, filled.logdx.coefficients("y ~ x + gap + b").estimate)


def test_a_one_row_group_spoils_no_other():
    data = simulate(99).assign(h=lambda d: d.index > 0)
    with pytest.warns(DfdxWarning, match="No fit"):
        assert data.logdx.coefficients("y ~ I((x - x.mean()) / x.std())", by="h").h.all()


@pytest.mark.parametrize("seed", range(6))
def test_heavy_tailed_covariates_converge(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 2, 70_000)
    data = pd.DataFrame({"x": x, "y": rng.random(len(x)) < expit(-2 + 0.3 * np.log(x))})
    for terms in ("bs(x, df=4)", "poly(x, 3)"):
        residual = data.y - data.logdx.augment(f"y ~ {terms}").dx_fitted
        close(formulaic.model_matrix(terms, data).T @ residual, 0, 1e-6)
    steep = data[:2000].assign(y=rng.random(2000) < expit(x[:2000] - 2))
    assert steep.logdx.gof("y ~ x").statistic.notna().all()


def test_firth_with_an_offset_and_no_intercept():
    data = simulate(500, intercept=-3).assign(o=5.0)
    moved, plain = (
        data.logdx.coefficients("y ~ 0 + g + x", offset=o, method="firth") for o in ("o", None)
    )
    close(moved.estimate, plain.estimate - np.array([5, 5, 5, 0]))


class TestPredict:
    def test_another_dtype_means_the_same(self):
        order = ["b", "c", "a"]
        data = simulate(300).assign(
            b=lambda d: d.h == "u", g=lambda d: pd.Categorical(d.g, order, True)
        )
        model = data.astype({"k": "category"}).logdx.fit("y ~ b + I(g >= 'c') + k + x + I(~b):x")
        for new in (
            data.assign(b=pd.Categorical(data.b, [True, False])),
            data.astype({"g": str, "x": str, "b": int}),
            data.assign(g=data.g.cat.reorder_categories(["a", "b", "c"])),
        ):
            close(model.predict(new).dx_fitted, model.augment().dx_fitted)

    def test_a_dtype_that_cannot_mean_the_same_is_refused(self):
        data = simulate(99).assign(
            b=lambda d: d.h == "u", t=lambda d: pd.to_datetime(d.k, unit="D")
        )
        model = data.logdx.fit("y ~ b + t")
        for new, message in [
            (data.astype({"t": str}), "held dates"),
            (data.assign(b=data.k), "was boolean"),
        ]:
            with pytest.raises(DfdxError, match=message):
                model.predict(new)
        close(model.predict(data).dx_fitted, model.augment().dx_fitted)

    def test_an_unseen_level_or_group_is_named(self, kind):
        data = simulate(200)
        model = make(kind, data).logdx.fit("y ~ g", by="h")
        for column in "gh":
            with pytest.raises(DfdxError, match="'new'"):
                read(model.predict(make(kind, data.assign(**{column: "new"}))))

    def test_groups_offsets_and_gaps(self, kind):
        data = simulate(200)
        model = data.logdx.fit("y ~ x", by="h", offset="p")
        new = data.drop(columns="y").assign(x=data.x.where(data.index > 0))
        close(
            read(model.predict(make(kind, new))).dx_fitted, [np.nan, *model.augment().dx_fitted[1:]]
        )

    def test_terms_that_depend_on_other_rows_are_refused(self):
        data = simulate(200)
        model = data.logdx.fit("y ~ shrink(x)", context=CONTEXT)
        with pytest.raises(DfdxError, match="depends on the other rows"):
            model.predict(data[:9])
