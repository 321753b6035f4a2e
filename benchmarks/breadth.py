"""Every verb on a small and a large input, from each kind of frame; and the cost of the import."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl

import dfdx
from benchmarks import data
from benchmarks.fresh import KINDS, Call, collected, stored, timed, timed_in_turn

MODEL = "y ~ age + bmi + smoker + diabetes + treatment + site"


def clinic(rows):
    rng = np.random.default_rng(0)
    frame = dfdx.datasets.clinic(rows, library="polars")
    wards = min(rows // 50, 500)
    ward = pl.Series([f"ward {i:03}" for i in range(wards)]).gather(rng.integers(wards, size=rows))
    rival = pl.col("p") ** pl.Series(rng.lognormal(0, 0.1, rows))
    return frame.with_columns(ward=ward, unit=pl.int_range(rows) // 100, rival=rival)


def _run(verb, arguments, options, frame):
    return getattr(dfdx, verb)(frame, *arguments, **options)


def call(verb, *arguments, **options):
    return Call(partial(_run, verb, arguments, options))


def report(formula, frame):
    return dfdx.report(frame, formula).html


def fitted(frame):
    return dfdx.fit(frame, MODEL), frame


def predict(given):
    model, frame = given
    return model.predict(frame, interval=True)


def table(case, frame):
    found = collected(case.verb(frame))
    return found.lazy() if isinstance(frame, pl.LazyFrame) else found


def plot(given):
    return dfdx.plot(given).to_dict()


OF_SCORES = "binned gof metrics roc thresholds reliability scan".split()
OF_FORMULAS = "fit coefficients patterns augment dfbeta check vif effects anova".split()
OF_FORMULAS += "binned gof metrics scan".split()
CASES = {
    **{f"`{verb}(y, p)`": call(verb, "y", "p") for verb in OF_SCORES},
    "`reliability(smooth=True)`": call("reliability", "y", "p", smooth=True),
    "`binned(on=text)`": call("binned", "y", "p", on="ward"),
    "`binned(on=number)`": call("binned", "y", "p", on="bmi"),
    "`compare`, 2 scores": call("compare", "y", ["p", "rival"]),
    "`drift`, 2 columns": call("drift", "y", "p", over="month", columns=["age", "site"]),
    **{f"`{verb}(formula)`": call(verb, MODEL) for verb in OF_FORMULAS},
    "`validate`, 200 resamples": call("validate", MODEL),
    "`sensitivity`, 10 refits": call("sensitivity", MODEL, patterns=range(9)),
    "`compare`, 2 formulas": call("compare", MODEL, MODEL + " + pulse"),
    "`scan`, 10 pairs": call(
        "scan", MODEL, pairs=True, columns=["age", "bmi", "site", "pulse", "month"]
    ),
    "`coefficients`, Firth": call("coefficients", MODEL, method="firth"),
    "`patterns`, two splines": call("patterns", "y ~ bs(age, df=5) + bs(p, df=5) + site"),
    "`patterns`, up to 500 levels": call("patterns", "y ~ age + bmi + ward"),
    **{
        f"`{verb}`, groups of 100": call(verb, "y", "p", by="unit")
        for verb in ("binned", "metrics", "gof", "reliability")
    },
    "`patterns`, groups of 100": call("patterns", "y ~ age + smoker", by="unit"),
    "`predict`, with intervals": Call(predict, before=fitted),
    "`plot` of `binned`": Call(plot, before=partial(table, call("binned", "y", "p"))),
    "`plot` of `patterns`": Call(plot, before=partial(table, call("patterns", MODEL))),
    "`report`": Call(partial(report, MODEL)),
}


def every_verb(cases=CASES):
    """First calls are from pandas."""
    columns = [f"{rows}, {kind}" for rows in ("1,000", "1M") for kind in ["first call", *KINDS]]
    data.heading("Milliseconds", *columns)
    with stored(clinic(1_000)) as small, stored(clinic(1_000_000)) as large:
        for name, case in cases.items():
            calls = [case._replace(kind=kind) for kind in KINDS]
            few, many = timed_in_turn(calls, small), [timed(each, large) for each in calls]
            seconds = [few[0].first, *(each.best for each in few)]
            seconds += [many[0].first, *(each.best for each in many)]
            data.row(name, *map(data.milliseconds, seconds))


def import_time():
    code = "import time; t = time.perf_counter; a = t(); import pandas, polars; b = t(); "
    code += "import dfdx; print(b - a, t() - b)"
    runs = [subprocess.check_output([sys.executable, "-c", code]).split() for _ in range(7)]
    base, own = np.array(runs, float).min(axis=0)
    data.row("`import dfdx`", f"{1000 * own:.0f} ms", f"{own / base:.0%} of pandas and polars")


def special_cases():
    frame = data.continuous(1_000_000)
    is_rare = (pl.int_range(pl.len()) < 80) & (pl.col("y") == 0)
    with stored(frame.with_columns(rare=is_rare, common=pl.int_range(pl.len()) % 2 == 0)) as path:
        usual, separated = (
            timed(call("coefficients", f"{data.CONTINUOUS} + {level}"), path).best
            for level in ("common", "rare")
        )
    relative = f"{separated / usual:.1f}x the usual fit"
    data.row("A separated level, 1M rows by 20", f"{separated:.2f} s", relative)
    with stored(frame) as path:
        patterns = timed(call("patterns", data.CONTINUOUS), path).best
        _, seconds, page = timed(Call(partial(report, data.CONTINUOUS)), path, answer=True)
    name = f"`report`, 1M rows by 20 ({len(page.encode()) / 1e6:.1f} MB)"
    data.row(name, f"{seconds:.2f} s", f"{seconds / patterns:.1f}x `patterns`")


def main():
    every_verb()
    data.heading("Work", "Time", "Relative")
    import_time()
    special_cases()
