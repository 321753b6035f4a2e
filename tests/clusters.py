"""Dask and Spark, really running, on this machine's loopback address only.

A test gets each in turn from the fixture `cluster`.
"""

import os
import shutil
import sys
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest


def _failure(folder):
    """A function that fails in whichever process calls it first, and leaves a mark there."""

    def fail():
        try:
            (folder / "failed").touch(exist_ok=False)
        except FileExistsError:
            return
        raise OSError("A simulated failure.")

    return fail


class Dask:
    def __init__(self, stack):
        self.dataframe = pytest.importorskip("dask.dataframe")
        distributed = pytest.importorskip("distributed")
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            # With no address, the scheduler would serve its status on a fixed port.
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
        client = stack.enter_context(distributed.Client(stack.enter_context(cluster)))
        retrying = partial(client.get, retries=1)
        stack.enter_context(pytest.importorskip("dask").config.set(scheduler=retrying))

    def spread(self, data):
        ends = np.array([0, 0, 0.3, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]) * len(data)
        parts = [data[int(a) : int(b)] for a, b in pairwise(ends)]
        return self.dataframe.from_map(lambda part: part, parts, meta=data[:0])

    def gather(self, frame):
        return frame.compute()

    def with_intervals(self, frame):
        return frame.assign(span=frame.k.map_partitions(pd.cut, [-1, 2, 4]))

    def unseeded(self, frame):
        def shuffle(part):
            return part.assign(k=np.random.default_rng().permutation(part.k.tolist()))

        return frame.map_partitions(shuffle)

    def failing_once(self, frame, folder):
        fail = _failure(folder)

        def read(part):
            if len(part):
                fail()
            return part

        return frame.map_partitions(read, meta=frame)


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
        builder = sql.SparkSession.builder.master("local[2, 2]")  # a task may fail once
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

    def with_intervals(self, frame):
        return frame.selectExpr("*", "make_interval(0, k) as span")

    def unseeded(self, frame):
        from pyspark.sql.functions import udf

        draw = udf(lambda: int(np.random.default_rng().integers(5)), "long", useArrow=False)
        return frame.withColumn("k", draw.asNondeterministic()())

    def failing_once(self, frame, folder):
        fail = _failure(folder)

        def read(batches):
            for batch in batches:
                yield batch
                fail()  # when some of the task's rows have gone on to be counted

        return frame.mapInArrow(read, frame.schema)
