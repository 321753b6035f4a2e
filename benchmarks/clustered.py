"""The cost of `cluster=`, with 1M rows in 100,000 clusters that lie in no order."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import dfdx
from benchmarks import data
from benchmarks.fresh import Call, stored
from benchmarks.racing import race, race_on

NAME = "1M rows in 100,000 clusters"


def statsmodels_errors(frame):
    import statsmodels.api as sm

    x, y = sm.add_constant(frame[:, :20].to_numpy(order="c")), frame["y"].to_numpy()
    fit = partial(sm.Logit(y, x).fit, disp=0, cov_type="cluster")
    return lambda: fit(cov_kwds={"groups": frame["id"].to_numpy()}).bse


def same_errors(ours, theirs):
    assert_allclose(ours["se"], theirs, rtol=1e-4)


def main():
    ids = np.random.default_rng(1).integers(100_000, size=1_000_000)
    wide, scores = (make(len(ids)).with_columns(id=ids) for make in (data.continuous, data.scores))
    fit = partial(dfdx.coefficients, formula=data.CONTINUOUS)
    contests = [
        ({"statsmodels": statsmodels_errors}, 10, same_errors),
        ({"dfdx without them": Call(fit)}, 0.5, None),
    ]
    with stored(wide) as path:
        race_on(path, f"`coefficients`, {NAME}", partial(fit, cluster="id"), contests)
    for verb in (dfdx.binned, dfdx.metrics):
        call = partial(verb, y="y", p="p")
        usual = {"dfdx without them": Call(call)}
        race(f"`{verb.__name__}`, {NAME}", scores, partial(call, cluster="id"), usual, 0.2)
