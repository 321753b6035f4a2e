import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn import metrics

import dfdx
from dfdx.core import resampling
from dfdx.glm import refits
from tests.helpers import close, expit, make, quietly, read, run, same_table, simulate
from tests.oracles import glm

F = "y ~ x + k + g"


def fit(y, x, weights, offset=None):
    return sm.GLM(y, x, sm.families.Binomial(), offset, freq_weights=weights).fit(tol=1e-12)


def six(y, eta, weights, rescaled):
    p, ones = expit(eta), np.ones(len(y))
    shift, line = fit(y, ones, weights, eta), fit(y, np.c_[ones, eta], weights)
    null, loss, best = (
        metrics.log_loss(y, each, sample_weight=weights)
        for each in (ones * np.average(y, weights=weights), p, line.mu if rescaled else p)
    )
    return np.array(
        [
            metrics.roc_auc_score(y, p.round(9), sample_weight=weights),
            metrics.brier_score_loss(y, p, sample_weight=weights),
            loss,
            np.expm1(2 * (best - null)) / np.expm1(-2 * null),
            shift.params[0],
            line.params[1],
        ]
    )


@pytest.mark.parametrize(
    ("formula", "options", "products"),
    [
        (F, {}, 1 << 22),
        (F, {}, 200),
        ("y ~ k + g", {}, 1 << 22),
        (F, {"cluster": ["k", "g", "h"], "sampling_weights": "w"}, 1 << 22),
    ],
)
def test_the_bootstrap_by_brute_force(formula, options, products, monkeypatch):
    data, drawn = simulate(400).assign(w=lambda d: d.k + 1.0), []
    resample = resampling.Units.resample
    monkeypatch.setattr(refits, "_MOST_PRODUCTS", products)
    monkeypatch.setattr(
        resampling.Units, "resample", lambda *a: drawn.append(resample(*a)) or drawn[-1]
    )
    table = data.logdx.validate(formula, resamples=5, **options)
    patterns = data.logdx.patterns(formula, **options)
    x = np.tile(glm(formula, patterns.assign(y=patterns.pattern % 2)).model.exog, (2, 1))
    y, optimism = np.repeat([1.0, 0.0], len(patterns)), []
    whole = np.r_[patterns.observed, patterns.n - patterns.observed].clip(0)
    for weights in np.vstack([np.c_[each.events, each.n - each.events] for each in drawn]):
        eta = x @ fit(y, x, weights).params
        optimism.append(six(y, eta, weights, True) - six(y, eta, whole, True))
    close(table.apparent, six(y, x @ fit(y, x, whole).params, whole, False), 1e-7)
    close(table.optimism, np.mean(optimism, axis=0), 1e-4)
    close(table.corrected, table.apparent - table.optimism)
    if not options:
        reach = 1.959964 * np.std(optimism, 0, ddof=1) / min(table.corrected[5], 1)
        close((table.conf_high - table.corrected)[2:], reach[2:], 1e-4)


def test_large_data_may_borrow_the_information_of_the_full_fit(monkeypatch):
    data = simulate(40_000)
    exact = data.logdx.validate("y ~ x + k", resamples=3)
    monkeypatch.setattr(refits.SharedBlock, "of", lambda block, _: refits.SharedBlock(block, None))
    borrowed = data.logdx.validate("y ~ x + k", resamples=3)
    close(borrowed.optimism, exact.optimism, 1e-4)
    assert not borrowed.equals(exact)


def test_long_runs_show_progress(monkeypatch, capsys):
    monkeypatch.setattr("dfdx.progress.DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(resampling.Units, "batch", 1)
    simulate(100).logdx.validate("y ~ x", resamples=6 * pl.thread_pool_size())
    assert "batches of resamples" in capsys.readouterr().err


def test_what_is_drawn(monkeypatch):
    """Subjects, at any size of count; whole clusters; and subjects with their own weights."""
    data, drawn = simulate(120).assign(id=lambda d: d.index // 4, f=50, w=[1, 9] * 60), []
    resample = resampling.Units.resample
    monkeypatch.setattr(
        resampling.Units, "resample", lambda *a: drawn.append(resample(*a)) or drawn[-1]
    )

    def totals(formula, **options):
        drawn.clear()
        with quietly():
            data.logdx.validate(formula, resamples=1000, **options)
        return np.vstack([each.n for each in drawn])

    for options, size in (({}, 1), ({"freq": "f"}, 50)):
        n = totals("y ~ x", **options)
        assert (n.sum(axis=1) == 120 * size).all()
        close([n.mean(axis=0).min() / size, n.var() / size], [1, 1], 0.12)
    n = totals("y ~ id + x", cluster="id").reshape(-1, 30, 4)
    assert (np.ptp(n, axis=2) == 0).all()
    close(n.var(), 29 / 30, 0.03)
    close(totals("y ~ h", sampling_weights="w").sum(axis=1).std(), 0.8 * 120**0.5, 0.07)


@pytest.mark.parametrize("folds", [None, 5])
def test_counts_order_and_kind_change_nothing(kind, folds):
    data = simulate(300).assign(x=lambda d: d.x.round())
    expected = data.logdx.validate(F, resamples=30, folds=folds)
    counted = data.groupby(["x", "k", "g", "y"], as_index=False).size()
    summed = data.groupby(["x", "k", "g"], as_index=False).agg(y=("y", "sum"), size=("y", "size"))
    for rows, options in [
        (data.assign(w=2.5), {"sampling_weights": "w"}),
        (counted, {"freq": "size"}),
        (summed, {"trials": "size"}),
    ]:
        rows = rows.sample(frac=1, random_state=0)
        same_table(run(kind, rows, "validate", F, resamples=30, folds=folds, **options), expected)
    assert (
        data.logdx.validate(F, resamples=30, folds=folds, seed=1).optimism[0]
        != expected.optimism[0]
    )


@pytest.mark.parametrize("options", [{}, {"offset": "p"}, {"method": "firth"}])
def test_apparent_figures_are_those_of_metrics(options):
    model = simulate(150).logdx.fit(F, **options)
    table = model.validate(resamples=20)
    close(table.apparent[:4], model.metrics().loc[0, table.metric[:4]])
    assert table.optimism[0] > 0 > table.optimism[1]


def test_each_level_left_out(kind):
    data = simulate(300).assign(site=lambda d: d.index % 4, w=lambda d: 1.0 + d.k)
    data.loc[7, "x"] = np.nan
    whole = data.dropna()
    held = pd.concat(
        glm(F, whole[whole.site != site], freq_weights=whole.w[whole.site != site]).predict(rows)
        for site, rows in whole.groupby("site")
    ).sort_index()
    with quietly():
        model = make(kind, data).logdx.fit(F, sampling_weights="w")
        close(read(model.augment(folds="site")).dx_held_out, held.reindex(data.index))
        table = run(kind, data, "validate", F, folds="site", sampling_weights="w")
    close(table.corrected, six(whole.y.values, logit(held.values), whole.w.values, False), 1e-7)
    assert (table.resamples == 4).all()
    assert ((table.conf_low < table.corrected) & (table.corrected < table.conf_high)).all()


@pytest.mark.parametrize("options", [{}, {"cluster": "id"}])
def test_random_folds_split_identical_rows_but_not_clusters(kind, options):
    data = simulate(300).assign(id=lambda d: d.index // 5)
    rows = run(kind, data, "augment", "y ~ h", folds=5, **options)
    table = data.logdx.validate("y ~ h", folds=5, **options)
    close(table.corrected[:3], rows.logdx.metrics("y", "dx_held_out").loc[0, table.metric[:3]])
    for _, level in rows.groupby("h"):
        assert level.dx_held_out.round(9).nunique() > 3
    if options:
        assert (rows.groupby(["id", "h"]).dx_held_out.std().dropna() < 1e-12).all()


def test_leaving_one_out_and_rows_of_several_subjects():
    data = simulate(40).assign(f=lambda d: d.k + 1)
    expanded = data.loc[data.index.repeat(data.f)].logdx.augment("y ~ h", folds=1000)
    like = expanded.groupby("h").y
    close(expanded.dx_held_out, (like.transform("sum") - expanded.y) / (like.transform("size") - 1))
    expanded = expanded[data.columns].logdx.augment("y ~ h", folds=4)
    counted = data.logdx.augment("y ~ h", folds=4, freq="f")
    close(counted.dx_held_out, expanded.dx_held_out.groupby(level=0).mean())


def test_a_lacking_level_learns_nothing_from_its_own_outcomes():
    data = simulate(300)
    with pytest.warns(dfdx.DfdxWarning, match="3 of 3 fits without a fold were separated or lack"):
        rows = data.logdx.augment("y ~ g", folds="g")
    for level, own in rows.groupby("g"):
        others = data.y[data.g != level]
        close(own.dx_held_out.mean(), (others.sum() + 0.5) / (len(others) + 1))


@pytest.mark.parametrize("method", ["mle", "firth"])
def test_separated_resamples_and_rare_levels_count(method):
    data = simulate(80)
    data.loc[:1, ["g", "y"]] = "rare", 1
    with quietly():
        table = data.logdx.validate(F, resamples=40, method=method)
    assert (table.resamples == 40).all()
    assert np.isfinite(table.iloc[:, 1:].to_numpy()).all()
    assert 0 < table.optimism[0] < 0.15


def test_a_perfect_fit_gets_no_slope_that_calls_it_timid():
    with quietly():
        table = simulate(60).assign(y=lambda d: d.x > 0).logdx.validate("y ~ x + k", resamples=40)
    assert table.corrected[0] > 0.95
    assert np.isnan(table.corrected[5])


def test_few_clusters_get_no_interval():
    with pytest.warns(dfdx.DfdxWarning, match="fewer than 10 clusters"):
        table = simulate(300).logdx.validate("y ~ x", cluster="k", resamples=20)
    assert table.conf_low.isna().all()
    assert table.corrected.notna().all()


def test_memory_does_not_grow_with_the_resamples():
    data, peaks = simulate(1000), []
    for resamples in (400, 2000):
        tracemalloc.start()
        data.logdx.validate("y ~ x", resamples=resamples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resamples": 0}, "resamples=0 must be a whole number"),
        ({"resamples": 10**6}, "past the limit of 100,000"),
        ({"seed": None}, "seed=None must be"),
        ({"folds": 1}, "2 or more"),
        ({"folds": True}, "whole number"),
        ({"folds": "site"}, "'site'"),
        ({"folds": "h", "by": "h"}, "only one fold"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dfdx.DfdxError, match=message):
        simulate(100).logdx.validate("y ~ x", **options)


def test_its_chart():
    table = simulate(400).logdx.validate("y ~ x", by="h", resamples=20)
    drawn = pd.DataFrame(table.logdx.plot().data.values)
    assert list(drawn.line) == list(table.h)
    close(drawn[["apparent", "value", "low"]], table[["apparent", "corrected", "conf_low"]])


@pytest.mark.slow
def test_the_corrected_auc_is_that_on_new_subjects():
    from benchmarks.optimism import errors

    bias, coverage = errors(400)["auc"]
    assert abs(bias) < 0.015
    assert coverage >= 0.88
