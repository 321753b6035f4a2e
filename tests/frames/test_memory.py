"""A model, a result and the user's arrays share no memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dfdx.frames import open_source
from tests.helpers import read, same_table, simulate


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
