"""`validate` and `metrics` beside their fastest peers: `python -m benchmarks validation`."""

import shutil
import subprocess
import tempfile
from functools import partial
from itertools import product

import numpy as np
import polars as pl
import rapidstats
from glum import GeneralizedLinearRegressor
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import dfdx
from benchmarks import data
from benchmarks.groups import grouped
from benchmarks.peers import race

RESAMPLES = 200
SOLVERS = {
    "scikit-learn lbfgs": partial(LogisticRegression, C=np.inf),
    "scikit-learn newton-cholesky": partial(LogisticRegression, C=np.inf, solver="newton-cholesky"),
    "glum": partial(GeneralizedLinearRegressor, family="binomial", alpha=0),
}
IN_R = """
d <- read.csv(commandArgs(TRUE)[1]); fit <- rms::lrm(y ~ ., d, x = TRUE, y = TRUE)
cat(min(replicate(2, system.time(rms::validate(fit, B = 200))[["elapsed"]])))
"""


def loop(solver, x, y, resamples):
    """The optimism of the AUC and the Brier score alone, with warm starts and the fastest AUC."""
    rng, model, found = np.random.default_rng(0), solver(warm_start=True).fit(x, y), []
    for _ in range(resamples):
        rows = rng.integers(len(y), size=len(y))
        model.fit(x[rows], y[rows])
        p = 1 / (1 + np.exp(-x @ model.coef_.ravel() - model.intercept_))
        own, tested = (
            [rapidstats.metrics.roc_auc(y[at], p[at]), np.mean((y[at] - p[at]) ** 2)]
            for at in (rows, slice(None))
        )
        found.append(np.subtract(own, tested))
    return np.mean(found, axis=0)


def _rows(name, frame, formula, peers):
    """`peers` have their seconds and the ratio to reach."""
    ours = partial(dfdx.validate, formula=formula, resamples=RESAMPLES)
    works = [partial(ours, frame.to_pandas()), partial(ours, frame), ours(frame.lazy()).collect]
    own = [t if (t := data.once(work)) > 2 else data.seconds(work) for work in works]
    for peer, (seconds, must) in peers.items():
        ratios = [f"{seconds / each:.1f}x" for each in own]
        data.row(name, peer, f"{1000 * seconds:,.0f}", f"{1000 * own[1]:,.0f}", *ratios, f"{must}x")


def _seconds_in_r(frame):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.write_csv(file.name)
        done = subprocess.run(["Rscript", "-e", IN_R, file.name], capture_output=True, check=False)
    return None if done.returncode else float(done.stdout)


def validate():
    # The large loop is timed on 8 resamples, and scaled.
    for rows, width, timed, must in [(3000, 15, RESAMPLES, 10), (200_000, 20, 8, 4)]:
        names = [f"x{i}" for i in range(width)]
        frame, formula = data.continuous(rows).select("y", *names), "y ~ " + " + ".join(names)
        x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
        times = {}
        for (name, solver), threads in product(SOLVERS.items(), [1, None]):
            with threadpool_limits(threads):
                first = data.seconds(partial(loop, solver, x, y, 0), 0)
                seconds = (
                    (data.once(partial(loop, solver, x, y, timed)) - first) * RESAMPLES / timed
                )
            times[name] = min(seconds, times.get(name, np.inf))
        best = min(times, key=times.get)
        peers = {best: (times[best], must)}
        if timed == RESAMPLES:
            theirs = loop(SOLVERS[best], x, y, RESAMPLES)
            assert_allclose(dfdx.validate(frame, formula)["optimism"][:2], theirs, atol=0.003)
            if shutil.which("Rscript") and (seconds := _seconds_in_r(frame)):
                peers["rms::validate"] = seconds, 20
        _rows(f"`validate`, {rows:,} rows by {width}", frame, formula, peers)


def metrics():
    frame, ours = data.scores(10_000_000), partial(dfdx.metrics, y="y", p="p")
    peer = partial(rapidstats.metrics.roc_auc, frame["y"], frame["p"])
    assert_allclose(ours(frame)["auc"][0], peer())
    race("`metrics`, 10M rows", frame, ours, {"rapidstats, AUC alone": peer}, 2)
    frame = grouped(1_000_000, 100_000).select("y", "p", pl.col("group"))
    peers = {"dfdx, no clusters": partial(ours, frame)}
    race("`metrics`, 1M rows, 100,000 clusters", frame, partial(ours, cluster="group"), peers, 0.2)


def main():
    data.heading("Work", "Peer", "Peer, ms", "dfdx, ms", "pandas", "polars", "lazy", "Target")
    validate()
    metrics()
