"""Levels under clusters and sampling weights: `python -m benchmarks.designs`.

Each frame holds many seeded, simulated runs, which `by="run"` diagnoses at once.
"""

import warnings
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri

import dfdx
from benchmarks.data import heading, row

FORMULA = "y ~ a + b"
TRUTH = {"Intercept": -1.2, "a": 0.7, "b": 0.4}
SAMPLING = {
    "outcome": lambda y, a, rate: np.where(y, 1.0, rate),
    "covariate": lambda y, a, rate: np.where(a > 0.5, 1.0, rate),
    "both": lambda y, a, rate: np.where(y & (a > 0.5), 1.0, rate),
}


def _frame(rng, run, cluster, b, level, chance, fault):
    a = rng.normal(size=len(run))
    eta = TRUTH["Intercept"] + TRUTH["a"] * a + TRUTH["b"] * b
    y = chance < expit(eta + fault(a, b))
    columns = {"run": run, "id": cluster, "a": a, "b": b, "y": y, "p": expit(eta)}
    return pl.DataFrame(columns | {"own": rng.normal(size=len(run)), "shared": level})


def clustered(clusters, correlation, runs, fault=lambda a, b: 0, size=20, seed=0):
    """`b` and `shared` are constant in a cluster. The model is right for the population."""
    rng = np.random.default_rng([seed, clusters, int(100 * correlation)])
    sizes = 1 + rng.poisson(rng.gamma(2, (size - 1) / 2, runs * clusters))
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    b, shock = rng.normal(size=(2, len(sizes)))[:, cluster]
    latent = correlation**0.5 * shock + (1 - correlation) ** 0.5 * rng.normal(size=len(cluster))
    level = rng.choice(list("uvw"), len(sizes))[cluster]
    return _frame(rng, cluster // clusters, cluster, b, level, ndtr(latent), fault)


def sampled(scheme, rate, runs, drawn=1000, seed=0):
    rng = np.random.default_rng([seed, int(100 * rate), len(scheme)])
    rows = int(drawn / (0.2 + 0.8 * rate))
    run = np.repeat(np.arange(runs), rows)
    b, level = rng.normal(size=len(run)), rng.choice(list("uvw"), len(run))
    frame = _frame(rng, run, run, b, level, rng.random(len(run)), lambda a, b: 0)
    chance = SAMPLING[scheme](frame["y"].to_numpy(), frame["a"].to_numpy(), rate)
    return frame.with_columns(w=1 / chance).filter(rng.random(len(run)) < chance)


def _population():
    eta = TRUTH["Intercept"] + np.hypot(TRUTH["a"], TRUTH["b"]) * ndtri(
        np.linspace(0, 1, 20_001)[1:-1]
    )
    return expit(eta)


def true_auc():
    p = _population()
    return p @ (np.cumsum(1 - p) - (1 - p) / 2) / p.sum() / (1 - p).sum()


def score_misses(frame, **options):
    """How often each interval of `metrics` misses, and the smooth curve's for a typical subject."""
    table, p, found = dfdx.metrics(frame, "y", "p", **options), _population(), {}
    for name, column, truth in (
        ("AUC", "auc", true_auc()),
        ("O/E", "oe_ratio", 1),
        ("Brier score", "brier", np.mean(p * (1 - p))),
        ("calibration intercept", "calibration_intercept", 0),
        ("calibration slope", "calibration_slope", 1),
    ):
        found[name] = ((table[f"{column}_low"] > truth) | (table[f"{column}_high"] < truth)).mean()
    slices = dfdx.reliability(frame, "y", "p", smooth=True, **options)
    outside = ~slices["expected_rate"].is_between(slices["conf_low"], slices["conf_high"])
    return found | {"smooth curve": slices["n"].filter(outside).sum() / slices["n"].sum()}


def _rejects(table, column="p_value"):
    """Of the runs that gave one. Withholding it in over a fifth of them counts as failing."""
    p_values = table[column]
    return (p_values < 0.05).mean() if p_values.null_count() < 0.2 * len(p_values) else np.nan


def misses(frame, slow_runs=10**9, **options):
    """How often each test rejects, each band is left, and each interval misses the truth."""
    options, found = {"by": "run", **options}, {}
    for (term,), rows in dfdx.coefficients(frame, FORMULA, **options).group_by(
        "term", maintain_order=True
    ):
        found[f"`coefficients`, {term}"] = (
            (rows["conf_low"] > TRUTH[term]) | (rows["conf_high"] < TRUTH[term])
        ).mean()
    found |= score_misses(frame, **options)
    for name, more in (
        ("10 bins", {"bins": 10}),
        ("default", {}),
        ("`on=` shared", {"on": "shared"}),
        ("`on=` b", {"on": "b", "bins": 5}),
    ):
        found[f"`binned`, {name}"] = _rejects(dfdx.binned(frame, "y", "p", **more, **options))
    steps = dfdx.reliability(frame, "y", "p", **options)
    outside = ~steps["calibrated"].is_between(steps["band_low"], steps["band_high"])
    found["`reliability`"] = steps["n"].filter(outside).sum() / steps["n"].sum()
    for source, arguments, tests in (
        ("y, p", ["y", "p"], ["hosmer_lemeshow", "spiegelhalter", "recalibration"]),
        ("formula", [FORMULA], ["hosmer_lemeshow", "stukel", "sum_of_squares", "link"]),
    ):
        table = dfdx.gof(frame, *arguments, **options)
        found |= {f"`gof({source})`, {t}": _rejects(table.filter(test=t)) for t in tests}
    few = frame.filter(pl.col("run") < slow_runs)
    for extra in ("own", "shared"):
        table = dfdx.compare(few, [FORMULA, f"{FORMULA} + {extra}"], **options)
        found[f"`compare`, {extra}"] = _rejects(table.gather_every(2, 1), "lr_p_value")
    for source, arguments in (("y, p", ["y", "p"]), ("formula", [FORMULA])):
        table = dfdx.scan(few, *arguments, columns=["a", "b", "own", "shared"], **options)
        found[f"`scan({source})`"] = (
            table.group_by("run").agg(pl.col("flagged").any())["flagged"].mean()
        )
    return found


def power(runs=1000):
    """Of each test with 100 clusters of independent rows: without naming them, and with."""
    fault = lambda a, b: 0.15 * (a**2 - 1) + 0.16  # noqa: E731
    frame = clustered(100, 0, runs, fault).with_columns(own=pl.col("own") + pl.col("a") ** 2)
    plain, named = (misses(frame, runs // 2, **options) for options in ({}, {"cluster": "id"}))
    return {name: (plain[name], named[name]) for name in plain if plain[name] > 0.15}


SHAPES = {
    "binormal": lambda rng, auc, n: rng.normal(2**0.5 * ndtri(auc), 1, n),
    "events twice as spread": lambda rng, auc, n: rng.normal(5**0.5 * ndtri(auc), 2, n),
    "exponential": lambda rng, auc, n: -ndtri(rng.random(n) ** (auc / (1 - auc))).clip(-9),
}


def auc_coverage(shape, auc, events, others, runs=4000):
    """Non-events score as a standard normal variable, and events as `shape` says."""
    rng = np.random.default_rng([events, others, int(100 * auc)])
    score = np.append(SHAPES[shape](rng, auc, runs * events), rng.normal(size=runs * others))
    run = np.concatenate([np.repeat(np.arange(runs), count) for count in (events, others)])
    frame = pl.DataFrame(
        {"run": run, "p": expit(score / 4), "y": np.arange(len(run)) < runs * events}
    )
    table = dfdx.metrics(frame, "y", "p", by="run")
    return ((table["auc_low"] <= auc) & (auc <= table["auc_high"])).mean()


def daily(shock, rate, days=180, runs=40, rows=300):
    """The share of ordinary days marked, and of runs that mark the day with 4 more shocks."""
    rng = np.random.default_rng([days, int(100 * shock)])
    day = np.repeat(np.arange(runs * days), 1 + rng.poisson(rng.gamma(4, rows / 4, runs * days)))
    eta = logit(rate) + 0.7 * rng.normal(size=len(day))
    shift = rng.normal(0, shock, runs * days)
    shift[::days] = 4 * np.hypot(shock, (rows * rate * (1 - rate)) ** -0.5)
    y = rng.random(len(day)) < expit(eta + shift[day])
    frame = pl.DataFrame({"run": day // days, "day": day % days, "y": y, "p": expit(eta)})
    table = dfdx.binned(frame, "y", "p", on="day", bins=days, cluster="day", by="run")
    return [table.filter((pl.col("day") == 0) == bad)["outside"].mean() for bad in (False, True)]


def _table(columns):
    heading("Percent", *columns)
    for name in next(iter(columns.values())):
        row(name, *(f"{100 * each[name]:.1f}" for each in columns.values()))


def score_table():
    found = {"150 subjects": score_misses(clustered(150, 0, 2000, size=1), by="run")}
    for count, correlation in [(30, 0), (30, 0.4), (12, 0.2)]:
        frame = clustered(count, correlation, 2000)
        found[f"{count} clusters, {correlation}"] = score_misses(frame, by="run", cluster="id")
    for scheme in SAMPLING:
        found[f"by {scheme}"] = score_misses(
            sampled(scheme, 0.05, 800), by="run", sampling_weights="w"
        )
    _table(found)


def main():
    warnings.simplefilter("ignore", dfdx.DfdxWarning)
    score_table()
    cases = product([(30, 2000, 20), (100, 1500, 10), (1000, 1000, 3)], [0, 0.1, 0.4])
    _table(
        {
            f"{g:,}, {r}": misses(clustered(g, r, runs, size=size), 1000, cluster="id")
            for (g, runs, size), r in cases
        }
    )
    _table(
        {
            f"{s}, {r:.0%}": misses(sampled(s, r, 1500), 1000, sampling_weights="w")
            for s, r in product(SAMPLING, [0.05, 0.2, 0.5])
        }
    )
    found = power()
    _table(
        {name: {k: v[i] for k, v in found.items()} for i, name in enumerate(["Rows", "Clusters"])}
    )
    sizes = [(10, 10), (10, 500), (20, 1000), (50, 200), (200, 200), (200, 2000)]
    aucs = list(product(SHAPES, [0.6, 0.75, 0.9, 0.95, 0.99]))
    _table(
        {
            f"{m} and {n:,}": {f"{s}, {a}": auc_coverage(s, a, m, n, 2000) for s, a in aucs}
            for m, n in sizes
        }
    )
    cases = product([0, 0.2, 0.5], [0.02, 0.2])
    _table(
        {
            f"{s}, {r:.0%}": dict(zip(["Ordinary days", "The bad day"], daily(s, r), strict=True))
            for s, r in cases
        }
    )


if __name__ == "__main__":
    main()
