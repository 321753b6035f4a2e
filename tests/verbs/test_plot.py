from pathlib import Path

import polars as pl
import pytest

import dfdx
from tests.charts.test_charts import records
from tests.helpers import simulate

# Written by release 0.1.0 from its simulated data, and never to be written again.
SAVED = sorted((Path(__file__).parent / "saved_by_0.1.0").glob("*.parquet"))


def test_a_table_of_each_kind_was_kept():
    verbs = "augment binned coefficients dfbeta patterns reliability roc scan sensitivity"
    assert {path.stem.split("-")[0] for path in SAVED} == set(verbs.split())


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_tables_of_the_first_release_still_plot(path):
    table, (verb, *options) = pl.read_parquet(path), path.stem.split("-")
    rows = records(table.logdx.plot())
    hidden = {"coefficients": pl.col("term") == "Intercept", "scan": pl.col("p_value").is_null()}
    assert len(rows) == len(table.remove(hidden.get(verb, False))) > 0
    groups = {"smoker = no", "smoker = yes"} if "by" in options and verb != "augment" else set()
    assert set(rows.get("group", [])) == groups
    assert set(rows.get("model", [])) == ({"p", "q"} if "models" in options else set())
    assert ("label" in rows) == ("on" in options)


@pytest.mark.parametrize("verb", ["binned", "reliability"])
def test_a_rearranged_table_gives_the_same_chart(verb):
    table = getattr(dfdx, verb)(simulate(200), "y", "p", by="h")
    expected = table.logdx.plot().to_dict()
    for other in (table.reset_index(), table[[*table.columns[1:], "h"]], table.assign(note="a")):
        assert other.logdx.plot().to_dict() == expected


def test_refusals():
    data = simulate(200)
    for call, message in [
        (lambda: data.logdx.plot(), "plot draws the result of"),
        (lambda: data.logdx.binned("y", "p").drop(columns="z").logdx.plot(), "binned.*need 'z'"),
        (lambda: data.logdx.binned("y", "p").logdx.plot("bubble"), "'residual', 'calibration'"),
        (lambda: data.logdx.binned("y", "p", by="x").logdx.plot(), "200 groups.*limit of 60"),
    ]:
        with pytest.raises(dfdx.DfdxError, match=message):
            call()


def test_a_lone_chart_is_larger_than_one_of_several_panels():
    lone, several = (
        dfdx.binned(simulate(200), "y", "p", on="x", by=by).logdx.plot() for by in (None, "h")
    )
    assert lone.width > 1.5 * several.spec.width


def test_the_periods_of_drift_are_found_when_the_groups_are_moved_last():
    table = dfdx.drift(simulate(600), "y", "p", over="k", by="h")
    assert table[[*table.columns[1:], "h"]].logdx.plot().title.text == "Drift by k"
