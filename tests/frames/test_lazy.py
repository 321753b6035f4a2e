"""Lazy means lazy, and a stream gives the result of the whole."""

import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import dfdx
from dfdx.frames import lazy_frame
from tests.helpers import CALLS, make, quietly, read, same_table, simulate

every_call = pytest.mark.parametrize(("verb", "arguments", "options"), CALLS)


@pytest.fixture
def streams(monkeypatch):
    monkeypatch.setattr(lazy_frame, "KEPT_VALUES", 10)
    monkeypatch.setattr(lazy_frame, "BATCH_ROWS", 37)


def watched(frames):
    """A LazyFrame that records the columns of each read, and gives the next of `frames`."""
    reads = []

    def produce(columns, predicate, limit, _):
        frame = frames[len(reads) % len(frames)]
        reads.append(set(columns or frame.columns))
        yield frame.select(columns or frame.columns).head(limit or len(frame))

    return register_io_source(produce, schema=frames[0].schema), reads


@every_call
def test_nothing_runs_before_collect_and_a_small_plan_runs_once(verb, arguments, options):
    lazy, reads = watched([make("polars", simulate(200))])
    result = getattr(dfdx, verb)(lazy, *arguments, **options)
    result.collect_schema()
    result.head(2).explain()
    assert reads == []
    with quietly():
        result.collect()
    assert len(reads) == 1


def test_only_the_columns_used_are_read():
    lazy, reads = watched([make("polars", simulate(50))])
    lazy.logdx.binned("y", "p", by="h").collect()
    lazy.logdx.patterns("y ~ center(x)").collect()
    lazy.logdx.augment("y ~ x").filter(pl.col("k") > 0).select("g", "dx_fitted").collect()
    assert reads == [{"y", "p", "h"}, {"y", "x"}, {"y", "x", "k", "g"}]


def test_a_wrong_name_or_dtype_fails_at_the_call():
    lazy, reads = watched([make("polars", simulate(9)).with_columns(day=pl.date(2024, 1, 1))])
    for arguments in (["y", "q"], ["y", "day"], ["y ~ poly(z, 2)"]):
        with pytest.raises(dfdx.DfdxError):
            lazy.logdx.binned(*arguments)
    assert reads == []


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("verb", "column"), [("patterns", "pearson"), ("augment", "dx_pearson")])
def test_later_steps_apply_in_order(verb, column, streaming, request):
    frame = make("polars", simulate(200))
    eager = getattr(dfdx, verb)(frame, "y ~ x")
    if streaming:
        request.getfixturevalue("streams")
    lazy, positive = getattr(dfdx, verb)(frame.lazy(), "y ~ x"), pl.col(column) > 0
    for steps in (
        lambda f: f.head(50).filter(positive),
        lambda f: f.filter(positive).head(9).select("x"),
        lambda f: f.slice(60, 5),
        lambda f: f.tail(3),
        lambda f: f.select(pl.len()),
        lambda f: pl.concat([f, f.filter(positive)]),
    ):
        assert_frame_equal(steps(lazy).collect(), steps(eager))


@pytest.mark.usefixtures("streams")
@every_call
def test_a_stream_equals_the_whole(verb, arguments, options):
    data = simulate(600).sort_values(["g", "h"])
    frame = make(
        "polars", data.assign(x=data.x.where(data.index % 50 > 0), h=data.h.where(data.k > 0))
    )
    with quietly():
        whole, streamed = (
            read(getattr(dfdx, verb)(f, *arguments, **options)) for f in (frame, frame.lazy())
        )
    same_table(streamed, whole)


@pytest.mark.usefixtures("streams")
def test_messages_count_the_whole_stream():
    lazy = pl.LazyFrame(
        {"y": ["a"] * 40 + ["b"] * 40 + ["c"] * 40, "p": np.linspace(0.01, 1.2, 120)}
    )
    with pytest.raises(dfdx.DfdxError, match="'a', 'b', 'c'"):
        lazy.logdx.binned("y", "p", event="a").collect()
    with pytest.raises(dfdx.DfdxError, match="20 values outside"):
        lazy.with_columns(y=1).logdx.binned("y", "p").collect()


@pytest.mark.usefixtures("streams")
@pytest.mark.parametrize(("verb", "arguments"), [("binned", ["y", "p"]), ("augment", ["y ~ k"])])
def test_passes_that_disagree_are_an_error(verb, arguments):
    lazy, _ = watched([make("polars", simulate(200, seed)) for seed in range(9)])
    with pytest.raises(dfdx.DfdxError, match="different rows"):
        getattr(dfdx, verb)(lazy, *arguments).collect()


def test_an_error_reaches_the_user_whatever_follows():
    lazy = pl.LazyFrame({"y": [0, 1, 2], "x": [1, 2, 3]}).logdx.augment("y ~ x")
    for plan in (
        lazy,
        lazy.filter("dx_flagged"),
        lazy.select(pl.len()),
        lazy.slice(2, 1),
        lazy.tail(1),
    ):
        with pytest.raises(dfdx.DfdxError, match="must have two"):
            plan.collect()


def test_results_survive_parquet(tmp_path):
    table = make("lazy", simulate(200)).logdx.binned("y", "p", by="g")
    table.sink_parquet(tmp_path / "bins.parquet")
    back = pl.scan_parquet(tmp_path / "bins.parquet")
    assert back.logdx.plot().to_dict() == table.logdx.plot().to_dict()


def test_duckdb_enters_as_a_lazy_frame(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    frame = make("polars", simulate(500))
    frame.write_parquet(tmp_path / "scores.parquet")
    with duckdb.connect() as database:
        lazy = database.read_parquet(str(tmp_path / "scores.parquet")).filter("k > 0").pl(lazy=True)
        for verb, arguments in [("binned", ["y", "p"]), ("augment", ["y ~ k + g"])]:
            expected = getattr(dfdx, verb)(frame.filter(pl.col("k") > 0), *arguments)
            assert_frame_equal(getattr(dfdx, verb)(lazy, *arguments).collect(), expected)


CHANGES = {
    "number": pl.col("k").replace(4, 3),
    "text": pl.col("g").replace("c", "b"),
    "count": pl.col("w").replace({1: 2, 2: 1}),
    "pairing": pl.col("k").reverse(),
}


@pytest.mark.usefixtures("streams")
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_keeps_the_totals_and_the_patterns_is_seen(change):
    frame = make("polars", simulate(400).sort_values("y").assign(w=[1, 2] * 200))
    frame = frame.with_columns(y=pl.int_range(400) >= 200)
    # The first read only finds that the frame must stream, and the second is the fit's.
    lazy, _ = watched([frame, frame, frame, frame.with_columns(CHANGES[change])])
    with pytest.raises(dfdx.DfdxError, match="different rows"):
        lazy.logdx.augment("y ~ k + g", freq="w").collect()


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("change", ["number", "pairing"])
def test_a_model_s_later_tables_are_held_to_its_rows(change, streaming, request):
    if streaming:
        request.getfixturevalue("streams")
    frames = [make("polars", simulate(400))]
    model = watched(frames)[0].logdx.fit("y ~ k")
    tables = [model.binned(on="x"), model.scan(), model.augment()]
    assert all(table.collect().height for table in tables)
    frames[0] = frames[0].with_columns(CHANGES[change])
    for table in (model.binned(on="x"), model.scan(), model.augment()):
        with pytest.raises(dfdx.DfdxError, match="different rows"):
            table.collect()
