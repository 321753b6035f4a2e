"""The intervals of predictions, and the profile limits that a saved model keeps."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

from dfdx import DfdxError
from tests.core.test_dependence import sandwich, visits
from tests.core.test_saving import both_ways
from tests.helpers import close, expit, make, quietly, read, simulate
from tests.oracles import glm

LIMITS = ["dx_fitted_low", "dx_fitted_high"]


def test_they_are_those_of_statsmodels(kind):
    data, new = simulate(2500).assign(w=lambda d: d.index % 30), simulate(30, 1).assign(w=range(30))
    model = data.logdx.fit("y ~ I(x + 99) + C(w)", offset="p")
    theirs = glm("y ~ x + C(w)", data, offset=data.p).get_prediction(new, offset=new.p)
    ours = read(model.predict(make(kind, new), interval=True, level=0.8))
    close(ours[LIMITS], theirs.conf_int(alpha=0.2))


def test_under_clusters_and_by_group():
    data = visits()
    found = data.logdx.fit("y ~ x", cluster="id", by="h").predict(data, interval=True)
    own = found[found.h == "v"]
    (beta, covariance), x = sandwich("y ~ x", own, own.id), np.column_stack([own.x**0, own.x])
    reach = t.ppf(0.975, own.id.nunique() - 1) * np.sqrt(np.sum(x @ covariance * x, axis=1))
    close(own[LIMITS].T, expit(x @ beta + [-reach, reach]), 1e-7)


@both_ways
def test_an_ill_conditioned_design_loses_no_accuracy(trip, tmp_path):
    data = simulate(500).assign(year=lambda d: 2000 + d.k)
    raw = trip(data.logdx.fit("y ~ poly(year, 3, raw=True) + I(1e8 + x)"), tmp_path)
    sound = glm("y ~ k + I(k ** 2) + I(k ** 3) + x", data).get_prediction(data).conf_int()
    close(raw.predict(data, interval=True)[LIMITS], sound, 1e-6)


@both_ways
def test_what_is_open_has_no_interval(trip, tmp_path):
    data = simulate(300).assign(y=lambda d: d.y * (d.g != "c"), twin=lambda d: 2 * d.x)
    with quietly():
        model = data.logdx.fit("y ~ x + twin + g")
    new = data.assign(twin=data.twin + (data.k == 0), x=data.x.where(data.k != 1))
    found = trip(model, tmp_path).predict(new, interval=True)
    pd.testing.assert_frame_equal(found, model.predict(new, interval=True), check_exact=True)
    known = (data.g != "c") & (data.k > 1)
    assert found[LIMITS][~known].isna().all(axis=None)
    rest = glm("y ~ x + g", data[data.g != "c"]).get_prediction(data[known]).conf_int()
    close(found[LIMITS][known], rest)


@both_ways
def test_firth_keeps_its_profile_limits(trip, tmp_path):
    data = simulate(80).assign(y=lambda d: d.y * (d.g != "c"))
    model = data.logdx.fit("y ~ x + g + I(2 * x)", method="firth", by="h")
    again = trip(trip(model, tmp_path), tmp_path)
    for options in {}, {"interval": "profile"}, {"interval": "wald", "level": 0.9}:
        pd.testing.assert_frame_equal(again.coefficients(**options), model.coefficients(**options))
    with pytest.raises(DfdxError, match="need the rows"):
        again.coefficients(level=0.9)
    with pytest.raises(DfdxError, match="need the rows"):
        trip(data.logdx.fit("y ~ x"), tmp_path).coefficients(interval="profile")
