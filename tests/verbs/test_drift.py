import datetime
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import dfdx
from tests.helpers import close, close_p, quietly, run, same_table, simulate


def book(rows=3000):
    data = simulate(rows).rename(columns={"k": "month"})
    gaps = np.arange(rows) % 20 < data.month
    return data.assign(x=(data.x + data.month / 10).mask(gaps), few=(data.p > 0.2) * 1)


def shares(values, baseline):
    """Counts of both, in the baseline's bins."""
    if values.dtype.kind == "f":
        edges = [-np.inf, *np.nanquantile(baseline, np.arange(1, 10) / 10, method="lower"), np.inf]
        values, baseline = (pd.cut(v, edges, labels=False).fillna(-1) for v in (values, baseline))
    return pd.DataFrame([values.value_counts(), baseline.value_counts()]).fillna(0).to_numpy()


def test_psi_and_its_test(kind):
    data = book()
    table = run(kind, data, "drift", None, "p", baseline=[1, 2], columns=["x", "g", "few"])
    assert list(table.columns) == "month measure column n baseline value change p_value".split()
    assert list(table.column) == ["p", "x", "g", "few"] * 5
    for row in table.itertuples():
        column = data[row.column]
        counts = shares(column[data.month == row.month], column[data.month.isin([1, 2])])
        a, b = np.maximum(counts, 0.5) / counts.sum(axis=1, keepdims=True)
        close([row.n, row.value, row.change], [counts[0].sum(), *[(a - b) @ np.log(a / b)] * 2])
        test = stats.chi2_contingency(counts, correction=False)
        close_p(row.p_value, np.nan if row.month in (1, 2) else test.pvalue)


def test_performance_where_the_outcome_is_known(kind):
    data = book().assign(y=lambda d: d.y.where((d.month < 4) & (d.index % 7 > 0)))
    table = run(kind, data, "drift", "y", "p", baseline=[0, 1]).set_index(["measure", "month"])
    close(table.n["psi"], data.groupby("month").size())
    close(table.n["auc"], data.groupby("month").y.count())
    known = data.dropna(subset="y")
    for name, measure in {
        "auc": lambda d: metrics.roc_auc_score(d.y, d.p),
        "oe_ratio": lambda d: d.y.sum() / d.p.sum(),
        "brier": lambda d: metrics.brier_score_loss(d.y, d.p),
    }.items():
        close(table.value[name], [*(measure(d) for _, d in known.groupby("month")), np.nan])
        close(table.baseline[name], measure(known[known.month < 2]))
    losses = (known.y - known.p) ** 2
    sides = losses[known.month == 3], losses[known.month < 2]
    tests = [stats.ttest_ind(*sides, equal_var=pooled).pvalue for pooled in (True, False)]
    close(table.p_value["brier", 3], max(tests), 2e-3)
    none = run(kind, data.assign(y=np.nan), "drift", "y", "p").set_index(["measure", "month"])
    assert none.value["auc"].isna().all()
    assert none.value["psi"].notna().all()


@pytest.mark.parametrize("options", [{}, {"sampling_weights": "w"}, {"cluster": "id"}])
def test_real_changes_are_found(options):
    data = book(8000).assign(w=lambda d: 2 - d.y, id=lambda d: d.index % 200)
    data["month"] = data.index // 1600
    data["p"] = data.p.where(data.month < 4, data.p.to_numpy()[::-1] ** 2)
    table = data.logdx.drift("y", "p", **options)
    assert (table.p_value[table.month == 4] < 1e-3).all()
    assert (table.p_value[table.month.between(1, 3)] > 1e-3).all()


def test_clusters_undo_copies_and_follow_a_panel():
    data = book().assign(id=lambda d: d.index)
    once = data.logdx.drift("y", "p")
    copies = data.loc[data.index.repeat(3)].logdx.drift("y", "p", cluster="id")
    close(copies.p_value, once.p_value, 0.04)
    panel = pd.concat([data.assign(month=0), data.assign(month=1, p=data.p * 1.02)])
    apart, followed = (panel.logdx.drift("y", "p", cluster=c).iloc[6] for c in (None, "id"))
    assert followed.measure == "oe_ratio"
    assert followed.p_value < 1e-20 < 0.3 < apart.p_value


def test_missing_scores_are_a_bin_and_are_mentioned():
    data = book().assign(p=lambda d: d.p.mask((d.month == 4) & (d.index % 2 == 0)))
    with pytest.warns(dfdx.DfdxWarning, match="count only for psi"):
        table = data.logdx.drift("y", "p")
    assert table.value[16] > 1
    close(table.n[16:18], [(data.month == 4).sum(), data.p[data.month == 4].count()])
    with pytest.raises(dfdx.DfdxError, match="missing"):
        data.logdx.drift("y", "p", missing="raise")


def test_ranks(kind):
    data = book().assign(score=lambda d: np.log(d.p))
    plain = run(kind, data, "drift", "y", "p").query("measure in ('psi', 'auc')")
    ranked = run(kind, data, "drift", "y", "score", ranks_only=True)
    same_table(ranked.drop(columns="column"), plain.drop(columns="column"))


def test_counts_stand_for_rows(kind):
    data, options = book(600).assign(f=lambda d: d.index % 3), {"columns": ["x", "g"]}
    copies = run(kind, data.loc[data.index.repeat(data.f)], "drift", "y", "p", **options)
    same_table(run(kind, data, "drift", "y", "p", freq="f", **options), copies)
    totals = data.assign(y=data.y * data.f)
    same_table(run(kind, totals, "drift", "y", "p", trials="f", **options), copies)


@pytest.mark.parametrize("weights", [None, "p"])
def test_a_large_baseline_gives_the_same_deciles(weights, monkeypatch):
    data = book(60_000).assign(x=lambda d: d.x.where(d.p < 0.7, np.inf), none=np.nan)
    options = {"columns": ["x", "few", "none"], "by": "h", "sampling_weights": weights}
    options["baseline"] = [0, 1, 2, 3]
    table = run("polars", data, "drift", None, "p", **options)
    monkeypatch.setattr(sys.modules["dfdx.verbs.drift.stability"], "_MOST_SORTED", 0)
    same_table(run("polars", data, "drift", None, "p", **options), table)
    monkeypatch.setattr("dfdx.frames.lazy_frame.KEPT_VALUES", 10)
    monkeypatch.setattr("dfdx.frames.lazy_frame.BATCH_ROWS", 25_000)
    same_table(run("lazy", data, "drift", None, "p", **options), table)


@pytest.mark.parametrize("baseline", ["2026-03-01", datetime.date(2026, 3, 1)])
def test_dates_as_the_baseline(kind, baseline):
    data = book(500).assign(
        day=lambda d: pd.to_datetime({"year": 2026, "month": d.month + 1, "day": 1})
    )
    expected = run(kind, data, "drift", "y", "p", baseline=2).value
    close(run(kind, data, "drift", "y", "p", over="day", baseline=baseline).value, expected)
    close(
        data.logdx.drift("y", "p", over=data.day.dt.to_period("M"), baseline="2026-03").value,
        expected,
    )


def test_refusals_and_doubts():
    data = book(200)
    for arguments, options, message in [
        (["y ~ x"], {}, "fit it to the baseline"),
        (["y", "p"], {"baseline": [1, 9]}, "has no 9"),
        (["y", "p"], {"baseline": []}, "must be values of 'month'"),
        (["y", "p"], {"by": "month"}, "leave it out of by="),
        (["y", "p"], {"over": "week"}, "no column 'week'"),
    ]:
        with pytest.raises(dfdx.DfdxError, match=message):
            data.logdx.drift(*arguments, **options)
    with pytest.raises(dfdx.DfdxError, match="limit of 10,000"):
        book(10_001).logdx.drift("y", "p", over="p")
    with pytest.warns(dfdx.DfdxWarning, match="No baseline"):
        table = data[(data.h == "u") | (data.month > 0)].logdx.drift("y", "p", by="h", baseline=0)
    assert list(table.change.isna()) == list(table.h == "v")


@pytest.mark.parametrize(
    "periods", [["train", "test"], ["Jan-2018", "Feb-2018"], ["12/2025", "01/2026"], ["9", "10"]]
)
def test_text_that_does_not_sort_as_time_runs_needs_a_baseline(kind, periods):
    data = simulate(200).assign(month=np.repeat(periods, 100))
    with pytest.raises(dfdx.DfdxError, match="Give baseline="):
        run(kind, data, "drift", "y", "p")
    named = run(kind, data, "drift", "y", "p", baseline=periods[0])
    listed = data.logdx.drift("y", "p", over=pd.Categorical(data.month, periods))
    close(sorted(listed.change), sorted(named.change))


@pytest.mark.parametrize("periods", [["2025-12", "2026-01"], ["Q1", "Q2"], ["2025Q4", "2026Q1"]])
def test_the_first_period_is_the_baseline_and_has_not_changed(kind, periods):
    data = simulate(900).assign(month=np.repeat(periods, 450), w=lambda d: 1 + d.p)
    table = run(kind, data[::-1], "drift", "y", "p", sampling_weights="w")
    assert list(table.change == 0) == list(table.month == periods[0])


@given(st.lists(st.tuples(st.floats(0, 1), st.floats()), min_size=1, max_size=40))
def test_a_period_against_itself_has_a_psi_of_zero(rows):
    data = pd.DataFrame(rows, columns=["p", "x"])
    with quietly():
        table = pd.concat([data.assign(month=m) for m in (1, 2, 2)]).logdx.drift(p="p", columns="x")
    assert list(table.value) == [0] * 4


def test_n_is_the_weight_of_a_period_for_every_measure():
    data = book().assign(w=lambda d: 1 + 4 * (d.y == 0))
    table = data.logdx.drift("y", "p", over="month", sampling_weights="w")
    totals = data.groupby("month").w.agg(["sum", "size"])
    close(table[["n", "n_drawn"]], totals.loc[table.month])
