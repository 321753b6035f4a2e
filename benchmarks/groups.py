"""Verbs on many groups of unequal size, beside polars-ds and beside release 0.1.0."""

import json
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import polars as pl
import polars_ds
from numpy.testing import assert_allclose
from scipy.special import expit

import dfdx
from benchmarks import data

FIRST_RELEASE = "582ad17"
FOUR = "y ~ x0 + x1 + x2 + x3"


def grouped(rows, groups, seed=0):
    """Sizes are log-normal: the largest group is typically 50 times the smallest."""
    rng = np.random.default_rng(seed)
    share = rng.lognormal(0, 0.5, groups)
    x = rng.normal(size=(4, rows))
    p = expit(np.array([0.6, -0.4, 0.3, 0.1]) @ x - 0.8)
    columns = {"group": rng.choice(groups, rows, p=share / share.sum()), "p": p}
    columns |= {f"x{i}": x[i] for i in range(4)}
    return pl.DataFrame(columns | {"y": (rng.random(rows) < p).astype(np.int64)})


def beside_polars_ds():
    from benchmarks.peers import race

    for rows, groups, must in [(1_000_000, 10_000, 4), (10_000_000, 100, 1)]:
        frame = grouped(rows, groups).select("group", "p", pl.col("y").cast(pl.UInt32))
        peer = partial(frame.group_by("group").agg, polars_ds.query_roc_auc("y", "p"))
        ours = partial(dfdx.metrics, y="y", p="p", by="group")
        both = ours(frame).hstack(peer().sort("group").drop("group")).drop_nulls("auc")
        assert_allclose(both["auc"], both[:, -1])
        name = f"`metrics`, {rows // 10**6}M rows, {groups:,} groups"
        race(name, frame, ours, {"polars-ds": peer}, must)

    frame = grouped(1_000_000, 5_000)
    fit = polars_ds.logistic_reg("x0", "x1", "x2", "x3", target="y", tol=1e-7, max_iter=200)
    peer = partial(frame.group_by("group").agg, fit.alias("beta"))
    ours = partial(dfdx.coefficients, formula=FOUR, by="group")
    theirs = np.reshape(peer().sort("group")["beta"].to_list(), (-1, 5))
    gaps = ours(frame)["estimate"].to_numpy().reshape(-1, 5)[:, 1:] - theirs[:, :4]
    assert np.nanquantile(np.abs(gaps), 0.99) < 1e-3
    race("`coefficients`, 1M rows by 4, 5,000 groups", frame, ours, {"polars-ds": peer}, 2)


def times(by):
    """Seconds for each case from pandas, polars and lazy frames, in whichever dfdx is imported."""
    many = {"gof": ["y", "p"], "reliability": ["y", "p"], "patterns": [FOUR]}
    one = {verb: ["y", "p"] for verb in ("binned", "metrics", "gof", "roc", "reliability", "scan")}
    cases = [(1_000_000, *case) for case in many.items()]
    if not by:
        formulas = "coefficients patterns augment dfbeta vif check gof metrics".split()
        verbs = [*one.items(), *((verb, [FOUR]) for verb in formulas)]
        cases = [(rows, *case) for rows in (500, 1_000_000) for case in verbs]
    found = {}
    for rows, verb, arguments in cases:
        frame = grouped(rows, 10_000)
        call = partial(getattr(dfdx, verb), **({"by": "group"} if by else {}))
        name = f"`{verb}({'formula' if len(arguments) == 1 else 'y, p'})`, {rows:,} rows"
        works = [partial(call, each, *arguments) for each in (frame.to_pandas(), frame)]
        works.append(call(frame.lazy(), *arguments).collect)
        # A run of many seconds needs no warming up and no repeats.
        found[name] = [t if (t := data.once(w)) > 3 else data.seconds(w, 0.3) for w in works]
    return found


def beside_the_first_release(by):
    code = f"import json, benchmarks.groups as g; print(json.dumps(g.times({by})))"
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "dfdx"])
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        before, now = (
            json.loads(subprocess.check_output([sys.executable, "-Wignore", "-c", path + code]))
            for path in (f"import sys; sys.path.insert(0, {old!r}); ", "")
        )
    for name, own in now.items():
        ratios = [f"{old / new:.1f}x" for old, new in zip(before[name], own, strict=True)]
        milliseconds = [f"{1000 * each[1]:,.1f}" for each in (before[name], own)]
        name += ", 10,000 groups" if by else ""
        data.row(name, "0.1.0", *milliseconds, *ratios, "8x" if by else "1x")


def main():
    data.heading("Work", "Peer", "Peer, ms", "dfdx, ms", "pandas", "polars", "lazy", "Target")
    beside_polars_ds()
    beside_the_first_release(by=True)
    beside_the_first_release(by=False)
