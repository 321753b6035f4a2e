"""Every verb at a usual size and at ten times that, to show how time grows."""

import subprocess
import sys

import numpy as np
import polars as pl

import dfdx
from benchmarks import data

MODEL = "y ~ age + bmi + smoker + diabetes + treatment + site"


def clinic(rows):
    rng = np.random.default_rng(0)
    frame = dfdx.datasets.clinic(rows, library="polars")
    ward = pl.Series([f"ward {i:03}" for i in range(500)]).gather(rng.integers(500, size=rows))
    return frame.with_columns(ward=ward, unit=pl.int_range(rows) // 100)


def verb(name, *arguments, **options):
    return lambda frame: getattr(dfdx, name)(frame, *arguments, **options)


CASES = {
    **{
        f"`{v}(y, p)`": verb(v, "y", "p") for v in "binned gof metrics roc reliability scan".split()
    },
    **{
        f"`{v}(formula)`": verb(v, MODEL)
        for v in "binned patterns coefficients augment dfbeta check vif gof metrics scan".split()
    },
    "`thresholds(y, p)`": verb("thresholds", "y", "p"),
    "`effects(formula)`": verb("effects", MODEL),
    "`anova(formula)`": verb("anova", MODEL),
    "`binned(on=text)`": verb("binned", "y", "p", on="ward"),
    "`binned(on=number)`": verb("binned", "y", "p", on="bmi"),
    "`sensitivity`, 10 refits": verb("sensitivity", MODEL, patterns=range(9)),
    "`compare`, 2 formulas": verb("compare", MODEL, MODEL + " + pulse"),
    "`scan`, 10 pairs": verb(
        "scan", MODEL, pairs=True, columns=["age", "bmi", "site", "pulse", "month"]
    ),
    "`coefficients`, Firth": verb("coefficients", MODEL, method="firth"),
    "`patterns`, two splines": verb("patterns", "y ~ bs(age, df=5) + bs(p, df=5) + site"),
    "`patterns`, 500 levels": verb("patterns", "y ~ age + bmi + ward"),
    "`binned`, groups of 100": verb("binned", "y", "p", by="unit"),
    "`metrics`, groups of 100": verb("metrics", "y", "p", by="unit"),
    "`gof`, groups of 100": verb("gof", "y", "p", by="unit"),
    "`reliability`, groups of 100": verb("reliability", "y", "p", by="unit"),
    "`patterns`, groups of 100": verb("patterns", "y ~ age + smoker", by="unit"),
    "`report`": lambda frame: dfdx.report(frame, MODEL).html,
}


def collected(result):
    return result.collect() if isinstance(result, pl.LazyFrame) else result


def every_verb(cases=CASES):
    small, large = clinic(100_000), clinic(1_000_000)
    frames = small, large, large.to_pandas(), large.lazy()
    data.heading("Milliseconds", "100k rows", "1M rows", "1M, pandas", "1M, lazy")
    for name, work in cases.items():
        times = [data.seconds(lambda f=f, work=work: collected(work(f)), 0.2) for f in frames]
        data.row(name, *(f"{1000 * each:,.0f}" for each in times))


def import_time():
    code = "import time; t = time.perf_counter; a = t(); import pandas, polars; b = t(); "
    code += "import dfdx; print(b - a, t() - b)"
    runs = [subprocess.check_output([sys.executable, "-c", code]).split() for _ in range(9)]
    base, own = np.array(runs, float).min(axis=0)
    return f"{1000 * own:.0f} ms", f"{own / base:.0%} of pandas and polars"


def special_cases():
    frame = data.continuous(1_000_000)
    rare = frame.with_columns(
        g=pl.when((pl.int_range(pl.len()) < 80) & (pl.col("y") == 0)).then(1).otherwise(0)
    )
    common = frame.with_columns(g=pl.int_range(pl.len()) % 2)
    usual, separated = (
        data.seconds(lambda f=f: dfdx.coefficients(f, data.CONTINUOUS + " + C(g)"))
        for f in (common, rare)
    )
    patterns = data.seconds(lambda: dfdx.patterns(frame, data.CONTINUOUS))
    report = data.seconds(lambda: dfdx.report(frame, data.CONTINUOUS).html)
    size = len(dfdx.report(frame, data.CONTINUOUS).html.encode())
    data.heading("Work", "Time", "Relative")
    data.row("`import dfdx`", *import_time())
    data.row(
        "A separated level, 1M rows by 20",
        f"{separated:.2f} s",
        f"{separated / usual:.1f}x the usual fit",
    )
    data.row(
        f"`report`, 1M rows by 20 ({size / 1e6:.1f} MB)",
        f"{report:.2f} s",
        f"{report / patterns:.1f}x `patterns`",
    )


def main():
    every_verb()
    special_cases()
