"""`effects`, `anova` and profile intervals, beside a fit and beside their peers."""

import numpy as np
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from firthmodels import FirthLogisticRegression
from marginaleffects import avg_comparisons, avg_predictions
from numpy.testing import assert_allclose

from benchmarks import data
from benchmarks.peers import race

TEN = [f"x{i}" for i in range(10)]
FORMULA = "y ~ " + " + ".join(TEN)


def against_a_fit():
    frame = data.continuous(1_000_000)
    data.heading("1M × 20", "ms", "Fits", "At most")
    fit = data.seconds(lambda: frame.logdx.fit(data.CONTINUOUS))
    data.row("fit", f"{1000 * fit:,.0f}", "1.0", "")
    for verb, most in (frame.logdx.effects, 5), (frame.logdx.anova, 10):
        took = data.seconds(lambda verb=verb: verb(data.CONTINUOUS))
        data.row(verb.__name__, f"{1000 * took:,.0f}", f"{took / fit:.1f}", most)


def effects():
    """The peer gives only the mean predictions, and one odds ratio for each covariate."""
    # Whole numbers, since marginaleffects 0.6 fails on float columns under polars 2.
    frame = data.continuous(20_000).select(
        "y", (10 * pl.col(TEN)).round().cast(pl.Int64).name.keep()
    )
    table = frame.to_pandas()

    def peer():
        fit, found = smf.glm(FORMULA, table, family=sm.families.Binomial()).fit(), []
        for name in TEN:
            quartiles = table[name].quantile([0.25, 0.5, 0.75]).tolist()
            found.append(avg_predictions(fit, variables={name: quartiles}, by=name)["estimate"])
        avg_comparisons(fit, variables=dict.fromkeys(TEN, "iqr"), comparison="lnor")
        return np.concatenate(found)

    assert_allclose(frame.logdx.effects(FORMULA)["probability"], peer(), 1e-6)
    peers = {"marginaleffects": peer}
    race("effects, 20,000 × 10", frame, lambda f: f.logdx.effects(FORMULA), peers, 5)


def firth():
    """The peer gives only the limits, and no p-values."""
    frame = data.continuous(5_000).select("y", *TEN)
    x, y = frame.select(TEN).to_numpy(), frame["y"].to_numpy()

    def peer():
        return FirthLogisticRegression().fit(x, y).conf_int(method="pl")

    def ours(frame):
        return frame.logdx.coefficients(FORMULA, method="firth")

    limits = ours(frame).select(pl.col("conf_low", "conf_high")).to_numpy()
    assert_allclose(np.roll(limits, -1, axis=0), peer(), atol=1e-4)
    race("Firth with profile limits, 5,000 × 10", frame, ours, {"firthmodels": peer}, 2)


def main():
    against_a_fit()
    data.heading("Case", "Peer", "Peer, ms", "dfdx, ms", "pandas", "polars", "lazy", "Must")
    effects()
    firth()
