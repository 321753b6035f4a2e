"""`validate` beside its fastest peers: `python -m benchmarks validation`."""

import shutil
import subprocess
import tempfile
from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import dfdx
from benchmarks import data
from benchmarks.fresh import KINDS, Call, stored, timed
from benchmarks.racing import result

RESAMPLES = 200
SOLVERS = ["scikit-learn lbfgs", "scikit-learn newton-cholesky", "glum"]
IN_R = """
d <- read.csv(commandArgs(TRUE)[1]); fit <- rms::lrm(y ~ ., d, x = TRUE, y = TRUE)
cat(min(replicate(2, system.time(rms::validate(fit, B = 200))[["elapsed"]])))
"""


def _model(solver):
    if solver == "glum":
        from glum import GeneralizedLinearRegressor

        return GeneralizedLinearRegressor(family="binomial", alpha=0, warm_start=True)
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf, solver=solver.split()[1], warm_start=True)


def loop(solver, threads, resamples, frame):
    """The optimism of the AUC and the Brier score alone, with warm starts and the fastest AUC."""
    from rapidstats.metrics import roc_auc

    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    model = _model(solver).fit(x, y)
    threadpool_limits(threads)

    def work():
        rng, found = np.random.default_rng(0), []
        for _ in range(resamples):
            rows = rng.integers(len(y), size=len(y))
            model.fit(x[rows], y[rows])
            p = 1 / (1 + np.exp(-x @ model.coef_.ravel() - model.intercept_))
            own, tested = (
                [roc_auc(y[at], p[at]), np.mean((y[at] - p[at]) ** 2)] for at in (rows, slice(None))
            )
            found.append(np.subtract(own, tested))
        return np.mean(found, axis=0)

    return work


def _seconds_in_r(frame):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.write_csv(file.name)
        done = subprocess.run(["Rscript", "-e", IN_R, file.name], capture_output=True, check=False)
    return None if done.returncode else float(done.stdout)


def main():
    # The large loop is timed on 4 resamples, and scaled. Threads only hinder the small one.
    for rows, width, resamples, threads, must in [
        (3000, 15, RESAMPLES, [1], 10),
        (200_000, 20, 4, [1, None], 4),
    ]:
        names = [f"x{i}" for i in range(width)]
        frame, formula = data.continuous(rows).select("y", *names), "y ~ " + " + ".join(names)
        ours = partial(dfdx.validate, formula=formula, resamples=RESAMPLES)
        with stored(frame) as path:
            own = {kind: timed(Call(ours, kind), path, kind == "polars") for kind in KINDS}
            theirs = [
                (timed(partial(loop, solver, count, resamples), path, answer=True), solver)
                for solver in SOLVERS
                for count in threads
            ]
        best, solver = min(theirs, key=lambda each: each[0].best)
        name = f"`validate`, {rows:,} rows by {width}"
        result(name, solver, best.best * RESAMPLES / resamples, own, must)
        if resamples == RESAMPLES:
            assert_allclose(own["polars"].answer["optimism"][:2], best.answer, atol=0.003)
            if shutil.which("Rscript") and (seconds := _seconds_in_r(frame)):
                result(name, "rms::validate", seconds, own, 20)
