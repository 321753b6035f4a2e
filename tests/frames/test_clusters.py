"""Dask and Spark, really running, on this machine's loopback address only."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import dfdx
from dfdx import limits
from tests.helpers import CALLS, close, quietly, read, same_table, simulate


def sample(rows=600):
    """Sorted, so that each partition has only some levels."""
    data = simulate(rows).sort_values(["g", "h"], ignore_index=True)
    return data.assign(h=data.h.where(data.k > 0), x=data.x.where(data.index % 50 > 0))


class Dask:
    def __init__(self, stack):
        self.dataframe = pytest.importorskip("dask.dataframe")
        distributed = pytest.importorskip("distributed")
        cluster = distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        stack.enter_context(distributed.Client(stack.enter_context(cluster)))

    def spread(self, data):
        ends = np.array([0, 0, 0.3, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]) * len(data)
        parts = [data[int(a) : int(b)] for a, b in pairwise(ends)]
        return self.dataframe.from_map(lambda part: part, parts, meta=data[:0])

    def gather(self, frame):
        return frame.compute()


class Spark:
    def __init__(self, stack):
        sql = pytest.importorskip("pyspark.sql")
        if not shutil.which("java"):
            pytest.skip("Spark needs Java")
        os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
        settings = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1"}
        settings |= {"ui.enabled": "false", "ui.showConsoleProgress": "false"}
        settings |= {
            "sql.execution.arrow.maxRecordsPerBatch": "5000",
            "sql.shuffle.partitions": "2",
        }
        builder = sql.SparkSession.builder.master("local[2]")
        self.session = builder.config(
            map={f"spark.{k}": v for k, v in settings.items()}
        ).getOrCreate()
        stack.callback(self.session.stop)

    def spread(self, data):
        import pyarrow

        frame = self.session.createDataFrame(pyarrow.Table.from_pandas(data, preserve_index=False))
        return frame.repartition(4, "g")  # three levels, so at least one partition is empty

    def gather(self, frame):
        return frame.toArrow().to_pandas()


@pytest.fixture(scope="module", params=[Dask, Spark])
def cluster(request):
    with ExitStack() as stack:
        yield request.param(stack)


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
    assert dfdx.binned(cluster.spread(sample()[:0]), "y", "p").empty
    monkeypatch.setattr(limits, "DRIVER_VALUES", 900)
    with pytest.raises(dfdx.DfdxError, match="more than 300 distinct rows"):
        dfdx.metrics(frame, "y", "p")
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
