"""A model, a result and the user's arrays share no memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dfdx.frames import open_source
from tests.helpers import make, read, same_table, simulate
from tests.switches import blocks_of


@pytest.mark.parametrize("lazy", [False, True])
def test_a_model_ignores_later_changes_to_an_array_under_a_polars_frame(lazy):
    arrays = {
        name: column.to_numpy(copy=True) for name, column in simulate(200)[["y", "x"]].items()
    }
    frame = pl.DataFrame(arrays)
    model = (frame.lazy() if lazy else frame).logdx.fit("y ~ x")
    expected = pd.DataFrame(arrays, copy=True).logdx.binned("y ~ x", on="x")
    arrays["x"] *= -2
    arrays["y"][:] = 0
    assert frame["y"].sum() == 0
    same_table(read(model.binned(on="x")), expected)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("rows", [slice(None), slice(1), np.arange(5), np.arange(1)])
def test_picked_rows_are_a_copy(library, rows):
    batch = open_source(library.DataFrame({"x": np.arange(5.0)})).whole
    picked = batch.pick("x", rows).to_numpy()
    assert list(picked) == list(np.arange(5.0)[rows])
    assert not np.shares_memory(picked, batch.series["x"].to_numpy())


def test_changing_a_key_in_a_result_leaves_the_model_alone():
    model = simulate(50).logdx.fit("y ~ x")
    table = model.patterns()
    expected = table.copy(deep=True)
    table.loc[:, "x"] = 0.0
    same_table(model.patterns(), expected)


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_patterns_that_are_already_in_order_are_no_view_of_the_frame(kind):
    frame = make(kind, simulate(50).sort_values("x"))
    assert not np.shares_memory(
        frame.logdx.patterns("y ~ x")["x"].to_numpy(), frame["x"].to_numpy()
    )


@pytest.mark.parametrize("first", [-1, 0])
def test_many_rows_are_taken_as_few_are(first):
    numbers = np.random.default_rng(0).normal(size=(60, 2)) * 99
    frame = pd.DataFrame(numbers, columns=["strided", "x"], copy=False).assign(
        single=numbers[:, 0].astype("f4"),
        text=list("abc") * 20,
        gaps=np.where(numbers[:, 0] > 0, np.nan, 1),
        nullable=pd.array([1, None] * 30),
        **({} if first else {"whole": numbers[:, 1].astype("i4")}),
    )
    batch, rows = open_source(frame).whole, np.append(first, np.arange(60)[::-2])
    expected = batch.take(list(frame), rows).to_frame(list(frame))
    with blocks_of(10):
        found = batch.take(list(frame), rows).to_frame(list(frame))
    pd.testing.assert_frame_equal(found, expected)
    found.loc[0, "x"] = 0.0
