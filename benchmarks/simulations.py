"""Seeded simulations of how often each test rejects: `python -m benchmarks.simulations`."""

import warnings
from collections import Counter

import numpy as np
import polars as pl
from scipy.special import expit

import dfdx

RUNS = 1000
FORMULA = "y ~ a + b"


def _draw(rng, a, b, predicted, true=None):
    p = expit(predicted)
    y = rng.random(len(p)) < (p if true is None else true)
    return pl.DataFrame({"y": y, "p": p, "a": a, "b": b})


def few_patterns(rng, rows):
    a, b = rng.integers(0, 4, rows), rng.integers(0, 3, rows)
    return _draw(rng, a, b, -1 + 0.4 * a - 0.3 * b)


def continuous(rng, rows, intercept=-0.5, truth=None):
    a, b = rng.normal(size=(2, rows))
    eta = intercept + 0.8 * a + 0.5 * b
    return _draw(rng, a, b, eta, truth and truth(eta, a, b))


RIGHT = {
    "few patterns": few_patterns,
    "continuous": continuous,
    "2% events": lambda rng, rows: continuous(rng, rows, -4.3),
}
WRONG = {
    "curve": lambda rng, n: continuous(rng, n, truth=lambda e, a, b: expit(e + 0.35 * (a**2 - 1))),
    "cloglog link": lambda rng, n: continuous(rng, n, truth=lambda e, *_: -np.expm1(-np.exp(e))),
    "slope 0.6": lambda rng, n: continuous(rng, n, truth=lambda e, *_: expit(0.6 * e)),
}


def rejections(scenario, rows, runs=RUNS):
    """For each test: the runs in which it gave a p-value, and those in which it rejected."""
    rng, given, rejected = np.random.default_rng(rows), Counter(), Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dfdx.DfdxWarning)
        for _ in range(runs):
            frame = scenario(rng, rows)
            for source, arguments in (("formula", [FORMULA]), ("y, p", ["y", "p"])):
                for test, p_value in dfdx.gof(frame, *arguments)["test", "p_value"].rows():
                    given[source, test] += p_value is not None
                    rejected[source, test] += p_value is not None and p_value < 0.05
    return {key: (given[key], rejected[key]) for key in given}


def share_outside(expected, spread, runs=20_000, rows=None):
    """Bins outside the default band under a right model, with `expected` events in each."""
    rng = np.random.default_rng(1)
    rows = rows or int(max(50, 4 * expected))
    shape = rng.lognormal(0, spread, rows)
    low, high = -30.0, 30.0
    for _ in range(60):  # the shift in log-odds that gives the expected count
        middle = (low + high) / 2
        p = expit(np.log(shape) + middle)
        low, high = (middle, high) if p.sum() < expected else (low, middle)
    # Only a bin's count matters, so each distinct count is judged once.
    counts = np.concatenate([(rng.random((100, rows)) < p).sum(1) for _ in range(runs // 100)])
    counts, times = np.unique(counts, return_counts=True)
    case = np.repeat(counts, rows)
    y = np.tile(np.arange(rows), len(counts)) < case
    frame = pl.DataFrame({"case": case, "y": y, "p": np.tile(p, len(counts))})
    return times @ dfdx.binned(frame, "y", "p", bins=1, by="case")["outside"].to_numpy() / runs


def down_sampled(rows, odds_error=1.0, runs=100):
    """With 1% events and negatives kept one in ten: the share of bins outside in each run."""
    rng, shares = np.random.default_rng(2), []
    for _ in range(runs):
        frame = continuous(rng, rows, -5.03, lambda eta, *_: expit(eta + np.log(odds_error)))
        kept = frame.filter(pl.col("y") | (rng.random(rows) < 0.1))
        kept = kept.with_columns(w=10 - 9 * pl.col("y").cast(int))
        shares.append(dfdx.binned(kept, "y", "p", sampling_weights="w")["outside"].mean())
    return np.array(shares)


FAULTS = {
    "factor": (lambda c: 0.7 * (c["site"] == "C"), {"site"}),
    "curve": (lambda c: 0.25 * (c["a"] ** 2 - 1), {"a"}),
    "interaction": (lambda c: 0.5 * c["a"] * c["b"], {"a", "b"}),
}


def with_decoys(rng, intercept, fault=lambda _: 0, rows=5000):
    columns = {
        "a": rng.normal(size=rows),
        "b": rng.integers(0, 2, rows),
        "site": rng.choice(list("ABCDE"), rows),
        "normal": rng.normal(size=rows),
        "uniform": rng.random(rows),
        "skewed": rng.lognormal(0, 1.5, rows),
        "count": rng.poisson(1.5, rows),
        "rare_flag": rng.random(rows) < 0.01,
        "rare_levels": np.char.add("L", np.minimum(rng.geometric(0.25, rows), 30).astype(str)),
        "many_levels": np.char.add("M", rng.integers(0, 80, rows).astype(str)),
        "gappy": np.where(rng.random(rows) < 0.05, np.nan, rng.normal(size=rows)),
        "day": np.datetime64("2024-01-01") + rng.integers(0, 700, rows),
    }
    columns["related"] = columns["a"] + rng.normal(size=rows)
    eta = intercept + 0.8 * columns["a"] + 0.5 * columns["b"]
    y = rng.random(rows) < expit(eta + fault(columns))
    return pl.DataFrame(columns | {"y": y, "p": expit(eta)})


def scan_power(name, runs=200):
    """How often the planted fault ranks first, and how often the suggestion then clears it."""
    (fault, culprits), rng, first, cleared = FAULTS[name], np.random.default_rng(3), 0, 0

    def is_culprit(row):
        return {row["column"], row["other"]} - {None} == culprits

    for _ in range(runs):
        frame, pairs = with_decoys(rng, -1.0, fault).drop("p"), len(culprits) > 1
        top = dfdx.scan(frame, FORMULA, pairs=pairs).row(0, named=True)
        first += is_culprit(top)
        after = dfdx.scan(frame, f"{FORMULA} + {top['suggestion']}", pairs=pairs)
        cleared += not any(is_culprit(row) for row in after.filter("flagged").rows(named=True))
    return first / runs, cleared / runs


def scan_false_alarms(intercept, from_formula, pairs, runs=300):
    rng, alarms = np.random.default_rng(4), 0
    for _ in range(runs):
        frame = with_decoys(rng, intercept)
        arguments = [frame.drop("p"), FORMULA] if from_formula else [frame, "y", "p"]
        alarms += dfdx.scan(*arguments, pairs=pairs)["flagged"].any()
    return alarms / runs


def _table(head, rows):
    print("\n".join("| " + " | ".join(row) + " |" for row in [head, ["---"] * len(head), *rows]))
    print(flush=True)


def _rate(given, rejected):
    return (
        "–" if given < RUNS / 10 else f"{100 * rejected / given:.1f}" + "*" * (given < 0.9 * RUNS)
    )


def main():
    cases = [(name, make, rows) for name, make in RIGHT.items() for rows in (500, 20_000)]
    cases += [(name, make, 500) for name, make in WRONG.items()]
    found = [rejections(make, rows) for _, make, rows in cases]
    _table(
        ["From", "Test", *(f"{name}, {rows:,}" for name, _, rows in cases)],
        [[key[0], f"`{key[1]}`", *(_rate(*each[key]) for each in found)] for key in found[0]],
    )
    counts = [0.02, 0.2, 1, 5, 20, 100, 1000]
    _table(
        ["Expected events in a bin", *map(str, counts)],
        [
            [name, *(f"{share_outside(count, spread):.1%}" for count in counts)]
            for name, spread in (("constant p", 0), ("log-odds with a spread of 2", 2))
        ],
    )
    _table(
        ["Rows before down-sampling", "Right model", "Odds twice as high", "Odds half as high"],
        [
            [f"{rows:,}", *(f"{down_sampled(rows, error).mean():.1%}" for error in (1, 2, 0.5))]
            for rows in (20_000, 200_000)
        ],
    )
    _table(
        ["Planted fault", "Ranked first", "Cleared by the suggestion"],
        [[name, *(f"{share:.1%}" for share in scan_power(name))] for name in FAULTS],
    )
    ways = [(True, False), (True, True), (False, False), (False, True)]
    _table(
        ["Right model", "Formula", "Formula, pairs", "(y, p)", "(y, p), pairs"],
        [
            [name, *(f"{scan_false_alarms(intercept, *way):.1%}" for way in ways)]
            for name, intercept in (("34% events", -1.0), ("1% events", -5.2))
        ],
    )


if __name__ == "__main__":
    main()
