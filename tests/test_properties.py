"""Laws that must hold for any data, on every kind of frame."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.helpers import KINDS, close, close_p, expit, quietly, run, same_table

FORMULA = "y ~ x + g"
FORMULA_VERBS = ["patterns", "coefficients", "binned", "gof", "metrics", "vif", "dfbeta", "roc"]
SCORE_VERBS = ["binned", "gof", "metrics", "roc", "reliability", "scan"]
CALLS = [(verb, (FORMULA,)) for verb in [*FORMULA_VERBS, "scan", "check", "sensitivity"]]
CALLS += [(verb, ("y", "p")) for verb in SCORE_VERBS]
every_call = pytest.mark.parametrize("which", CALLS, ids=lambda call: f"{call[0]}-{len(call[1])}")
kinds = st.sampled_from(KINDS)
briefly = settings(max_examples=settings.default.max_examples // 6)


@pytest.fixture(autouse=True, scope="module")
def _separation_is_expected():
    with quietly():
        yield


@st.composite
def frames(draw):
    """Small and tied, so that separation and one-row patterns are common."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, spread = draw(st.integers(4, 150)), draw(st.sampled_from([1, 3, 50]))
    x = rng.integers(-spread, spread + 1, rows) / spread
    g = rng.choice(["a", "b", "c"][: draw(st.integers(1, 3))], rows)
    p = expit(draw(st.floats(-2, 2)) + x + (g == "b")).round(draw(st.sampled_from([1, 6])))
    return pd.DataFrame(
        {
            "y": (rng.random(rows) < p).astype(int),
            "p": p,
            "x": x,
            "g": g,
            "h": rng.integers(0, 2, rows),
        }
    )


def call(kind, data, verb, arguments, **options):
    with quietly():
        if verb == "scan":
            options["columns"] = ["x", "g"]
        return run(kind, data, verb, *arguments, **options)


@given(kinds, frames())
def test_a_fit_reproduces_the_events_overall_and_at_each_level(kind, data):
    table = call(kind, data, "patterns", [FORMULA])
    close(table.expected.sum(), data.y.sum())
    close(table.groupby("g").expected.sum(), data.groupby("g").y.sum())
    close(call(kind, data, "binned", [FORMULA], on="g").count_residual, 0)


@given(kinds, frames(), st.integers(1, 30), st.sampled_from(["exact", "normal"]))
def test_count_and_rate_scales_agree(kind, data, bins, band):
    table = run(kind, data, "binned", "y", "p", bins=bins, band=band)
    members = [
        data.p[data.p.between(a, b) & ((data.p > a) | (i == 0))]
        for i, a, b in table[["bin", "lower", "upper"]].to_numpy()
    ]
    sd = np.sqrt([(p * (1 - p)).sum() for p in members])
    close(table.count_residual, table.residual * table.n)
    close(table.se * table.n, sd)
    close((table.z * sd)[sd > 0], table.count_residual[sd > 0])
    assert table.outside.equals(~table.residual.between(table.band_low, table.band_high))
    assert table.outside.equals(table.p_value < 0.05)


@given(kinds, frames(), st.integers(1, 30), st.sampled_from(["quantile", "uniform"]))
def test_bins_partition_the_rows_and_keep_ties_together(kind, data, bins, strategy):
    table = run(kind, data, "binned", "y", "p", bins=bins, strategy=strategy)
    assert len(table) <= bins
    assert list(table.n.cumsum()) == [(data.p <= upper).sum() for upper in table.upper]
    assert (table.n.sum(), table.observed.sum()) == (len(data), data.y.sum())


@given(kinds, frames())
def test_patterns_partition_the_rows_in_sorted_order(kind, data):
    table = call(kind, data, "patterns", [FORMULA])
    truth = data.groupby(["x", "g"]).y.agg(n="size", observed="sum").reset_index()
    same_table(table[truth.columns], truth)
    assert list(table.pattern) == list(range(len(truth)))


@every_call
@briefly
@given(kinds, frames())
def test_row_order_does_not_matter(which, kind, data):
    shuffled = data.sample(frac=1, random_state=0)
    same_table(call(kind, shuffled, *which), call(kind, data, *which), 1e-7)


@given(kinds, frames())
def test_leverages_lie_in_the_unit_interval_and_sum_to_the_rank(kind, data):
    table = call(kind, data, "patterns", [FORMULA]).query("not separated")
    assume(len(table))
    assert table.leverage.between(0, 1).all()
    design = np.column_stack([table.x, pd.get_dummies(table.g)]).astype(float)
    close(table.leverage.sum(), np.linalg.matrix_rank(design))


@every_call
@briefly
@given(kinds, frames())
def test_trials_and_freq_equal_the_expanded_rows(which, kind, data):
    expanded = call(kind, data, *which)
    trials = data.groupby(["p", "x", "g"]).y.agg(y="sum", size="size").reset_index()
    same_table(call(kind, trials, *which, trials="size"), expanded, 1e-7)
    freq = data.groupby(["y", "p", "x", "g"]).size().reset_index(name="copies")
    unused = pd.DataFrame({"y": [1], "p": [0.123], "x": [9.0], "g": ["z"], "copies": [0]})
    same_table(call(kind, pd.concat([freq, unused]), *which, freq="copies"), expanded, 1e-7)


@given(kinds, frames())
def test_swapping_the_event_mirrors_the_result(kind, data):
    one, other = (call(kind, data, "patterns", [FORMULA], event=event) for event in (1, 0))
    close(one.fitted, 1 - other.fitted)
    close(one[["pearson", "deviance"]], -other[["pearson", "deviance"]], 1e-7)
    close(one[["leverage", "delta_beta"]], other[["leverage", "delta_beta"]], 1e-7)
    one, other = (call(kind, data, "coefficients", [FORMULA], event=event) for event in (1, 0))
    close(one.estimate, -other.estimate)
    one = run(kind, data, "binned", "y", "p", on="x")
    other = run(kind, data.assign(p=1 - data.p), "binned", "y", "p", on="x", event=0)
    close(one[["residual", "band_low"]], -other[["residual", "band_high"]])
    close(one.se, other.se, 1e-7)
    close_p(one.p_value, other.p_value, 1e-7)


@given(kinds, frames(), st.sampled_from([1e-9, 1e-3, 7, 1e9]), st.sampled_from([0, 1, 1e4]))
def test_rescaling_a_covariate_changes_no_diagnostic(kind, data, scale, shift):
    moved = call(kind, data.assign(x=(data.x + shift) * scale), "patterns", [FORMULA])
    same_table(
        moved.drop(columns="x"), call(kind, data, "patterns", [FORMULA]).drop(columns="x"), 1e-6
    )


@every_call
@briefly
@given(frames())
def test_pandas_polars_and_lazy_agree(which, data):
    first = call("pandas", data, *which, by="h")
    same_table(call("polars", data, *which, by="h"), first)
    same_table(call("lazy", data, *which, by="h"), first)


@given(kinds, frames(), st.lists(st.integers(0, 1000), min_size=1, max_size=3))
def test_sensitivity_equals_a_plain_refit(kind, data, picks):
    rows = call("pandas", data, "augment", [FORMULA])
    numbers = sorted({pick % rows.dx_pattern.nunique() for pick in picks})
    table = call(kind, data, "sensitivity", [FORMULA], patterns=numbers)
    deviance = (call(kind, data, "patterns", [FORMULA]).deviance ** 2).sum()
    assert table.pattern.nunique(dropna=False) == len(numbers) + 1
    for number, refit in table.groupby("pattern", dropna=False):
        rest = data[~rows.dx_pattern.isin(numbers if np.isnan(number) else [number])]
        if set(rest.g) != set(data.g):
            continue  # a plain refit would have other coefficients
        plain = call(kind, rest, "coefficients", [FORMULA])
        if "aliased" not in set(plain.status):
            close(refit.estimate_without, plain.estimate, 1e-7)
        left = (call(kind, rest, "patterns", [FORMULA]).deviance ** 2).sum()
        close(refit.deviance_drop, deviance - left, 1e-7)
