"""dfdx beside the best hand-written code, from frame to result, once their answers agree."""

from functools import partial

import numpy as np
import polars as pl
import polars_ds
import statsmodels.api as sm
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import dfdx
from benchmarks import data


def race(name, frame, ours, peers, must):
    """`peers` are timed on their best input. The fastest is the one to beat."""
    times = {peer: data.seconds(work) for peer, work in peers.items()}
    best = min(times, key=times.get)
    pandas_frame, lazy = frame.to_pandas(), frame.lazy()
    own = [
        data.seconds(work)
        for work in (lambda: ours(pandas_frame), lambda: ours(frame), lambda: ours(lazy).collect())
    ]
    ratios = [f"{times[best] / each:.1f}x" for each in own]
    data.row(name, best, f"{1000 * times[best]:,.1f}", f"{1000 * own[1]:,.1f}", *ratios, f"{must}x")


def polars_bins(frame, bins, by=()):
    p, bin_ = pl.col("p"), pl.col("p").bin_quantiles(bins, labels=False)
    sums = pl.len(), pl.col("y").sum(), p.sum(), (p * (1 - p)).sum().alias("v")
    keys = [*by, (bin_.over(by) if by else bin_).alias("bin")]
    return frame.lazy().group_by(keys).agg(sums).sort([*by, "bin"]).collect()


def same_bins(ours, theirs, ties):
    """polars cuts a row, or a block of ties, away from us, so running totals are compared."""
    rows, events = (np.append(0, ours[name].cum_sum()) for name in ("n", "observed"))
    curve = np.interp(theirs["len"].cum_sum(), rows, events)
    assert_allclose(curve, theirs["y"].cum_sum(), atol=0.005 * events[-1] if ties else 3)
    assert_allclose(ours["expected"].sum(), theirs["p"].sum())


def binned():
    for shape in data.SHAPES:
        frame = data.scores(10_000_000, shape)
        y, p = frame["y"].to_numpy(), frame["p"].to_numpy()
        for bins in (10, 1000):
            ours = partial(dfdx.binned, y="y", p="p", bins=bins)
            same_bins(ours(frame), polars_bins(frame, bins), shape == "tied")
            name = f"`binned`, 10M rows, {bins:,} bins, {shape}"
            race(name, frame, ours, {"polars": partial(polars_bins, frame, bins)}, 2)
            curve = partial(calibration_curve, y, p, n_bins=bins, strategy="quantile")
            if shape == "spread":
                assert_allclose(ours(frame)["expected_rate"], curve()[1], rtol=1e-3)
            race(name, frame, ours, {"scikit-learn": curve}, 8)


def groups():
    for shape in data.SHAPES:
        frame = data.scores(10_000_000, shape)
        for bins in (10, 100):
            ours = partial(dfdx.binned, y="y", p="p", bins=bins, by="group")
            peer = partial(polars_bins, frame, bins, ["group"])
            same_bins(ours(frame), peer(), shape == "tied")
            name = f"`binned`, 10M rows, 1,000 groups, {bins} bins, {shape}"
            race(name, frame, ours, {"polars": peer}, 1.2)


def influence_of(fit):
    influence = fit.get_influence(observed=False)
    return influence.hat_matrix_diag, influence.resid_studentized, influence.cooks_distance[0]


def counts_then_statsmodels(frame):
    names = frame.columns[:6]
    counts = frame.group_by(names).agg(pl.len(), pl.col("y").sum()).sort(names)
    dummies = [np.eye(i + 2)[counts[name].to_physical(), 1:] for i, name in enumerate(names)]
    outcome = np.column_stack([counts["y"], counts["len"] - counts["y"]])
    design = np.column_stack([np.ones(len(counts)), *dummies])
    return influence_of(sm.GLM(outcome, design, sm.families.Binomial()).fit())


def statsmodels_glm(formula, frame):
    return influence_of(smf.glm(formula, frame, family=sm.families.Binomial()).fit())


def patterns():
    frame = data.factors(10_000_000)
    ours, peer = (
        partial(dfdx.patterns, formula=data.FACTORS),
        partial(counts_then_statsmodels, frame),
    )
    assert_allclose(ours(frame)["leverage"], peer()[0], rtol=1e-5)
    race("`patterns`, 10M rows, 6 factors", frame, ours, {"polars, statsmodels": peer}, 2)

    small = data.continuous(500).with_columns(f=data.factors(500)["f1"].cast(pl.String))
    for name, frame, formula, must in [
        ("1M rows, 20 continuous", data.continuous(1_000_000), data.CONTINUOUS, 15),
        ("500 rows", small.select("y", "x0", "x1", "f"), "y ~ x0 + f * x1", 1.5),
    ]:
        ours = partial(dfdx.patterns, formula=formula)
        peer = partial(statsmodels_glm, formula, frame.to_pandas())
        assert_allclose(ours(frame)["leverage"], peer()[0][frame["x0"].arg_sort()], rtol=1e-5)
        race(f"`patterns`, {name}", frame, ours, {"statsmodels": peer}, must)


def coefficients():
    frame = data.continuous(1_000_000)
    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    solvers = {
        "glum": lambda tol: (
            GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tol).fit(x, y).coef_
        ),
        "polars-ds": lambda tol: (
            frame.select(
                polars_ds.logistic_reg(*frame.columns[:20], target="y", tol=tol, max_iter=500)
            )
            .item()
            .to_numpy()[:20]
        ),
    }
    for solver in ("lbfgs", "newton-cholesky"):
        solvers[f"scikit-learn {solver}"] = lambda tol, solver=solver: (
            LogisticRegression(C=np.inf, solver=solver, tol=tol).fit(x, y).coef_[0]
        )
    ours = partial(dfdx.coefficients, formula=data.CONTINUOUS)
    estimate, peers = ours(frame)["estimate"].to_numpy()[1:], {}
    for name, solve in solvers.items():
        # Each gets the loosest tolerance at which it comes within 1e-7 of the maximum.
        for tol in (10.0**-digits for digits in range(4, 13)):
            if np.abs(solve(tol) - estimate).max() < 1e-7:
                peers[name] = partial(solve, tol)
                break
    race("`coefficients`, 1M rows, 20 continuous", frame, ours, peers, 1.2)


def metrics():
    for shape in data.SHAPES:
        frame = data.scores(10_000_000, shape)
        unsigned = frame.with_columns(pl.col("y").cast(pl.UInt32))
        peers = {
            "scikit-learn": partial(roc_auc_score, frame["y"].to_numpy(), frame["p"].to_numpy()),
            "polars-ds": partial(unsigned.select, polars_ds.query_roc_auc("y", "p")),
        }
        ours = partial(dfdx.metrics, y="y", p="p")
        assert_allclose(
            ours(frame)["auc"][0], [peers["scikit-learn"](), peers["polars-ds"]().item()]
        )
        race(f"`metrics`, 10M rows, {shape}", frame, ours, peers, 2)


RACES = [binned, groups, patterns, coefficients, metrics]


def main(races=RACES):
    data.heading("Work", "Peer", "Peer, ms", "dfdx, ms", "pandas", "polars", "lazy", "Target")
    for run in races:
        run()
