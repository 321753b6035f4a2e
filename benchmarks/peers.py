"""dfdx beside the best hand-written code, from frame to result, once their answers agree."""

from functools import partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import dfdx
from benchmarks import data
from benchmarks.fresh import stored
from benchmarks.racing import race, race_on

ROWS = 10_000_000


def polars_bins(bins, by, frame):
    p, bin_ = pl.col("p"), pl.col("p").bin_quantiles(bins, labels=False)
    sums = pl.len(), pl.col("y").sum(), p.sum(), (p * (1 - p)).sum().alias("v")
    keys = [*by, (bin_.over(by) if by else bin_).alias("bin")]
    return frame.lazy().group_by(keys).agg(sums).sort([*by, "bin"]).collect


def same_bins(ties, ours, theirs):
    """polars cuts a row, or a block of ties, away from us, so running totals are compared."""
    rows, events = (np.append(0, ours[name].cum_sum()) for name in ("n", "observed"))
    curve = np.interp(theirs["len"].cum_sum(), rows, events)
    assert_allclose(curve, theirs["y"].cum_sum(), atol=0.005 * events[-1] if ties else 3)
    assert_allclose(ours["expected"].sum(), theirs["p"].sum())


def scikit_learn_bins(bins, frame):
    from sklearn.calibration import calibration_curve

    y, p = frame["y"].to_numpy(), frame["p"].to_numpy()
    return partial(calibration_curve, y, p, n_bins=bins, strategy="quantile")


def same_curve(ours, theirs):
    assert_allclose(ours["expected_rate"], theirs[1], rtol=1e-3)


def binned():
    grouped = [(100, ["group"], 1.2)]
    for shape in data.SHAPES:
        cases = [(10, [], 2), (1000, [], 2), *grouped]
        cases += [(10, ["group"], 1.2)] if shape == "spread" else []
        with stored(data.scores(ROWS, shape)) as path:
            for bins, by, must in cases:
                peer = {"polars": partial(polars_bins, bins, by)}
                contests = [(peer, must, partial(same_bins, shape == "tied"))]
                if shape == "spread" and not by:
                    peer = {"scikit-learn": partial(scikit_learn_bins, bins)}
                    contests.append((peer, 8, same_curve))
                name = f"`binned`, 10M rows, {'1,000 groups, ' if by else ''}{bins:,} bins, {shape}"
                race_on(path, name, partial(dfdx.binned, y="y", p="p", bins=bins, by=by), contests)


def influence_of(fit):
    influence = fit.get_influence(observed=False)
    return influence.hat_matrix_diag, influence.resid_studentized, influence.cooks_distance[0]


def counts_then_statsmodels(frame):
    import statsmodels.api as sm

    def work():
        names = frame.columns[:6]
        counts = frame.group_by(names).agg(pl.len(), pl.col("y").sum()).sort(names)
        dummies = [np.eye(i + 2)[counts[name].to_physical(), 1:] for i, name in enumerate(names)]
        outcome = np.column_stack([counts["y"], counts["len"] - counts["y"]])
        design = np.column_stack([np.ones(len(counts)), *dummies])
        return influence_of(sm.GLM(outcome, design, sm.families.Binomial()).fit())

    return work


def statsmodels_glm(formula, frame):
    import statsmodels.api as sm

    table = frame.to_pandas()
    return lambda: influence_of(sm.formula.glm(formula, table, family=sm.families.Binomial()).fit())


def same_leverage(order, ours, theirs):
    assert_allclose(ours["leverage"], theirs[0][order], rtol=1e-5)


def patterns():
    name, ours = "`patterns`, 10M rows, 6 factors", partial(dfdx.patterns, formula=data.FACTORS)
    peers = {"polars, statsmodels": counts_then_statsmodels}
    race(name, data.factors(ROWS), ours, peers, 2, partial(same_leverage, slice(None)))

    small = data.continuous(500).with_columns(f=data.factors(500)["f1"].cast(pl.String))
    for name, frame, formula, must in [
        ("1M rows, 20 continuous", data.continuous(1_000_000), data.CONTINUOUS, 15),
        ("500 rows", small.select("y", "x0", "x1", "f"), "y ~ x0 + f * x1", 1.5),
    ]:
        ours = partial(dfdx.patterns, formula=formula)
        peers = {"statsmodels": partial(statsmodels_glm, formula)}
        agree = partial(same_leverage, frame["x0"].arg_sort())
        race(f"`patterns`, {name}", frame, ours, peers, must, agree)


def polars_ds_fit(tol, frame):
    import polars_ds

    fit = polars_ds.logistic_reg(*frame.columns[:20], target="y", tol=tol, max_iter=500)
    return lambda: frame.select(fit).item().to_numpy()[:20]


def glum_fit(tol, frame):
    from glum import GeneralizedLinearRegressor

    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    model = partial(GeneralizedLinearRegressor, family="binomial", alpha=0, gradient_tol=tol)
    return lambda: model().fit(x, y).coef_


def scikit_learn_fit(solver, tol, frame):
    from sklearn.linear_model import LogisticRegression

    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    return lambda: LogisticRegression(C=np.inf, solver=solver, tol=tol).fit(x, y).coef_[0]


def coefficients():
    frame, ours = data.continuous(1_000_000), partial(dfdx.coefficients, formula=data.CONTINUOUS)
    solvers = {"polars-ds": polars_ds_fit, "glum": glum_fit}
    for solver in ("lbfgs", "newton-cholesky"):
        solvers[f"scikit-learn {solver}"] = partial(scikit_learn_fit, solver)
    estimate, peers = ours(frame)["estimate"].to_numpy()[1:], {}
    for name, solve in solvers.items():
        # Each gets the loosest tolerance at which it comes within 1e-7 of the maximum.
        for tol in (10.0**-digits for digits in range(4, 13)):
            if np.abs(solve(tol, frame)() - estimate).max() < 1e-7:
                peers[name] = partial(solve, tol)
                break
    race("`coefficients`, 1M rows, 20 continuous", frame, ours, peers, 1.2)


def polars_ds_auc(frame):
    import polars_ds

    unsigned = frame.with_columns(pl.col("y").cast(pl.UInt32))
    return lambda: unsigned.select(polars_ds.query_roc_auc("y", "p")).item()


def rapidstats_auc(frame):
    import rapidstats

    return partial(rapidstats.metrics.roc_auc, frame["y"], frame["p"])


def scikit_learn_auc(frame):
    from sklearn.metrics import roc_auc_score

    return partial(roc_auc_score, frame["y"].to_numpy(), frame["p"].to_numpy())


def same_auc(ours, theirs):
    assert_allclose(ours["auc"][0], theirs)


def metrics():
    ours = partial(dfdx.metrics, y="y", p="p")
    for shape in ("spread", "tied", "sorted"):
        peers = {"polars-ds": polars_ds_auc}
        peers |= {"rapidstats": rapidstats_auc} if shape == "spread" else {}
        peers |= {"scikit-learn": scikit_learn_auc} if shape == "sorted" else {}  # its best case
        race(f"`metrics`, 10M rows, {shape}", data.scores(ROWS, shape), ours, peers, 2, same_auc)


def main():
    for run in (binned, patterns, coefficients, metrics):
        run()
