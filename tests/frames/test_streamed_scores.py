"""A stream of many distinct scores gives, from its summary, what the rows give in memory."""

from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfdx
from dfdx.counts import coarseness, summary
from dfdx.frames.lazy_frame import LazySource
from tests.helpers import close, expit, make, quietly, read, same_table, simulate
from tests.switches import summarised, thinned

# From standard normal and uniform draws, to scores and the true probabilities.
SHAPES = {
    "spread": lambda z, u: (expit(1.2 * z - 1), expit(z - 1)),
    "near 0": lambda z, u: (expit(2 * z - 20), expit(z - 2)),
    "near 1": lambda z, u: (expit(2 * z + 14), expit(z + 2)),
    "narrow": lambda z, u: (0.3 + 1e-6 * z, expit(z)),
    "mostly narrow": lambda z, u: (np.where(u < 0.9, 0.2 + 1e-10 * z, expit(2 * z)), expit(z)),
    "heavy ties": lambda z, u: (np.where(u < 0.4, expit(2 * z).round(1), expit(z)),) * 2,
    "single precision": lambda z, u: (expit(z).astype("f4"), expit(z)),
    "sorted": lambda z, u: (expit(np.sort(z)),) * 2,
}
VERBS = {
    "metrics": lambda f, **o: dfdx.metrics(f, "y", ["p", "q"], **o),
    "gof": lambda f, **o: dfdx.gof(f, "y", "p", **o),
    "thresholds": lambda f, **o: dfdx.thresholds(f, "y", "p", **o),
    "reliability": lambda f, **o: dfdx.reliability(f, "y", "p", **o),
    "smooth": lambda f, **o: dfdx.reliability(f, "y", "p", smooth=True, **o),
    "roc": lambda f, **o: dfdx.roc(f, "y", "p", **o),
    "compare": lambda f, **o: dfdx.compare(f, "y", ["p", "q"], **o),
    "drift": lambda f, **o: dfdx.drift(f, "y", "p", over="month", **o),
    "scan": lambda f, **o: dfdx.scan(f, "y", "p", columns=["month", "q"], **o),
    "pooled drift": lambda f, **o: dfdx.drift(f, "y", "p", over="month", baseline=[0, 2], **o),
}
RANKED = ["metrics", "thresholds", "roc", "compare", "drift", "pooled drift"]
OPTIONS = {"by": "g", "freq": "freq", "trials": "trials", "sampling_weights": "w", "cluster": "id"}


def scored(rows, shape="spread", seed=0):
    rng = np.random.default_rng(seed)
    z, u = rng.normal(size=rows), rng.random(rows)
    p, truth = SHAPES[shape](z, u)
    whole = {"g": 2, "month": 3, "id": 40, "freq": 3}
    return pl.DataFrame(
        {"y": (rng.random(rows) < truth).astype(int), "p": p, "q": expit(z + rng.normal(size=rows))}
        | {name: rng.integers(size, size=rows) for name, size in whole.items()}
        | {"trials": rng.integers(1, 3, rows), "w": rng.uniform(1, 9, rows), "x": 1e3 * z}
    )


def both(verb, data, switches, **options):
    with quietly():
        with summarised(**switches):
            ours = read(VERBS[verb](data.lazy(), **options))
        return ours, read(VERBS[verb](data, **options))


@pytest.mark.parametrize("verb", VERBS)
@settings(max_examples=settings.default.max_examples // 8)
@given(
    st.sampled_from(list(SHAPES)),
    st.sets(st.sampled_from([*OPTIONS, "ranks_only"])),
    st.sampled_from([50, 10_000]),
    st.sampled_from([100, 10_000]),
    st.integers(0, 99),
)
def test_equals_the_result_in_memory(verb, shape, chosen, exact, lot, seed):
    """So few rows need a cell each for the AUC, and so the passes must find every score again."""
    data, options = scored(400, shape, seed), {n: OPTIONS[n] for n in chosen & OPTIONS.keys()}
    if "ranks_only" in chosen and verb in RANKED:
        data, options["ranks_only"] = data.with_columns(p="x"), True
    with patch.object(summary, "LOT_CELLS", lot):
        same_table(*both(verb, data, {"batch": 170, "exact": exact}, **options), 1e-7)


COARSE = {"batch": 9_000, "cells": 4096, "refines": False}
EXACT = {
    "metrics": "n observed expected oe_ratio oe_ratio_low brier log_loss calibration_intercept "
    "calibration_slope joint_intercept",
    "compare": "brier log_loss brier_diff brier_diff_low log_loss_diff_high",
    "thresholds": "threshold tp fp fn tn net_benefit",
}


@pytest.mark.parametrize("names", [[], ["by", "freq"], ["trials", "sampling_weights", "cluster"]])
def test_what_stays_exact_in_coarse_cells(names):
    data, options = scored(20_000), {name: OPTIONS[name] for name in names}
    ours, expected = both("roc", data, COARSE, **options)
    assert len(ours) < len(expected) / 3
    same_table(ours, expected.merge(ours.iloc[:, :-3]))  # each point is on the true curve
    for verb, columns in EXACT.items():
        exact = [c for c in columns.split() if c != "oe_ratio_low" or "cluster" not in names]
        same_table(*(table[exact] for table in both(verb, data, COARSE, **options)), 1e-9)
    if "cluster" not in names:
        tests = "test != 'spiegelhalter'"
        same_table(*(table.query(tests) for table in both("gof", data, COARSE, **options)), 1e-6)
    for verb in ("drift", "pooled drift"):
        ours, expected = both(verb, data, COARSE, **options)
        close(*(t.query("measure != 'auc'")[["baseline", "value"]] for t in (ours, expected)), 1e-9)


def test_the_smooth_curve_has_its_knots_where_most_scores_are_tied():
    data = scored(100_000).with_columns(p=pl.when(pl.col("w") < 6).then(0.3).otherwise("p"))
    with patch.object(coarseness, "AUC_ERROR", 1e-3):
        tables = both("metrics", data, {"batch": 50_000, "cells": 4096})
    same_table(*(table[["ici", "e90"]] for table in tables), 1e-5)


def test_a_stream_that_changes_before_a_split_is_an_error():
    data = scored(2000).lazy()
    drawn = data.map_batches(lambda f: f.with_columns(p=np.random.default_rng().random(len(f))))
    with summarised(), pytest.raises(dfdx.DfdxError, match="different rows"):
        dfdx.metrics(drawn, "y", "p", by="g").collect()


def test_row_order_and_batches_change_nothing():
    data = scored(20_000, "mostly narrow")
    found = []
    for order, batch in (("p", 3_000), ("w", 7_001)):
        with (
            summarised(batch, cells=1024),
            patch.multiple(coarseness, AUC_ERROR=1e-4, SPARE_CELLS=1024),
        ):
            found.append(read(dfdx.roc(data.sort(order).lazy(), "y", "p", by="g")))
    assert len(found[0]) < len(data)
    same_table(*found, 1e-12)


def test_two_models_that_rank_alike_do_not_differ_in_auc():
    data = scored(20_000).with_columns(q=pl.col("p") ** 1.1)
    with patch("dfdx.verbs.compare.pairing.AUC_ERROR", 1e-4):  # that of such coarse cells
        ours, _ = both("compare", data, COARSE)
    assert ours.auc_diff[1] != 0
    assert ours.auc_p_value[1] > 0.9


def test_as_many_distinct_scores_as_the_limit_are_exact_in_any_number_of_groups():
    data = simulate(2000).assign(p=lambda d: d.p.round(2))
    for exact, is_exact in ((data.p.nunique(), True), (data.p.nunique() - 1, False)):
        with summarised(exact=exact, refines=False):
            curve = read(dfdx.roc(make("lazy", data), "y", "p", by="g"))
        assert (len(curve) == len(data.logdx.roc("y", "p", by="g"))) == is_exact


def test_a_report_reads_as_in_memory():
    data = simulate(900)
    with summarised():
        ours = dfdx.report(make("lazy", data), "y", "p", by="h")
    assert ours.text == dfdx.report(make("polars", data), "y", "p", by="h").text


@pytest.fixture
def passes(monkeypatch):
    """Of a lazy plan, after the first look at its size."""
    runs, frames = [], LazySource.frames
    monkeypatch.setattr(LazySource, "frames", lambda *a: runs.append(1) or frames(*a))
    return runs


@pytest.mark.parametrize(
    ("verb", "if_few", "if_many"),
    [
        ("metrics", 1, 1),
        ("roc", 1, 1),
        ("reliability", 1, 1),
        ("smooth", 1, 1),
        ("gof", 1, 2),
        ("thresholds", 1, 2),
        ("compare", 2, 2),
        ("drift", 4, 4),
        ("pooled drift", 4, 5),
        ("scan", 2, 3),
    ],
)
def test_the_passes_that_the_manual_states(passes, verb, if_few, if_many):
    data = scored(3000).lazy()
    with quietly(), summarised(1000, exact=3000):
        read(VERBS[verb](data))
    assert len(passes) == if_few
    with quietly(), summarised(1000, cells=512, refines=False), thinned(1000):
        read(VERBS[verb](data))
    assert len(passes) == if_few + if_many


@pytest.mark.slow
@pytest.mark.parametrize("shape", [*SHAPES, "rare", "ranks", "steep"])
def test_two_million_distinct_scores(passes, shape):
    data = scored(2_000_000, shape if shape in SHAPES else "spread")
    if shape == "rare":
        data = data.with_columns(y=pl.col("w") < 1 + pl.col("p") / 1000)
    elif shape == "steep":
        data = data.with_columns(y=pl.col("p") + 1e-5 * pl.col("w") > 0.3)
    elif shape == "ranks":
        data = data.with_columns(p="x")
    with patch("dfdx.frames.lazy_frame.KEPT_VALUES", 0), quietly():
        ours, expected = (
            read(dfdx.metrics(frame, "y", "p", ranks_only=shape == "ranks"))
            for frame in (data.lazy(), data)
        )
    assert len(passes) <= {"spread": 1, "sorted": 1}.get(shape, 3)
    names = ["auc", "calibration_intercept", "calibration_slope", "joint_intercept"]
    same_table(ours[names], expected[names], 1e-7 / 2)
    names = ["brier", "log_loss", "oe_ratio"]
    same_table(ours[names], expected[names], 1e-11)
