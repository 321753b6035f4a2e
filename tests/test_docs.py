"""What the manual promises beyond its examples: its calls, its pictures and its release gate."""

import doctest
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import dfdx
from tests.helpers import close, expit, quietly, simulate

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_overview_has_a_working_call_for_every_verb():
    text = (DOCS / "index.md").read_text(encoding="utf-8")
    calls = re.findall(r"`([\w.]+\(.*?\))`", "".join(re.findall(r"^\|.*", text, re.MULTILINE)))
    df = dfdx.datasets.clinic(400).assign(challenger=0.2, month=np.arange(400) % 2)
    names = {"df": df, "new": df, "model": df.logdx.fit("y ~ age + smoker")}
    with quietly():
        for call in calls:
            eval(call if "." in call.partition("(")[0] else f"df.logdx.{call}", names)
    shown = {call.partition("(")[0].split(".")[-1] for call in calls}
    assert set(dfdx.accessor.VERBS) - shown == {"report", "plot"}


def test_every_picture_is_shown_and_every_one_shown_exists():
    pages = "".join(p.read_text(encoding="utf-8") for p in [ROOT / "README.md", *DOCS.glob("*.md")])
    assert set(re.findall(r"img/([\w-]+\.png)", pages)) == {p.name for p in DOCS.glob("img/*")}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """The guide's own, with a fix that was fitted to simulated flights."""
    text, names = (DOCS / "machine-learning.md").read_text(encoding="utf-8"), {}
    (source,) = [
        e.source for e in doctest.DocTestParser().get_examples(text) if "def gate" in e.source
    ]
    exec(source, {"dfdx": dfdx, "pl": pl}, names)
    path = tmp_path_factory.mktemp("gate") / "fix.json"
    flights(0).logdx.fit("late ~ rcs(logit(score), 4) + carrier").save(path)
    return lambda frame: names["gate"](frame, path)


def flights(seed, rows=30_000):
    rng = np.random.default_rng(seed)
    eta, row = rng.normal(-1, 0.8, rows), np.arange(rows)
    carrier = rng.choice(["AA", "DL", "UA"], rows, p=[0.5, 0.4, 0.1])
    late = rng.random(rows) < expit(eta)
    columns = {"late": late, "score": expit(eta + 1).round(3), "carrier": carrier}
    return pl.LazyFrame(columns | {"row": row, "date": row % 100})


def test_the_gate_passes_a_sound_release(gate):
    gate(flights(1))


SCORE, LATE, ROW = pl.col("score"), pl.col("late"), pl.col("row")
ONE_CARRIER = pl.when(pl.col("carrier") == "UA")
BREAKS = {
    "no rows": (lambda f: f.head(0), "it is empty"),
    "one row": (lambda f: f.head(1), "size"),
    "cut short": (lambda f: f.head(5000), "size"),
    "one day": (lambda f: f.with_columns(date=1), "size, ranking"),
    "no score": (lambda f: f.drop("score"), "no column 'score'"),
    "no outcome": (lambda f: f.drop("late"), "no column 'late'"),
    "null scores": (lambda f: f.with_columns(score=None), "missing values"),
    "NaN scores": (lambda f: f.with_columns(score=np.nan), "missing values"),
    "one null score": (lambda f: f.with_columns(pl.when(ROW > 0).then(SCORE)), "missing values"),
    "one null outcome": (lambda f: f.with_columns(pl.when(ROW > 0).then(LATE)), "missing values"),
    "null carriers": (lambda f: f.with_columns(ONE_CARRIER.then("carrier")), "missing values"),
    "a new carrier": (lambda f: f.with_columns(carrier=pl.lit("ZZ")), "'ZZ'"),
    "percentages": (lambda f: f.with_columns(SCORE * 100), "undefined"),
    "constant scores": (lambda f: f.with_columns(score=0.5), "ranking"),
    "the other class": (lambda f: f.with_columns(score=1 - SCORE), "ranking"),
    "rows out of step": (lambda f: f.with_columns(SCORE.reverse()), "ranking"),
    "predicted classes": (lambda f: f.with_columns(SCORE.round()), "calibration"),
    "another scale": (lambda f: f.with_columns(SCORE**2), "calibration"),
    "no events": (lambda f: f.with_columns(late=False), "ranking"),
    "a leak": (lambda f: f.with_columns(score=0.3 + 0.4 * LATE), "no_leak"),
    "one carrier": (
        lambda f: f.with_columns(ONE_CARRIER.then(SCORE**2).otherwise(SCORE)),
        "Failed: carriers",
    ),
}


@pytest.mark.parametrize("name", BREAKS)
def test_the_gate_stops_a_broken_input(gate, name):
    broken, reason = BREAKS[name]
    with quietly(), pytest.raises((RuntimeError, dfdx.DfdxError), match=reason):
        gate(broken(flights(1)))


def test_each_row_of_what_to_type_spells_one_model():
    text = (DOCS / "formulas.md").read_text(encoding="utf-8")
    rows = text.partition("## What to type")[2].strip().split("\n\n")[0].splitlines()[2:]
    data = simulate(400).assign(g=lambda d: d.k, x=lambda d: d.x + 9)
    assert len(rows) > 4
    for row in rows:
        fits = [data.logdx.coefficients(f"y ~ {terms}") for terms in re.findall("`(.*?)`", row)]
        for other in fits[1 : 2 if "spline" in row else None]:  # other splines have other knots
            close(other.estimate, fits[0].estimate)
