"""Levels of the verbs for validation: `python -m benchmarks.decision_levels`.

Each frame holds many seeded, simulated runs, which `by="run"` diagnoses at once.
"""

import warnings
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

import dfdx
from benchmarks.data import heading, row
from benchmarks.designs import TRUTH, clustered, sampled

AT = [0.05, 0.1, 0.25, 0.5, 0.7]
DESIGNS = {
    "40 rows": lambda runs: (sampled("outcome", 1, runs, 40), {}),
    "400 rows": lambda runs: (sampled("outcome", 1, runs, 400), {}),
    **{
        f"5%, by {scheme}": lambda runs, scheme=scheme: (
            sampled(scheme, 0.05, runs),
            {"sampling_weights": "w"},
        )
        for scheme in ("outcome", "covariate", "both")
    },
    "30 clusters": lambda runs: (clustered(30, 0.4, runs), {"cluster": "id"}),
    "100 clusters": lambda runs: (clustered(100, 0.1, runs, size=10), {"cluster": "id"}),
}


def alike(runs, clusters=30, size=20):
    """Rows of a cluster share most of their risk, so a high threshold is passed in a few lumps."""
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(runs * clusters), size)
    z = 0.8**0.5 * rng.normal(size=runs * clusters)[cluster] + 0.2**0.5 * rng.normal(
        size=len(cluster)
    )
    p = expit(TRUTH["Intercept"] + np.hypot(TRUTH["a"], TRUTH["b"]) * z)
    return pl.DataFrame(
        {"run": cluster // clusters, "id": cluster, "p": p, "y": rng.random(len(p)) < p}
    )


def true_rates():
    spread = np.hypot(TRUTH["a"], TRUTH["b"])
    p = expit(TRUTH["Intercept"] + spread * ndtri((np.arange(200_000) + 0.5) / 200_000))
    alert = p >= np.array(AT)[:, None]
    tp, fp, fn, tn = (side @ outcome for side in (alert, ~alert) for outcome in (p, 1 - p))
    pairs = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    return {name: a / (a + b) for name, (a, b) in pairs.items()}


def interval_misses(frame, **options):
    """At the worst of the thresholds."""
    table, found = dfdx.thresholds(frame, "y", "p", at=AT, by="run", **options), {}
    for name, truth in true_rates().items():
        low, high = (table[f"{name}_{e}"].to_numpy().reshape(-1, len(AT)) for e in ("low", "high"))
        given = (~np.isnan(low)).sum(axis=0)
        missed = ((low > truth) | (high < truth)).sum(axis=0)
        found[f"`thresholds`, {name}"] = (missed / given)[given > len(low) / 4].max()
    return found


def paired_rejections(frame, **options):
    """Two models that err by as much, one on each row's own `a` and one on its cluster's `b`."""
    eta = (
        TRUTH["Intercept"] + TRUTH["a"] * frame["a"].to_numpy() + TRUTH["b"] * frame["b"].to_numpy()
    )
    # The part of (a, b) that is unrelated to the true log-odds, added or taken away.
    error = TRUTH["b"] * frame["a"].to_numpy() - TRUTH["a"] * frame["b"].to_numpy()
    frame = frame.with_columns(one=expit(eta + 0.7 * error), two=expit(eta - 0.7 * error))
    table = dfdx.compare(frame, "y", ["one", "two"], by="run", **options).filter(model="two")
    return {
        f"`compare`, {name}": (table[f"{name}_p_value"] < 0.05).mean()
        for name in ("auc", "brier", "log_loss")
    }


def drift_rejections(frame, **options):
    """A fifth of the rows, or half of the clusters, are a later period in which nothing changed."""
    later = pl.col("id") % 2 if "cluster" in options else pl.int_range(pl.len()) % 5 // 4
    splits = {"": later}
    splits |= {", clusters in both": pl.int_range(pl.len()) % 2} if "cluster" in options else {}
    found = {}
    for words, month in splits.items():
        table = dfdx.drift(frame, "y", "p", over=month, columns="shared", by="run", **options)
        for (measure, column), rows in table.group_by("measure", "column", maintain_order=True):
            name = f"psi of {column}" if measure == "psi" else measure
            if len(p_values := rows["p_value"].drop_nulls()) > len(rows) / 8:
                found[f"`drift`, {name}{words}"] = (p_values < 0.05).mean()
    return found


def bins_outside(frame, **options):
    found = {}
    for band, alternative in product(["exact", "jeffreys"], ["underpredicts", "overpredicts"]):
        table = dfdx.binned(
            frame, "y", "p", bins=5, band=band, alternative=alternative, by="run", **options
        )
        found[f"`binned`, {band}, {alternative}"] = table["outside"].mean()
    return found


CHECKS = [interval_misses, paired_rejections, drift_rejections, bins_outside]


def misses(design, runs):
    frame, options = DESIGNS[design](runs)
    return {name: rate for check in CHECKS for name, rate in check(frame, **options).items()}


def main():
    warnings.simplefilter("ignore", dfdx.DfdxWarning)
    found = {design: misses(design, 2000) for design in DESIGNS}
    found["30 clusters of like risk"] = interval_misses(alike(2000), cluster="id")
    heading("Percent", *found)
    for name in found["30 clusters"]:
        row(name, *(f"{100 * each[name]:.1f}" if name in each else "–" for each in found.values()))


if __name__ == "__main__":
    main()
