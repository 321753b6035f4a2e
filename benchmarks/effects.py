"""`effects`, `anova` and profile intervals, beside a fit and beside their peers."""

from functools import partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import dfdx
from benchmarks import data
from benchmarks.fresh import Call, stored
from benchmarks.racing import race, race_on

TEN = [f"x{i}" for i in range(10)]
FORMULA = "y ~ " + " + ".join(TEN)


def against_a_fit():
    fit = {"dfdx's `fit`": Call(partial(dfdx.fit, formula=data.CONTINUOUS))}
    with stored(data.continuous(1_000_000)) as path:
        for verb, must in (dfdx.effects, 0.2), (dfdx.anova, 0.1):
            name = f"`{verb.__name__}`, 1M rows by 20"
            race_on(path, name, partial(verb, formula=data.CONTINUOUS), [(fit, must, None)])


def marginal_effects(frame):
    """It gives only the mean predictions, and one odds ratio for each covariate."""
    import statsmodels.api as sm
    from marginaleffects import avg_comparisons, avg_predictions

    table = frame.to_pandas()

    def work():
        fit, found = sm.formula.glm(FORMULA, table, family=sm.families.Binomial()).fit(), []
        for name in TEN:
            quartiles = table[name].quantile([0.25, 0.5, 0.75]).tolist()
            found.append(avg_predictions(fit, variables={name: quartiles}, by=name)["estimate"])
        avg_comparisons(fit, variables=dict.fromkeys(TEN, "iqr"), comparison="lnor")
        return np.concatenate(found)

    return work


def same_probabilities(ours, theirs):
    assert_allclose(ours["probability"], theirs, 1e-6)


def effects():
    # Whole numbers, since marginaleffects 0.6 fails on float columns under polars 2.
    frame = data.continuous(20_000).select(
        "y", (10 * pl.col(TEN)).round().cast(pl.Int64).name.keep()
    )
    ours, peers = partial(dfdx.effects, formula=FORMULA), {"marginaleffects": marginal_effects}
    race("`effects`, 20,000 rows by 10", frame, ours, peers, 5, same_probabilities)


def firth_limits(frame):
    """It gives only the limits, and no p-values."""
    from firthmodels import FirthLogisticRegression

    x, y = frame.select(TEN).to_numpy(), frame["y"].to_numpy()
    return lambda: FirthLogisticRegression().fit(x, y).conf_int(method="pl")


def same_limits(ours, theirs):
    limits = ours.select("conf_low", "conf_high").to_numpy()
    assert_allclose(np.roll(limits, -1, axis=0), theirs, atol=1e-4)


def firth():
    name, frame = "Firth with profile limits, 5,000 rows by 10", data.continuous(5_000)
    ours = partial(dfdx.coefficients, formula=FORMULA, method="firth")
    race(name, frame.select("y", *TEN), ours, {"firthmodels": firth_limits}, 2, same_limits)


def main():
    effects()
    firth()
    against_a_fit()
