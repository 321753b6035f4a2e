"""Any verb feeds any other, on every kind of frame."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import dfdx
from dfdx.frames import lazy_frame
from tests.helpers import CALLS, make, quietly, read, same_table, simulate

pytestmark = pytest.mark.timeout(60)
DATA = simulate(240)


def predict(frame):
    return dfdx.fit(DATA, "y ~ x + g").predict(frame)


def call(verb, arguments, options):
    return lambda frame: getattr(dfdx, verb)(frame, *arguments, **options)


def fed(frame, table):
    """The frame, less as many rows as the table has in tens. Lazily, it runs the table's plan."""
    if not isinstance(frame, pl.LazyFrame):
        return frame[len(table) % 10 :]
    rows = frame.with_row_index().join(table.select(pl.len()), how="cross", maintain_order="left")
    return rows.filter(pl.col("index") >= pl.col("len") % 10).drop("index", "len")


STEPS = [predict, *(call(*each) for each in CALLS)]
FITS = [
    lambda frame: dfdx.fit(frame, "y ~ x").coefficients(),
    lambda frame: pl.DataFrame({"text": [dfdx.report(frame, "y ~ x", columns=["g"]).text]}),
]


def piped(frame, first, second):
    table = first(frame)
    if "dx_fitted" in (table.collect_schema() if hasattr(table, "collect") else table.columns):
        rows = table.select if hasattr(table, "collect") else table.__getitem__
        return read(second(rows(list(DATA))))
    return read(second(fed(frame, table)))


@pytest.mark.parametrize("first", range(len(STEPS)))
@settings(max_examples=2)
@given(second=st.sampled_from(STEPS + FITS), streams=st.booleans())
def test_each_verb_feeds_another(first, second, streams):
    with quietly(), pytest.MonkeyPatch.context() as patch:
        if streams:
            patch.setattr(lazy_frame, "KEPT_VALUES", 10)
            patch.setattr(lazy_frame, "BATCH_ROWS", 400)
        expected = piped(DATA, STEPS[first], second)
        for kind in ("polars", "lazy"):
            same_table(piped(make(kind, DATA), STEPS[first], second), expected, 1e-6)


def test_new_columns_feed_the_next_verb(kind):
    frame = make(kind, DATA)
    expected = read(frame.logdx.metrics("y ~ x + g")).auc[0]
    for scored in (frame.logdx.augment("y ~ x + g"), predict(frame)):
        assert read(scored.logdx.metrics("y", "dx_fitted")).auc[0] == pytest.approx(expected)
        assert read(scored.logdx.fit("y ~ dx_fitted").metrics()).auc[0] == pytest.approx(expected)
    counts = frame.logdx.patterns("y ~ k + g").logdx.coefficients("observed ~ k + g", trials="n")
    assert list(read(counts).estimate) == pytest.approx(
        list(DATA.logdx.coefficients("y ~ k + g").estimate)
    )


def test_many_piped_plans_collect_together():
    frames = [make("polars", simulate(200, seed)) for seed in range(pl.thread_pool_size() + 2)]

    def plans(frame):
        yield frame.logdx.augment("y ~ x").logdx.metrics("y", "dx_fitted")
        yield predict(frame).logdx.augment("y ~ dx_fitted", prefix="again_")

    together = pl.collect_all([plan for frame in frames for plan in plans(frame.lazy())])
    for ours, expected in zip(together, (t for f in frames for t in plans(f)), strict=True):
        assert_frame_equal(ours, expected)


@pytest.mark.parametrize(
    "extend",
    [predict, lambda frame: frame.logdx.augment("y ~ x"), dfdx.fit(DATA, "y ~ 1").predict],
)
def test_the_height_is_kept_when_no_column_is_used(extend):
    lazy = extend(make("lazy", DATA))
    assert lazy.with_row_index().select("index").collect().shape == (240, 1)
    assert lazy.join(pl.LazyFrame({"z": [1, 2]}), how="cross").select("z").collect().height == 480


def test_an_error_is_kept_when_no_column_is_used():
    lazy = make("lazy", DATA).logdx.augment("k ~ x").with_row_index().select("index")
    with pytest.raises(dfdx.DfdxError, match="must have two"):
        lazy.collect()
