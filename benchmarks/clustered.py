"""The cost of `cluster=`, with 1M rows in 100,000 clusters that lie in no order."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose

import dfdx
from benchmarks import data
from benchmarks.peers import race


def main():
    ids = np.random.default_rng(1).integers(100_000, size=1_000_000)
    wide, scores = (make(len(ids)).with_columns(id=ids) for make in (data.continuous, data.scores))
    x, y = sm.add_constant(wide[:, :20].to_numpy(order="c")), wide["y"].to_numpy()
    peer = partial(sm.Logit(y, x).fit, disp=0, cov_type="cluster", cov_kwds={"groups": ids})
    fit = partial(dfdx.coefficients, formula=data.CONTINUOUS)
    assert_allclose(fit(wide, cluster="id")["se"], peer().bse, rtol=1e-4)
    name = "1M rows in 100,000 clusters"
    race(f"`coefficients`, {name}", wide, partial(fit, cluster="id"), {"statsmodels": peer}, 10)
    for verb, frame, call, must in [
        ("coefficients", wide, fit, 0.5),
        ("binned", scores, partial(dfdx.binned, y="y", p="p"), 0.2),
        ("metrics", scores, partial(dfdx.metrics, y="y", p="p"), 0.2),
    ]:
        usual = {"dfdx without them": partial(call, frame)}
        race(f"`{verb}`, {name}", frame, partial(call, cluster="id"), usual, must)
