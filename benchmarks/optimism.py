"""Does `validate` tell how a fit does on new subjects? `python -m benchmarks.optimism`."""

import warnings

import numpy as np
import polars as pl
from scipy.special import expit, ndtr, ndtri

import dfdx
from benchmarks.data import heading, row

SHOWN = ["auc", "brier", "calibration_intercept", "calibration_slope"]
CASES = {
    "10 covariates": {},
    "3 covariates": {"width": 3},
    "5, strong": {"width": 5, "strength": 2.5},
    "5, weak": {"width": 5, "strength": 0.4},
    "5, 5% events": {"width": 5, "intercept": -3.3},
    "10, in 10 folds": {"folds": 10},
    "5, 30 clusters": {"width": 5, "clusters": 30},
    "5, down-sampled": {"width": 5, "intercept": -3.3, "kept": 0.1},
}


def _on_new_subjects(beta, intercept, strength):
    """The fitted and the true log-odds are jointly normal, so a grid stands for the population."""
    z = ndtri(np.linspace(0, 1, 402)[1:-1])
    spread = np.linalg.norm(beta[1:])
    along = strength * beta[1:].sum() / spread / np.sqrt(len(beta) - 1)
    eta = beta[0] + spread * z
    true = expit(intercept + along * z[:, None] + np.sqrt(strength**2 - along**2) * z[2::5])
    return expit(eta), true.mean(axis=1)


def errors(runs, width=10, strength=1.0, intercept=-1.2, clusters=None, kept=1.0, folds=None):
    """With 10 events for each coefficient: each metric's mean error, and its interval's coverage.

    Clusters are of unequal size, share the first covariate, and have a latent correlation of 0.2.
    """
    rng, names = np.random.default_rng(width), [f"x{i}" for i in range(width)]
    rate = expit(intercept + strength * ndtri(np.linspace(0, 1, 402)[1:-1])).mean()
    rows = int(10 * (width + 1) / min(rate, 1 - rate))
    run = np.repeat(np.arange(runs), rows)
    x, latent = rng.normal(size=(width, len(run))), rng.normal(size=len(run))
    cluster = np.arange(len(run))
    if clusters:
        shares = rng.dirichlet(np.full(clusters, 2), runs)
        cluster = np.repeat(np.arange(runs * clusters), rng.multinomial(rows, shares).ravel())
        x[0], shock = rng.normal(size=(2, runs * clusters))[:, cluster]
        latent = 0.2**0.5 * shock + 0.8**0.5 * latent
    y = ndtr(latent) < expit(intercept + strength * x.sum(axis=0) / np.sqrt(width))
    frame = pl.DataFrame(dict(zip(names, x, strict=True)) | {"y": y, "run": run, "id": cluster})
    frame = frame.with_columns(w=np.where(y, 1, 1 / kept)).filter(y | (rng.random(len(y)) < kept))
    options = {"cluster": "id" if clusters else None, "sampling_weights": "w" if kept < 1 else None}
    model = dfdx.fit(frame, "y ~ " + " + ".join(names), by="run", **options)
    betas = model.coefficients()["estimate"].to_numpy().reshape(runs, -1)
    p, true = np.hstack([_on_new_subjects(beta, intercept, strength) for beta in betas])
    new = pl.DataFrame({"run": np.arange(len(p)) // 400, "p": p, "y": (true * 10**6).round()})
    truth = dfdx.metrics(new.with_columns(n=10**6), "y", "p", trials="n", by="run")
    table, found = model.validate(folds=folds), {}
    for name in SHOWN:
        own = table.filter(metric=name)
        is_covered = truth[name].is_between(own["conf_low"], own["conf_high"])
        found[name] = (own["corrected"] - truth[name]).mean(), is_covered.mean()
    return found


def main(runs=500):
    warnings.simplefilter("ignore", dfdx.DfdxWarning)
    heading("Mean error, and coverage", *(f"`{name}`" for name in SHOWN))
    for name, case in CASES.items():
        row(name, *(f"{bias:+.3f}, {share:.0%}" for bias, share in errors(runs, **case).values()))


if __name__ == "__main__":
    main()
