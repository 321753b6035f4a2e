"""Verbs of (y, p) on simulated Parquet files of distinct scores, each in a fresh process."""

import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import expit

import dfdx
from benchmarks import data
from benchmarks.memory import megabytes
from dfdx.frames.lazy_frame import LazySource

FILES, FILE_ROWS = 20, 10_000_000
# The columns that each case reads, and its call.
CASES = {
    "`metrics`": ("y p", lambda f: dfdx.metrics(f, "y", "p").collect()),
    "`metrics`, 95% of scores within 1e-9": (
        "y narrow",
        lambda f: dfdx.metrics(f, "y", "narrow").collect(),
    ),
    "`metrics`, 12 groups": (
        "y p month",
        lambda f: dfdx.metrics(f, "y", "p", by="month").collect(),
    ),
    "`gof`": ("y p", lambda f: dfdx.gof(f, "y", "p").collect()),
    "`thresholds`": ("y p", lambda f: dfdx.thresholds(f, "y", "p").collect()),
    "`report`, 2 more columns": ("y p x month", lambda f: dfdx.report(f, "y", "p")),
}


def write(folder, files=FILES):
    for i in range(files):
        rng = np.random.default_rng(i)
        z, x = rng.normal(size=(2, FILE_ROWS))
        columns = {
            "y": (rng.random(FILE_ROWS) < expit(1.2 * z - 1 + 0.1 * x)).astype(np.int8),
            "p": expit(1.2 * z - 1),
            "narrow": np.where(rng.random(FILE_ROWS) < 0.95, 0.25 + 2e-10 * z, expit(z)),
            "x": x,
            "month": rng.integers(12, size=FILE_ROWS, dtype=np.int8),
        }
        pl.DataFrame(columns).write_parquet(Path(folder) / f"{i}.parquet")


def measure(name, folder):
    columns, call = CASES[name]
    frame = pl.scan_parquet(Path(folder) / "*.parquet").select(columns.split())
    with patch.object(LazySource, "frames", autospec=True, side_effect=LazySource.frames) as passes:
        took = data.once(lambda: call(frame))
    peak = megabytes("VmHWM")
    reading = data.seconds(lambda: frame.select(pl.all().sum()).collect(engine="streaming"))
    times = f"{took:.1f} s", f"{reading:.1f} s", f"{took / reading:.1f}x"
    data.row(name, f"{peak:,.0f} MB", passes.call_count, *times)


def main():
    work = f"{FILES * FILE_ROWS // 10**6}M distinct scores"
    data.heading(work, "Peak memory", "Passes", "Time", "Reading the columns", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        write(folder)
        for name in CASES:
            subprocess.run([sys.executable, "-m", __spec__.name, name, folder], check=True)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
