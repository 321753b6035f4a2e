"""Levels of `effects`, `anova` and the intervals of a model: `python -m benchmarks.effect_levels`.

Each frame holds many seeded, simulated runs, which `by="run"` fits at once.
"""

import warnings

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks import designs
from benchmarks.data import heading, row
from benchmarks.designs import TRUTH


def independent(rows, runs):
    """With no likeness within a cluster, the rows are independent."""
    frame = designs.clustered(rows, 0.0, runs, size=1)
    return frame.drop("id")


def _outside(table, name, truth):
    low, high = table[f"{name}_low"], table[f"{name}_high"]
    return ((low > truth) | (high < truth)).mean()


def misses(frame, **options):
    """The share of 95% intervals that miss, and of 5% tests that reject what is true."""
    model = frame.logdx.fit("y ~ a + b", by="run", **options)
    table = model.effects(columns="a", values={"a": [0, 1]}).filter(~pl.col("reference"))
    weight = (
        pl.col(options["sampling_weights"]) if "sampling_weights" in options else pl.col("a") ** 0
    )
    risk = 1 / (1 + (-TRUTH["Intercept"] - TRUTH["a"] - TRUTH["b"] * pl.col("b")).exp())
    means = frame.group_by("run").agg(risk=(risk * weight).sum() / weight.sum()).sort("run")
    new = table.select("run", a=1.0, b=-1.0)
    at_new = expit(TRUTH["Intercept"] + TRUTH["a"] - TRUTH["b"])
    found = {
        "effects, odds ratio": _outside(table, "odds_ratio", np.exp(TRUTH["a"])),
        "effects, probability": _outside(table, "probability", means["risk"]),
        "predict": _outside(model.predict(new, interval=True), "dx_fitted", at_new),
        "profile limits": np.nan,
    }
    if not options.keys() - {"method"}:
        slopes = model.coefficients(interval="profile").filter(term="a")
        found["profile limits"] = _outside(slopes, "conf", TRUTH["a"])
    tests = frame.logdx.anova("y ~ rcs(a, 4) + b + shared", by="run", **options)
    found["anova, a factor"] = (tests.filter(term="shared")["p_value"] < 0.05).mean()
    found["anova, a curve"] = (tests["nonlinear_p_value"] < 0.05).mean()
    return found


def main(runs=1000):
    cases = {
        "100 subjects": (independent(100, runs), {}),
        "1,000 subjects": (independent(1000, runs), {}),
        "50 subjects, Firth": (independent(50, runs), {"method": "firth"}),
        "30 clusters": (designs.clustered(30, 0.4, runs), {"cluster": "id"}),
        "100 clusters": (designs.clustered(100, 0.2, runs, size=6), {"cluster": "id"}),
        "Weights": (designs.sampled("both", 0.1, runs), {"sampling_weights": "w"}),
    }
    for place, (name, (frame, options)) in enumerate(cases.items()):
        found = misses(frame, **options)
        if not place:
            heading("Data", *found)
        row(name, *("" if np.isnan(share) else f"{share:.1%}" for share in found.values()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
