"""A model fitted elsewhere stands for its probabilities."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import dfdx
from dfdx import DfdxError, DfdxWarning
from dfdx.frames import lazy_frame
from tests.frames.test_lazy import watched
from tests.helpers import make, read, run, same_table, simulate

DATA = simulate(300).drop(columns="p")
DATA["status"] = DATA.y.map({1: "Dead", 0: "Living"})
X = DATA[["k", "x"]]


def scored(data, p, **options):
    return data.assign(p=p).logdx.metrics("y", "p", **options)


@pytest.mark.parametrize("verb", ["binned", "gof", "metrics", "reliability", "roc", "scan"])
def test_a_classifier_equals_its_probabilities(kind, verb):
    model, data = LogisticRegression().fit(X, DATA.y), DATA.drop(columns="status")
    expected = getattr(dfdx, verb)(data.assign(p=model.predict_proba(X)[:, 1]), "y", "p", by="h")
    same_table(run(kind, data, verb, "y", model, by="h"), expected, 1e-6)


def test_the_event_is_found_among_the_classes(kind):
    model = LogisticRegression().fit(X, DATA.status)
    expected = scored(DATA, model.predict_proba(X)[:, 0])
    same_table(run(kind, DATA, "metrics", "status", model, event="dead"), expected)
    with pytest.raises(DfdxError, match=r"classes 'Dead', 'Living'.*event="):
        run(kind, DATA, "metrics", "y", model)
    with pytest.raises(DfdxError, match="classes 0, 1, and event='Dead' is not among them"):
        run(kind, DATA, "metrics", "status", LogisticRegression().fit(X, DATA.y), event="Dead")


def test_a_pipeline_scores_the_rows_that_it_can(kind):
    data = DATA.assign(x=DATA.x.where(DATA.index % 7 > 0), k=DATA.k.where(DATA.index % 10 > 0))
    steps = [(SimpleImputer(), ["x"]), ("passthrough", ["k"]), (OneHotEncoder(), ["g"])]
    known = data.dropna(subset="k")
    model = make_pipeline(make_column_transformer(*steps), LogisticRegression())
    model.fit(known[["x", "k", "g"]], known.y)
    with pytest.warns(DfdxWarning, match="30 of 300 rows.*'LogisticRegression'"):
        table = run(kind, data, "metrics", "y", model)
    same_table(table, scored(known, model.predict_proba(known[["x", "k", "g"]])[:, 1]))


def test_models_are_named_by_their_class(kind):
    models = [LogisticRegression(C=c).fit(X, DATA.y) for c in (1, 0.01)]
    table = run(kind, DATA, "metrics", "y", [*models, smf.logit("y ~ x", DATA).fit(disp=0)])
    assert list(table.model) == ["LogisticRegression", "LogisticRegression_2", "Logit"]
    assert table.brier.nunique() == 3


def test_statsmodels_results(kind):
    data, binomial = DATA.assign(x=DATA.x.where(DATA.index > 4)), sm.families.Binomial()
    known = data.dropna()
    plain = smf.logit("y ~ x + np.sqrt(k)", data).fit(disp=0)
    expected = scored(known, plain.predict())
    with pytest.warns(DfdxWarning, match="5 of 300"):
        same_table(run(kind, data, "metrics", "y", plain), expected)
    # Of an outcome in words, statsmodels predicts the first level.
    for event, other in [("Dead", "Living"), ("Dead", "Alive")]:
        words = known.replace({"Living": other})
        result = smf.glm("status ~ x + np.sqrt(k)", words, family=binomial).fit()
        same_table(run(kind, words, "metrics", "status", result, event=event), expected, 1e-6)
    result = sm.Logit(DATA.y, sm.add_constant(X)).fit(disp=0)
    same_table(run(kind, DATA, "metrics", "y", result), scored(DATA, result.predict()))


def test_a_stream_is_scored_only_when_collected(monkeypatch):
    monkeypatch.setattr(lazy_frame, "KEPT_VALUES", 10)
    model = LogisticRegression().fit(X, DATA.y)
    lazy, reads = watched([make("polars", DATA)])
    table = lazy.logdx.binned("y", model)
    assert reads == []
    same_table(read(table), DATA.logdx.binned("y", model))
    assert reads[-1] == {"y", "k", "x"}


def test_refusals(kind):
    with_offset = smf.glm("y ~ k", DATA, family=sm.families.Binomial(), offset=DATA.x).fit()
    for data, model, message in [
        (DATA, LogisticRegression(), "fitted classifier"),
        (DATA, LogisticRegression().fit(np.array(X), DATA.y), "without column names"),
        (DATA[["y", "x"]], LogisticRegression().fit(X, DATA.y), "no column 'k'"),
        (DATA.assign(k="a"), LogisticRegression().fit(X, DATA.y), "could not score"),
        (DATA, RidgeClassifier().fit(X, DATA.y), "no predict_proba"),
        (DATA, with_offset, "has an offset"),
    ]:
        with pytest.raises(DfdxError, match=message):
            run(kind, data, "metrics", "y", model)
