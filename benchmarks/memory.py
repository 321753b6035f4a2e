"""Peak resident memory, each case in a process of its own."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import dfdx
from benchmarks import data

FILES, FILE_ROWS = 20, 10_000_000
STREAMED = {
    "`binned(y, p)`": lambda lazy: dfdx.binned(lazy, "y", "p").collect(),
    "`binned(y, p)`, 1,000 groups": lambda lazy: dfdx.binned(lazy, "y", "p", by="group").collect(),
    "`patterns`, 6 factors": lambda lazy: dfdx.patterns(lazy, data.FACTORS).collect(),
    "`gof`, 6 factors": lambda lazy: dfdx.gof(lazy, data.FACTORS).collect(),
    "`augment`, 6 factors, then a sum": lambda lazy: (
        dfdx.augment(lazy, data.FACTORS)
        .select(pl.col("dx_fitted").sum())
        .collect(engine="streaming")
    ),
}


def megabytes(field):
    """From Linux's own accounts: VmRSS is the memory now, and VmHWM its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(name, folder):
    if name in STREAMED:
        start = time.perf_counter()
        STREAMED[name](pl.scan_parquet(Path(folder) / "*.parquet"))
        peak, took = megabytes("VmHWM"), time.perf_counter() - start
        data.row(f"{name}, 200M rows of Parquet", f"{peak:,.0f} MB in all", f"{took:.1f} s")
        return
    verb, rng, rows = getattr(dfdx, name), np.random.default_rng(0), 5_000_000
    columns = {f"x{i}": rng.normal(size=rows) for i in range(20)}
    frame = pl.DataFrame(columns | {"y": rng.logistic(size=rows) < columns["x0"]})
    verb(frame.head(1000), data.CONTINUOUS)
    before, start = megabytes("VmRSS"), time.perf_counter()
    verb(frame, data.CONTINUOUS)
    took, extra = time.perf_counter() - start, megabytes("VmHWM") - before
    share = extra / frame.estimated_size("mb")
    data.row(
        f"`{name}`, 5M rows by 20 in memory", f"{share:.1f}x the columns, on top", f"{took:.1f} s"
    )


def main():
    data.heading("Work", "Peak memory", "Time")
    with tempfile.TemporaryDirectory() as folder:
        for i in range(FILES):
            scores = data.scores(FILE_ROWS, seed=i).rename({"y": "other"})
            frame = data.factors(FILE_ROWS, seed=i).hstack(scores.drop("other"))
            frame.write_parquet(Path(folder) / f"{i}.parquet", compression="lz4")
        for name in [*STREAMED, "coefficients", "patterns", "gof", "augment"]:
            subprocess.run([sys.executable, "-m", "benchmarks.memory", name, folder], check=True)


if __name__ == "__main__":
    measure(*sys.argv[1:])
