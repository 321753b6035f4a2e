"""Packed sorts, windows and blocks change no result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.core import flags, recalibration
from dfdx.counts.grouped import Grouped
from dfdx.counts.scores import given_scores
from dfdx.counts.tally import Tally
from dfdx.kernels.groups import Groups
from dfdx.kernels.ordering import sorting
from tests.helpers import close, expit, quietly, run, same_table, simulate
from tests.switches import blocks_of

CHANCES = [-0.0, 0.0, 5e-324, 0.25, np.nextafter(0.25, 1), 0.5, 1 - 1e-16, 1.0]
SUBJECTS = st.lists(st.tuples(st.sampled_from(CHANCES), st.booleans()), min_size=1, max_size=12)


def scores_of(sizes, p, sums):
    grouped = Grouped(Tally(None, sums), [], Groups.of_sizes(sizes), slice(None))
    return given_scores(grouped, p, placed=False)


@given(st.lists(st.tuples(st.integers(0, 2000), st.floats(allow_nan=False)), min_size=1), SUBJECTS)
def test_a_packed_sort_is_a_sort_by_group_and_value(spread, near):
    rows = spread + [(1500 * event, sign * p) for p, event in near for sign in (1, -1)]
    group, value = map(np.array, zip(*rows, strict=True))
    assert [rows[i] for i in sorting(group, value)] == sorted(rows)


@given(
    st.lists(SUBJECTS, min_size=1, max_size=3), st.sampled_from([1, 2]), st.sampled_from([3, 99])
)
def test_counts_at_each_score(subjects, copies, block):
    rows = pd.DataFrame([(g, *s) for g, each in enumerate(subjects) for s in each], None, [*"gpy"])
    sums = {"n": np.full(len(rows), 1.0 * copies), "events": copies * rows.y.to_numpy(float)}
    with blocks_of(block):
        scores = scores_of(list(map(len, subjects)), rows.p.to_numpy(), sums)
    truth = rows.groupby(["g", "p"]).y.agg(["sum", "size"])
    assert list(zip(scores.groups.index, scores.p, strict=True)) == list(truth.index)
    close([scores.events, scores.events + scores.others], copies * truth.T)


def test_large_groups_are_sorted_on_threads():
    p = np.random.default_rng(0).random(11_000)
    scores = scores_of([9000, 2000], p, {"n": np.ones(11_000), "events": p > 0.5})
    assert list(scores.p) == sorted(p[:9000]) + sorted(p[9000:])
    close(scores.events, scores.p > 0.5)


@pytest.mark.parametrize("verb", ["metrics", "gof", "roc", "reliability", "patterns", "augment"])
@pytest.mark.parametrize(("by", "block"), [(None, 64), ("g", 37), ("k", 150)])
def test_windows_and_blocks_change_no_table(verb, by, block, monkeypatch):
    data = simulate(400, block).assign(p=lambda d: d.p.round(2).where(d.h == "u", d.p))
    for arguments in [["y ~ x + h"]] + [["y", "p"]] * (verb not in ("patterns", "augment")):
        whole = run("polars", data, verb, *arguments, by=by)
        with blocks_of(block), monkeypatch.context() as patch:
            patch.setattr(flags, "_BLOCK", block)
            same_table(run("polars", data, verb, *arguments, by=by), whole)


@settings(max_examples=settings.default.max_examples // 2)
@given(
    st.sampled_from([1e-4, 0.05, 1, 6]),
    st.sampled_from([-1, 0, 1, 30]),
    st.sampled_from([-3, 0, 2]),
    st.sampled_from([None, "g"]),
)
def test_pooled_log_odds_give_the_same_calibration_line(spread, slope, centre, by):
    data, rng = simulate(1500), np.random.default_rng(0)
    data["p"] = expit(centre + spread * data.x)
    data["y"] = rng.logistic(size=1500) < centre + slope * data.x
    with quietly(), pytest.MonkeyPatch.context() as patch:
        exact = run("polars", data, "metrics", "y", "p", by=by)
        patch.setattr(recalibration, "POOLED_FROM", 0)
        with blocks_of(700):
            same_table(run("polars", data, "metrics", "y", "p", by=by), exact, 1e-7)
