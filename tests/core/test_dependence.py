"""Clusters and sampling weights, against R, statsmodels and brute force."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import logit

import dfdx
from tests.helpers import close, expit, quietly, run, same_table, simulate
from tests.oracles import glm
from tests.test_reference import ROOT

CASES = [
    path
    for path in sorted(ROOT.glob("inference/*.json"))
    if json.loads(path.read_text())["case"]["kind"] == "robust"
]


def visits(rows=900, clusters=45, seed=0):
    """Simulated, with a shift in the log-odds for each cluster, and weights."""
    rng, data = np.random.default_rng(seed), simulate(rows, seed)
    data["id"] = rng.choice(clusters, rows, p=(share := rng.gamma(3, 1, clusters)) / share.sum())
    data["y"] = (rng.random(rows) < expit(logit(data.p) + rng.normal(size=clusters)[data.id])) * 1
    return data.assign(w=rng.integers(1, 6, rows) * (2.5 - data.y))


def sandwich(formula, data, cluster, weights=None, **options):
    """By hand, from statsmodels' fit: its estimates, and their covariance."""
    w = np.ones(len(data)) if weights is None else data[weights].to_numpy()
    fit = glm(formula, data, var_weights=w, **options)
    x, p = fit.model.exog, fit.fittedvalues.to_numpy()
    scores = (
        pd.DataFrame(x * (w * (data.y.to_numpy() - p))[:, None]).groupby(np.asarray(cluster)).sum()
    )
    bread = np.linalg.inv(x.T @ (x * (w * p * (1 - p))[:, None]))
    return fit.params, bread @ (scores.T @ scores).to_numpy() @ bread * len(scores) / (
        len(scores) - 1
    )


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_matches_r(kind, path):
    case, expected = json.loads(path.read_text()).values()
    options = {
        name: case[name] for name in ("event", "cluster", "sampling_weights") if name in case
    }
    with quietly():
        data, formula = pd.read_csv(ROOT / case["data"]), f"{case['outcome']} ~ {case['rhs']}"
        table = run(kind, data, "coefficients", formula, **options)
    theirs = pd.DataFrame(expected["coefficients"])
    same_table(table[theirs.columns], theirs, 1e-7)
    reach = stats.t.ppf(0.975, expected["n_clusters"] - 1) * theirs.se
    close(table.conf_high, theirs.estimate + reach, 1e-7)


@pytest.mark.parametrize(("cluster", "weights"), [("id", None), (None, "w"), ("id", "w")])
@pytest.mark.parametrize("terms", ["x + g", "k + h"])
def test_coefficients_have_the_sandwich(kind, terms, cluster, weights):
    data, formula = visits(), f"y ~ {terms}"
    units = data.index if cluster is None else data.id
    estimate, covariance = sandwich(formula, data, units, weights)
    table = (
        run(kind, data, "coefficients", formula, cluster=cluster, sampling_weights=weights)
        .set_index("term")
        .loc[estimate.index]
    )
    close(table[["estimate", "se"]].T, [estimate, np.sqrt(covariance.diagonal())])
    close(table.p_value, 2 * stats.t.sf(abs(table.z), len(set(units)) - 1))
    pairs = data.logdx.fit(formula, cluster=cluster, sampling_weights=weights).covariance()
    close(
        pairs.set_index(["term", "other"]).covariance.unstack().loc[estimate.index, estimate.index],
        covariance,
    )


def test_a_wide_factor_and_many_blocks():
    data = visits(60_000, 700).assign(site=lambda d: (d.index % 30).map("s{:02}".format))
    ours = data.logdx.coefficients("y ~ site + x", cluster="id")
    theirs = smf.logit("y ~ site + x", data).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": data.id, "use_correction": False}
    )
    close(ours.se, theirs.bse * np.sqrt(700 / 699), 1e-7)


def test_separated_rows_add_nothing():
    data = visits().assign(rare=lambda d: (d.index < 9) * d.y)
    with quietly():
        table = data.logdx.coefficients("y ~ x + rare", cluster="id")
    close(table.se, [*data.query("rare == 0").logdx.coefficients("y ~ x", cluster="id").se, np.nan])


@pytest.mark.parametrize("weights", [None, "w"])
def test_metrics_by_brute_force(kind, weights):
    data = visits(300, 20).round({"p": 2})
    row = run(kind, data, "metrics", "y", "p", cluster="id", sampling_weights=weights).iloc[0]
    w = pd.Series(1.0, data.index) if weights is None else data.w
    one, zero = data.y == 1, data.y == 0
    wins = (np.sign(np.subtract.outer(data.p[one].to_numpy(), data.p[zero].to_numpy())) + 1) / 2
    of_one, of_zero = w[one] / w[one].sum(), w[zero] / w[zero].sum()
    auc = of_one @ wins @ of_zero
    pulls = pd.concat([of_one * (wins @ of_zero - auc), of_zero * (of_one @ wins - auc)])
    close([row.auc, row.auc_se**2], [auc, (pulls.groupby(data.id).sum() ** 2).sum() * 20 / 19])
    slope = sandwich("y ~ logit(p)", data, data.id, weights)[1]
    shift = sandwich("y ~ 1", data, data.id, weights, offset=logit(data.p))[1]
    close(
        [row.calibration_slope_se**2, row.calibration_intercept_se**2], [slope[1, 1], shift[0, 0]]
    )
    assert row.n_clusters == 20


def test_compare_has_wald_s_test(kind):
    data = visits()
    formulas = ["y ~ x", "y ~ x + k", "y ~ x + k + g"]
    table = run(kind, data, "compare", formulas, cluster="id", sampling_weights="w")
    single = data.logdx.coefficients(formulas[1], cluster="id", sampling_weights="w").iloc[-1]
    close([table.lr_statistic[1], table.lr_p_value[1]], [single.z**2, single.p_value])
    estimate, covariance = sandwich(formulas[2], data, data.id, "w")
    own = estimate.index.str.startswith("g")
    close(
        table.lr_statistic[2],
        estimate[own] @ np.linalg.solve(covariance[own][:, own], estimate[own]),
    )
    close(table[["n", "n_drawn"]], [[data.w.sum(), 900]] * 3)
    offset = run(kind, data, "compare", ["y ~ offset(x)", "y ~ x"], cluster="id").iloc[1]
    slope = data.logdx.coefficients("y ~ x", cluster="id").iloc[1]
    close(offset.lr_statistic, ((slope.estimate - 1) / slope.se) ** 2)


CALLS = [
    *((verb, ["y", "p"], {}) for verb in ("binned", "metrics", "gof", "reliability")),
    *(
        (verb, ["y ~ x + g"], {})
        for verb in ("binned", "metrics", "gof", "coefficients", "patterns", "dfbeta")
    ),
    ("binned", ["y", "p"], {"on": "g"}),
    ("binned", ["y ~ k"], {"on": "x", "bins": 40}),
    ("scan", ["y ~ k"], {"columns": ["x", "g"]}),
    ("scan", ["y", "p"], {"columns": ["x", "g"]}),
    ("compare", ["y ~ x", "y ~ x + g"], {}),
    ("compare", ["y", ["p", "x"]], {"ranks_only": True}),
    ("drift", ["y", "p"], {"over": "k", "baseline": [0, 2], "columns": "g"}),
    ("thresholds", ["y", "p"], {}),
]
every_call = pytest.mark.parametrize(("verb", "arguments", "options"), CALLS)


@every_call
def test_groups_and_streams_change_nothing(verb, arguments, options, monkeypatch):
    data, options = visits(), options | {"cluster": "id", "sampling_weights": "w"}
    table = run("pandas", data, verb, *arguments, by="h", **options)
    for value, rows in data.groupby("h"):
        alone = run("polars", rows[::-1], verb, *arguments, **options)
        same_table(table[table.h == value].drop(columns="h"), alone, 1e-7)
    monkeypatch.setattr("dfdx.frames.lazy_frame.KEPT_VALUES", 10)
    monkeypatch.setattr("dfdx.frames.lazy_frame.BATCH_ROWS", 200)
    same_table(run("lazy", data, verb, *arguments, by="h", **options), table, 1e-7)


@every_call
def test_clusters_change_no_estimate_and_too_few_withhold_the_rest(verb, arguments, options):
    data = visits()
    plain = run("pandas", data, verb, *arguments, **options)
    with (
        pytest.warns(dfdx.DfdxWarning, match="fewer than 10 clusters")
        if verb not in ("scan", "patterns")
        else quietly()
    ):
        few = run("pandas", data.assign(id=data.id % 9), verb, *arguments, cluster="id", **options)
    uncertain = few.filter(regex="se$|p_value|_low|_high$|^z$|outside|dfbetas|^.ic$")
    assert verb == "patterns" or (uncertain.shape[1] and uncertain.isna().all(axis=None))
    if verb not in ("gof", "scan", "compare"):
        rest = plain.columns.difference(uncertain.columns)
        same_table(few[rest], plain[rest])


def test_copies_of_a_row_are_one_cluster_s_worth(kind):
    """Naming the cluster undoes the false precision of repeating each row four times."""
    data = simulate(1500).assign(id=lambda d: d.index)
    copies = data.loc[data.index.repeat(4)]
    for verb, column, options in [("binned", "se", {"bins": 3}), ("metrics", "auc_se", {})]:
        once = run(kind, data, verb, "y", "p", **options)[column]
        close(run(kind, copies, verb, "y", "p", cluster="id", **options)[column] / once, 1, 0.04)
    once, named = (
        run(kind, d, "gof", "y", "p", **o).set_index("test")
        for d, o in [(data, {}), (copies, {"cluster": "id"})]
    )
    close(named.statistic["recalibration"] / once.statistic["recalibration"], 1, 0.1)


def test_whole_weights_give_the_estimates_of_copies(kind):
    data = visits().assign(w=lambda d: 1 + d.k)
    for verb, columns in [
        ("patterns", ["n", "observed", "expected", "leverage"]),
        ("metrics", ["n", "auc", "brier", "log_loss", "mcfadden"]),
        ("vif", ["gvif"]),
    ]:
        weighted, copied = (
            run(kind, data, verb, "y ~ k + g", **{name: "w"})
            for name in ("sampling_weights", "freq")
        )
        close(weighted[columns], copied[columns])


def test_a_heavy_row_is_no_outlier_for_its_weight():
    data = visits()
    rows = data.logdx.augment("y ~ x", sampling_weights="w")
    p = rows.dx_fitted
    close(rows.dx_pearson, (data.y - p) / np.sqrt(p * (1 - p)))
    same_table(data.logdx.augment("y ~ x", sampling_weights="w", unit="row"), rows)
    moves = (
        data.logdx.dfbeta("y ~ x", sampling_weights="w").query("term == 'x'").set_index("pattern")
    )
    worst, slope = moves.dfbeta.abs().idxmax(), glm("y ~ x", data, var_weights=data.w).params["x"]
    rest = data[rows.dx_pattern != worst]
    close(
        moves.dfbeta[worst] / (slope - glm("y ~ x", rest, var_weights=rest.w).params["x"]), 1, 0.03
    )


def test_a_daily_band_marks_the_odd_days_alone(kind):
    rng, data = np.random.default_rng(3), simulate(40_000)
    shock = np.append([2.0, 2.0, -2.0], rng.normal(0, 0.3, 97))
    data["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(data.index % 100, "D")
    data["y"] = rng.random(len(data)) < expit(logit(data.p) + shock[data.index % 100])
    assert run(kind, data, "binned", "y", "p", on="day").outside.mean() > 0.3
    table = run(kind, data, "binned", "y", "p", on="day", cluster="day")
    assert table.outside[:3].all()
    assert table.outside[3:].mean() < 0.08
    assert list(table.outside) == list(table.p_value < 0.05)
    usual = run(kind, data[data.index % 100 > 2], "binned", "y", "p", on="day", cluster="day")
    close(table.se[3:].to_numpy() / usual.se, 1, 0.02)


def test_a_perfect_ranking_has_an_interval():
    row = (
        pd.DataFrame({"y": [0, 0, 0, 1, 1], "p": [0.1, 0.2, 0.3, 0.4, 0.5]})
        .logdx.metrics("y", "p")
        .iloc[0]
    )
    assert (row.auc, row.auc_se, row.auc_high) == (1, 0, 1)
    assert 0.2 < row.auc_low < 0.6  # chance alone ranks them so one time in ten


def test_the_report_counts_what_was_drawn():
    data = visits()
    text = data.logdx.report("y ~ x + g", cluster="id", sampling_weights="w").text
    assert f"900 observations in 45 clusters had a total weight of {data.w.sum():,.0f}" in text
    assert "allowed for clustering by id" in text


@pytest.mark.parametrize("by", [None, "copy"])
def test_what_lies_within_one_cluster_has_no_standard_error(by, tmp_path):
    data = visits(1500, 15).assign(copy=0)
    data = pd.concat([data, data.assign(copy=1)] if by else [data]).assign(
        lone=lambda d: 1 * (d.id == 3)
    )
    formula = "y ~ x + lone"
    with pytest.warns(dfdx.DfdxWarning, match="single cluster"):
        (model := data.logdx.fit(formula, cluster="id", by=by)).save(tmp_path / "model.json")
    own = data[data["copy"] == 0]
    se = np.sqrt(np.diag(sandwich(formula, own, own.id)[1]))
    close(model.coefficients()["se"][:3], [*se[:2], np.nan])
    limits = dfdx.load(tmp_path / "model.json").predict(data, interval=True, level=0.95).iloc[:, -1]
    assert limits.isna().tolist() == (data.lone == 1).tolist()


def test_a_factor_of_the_clusters_leaves_a_slope_within_them_its_standard_error():
    data, formula = visits(1500, 15), "y ~ x + C(id)"
    with quietly():
        found = data.logdx.coefficients(formula, cluster="id").set_index("term").se
    close(found["x"], np.sqrt(sandwich(formula, data, data.id)[1][-1, -1]))
    assert found.drop("x").isna().all()


def test_more_coefficients_than_clusters_keep_their_standard_errors():
    data = visits(1500, 10).assign(level=np.arange(1500) % 14)
    assert data.logdx.coefficients("y ~ C(level)", cluster="id").se.notna().all()


def test_a_few_large_clusters_set_the_degrees_of_freedom():
    data = visits().assign(id=lambda d: d.id.where(d.id > 28, d.id % 2))
    sizes, found = data.id.value_counts(), data.logdx.coefficients("y ~ x", cluster="id")
    close(found.se, np.sqrt(np.diag(sandwich("y ~ x", data, data.id)[1])))
    close(found.p_value, 2 * stats.t.sf(found.z.abs(), sizes.sum() ** 2 / (sizes**2).sum() - 1))


def test_under_clusters_the_aic_counts_design_effects():
    data = visits()
    fit, found = glm("y ~ x", data), data.logdx.compare("y ~ 1", "y ~ x", cluster="id")
    effects = np.trace(np.linalg.solve(fit.cov_params(), sandwich("y ~ x", data, data.id)[1]))
    close(found.aic[1], 2 * (effects - fit.llf))
    assert found.bic.isna().all()


def test_a_small_bin_s_band_reaches_zero_events():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 6)
    p = rng.uniform(0.01, 0.1, 360)
    data = pd.DataFrame({"id": patient, "p": p, "y": rng.random(60)[patient] < p})
    table = data.logdx.binned("y", "p", cluster="id", bins=18)
    assert (table.observed > 0).any()
    np.testing.assert_allclose(table.band_low, -table.expected_rate)
