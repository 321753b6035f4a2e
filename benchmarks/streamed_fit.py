"""Fits to more continuous rows than are held in memory, each in a process of its own.

`python -m benchmarks.streamed_fit [share]` runs them on that share of the rows.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

import dfdx
from benchmarks import data
from benchmarks.memory import megabytes
from dfdx.reading.reader import Reader

FILES, FILE_ROWS, CLUSTER_FILES = 100, 1_000_000, 20
COVARIATES = [f"x{i}" for i in range(20)]
ACCURACY = 1e-6  # of a peer's coefficients; the standard errors are near 6e-4


def write(folder, files):
    """Simulated, as Float32."""
    slopes = np.random.default_rng(0).normal(0, 0.25, 20).astype(np.float32)
    for number in range(files):
        rng = np.random.default_rng(number + 1)
        x = rng.standard_normal((21, FILE_ROWS), np.float32)
        x = x[1:] + x[0] / 2
        y = (rng.logistic(size=FILE_ROWS) < slopes @ x - 1).astype(np.int8)
        frame = pl.DataFrame({**dict(zip(COVARIATES, x, strict=True)), "y": y})
        frame.write_parquet(Path(folder) / f"{number:03}.parquet", compression="lz4")


def ours(frame):
    passes, fold = [], Reader.fold
    Reader.fold = lambda *given, **more: passes.append(1) or fold(*given, **more)
    table = dfdx.coefficients(frame, data.CONTINUOUS)
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    return {"estimates": list(table["estimate"]), "passes": len(passes)}


def dask_ml(frame, solver, tolerance):
    from dask_ml.linear_model import LogisticRegression

    x = frame[COVARIATES].astype(float).to_dask_array(lengths=True).persist()
    y = frame["y"].to_dask_array(lengths=True).persist()
    options = {"solver": solver, "tol": tolerance, "C": 1e30}
    model = LogisticRegression(**options).fit(x, y)
    return {"estimates": [float(model.intercept_), *map(float, model.coef_)]}


def mllib(frame):
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import VectorAssembler

    rows = VectorAssembler(inputCols=COVARIATES, outputCol="features").transform(frame)
    model = LogisticRegression(labelCol="y", tol=1e-10).fit(rows)
    return {"estimates": [model.intercept, *map(float, model.coefficients)]}


@contextmanager
def lazy(paths):
    yield pl.scan_parquet(paths)


@contextmanager
def dask(paths):
    """Two worker processes, which hold the frame in memory."""
    import dask.dataframe
    from distributed import Client, LocalCluster, wait

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    local |= {"scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        wait(frame := dask.dataframe.read_parquet(paths).persist())
        yield frame


@contextmanager
def spark(paths):
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    local = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "driver.memory": "8g"}
    local |= {"ui.enabled": "false", "ui.showConsoleProgress": "false", "log.level": "ERROR"}
    builder = SparkSession.builder.master("local[2]")
    with builder.config(map={f"spark.{k}": v for k, v in local.items()}).getOrCreate() as session:
        yield session.read.parquet(*paths)


CASES = {
    "lazy": (lazy, ours),
    "Dask": (dask, ours),
    "dask-ml, lbfgs": (dask, lambda frame: dask_ml(frame, "lbfgs", 1e-12)),
    "dask-ml, newton": (dask, lambda frame: dask_ml(frame, "newton", 1e-4)),
    "Spark": (spark, ours),
    "MLlib": (spark, mllib),
}


def serve():
    name, *paths = sys.argv[1:]
    opened, fit = CASES[name]
    with opened(paths) as frame:
        start = time.perf_counter()
        found = fit(frame) | {"seconds": time.perf_counter() - start, "peak": megabytes("VmHWM")}
    print(json.dumps(found))


def run(name, paths):
    code = "import benchmarks.streamed_fit as module; module.serve()"
    command = [sys.executable, "-Wignore", "-c", code, name, *map(str, paths)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(next(line for line in printed.splitlines() if line.startswith("{")))


def race(name, peers, paths):
    own = run(name, paths)
    for peer in peers:
        theirs = run(peer, paths)
        error = np.abs(np.subtract(theirs["estimates"], own["estimates"])).max()
        data.row(
            f"`coefficients` on {name}, {len(paths)}M x 20",
            peer,
            f"{theirs['seconds']:.1f}",
            f"{error:.0e}" + ("" if error < ACCURACY else ", less accurate"),
            f"{own['seconds']:.1f}",
            own["passes"],
            f"{theirs['seconds'] / own['seconds']:.1f}x",
        )


def main(share=1.0):
    with tempfile.TemporaryDirectory() as folder:
        write(folder, round(FILES * share))
        paths = sorted(Path(folder).iterdir())
        found = run("lazy", paths)
        data.heading("Work", "Peak memory", "Passes", "Time")
        work = f"`coefficients`, {len(paths)}M x 20 of Parquet"
        data.row(
            work, f"{found['peak']:,.0f} MB in all", found["passes"], f"{found['seconds']:.1f} s"
        )
        data.heading("Work", "Peer", "Peer, s", "Largest gap", "dfdx, s", "Passes", "Speed")
        paths = paths[: round(CLUSTER_FILES * share)]
        race("Dask", ["dask-ml, lbfgs", "dask-ml, newton"], paths)
        race("Spark", ["MLlib"], paths)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
