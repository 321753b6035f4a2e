"""A table keeps its chart however its columns are rearranged."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dfdx
from dfdx import charts
from dfdx.frames.tidy import Tidy
from tests.helpers import make, quietly, simulate

F = "y ~ k + g"
TABLES = [
    ("binned", ["y", "p"], {"bins": 4}),
    ("binned", ["y", "p"], {"bins": 1}),
    ("binned", ["y", ["p", "q"]], {"on": "g"}),
    ("binned", ["y", "p"], {"on": "x", "bins": 3}),
    ("binned", ["y", "p"], {"on": "k"}),
    ("binned", ["y", "p"], {"on": "day"}),
    ("patterns", [F], {}),
    ("patterns", ["y ~ x"], {}),
    ("augment", [F], {}),
    ("coefficients", [F], {}),
    ("coefficients", ["y ~ 1"], {}),
    ("effects", [F], {}),
    ("anova", [F], {}),
    ("dfbeta", [F], {}),
    ("sensitivity", [F], {"patterns": [0, 1]}),
    ("roc", ["y", ["p", "q"]], {}),
    ("roc", ["y", "p"], {}),
    ("reliability", ["y", "p"], {}),
    ("reliability", [F], {}),
    ("scan", ["y", ["p", "q"]], {"columns": ["x", "g"]}),
    ("scan", [F], {"columns": ["x"]}),
]
every_table = pytest.mark.parametrize(("verb", "arguments", "options"), TABLES)
DATA = simulate(300).assign(
    q=lambda d: d.p / 2,
    day=lambda d: pd.Timestamp("2024-01-01") + pd.to_timedelta(d.k, "D"),
    fold=lambda d: d.index % 3,
    dose=lambda d: d.index % 3 / 4 + 0.25,
    region=lambda d: np.where(d.index % 3, "north", "south"),
    year=2024,
    gappy=lambda d: d.h.where(d.index % 3 > 0),
)


@pytest.fixture(autouse=True)
def _roles_in_place_of_charts(monkeypatch):
    """All that a chart takes from the layout of a table is these roles."""
    recognise = charts._recognise  # noqa: SLF001

    def roles(canvas):
        return {*canvas.keys}, canvas.on, canvas.prefix

    def patched(table):
        shape, chart, prefix = recognise(table)
        return shape, chart._replace(kinds={"roles": lambda c: (chart.reads, *roles(c))}), prefix

    monkeypatch.setattr(charts, "_recognise", patched)


def table_of(verb, arguments, options, by):
    with quietly():
        return getattr(dfdx, verb)(make("polars", DATA), *arguments, **options, by=by)


@every_table
def test_an_untouched_table_has_just_its_by_columns_as_facets(verb, arguments, options):
    cases = [[], ["h"], ["fold"], ["dose"], ["year"], ["gappy"], ["region", "fold"], ["dose", "h"]]
    for by in [*cases, ["fold", "region"], ["year", "fold"], ["fold", "dose"]]:
        table = table_of(verb, arguments, options, by)
        keys = set() if verb == "augment" else {*by, *{"model"} & {*table.columns}}
        assert charts.draw(Tidy(table))[1:3] == (keys, options.get("on")), by


@every_table
@pytest.mark.parametrize("by", [[], ["h"], ["fold"], ["h", "dose"]], ids=str)
def test_rearranging_changes_nothing(verb, arguments, options, by):
    table, faults = table_of(verb, arguments, options, by), []
    noise = pl.Series("extra", np.random.default_rng(0).random(len(table)))
    shuffled = list(np.random.default_rng(0).permutation(table.columns))
    pandas = pd.DataFrame({column.name: column.to_numpy() for column in table})
    changed = {
        "reset_index": pandas.reset_index(),
        "twice": pandas.reset_index().reset_index(),
        "sorted": pandas.sample(frac=1, random_state=0).reset_index(),
        "row index": table.with_row_index(),
        "named row index": table.with_row_index("row", 1),
        "by last": table.select(pl.exclude(by), *by),
        "reversed": table.select(table.columns[::-1]),
        "alphabetical": table.select(sorted(table.columns)),
        "shuffled": table.select(shuffled),
        "number added": table.with_columns(noise),
        "number first": table.select(noise, pl.all()),
        "label added": table.with_columns(note=pl.lit("checked")),
        "flag added": table.with_columns(noise > 0.5),
        "by last and flag added": table.select(pl.exclude(by), *by, noise > 0.5),
    }
    if len(table) == 1:  # which is then just what `by` gives for a constant column
        del changed["number first"]
    expected = charts.draw(Tidy(table))
    for change, other in changed.items():
        if (found := charts.draw(Tidy(other))) != expected:
            faults.append((change, found[1:]))
    assert not faults, "\n".join(map(str, faults))
