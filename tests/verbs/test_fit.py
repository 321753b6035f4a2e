import numpy as np
import pandas as pd
import polars as pl
import pytest

import dfdx
from dfdx.frames import lazy_frame
from tests.helpers import close, make, read, same_table, simulate
from tests.oracles import glm

TABLES = "augment binned coefficients dfbeta gof metrics patterns reliability roc scan vif".split()


def test_predicts_new_rows_as_statsmodels_does(kind):
    data, new = simulate(300), simulate(40, seed=1)
    scored = read(make(kind, data).logdx.fit("y ~ x * g").predict(make(kind, new)))
    close(scored.dx_fitted, glm("y ~ x * g", data).predict(new))


@pytest.mark.parametrize("options", [{}, {"by": "h"}])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ k"])
def test_a_table_changed_in_place_does_not_change_the_model(formula, options):
    data = simulate(200)
    model = data.logdx.fit(formula, **options)

    def tables():
        return [getattr(model, name)() for name in TABLES] + [model.predict(simulate(9))]

    before = [table.copy(deep=True) for table in tables()]
    for table in tables():
        for name, dtype in table.dtypes.items():
            table.loc[:, name] = {"i": 7, "f": 7.0, "b": True}.get(dtype.kind, "changed")
    for table, expected in zip(tables(), before, strict=True):
        pd.testing.assert_frame_equal(table, expected)
    pd.testing.assert_frame_equal(data, simulate(200))


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("unseeded", ["sample", "shuffle"])
@pytest.mark.parametrize(
    ("verb", "options"), [("binned", {"on": "x"}), ("binned", {"on": "g"}), ("scan", {})]
)
def test_a_lazy_model_never_mixes_two_samples(verb, options, unseeded, streams, monkeypatch):
    if streams:
        monkeypatch.setattr(lazy_frame, "KEPT_VALUES", 0)
    rng, frame = np.random.default_rng(0), make("lazy", simulate(400))
    steps = {
        "sample": lambda rows: rows[rng.permutation(400)[:200]],
        "shuffle": lambda rows: rows.with_columns(pl.col("k").gather(rng.permutation(400))),
    }
    model = frame.map_batches(steps[unseeded], projection_pushdown=False).logdx.fit("y ~ k")
    with pytest.raises(dfdx.DfdxError, match="rows"):
        read(getattr(model, verb)(**options))


def test_a_lazy_model_takes_the_same_rows_in_another_order():
    rng, data = np.random.default_rng(0), simulate(400)
    frame = make("lazy", data).map_batches(lambda rows: rows[rng.permutation(400)])
    same_table(read(frame.logdx.fit("y ~ k").binned(on="x")), data.logdx.binned("y ~ k", on="x"))


def test_a_model_of_groups_gives_nulls_where_no_row_is_complete(kind):
    model = simulate(300).logdx.fit("y ~ x", by="g")
    scored = read(model.predict(make(kind, simulate(5).assign(x=np.nan))))
    close(scored.dx_fitted, [np.nan] * 5)
