"""Dask and Spark give the results that pandas does."""

import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

import dfdx
from dfdx import limits
from tests.helpers import CALLS, close, make, quietly, read, same_table, simulate, values
from tests.switches import summarised, thinned


def sample(rows=600):
    """Sorted, so that each partition has only some levels."""
    data = simulate(rows).sort_values(["g", "h"], ignore_index=True)
    return data.assign(h=data.h.where(data.k > 0), x=data.x.where(data.index % 50 > 0))


@pytest.mark.parametrize(("verb", "arguments", "options"), CALLS)
def test_equals_the_result_in_memory(cluster, verb, arguments, options):
    data = sample()
    frame = cluster.spread(data)
    with quietly():
        ours, expected = (getattr(dfdx, verb)(f, *arguments, **options) for f in (frame, data))
    if verb == "augment":
        assert type(ours) is type(frame)
        ours, expected = cluster.gather(ours).sort_values("p"), expected.sort_values("p")
    assert isinstance(ours, pd.DataFrame)
    same_table(read(ours), read(expected))


def test_exact_quantiles_of_many_rows(cluster):
    data = sample(90_000)
    same_table(
        dfdx.binned(cluster.spread(data), "y", "p", by="g"), data.logdx.binned("y", "p", by="g")
    )


@pytest.mark.parametrize("on", ["k", "day"])
def test_a_bin_for_each_value_or_day_and_one_for_the_missing(cluster, on):
    data = sample().assign(day=lambda d: pd.to_datetime(d.index % 184 * 25, unit="h"))
    data[on] = data[on].where(data.x.notna())
    table = dfdx.binned(cluster.spread(data), "y", "p", on=on, by="g")
    keys = ["g", data.day.dt.floor("D") if on == "day" else on]
    close(table[["observed", "expected"]], data.groupby(keys, dropna=False)[["y", "p"]].sum())


def test_predictions_stay_distributed(cluster):
    data, formula = sample(), "y ~ bs(k, df=3) + np.sqrt(p) + g"
    frame = cluster.spread(data)
    scored = dfdx.fit(frame, formula).predict(frame)
    assert type(scored) is type(frame)
    expected = data.logdx.augment(formula).sort_values("p")
    close(cluster.gather(scored).sort_values("p").dx_fitted, expected.dx_fitted)


def test_a_report_and_a_chart(cluster):
    data = sample()[["y", "k", "g"]]
    frame = cluster.spread(data)
    assert dfdx.report(frame, "y ~ k").text == dfdx.report(data, "y ~ k").text
    (rows,) = dfdx.plot(dfdx.augment(frame, "y ~ k")).to_dict()["datasets"].values()
    assert len(rows) == len(data)


def test_errors_keep_their_type_and_the_driver_has_a_limit(cluster, monkeypatch):
    frame = cluster.spread(sample())
    with pytest.raises(dfdx.DfdxError, match="must have two"):
        dfdx.binned(frame, "k", "p")
    with pytest.raises(dfdx.DfdxError, match="it is empty"):
        dfdx.binned(cluster.spread(sample()[:0]), "y", "p")
    monkeypatch.setattr(limits, "DRIVER_VALUES", 900)
    with pytest.raises(dfdx.DfdxError, match="more than 300 distinct rows"):
        dfdx.patterns(frame, "y ~ p")
    close(dfdx.metrics(frame, "y", "p").auc, sample().logdx.metrics("y", "p").auc)
    with pytest.raises(dfdx.DfdxError, match="Filter it first"):
        dfdx.plot(dfdx.augment(frame, "y ~ k"))


def test_dask_categories_that_only_some_partitions_know():
    frames = pytest.importorskip("dask.dataframe")
    data = sample()
    frame = frames.from_pandas(data, npartitions=5).astype({"g": "category"})
    same_table(frame.logdx.patterns("y ~ g + k"), data.logdx.patterns("y ~ g + k"))


@pytest.mark.parametrize("imports", ["dfdx, dask.dataframe", "dask.dataframe, dfdx"])
def test_dask_gets_the_accessor_whichever_is_imported_first(imports):
    pytest.importorskip("dask.dataframe")
    frame = "dask.dataframe.from_pandas(dfdx.datasets.clinic(99), npartitions=2)"
    code = f"import {imports}; print({frame}.logdx.metrics('y', 'p').n[0])"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"99"


@pytest.mark.slow
def test_a_verb_feeds_another(cluster):
    data = simulate(300)
    frame = cluster.spread(data)
    expected = data.logdx.metrics("y ~ k + g").auc
    for scored in (dfdx.augment(frame, "y ~ k + g"), dfdx.fit(data, "y ~ k + g").predict(frame)):
        close(dfdx.metrics(scored, "y", "dx_fitted").auc, expected)
    close(dfdx.fit(scored, "y ~ dx_fitted").metrics().auc, expected)


@pytest.mark.slow
def test_long_keys_dotted_names_and_an_unused_interval(cluster):
    data = simulate(90).rename(columns={"p": "pred.1"})
    data["key"] = pd.array([10**17, 10**17 + 1, None] * 30, "Int64")
    frame = cluster.with_intervals(cluster.spread(data))
    table = dfdx.metrics(frame, "y", "pred.1", by="key")
    assert values(table.key) == [10**17, 10**17 + 1, None]
    rows = dfdx.augment(frame, "y ~ `pred.1`")
    assert list(rows.columns)[: data.shape[1] + 1] == list(frame.columns)
    assert list(rows.dtypes)[data.shape[1]] == list(frame.dtypes)[-1]
    close(dfdx.metrics(rows, "y", "dx_fitted").auc, dfdx.metrics(data, "y", "pred.1").auc)
    assert "x" in list(dfdx.scan(frame, "y ~ k").column)


@pytest.mark.parametrize("categorize", [False, True])
def test_dask_categories_have_the_baseline_that_they_have_in_pandas(categorize):
    frames = pytest.importorskip("dask.dataframe")
    data = simulate(300).sort_values("g", ascending=False, ignore_index=True)
    frame = frames.from_pandas(data, npartitions=7)
    frame = frame.categorize(["g", "h", "k"]) if categorize else frame.astype({"g": "category"})
    data = frame.compute() if categorize else data.astype({"g": "category"})
    same_table(frame.logdx.coefficients("y ~ g"), data.logdx.coefficients("y ~ g"))
    same_table(*(f.logdx.binned("y", "p", by="h", on="g") for f in (frame, data)))
    close(frame.logdx.augment("y ~ g").compute().dx_fitted, data.logdx.augment("y ~ g").dx_fitted)


def test_dask_dates_held_as_objects():
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    data = simulate(300).assign(day=pd.date_range("2024-01-01", periods=300).date)
    with dask.config.set({"dataframe.convert-string": False}):
        frame = frames.from_pandas(data, npartitions=4)
        ours, expected = (f.logdx.binned("y", "p", on="day", bins=5) for f in (frame, data))
    same_table(ours, expected)


def test_computed_columns_and_a_fitted_model(cluster):
    from sklearn.linear_model import LogisticRegression

    data = simulate(300)
    frame, model = cluster.spread(data), LogisticRegression().fit(data[["x"]], data.y)
    ours = dfdx.metrics(frame, frame["y"], model, by=frame["k"] > 2)
    expected = dfdx.metrics(data, "y", model, by=data.k > 2)
    same_table(ours.set_axis(expected.columns, axis=1), expected)
    rows = cluster.gather(dfdx.augment(frame, "y ~ k", offset=frame["x"] / 2)).sort_values("p")
    same_table(rows, data.logdx.augment("y ~ k", offset=data.x / 2).sort_values("p"))
    with pytest.raises(dfdx.DfdxError, match="frame takes"):
        dfdx.metrics(frame, "y", data.p.to_numpy())


def test_a_frame_that_gives_other_rows_each_time_is_not_augmented(cluster):
    with pytest.raises(dfdx.DfdxError, match="different rows"):
        dfdx.augment(cluster.unseeded(cluster.spread(simulate(300))), "y ~ k")


def test_a_task_that_fails_once_and_is_retried_changes_nothing(cluster, tmp_path):
    data = simulate(24_000)
    frame = cluster.failing_once(cluster.spread(data), tmp_path)
    for call in (partial(dfdx.metrics, y="y", p="p"), partial(dfdx.coefficients, formula="y ~ x")):
        same_table(call(frame, by="h"), call(data, by="h"))
        (mark,) = tmp_path.iterdir()
        mark.unlink()


@pytest.mark.slow
def test_summaries_of_many_scores_equal_those_of_a_lazy_frame(cluster):
    data, options = simulate(6000), {"by": "h", "sampling_weights": "k"}
    calls = [
        partial(dfdx.metrics, y="y", p="p", cluster=["g", "k"], **options),
        partial(dfdx.thresholds, y="y", p="p", **options),
        partial(dfdx.drift, y="y", p="p", over="g", baseline=["a", "b"], **options),
        partial(dfdx.scan, y="y", p="p", pairs=True, **options),
        lambda frame: dfdx.compare(frame, "y", ["p", "x"], ranks_only=True, **options),
    ]
    with summarised(), thinned(2000), quietly():
        for call in calls:
            same_table(call(cluster.spread(data)), read(call(make("lazy", data))), 1e-7)
