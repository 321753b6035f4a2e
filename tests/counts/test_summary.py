"""Summaries of scores, against the rows that they stand for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from dfdx.core.counted import Counted, Needs
from dfdx.core.request import open_request
from dfdx.counts.summary import summarise
from dfdx.kernels.computing import computing
from dfdx.kernels.ordinals import ordinals, scores_of
from dfdx.stats import paired
from tests.helpers import close, expit, make, simulate
from tests.switches import summarised


@given(st.data(), st.booleans())
def test_ordinals_keep_the_order_and_lose_nothing(data, signed):
    numbers = st.floats(allow_nan=False) if signed else st.floats(-0.0, 1)
    p = np.array(data.draw(st.lists(numbers, min_size=2)))
    found = ordinals(p, signed)
    assert np.array_equal(scores_of(found, signed), p)
    assert np.array_equal(found[:, None] < found, p[:, None] < p)


def summary_of(data, score, by=(), **switches):
    with summarised(**switches), computing():
        request = open_request(make("lazy", data), "y", "p", {"by": [*by, "k"], "cluster": "x"})
        return summarise(Counted(request, Needs()).reader, by, [score])[0]


def test_any_function_of_the_rows_is_a_score_and_nan_is_none():
    def score(rows):
        return np.where(rows.columns["k"].values == 2, np.nan, expit(rows.columns["x"].values))

    data = simulate(3000)
    summary = summary_of(data, score, ["k"])
    assert summary.members.tolist() == [0, 1, 3, 4]
    expected = [roc_auc_score(own.y, own.x) for k, own in data.groupby("k") if k != 2]
    close(paired.auc(summary.scores).value, expected, 1e-7)
    located = summary.reader.fold(summary.grouped.tally.locate, np.concatenate)
    assert np.array_equal(located < 0, data.k == 2)
    assert np.array_equal(np.bincount(located[located >= 0]), summary.grouped.sums["n"])


@pytest.mark.parametrize("batch", [97, 1000])
def test_cells_hold_their_rows_in_any_order(batch):
    data = simulate(3000)
    first, second = (
        summary_of(d, lambda rows: rows.columns["p"].values, batch=rows, refines=False).scores
        for d, rows in ((data, 400), (data.sort_values("p"), batch))
    )
    assert 16 < len(first.p) <= 32
    assert np.array_equal([first.low, first.high], [second.low, second.high])
    for item, own in data.groupby(np.searchsorted(second.high, data.p)):
        assert (own.p.min(), own.p.max()) == (second.low[item], second.high[item])
        close([second.p[item], second.events[item]], [own.p.mean(), own.y.sum()], 1e-12)
        for y, p in own.groupby("y").p:
            mean, sd = second.spans.mean[1 - y, item], second.spans.sd[1 - y, item]
            close([second.low[item] + mean, sd], [p.mean(), p.std(ddof=0)])
