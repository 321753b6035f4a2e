"""`scan` of a stream that has more distinct rows than it holds."""

import re

import numpy as np
import pandas as pd
import pytest

import dfdx
from tests.helpers import close, expit, make, read, same_table
from tests.switches import summarised, thinned


def loans(rows=30_000, intercept=-1.0):
    """Simulated. The score misses a bend, a level, a spike at zero, gaps and a late period."""
    rng = np.random.default_rng(0)
    z, bend, noise = rng.normal(size=(3, rows))
    data = pd.DataFrame({"p": expit(intercept + z), "bend": bend, "noise": noise})
    data["site"], data["half"] = rng.choice(list("abcd"), rows), rng.integers(2, size=rows)
    data["spike"] = rng.normal(size=rows) * (rng.random(rows) < 0.8)
    data["gaps"] = np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows))
    data["day"] = (np.datetime64("2024-01-01") + rng.integers(700, size=rows)).astype(str)
    data["text"] = rng.random(rows).round(3).astype(str)
    data["w"] = rng.uniform(1, 3, rows)
    missed = (bend > 1) * 1.0 + (data.site == "b") + (data.spike == 0) + data.gaps.isna()
    missed += (data.day > "2025-06-01") * 1.0 + (data.text > "0.8")
    return data.assign(y=(rng.random(rows) < expit(intercept + z + 0.8 * missed)).astype(int))


def scan(data, held=3000, batch=7000, **options):
    with summarised(batch), thinned(held):
        return read(dfdx.scan(make("lazy", data), "y", "p", **options))


def rows_in(data, segment):
    """The rows that a reader of these words would pick."""
    inside = np.ones(len(data), bool)
    for words in segment.split(" and "):
        name, sign, value = re.fullmatch(r"(\w+) (≤|≥|=|is) (.*)", words).groups()
        if value == "missing":
            inside &= data[name].isna()
            continue
        cast = {"site": np.asarray, "day": pd.to_datetime}.get(name, pd.to_numeric)
        column, ends = cast(data[name]), cast(value.split(" to "))
        inside &= ((column >= ends[0]) | (sign == "≤")) & ((column <= ends[-1]) | (sign == "≥"))
        inside &= data[name].notna()
    return data[inside]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": "half", "sampling_weights": "w"},
        {"cluster": "day"},
        {"columns": ["bend", "site", "gaps"], "pairs": True, "by": "half"},
    ],
)
def test_each_segment_has_the_counts_of_all_the_rows(options):
    data = loans()
    table = scan(data, **options).query("role != 'skipped'")
    assert len(table) > 5
    for row in table.itertuples():
        own = rows_in(data[data.half == row.half] if "by" in options else data, row.segment)
        w = own.w if "sampling_weights" in options else np.ones(len(own))
        close([row.n, row.observed, row.expected], [w.sum(), w @ own.y, w @ own.p])


def test_the_tests_have_the_power_of_all_the_rows():
    data = loans(60_000, intercept=-6)
    ours, expected = (t.set_index("column") for t in (scan(data, 6000), data.logdx.scan("y", "p")))
    flagged = expected.query("flagged")
    assert len(flagged) == 6
    assert ours.flagged.to_dict() == expected.flagged.to_dict()
    close(ours.gain[flagged.index] / flagged.gain, 1, 0.15)
    close(ours.statistic[["site"]], expected.statistic[["site"]], 1e-3)


def test_row_order_and_batches_change_nothing():
    data = loans(12_000)
    data = pd.concat([data, data[:3000]], ignore_index=True)
    same_table(scan(data, by="half"), scan(data.sort_values("bend"), batch=1700, by="half"), 1e-6)


def test_events_so_rare_that_the_rows_held_have_none():
    data = loans()[["p", "site"]].assign(p=lambda d: d.p / 100, y=0)
    data.loc[data.query("site == 'b'").index[:25], "y"] = 1
    row, expected = scan(data, 40).iloc[0], data.logdx.scan("y", "p").iloc[0]
    assert row.flagged
    assert (row.segment, row.observed, row.role) == ("site = b", 25, expected.role)


def test_in_memory_too_the_words_hold_the_segment_s_last_row():
    x = np.r_[np.linspace(0, 0.12345601, 300), np.linspace(0.2, 1, 700)]
    data = pd.DataFrame({"x": x, "p": 0.3, "y": (x < 0.2) | (np.arange(1000) % 3 == 0)})
    row = data.logdx.scan("y", "p").iloc[0]
    assert row.n == len(rows_in(data, row.segment)) == 300
