"""`ranks_only=True`: scores that are not probabilities."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import dfdx
from tests.helpers import close, read, run, simulate

RANKED = ["n", "observed", "auc", "auc_se", "auc_low", "auc_high", "ks"]
GRADES = ["AAA", "AA", "A", "B", "unused", "C"]


@pytest.mark.parametrize(
    "options", [{}, {"by": "h"}, {"sampling_weights": "k"}, {"cluster": ["g", "k"]}]
)
def test_any_rising_function_of_p_ranks_as_p_does(kind, options):
    data = simulate(400).round({"p": 2})
    data["p"] = data.p.where(data.p > 0.15, 0).where(data.p < 0.8, 1)
    data["score"] = logit(data.p)
    verbs = "metrics", "roc"
    with pytest.warns(dfdx.DfdxWarning, match="impossible"):
        plain = {verb: run(kind, data, verb, "y", "p", **options) for verb in verbs}
    ranked = {
        verb: run(kind, data, verb, "y", "score", ranks_only=True, **options) for verb in verbs
    }
    close(ranked["metrics"][RANKED], plain["metrics"][RANKED])
    assert ranked["metrics"][["expected", "brier", "calibration_slope"]].isna().all(axis=None)
    close(ranked["roc"][["fpr", "tpr"]], plain["roc"][["fpr", "tpr"]])
    close(ranked["roc"].threshold, logit(plain["roc"].threshold))


def test_an_ordered_category_ranks_in_its_own_order(kind):
    data = simulate(300)
    grade = np.array(GRADES)[np.array([0, 1, 2, 3, 5])[data.k]]
    frame = data.assign(grade=pd.Categorical(grade, GRADES, ordered=True))
    if kind != "pandas":
        frame = pl.DataFrame(
            {"y": data.y.to_numpy(), "grade": pl.Series(grade, dtype=pl.Enum(GRADES))}
        )
        frame = frame.lazy() if kind == "lazy" else frame
    close(
        read(dfdx.metrics(frame, "y", "grade", ranks_only=True)).auc, roc_auc_score(data.y, data.k)
    )
    close(read(dfdx.roc(frame, "y", "grade", ranks_only=True)).threshold, [0, 1, 2, 3, 5, np.inf])


def test_levels_without_an_order_are_refused(kind):
    with pytest.raises(dfdx.DfdxError, match="order of risk is unknown"):
        run(kind, simulate(50), "roc", "y", "g", ranks_only=True)
    with pytest.raises(dfdx.DfdxError, match="order of risk is unknown"):
        dfdx.roc(simulate(50).astype({"g": "category"}), "y", "g", ranks_only=True)


@pytest.mark.parametrize("column", ["x", "g"])
def test_only_a_verb_that_has_the_option_suggests_it(column):
    with pytest.raises(dfdx.DfdxError, match="give ranks_only=True"):
        dfdx.metrics(simulate(50), "y", column)
    with pytest.raises(dfdx.DfdxError) as error:
        dfdx.binned(simulate(50), "y", column)
    assert "ranks_only" not in str(error.value)
