"""The passes that docs/many-patterns.md states for a streamed fit, and one at its true size."""

import numpy as np
import polars as pl
import pytest

import dfdx
from dfdx.reading.reader import Reader
from tests.core.test_streamed import table
from tests.helpers import make, read, same_table, simulate
from tests.switches import streamed_fits


@pytest.fixture
def passes(monkeypatch):
    found, fold = [], Reader.fold

    def counting(*arguments, **options):
        found.append(None)
        return fold(*arguments, **options)

    monkeypatch.setattr(Reader, "fold", counting)
    return found


@pytest.fixture(scope="module")
def lazy():
    data = simulate(300_000)
    return make("lazy", data.assign(site=data.index % 50))


def sized():
    """The sample has about as many rows for each coefficient as at the true size, with 20."""
    return streamed_fits(1_000_000, 150_000)


@pytest.mark.parametrize(
    ("formula", "options", "more"),
    [
        ("y ~ x + p", {}, 0),
        ("y ~ x + p", {"sampling_weights": "p"}, 1),
        ("y ~ x + p", {"cluster": "site"}, 2),
        ("y ~ scale(x) + center(k)", {}, 1),
        ("y ~ rcs(x, 3) + k", {}, 2),
    ],
)
def test_the_passes_of_a_fit(lazy, passes, formula, options, more):
    with sized():
        dfdx.coefficients(lazy, formula, **options).collect()
    assert len(passes) - more in (4, 5)


def test_few_patterns_take_one_pass(lazy, passes):
    with sized():
        dfdx.anova(lazy, "y ~ rcs(k, 3) + g").collect()
    assert len(passes) == 1


def test_the_passes_of_its_tables(lazy, passes):
    exact, about = {"vif": 0, "metrics": 1, "binned": 3}, {"anova": 4, "effects": 6, "gof": 5}
    found = {}
    with sized():
        model = dfdx.fit(lazy, "y ~ x + k")
        for verb in exact | about:
            before = len(passes)
            read(getattr(model, verb)())
            found[verb] = len(passes) - before
    assert {verb: found[verb] for verb in exact} == exact
    assert {verb: found[verb] for verb in about} == pytest.approx(about, abs=1)


@pytest.mark.slow
def test_two_million_rows_of_twenty_columns(passes, tmp_path):
    rng, rows = np.random.default_rng(0), 2_000_000
    x = rng.standard_normal((18, rows), np.float32)
    frame = pl.DataFrame({f"x{i}": column for i, column in enumerate(x)}).with_columns(
        y=rng.logistic(size=rows) < x.sum(axis=0) / 4 - 1,
        amount=rng.lognormal(size=rows),
        grade=np.where(np.arange(rows) % 100_003, rng.integers(3, size=rows), 9),
    )
    frame.sort("x0").write_parquet(path := tmp_path / "rows.parquet", compression="lz4")
    table(pl.scan_parquet(path), "coefficients", "y ~ . - grade")
    assert len(passes) == 4
    formula = "y ~ . - amount - grade + rcs(amount, 4) + C(grade)"
    model, whole = dfdx.fit(pl.scan_parquet(path), formula), dfdx.fit(frame, formula)
    assert "patterns" not in repr(model)
    for verb in ("coefficients", "knots", "vif", "binned"):
        same_table(*(read(getattr(each, verb)()) for each in (model, whole)), 1e-7)
    same_table(*(read(each.metrics())[["auc", "brier", "aic"]] for each in (model, whole)), 1e-7)


def test_a_hasty_sample_is_given_up_if_the_patterns_are_few_after_all(passes):
    rows = np.arange(70_000)
    frame = pl.concat([pl.DataFrame({"x": rows / 7, "y": rows % 3 == 0})] * 2)
    with streamed_fits(600_000, 70_000):
        assert "70,000 patterns" in repr(dfdx.fit(frame.lazy(), "y ~ x"))
    assert len(passes) == 2
