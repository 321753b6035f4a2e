import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import dfdx
from tests.helpers import close, close_p, expit, quietly, run, same_table, simulate

LOSSES = {"brier": lambda y, p: (y - p) ** 2, "log_loss": lambda y, p: -np.log(abs(1 - y - p))}


def rivals(rows=300):
    return simulate(rows).assign(q=lambda d: expit(d.x - 0.5).round(2), id=np.arange(rows) % 30)


def test_the_tests_are_delong_s_and_paired_t(kind):
    data = rivals()
    row = run(kind, data, "compare", "y", ["p", "q"], level=0.9).iloc[1]
    events, others = data[data.y == 1], data[data.y == 0]
    p, q = (np.sign(np.subtract.outer(events[n].values, others[n].values)) / 2 for n in "pq")
    se = np.sqrt(sum((q - p).mean(axis).var(ddof=1) / p.shape[1 - axis] for axis in (0, 1)))
    close([row.auc, row.auc_diff], [metrics.roc_auc_score(data.y, data.q), (q - p).mean()])
    close([row.auc_diff_low, row.auc_diff_high], stats.norm.interval(0.9, row.auc_diff, se))
    close_p(row.auc_p_value, 2 * stats.norm.sf(abs(row.auc_diff) / se))
    for name, loss in LOSSES.items():
        test = stats.ttest_rel(loss(data.y, data.q), loss(data.y, data.p))
        close(row[name], loss(data.y, data.q).mean())
        close_p(row[f"{name}_p_value"], test.pvalue)
        close(row[[f"{name}_diff_low", f"{name}_diff_high"]], test.confidence_interval(0.9))


def test_under_clusters_and_weights(kind):
    data = rivals().assign(w=lambda d: 1 + d.k)
    row = run(kind, data, "compare", "y", "p", "q", cluster="id", sampling_weights="w").iloc[1]
    gap = LOSSES["brier"](data.y, data.q) - LOSSES["brier"](data.y, data.p)
    mean = np.average(gap, weights=data.w)
    totals = (data.w * (gap - mean)).groupby(data.id).sum() / data.w.sum()
    close([row.n, row.n_drawn, row.brier_diff], [data.w.sum(), 300, mean])
    close_p(row.brier_p_value, 2 * stats.t.sf(abs(mean) / np.sqrt(30 * totals.var()), 29))

    def auc_gap(d):
        return np.diff([metrics.roc_auc_score(d.y, d[n], sample_weight=d.w) for n in "pq"])[0]

    close(row.auc_diff, auc_gap(data))
    jackknife = np.sqrt(29 * np.var([auc_gap(data[data.id != i]) for i in range(30)]))
    close((row.auc_diff_high - row.auc_diff) / stats.t.ppf(0.975, 25) / jackknife, 1, 0.05)


def test_counts_stand_for_rows(kind):
    data = rivals()
    copies = run(kind, data.loc[data.index.repeat(data.k)], "compare", "y", ["p", "q"])
    same_table(run(kind, data, "compare", "y", ["p", "q"], freq="k"), copies)


def test_ranks_fitted_models_and_impossible_outcomes():
    data = rivals()
    fitted = LogisticRegression().fit(data[["x"]], data.y)
    ranked = data.logdx.compare("y", ["x", fitted], ranks_only=True)
    close(ranked.auc_diff, [np.nan, 0])
    assert ranked.filter(regex="brier|log_loss").isna().all(axis=None)
    row = data.assign(q=data.q.round(1)).logdx.compare("y", ["p", data.p.round(1) ** 400]).iloc[1]
    assert row.log_loss_diff == np.inf
    assert np.isnan(row.log_loss_p_value)
    with pytest.raises(dfdx.DfdxError, match="ranks_only=True"):
        data.logdx.compare("y", ["p", "x"])


@given(st.lists(st.tuples(st.booleans(), st.floats(0.01, 0.99)), max_size=30))
def test_a_model_against_itself_differs_by_nothing(rows):
    data = pd.DataFrame([*rows, *[(True, 0.5), (False, 0.4)] * 2], columns=["y", "p"])
    with quietly():
        row = data.assign(q=data.p).logdx.compare("y", ["p", "q"]).iloc[1]
    assert (row.filter(like="_diff") == 0).all()
    assert (row.filter(like="_p_value") == 1).all()
