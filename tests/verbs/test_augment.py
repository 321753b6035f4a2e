import pandas as pd
import pytest

from dfdx import DfdxError, DfdxWarning
from tests.helpers import close, make, run, same_table, simulate
from tests.oracles import glm


@pytest.mark.parametrize(
    "index", [[5, 5, 9] * 20, pd.MultiIndex.from_product([list("ba"), range(30)])]
)
def test_keeps_the_index_the_order_and_incomplete_rows(index):
    data = simulate(60).assign(k=lambda d: d.k.where(d.index != 1))
    data.index = index
    with pytest.warns(DfdxWarning, match="1 of 60"):
        model = data.logdx.fit("y ~ k")
    rows = model.augment()
    pd.testing.assert_frame_equal(rows[data.columns], data)
    assert rows.filter(like="dx_").iloc[1].isna().all()
    own = model.patterns().set_index("k").loc[data.k.dropna()]
    close(rows.dropna()[["dx_pattern", "dx_delta_beta"]], own[["pattern", "delta_beta"]])


def test_rows_as_their_own_patterns(kind):
    data = simulate(150)
    influence = glm("y ~ k", data).get_influence(observed=False)
    rows = run(kind, data, "augment", "y ~ k", unit="row", prefix="")
    close(
        rows[["leverage", "std_pearson"]].T,
        [influence.hat_matrix_diag, influence.resid_studentized],
    )
    counted = data.groupby(["y", "k"]).size().reset_index(name="f")
    same = run(kind, counted, "augment", "y ~ k", unit="row", prefix="", freq="f")
    same_table(
        same.drop(columns="f"),
        rows.groupby(["y", "k"]).first().reset_index()[same.columns.drop("f")],
    )
    trials = data.groupby(["k", "g"]).y.agg(y="sum", n="size").reset_index()
    close(run(kind, trials, "augment", "y ~ k", unit="row", trials="n").dx_leverage_cutoff, 6 / 15)


def test_a_taken_name_is_an_error(kind):
    with pytest.raises(DfdxError, match=r"'dx_fitted'.*prefix="):
        make(kind, simulate(9).assign(dx_fitted=1)).logdx.augment("y ~ x")
