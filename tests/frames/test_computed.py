"""Expressions, Series and arrays stand wherever a column is named."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest

import dfdx
from dfdx import DfdxError
from dfdx.frames import lazy_frame
from tests.frames.test_lazy import watched
from tests.helpers import CALLS, close, make, quietly, read, same_table, simulate

DATA = simulate(300).assign(n=lambda d: d.k + 1, o=lambda d: d.x / 5)
NAMING = ["by", "on", "freq", "trials", "offset", "sampling_weights", "columns", "cluster", "over"]
MORE_CALLS = [
    ("metrics", ["y", "p"], {"trials": "n", "by": ["g", "h"]}),
    ("coefficients", ["y ~ k"], {"offset": "o", "by": "h"}),
    ("augment", ["y ~ k"], {"offset": "o", "freq": "n"}),
    ("scan", ["y ~ k"], {"columns": ["x", "g"]}),
    ("binned", ["y", ["p", "q"]], {"on": "x"}),
]


def hidden(name):
    return f"{name}_hidden"


# Each way gives the column `name`, from its copy under another name.
WAYS = {
    "pandas Series": ("pandas", lambda frame, name: frame[hidden(name)].rename(name)[::-1]),
    "callable": ("pandas", lambda _, name: lambda frame: frame[hidden(name)].rename(name)),
    "polars Series": ("polars", lambda frame, name: frame[hidden(name)].alias(name)),
    "foreign Series": (
        "polars",
        lambda frame, name: pd.Series(list(frame[hidden(name)]), name=name),
    ),
    "expression": ("polars", lambda _, name: pl.col(hidden(name)).alias(name)),
    "lazy": ("lazy", lambda _, name: pl.col(hidden(name)).alias(name)),
    "stream": ("lazy", lambda _, name: pl.col(hidden(name)).alias(name)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("verb", "arguments", "options"), CALLS + MORE_CALLS)
def test_computed_columns_equal_real_ones(verb, arguments, options, way, monkeypatch):
    if way == "stream":
        monkeypatch.setattr(lazy_frame, "KEPT_VALUES", 10)
    data = DATA.assign(q=DATA.p**2)
    if verb == "scan":
        options = {"columns": ["x", "g"], **options}
    kind, compute = WAYS[way]
    # Unless a formula reads it, the real column of the same name holds something else.
    read_by_formula = re.findall(r"\w+", str(arguments)) if "~" in arguments[0] else []
    decoys = {name: data[name].to_numpy()[::-1] for name in data if name not in read_by_formula}
    frame = make(kind, data.assign(**decoys).join(data.rename(columns=hidden)))

    def given(value):
        if isinstance(value, list):
            return [given(each) for each in value]
        return value if "~" in value else compute(frame, value)

    computed = {key: given(value) if key in NAMING else value for key, value in options.items()}
    with quietly():
        expected = read(getattr(dfdx, verb)(make(kind, data), *arguments, **options))
        ours = read(getattr(dfdx, verb)(frame, *map(given, arguments), **computed))
    if verb == "augment":
        ours, expected = ours.filter(like="dx_"), expected.filter(like="dx_")
    if verb == "scan":  # a formula would take these names for the real columns
        assert ours.pop("suggestion").isna().all()
        del expected["suggestion"]
    same_table(ours, expected)


def decade(kind):
    return (lambda frame: frame.k // 2) if kind == "pandas" else pl.col("k") // 2


class TestTheNameOfARealColumn:
    def test_it_does_not_replace_the_real_one(self, kind):
        table = read(make(kind, DATA).logdx.binned("y ~ k", on=decade(kind)))
        expected = DATA.assign(half=DATA.k // 2).logdx.binned("y ~ k", on="half")
        same_table(table, expected.rename(columns={"half": "k"}))

    def test_a_table_with_both_keeps_the_real_name_for_the_real_one(self, kind):
        table = read(make(kind, DATA).logdx.patterns("y ~ k", by=decade(kind)))
        assert (list(table.k_), list(table.k)) == ([0, 0, 1, 1, 2], [0, 1, 2, 3, 4])

    def test_a_dot_scan_and_augment_do_not_see_it(self, kind):
        frame, by = make(kind, DATA[["y", "x", "k"]]), decade(kind)
        assert set(read(frame.logdx.coefficients("y ~ .", by=by)).term) == {"Intercept", "x", "k"}
        assert sorted(read(frame.logdx.scan("y ~ 1", by=by)).column) == ["k"] * 3 + ["x"] * 3
        rows = read(frame.logdx.augment("y ~ x", by=by))
        assert [name for name in rows if not name.startswith("dx_")] == ["y", "x", "k"]
        assert list(rows.k) == list(DATA.k)

    def test_scan_leaves_out_what_the_outcome_was_computed_from(self, kind):
        frame = make(kind, DATA[["y", "p", "k"]])
        y = DATA.y == 1 if kind == "pandas" else pl.col("y") == 1
        assert "y" not in list(read(frame.logdx.scan(y, "p")).column)

    def test_messages_charts_and_reports_show_it(self, kind):
        frame = make(kind, DATA)
        with pytest.raises(DfdxError, match=r"Column 'k' \(computed\) has .* outside the range"):
            read(frame.logdx.metrics("y", decade(kind)))
        chart = frame.logdx.binned("y", "p", on=decade(kind)).logdx.plot().to_json()
        text = frame.logdx.report("y", "p", by=decade(kind), columns=["x"]).text
        assert "k = 2" in text
        assert "dfdx_" not in chart + text
        assert "Computed" not in chart + text

    @pytest.mark.parametrize("library", ["pandas", "polars"])
    def test_the_real_column_itself_is_its_name(self, library):
        frame = make(library, DATA[["y", "x", "g"]])
        model = frame.logdx.fit("y ~ .", by=frame["g"])
        same_table(read(model.coefficients()), read(frame.logdx.coefficients("y ~ x", by="g")))
        assert len(model.predict(frame.head(3))) == 3


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_arrays_take_the_name_of_their_role(library):
    frame, (y, p, g) = make(library, DATA[["x"]]), (np.array(DATA[name]) for name in "ypg")
    expected = DATA.logdx.metrics("y", "p", by="g").rename(columns={"g": "by"})
    for arrays in [(y, p, g), (list(y), list(p), list(g)), (y, p[:, None], pd.Categorical(g))]:
        same_table(read(frame.logdx.metrics(*arrays[:2], by=arrays[2])), expected)
    assert list(frame.logdx.metrics(y, [p, p**2])["model"]) == ["p", "p_2"]
    with pytest.raises(DfdxError, match="299 values, but the frame has 300 rows"):
        frame.logdx.metrics(y, list(p[1:]))
    with pytest.raises(DfdxError, match=r"shape \(300, 2\).*\[:, 1\]"):
        frame.logdx.metrics(y, np.c_[1 - p, p])


def test_arrays_of_names_are_still_names():
    expected = DATA.logdx.metrics("y", "p", by=["g", "h"])
    for names in (DATA.columns[4:6], np.array(["g", "h"]), pd.Series(["g", "h"]), iter("gh")):
        same_table(DATA.logdx.metrics("y", "p", by=names), expected)
    with pytest.raises(DfdxError, match="no column 'hh'"):
        DATA.logdx.metrics("y", "p", by=np.array(["g", "hh"]))


def test_pandas_expressions_and_cuts():
    if not hasattr(pd, "col"):
        pytest.skip("pd.col came with pandas 3")
    table = DATA.logdx.metrics("y", pd.col("p") ** 2, by=[pd.col("g"), pd.cut(DATA.x, [-9, 0, 9])])
    real = DATA.assign(p=DATA.p**2, x=pd.cut(DATA.x, [-9, 0, 9]))
    pd.testing.assert_frame_equal(table, real.logdx.metrics("y", "p", by=["g", "x"]))


class TestIndex:
    def test_a_series_is_matched_by_label(self):
        some = DATA[DATA.k > 1].sample(frac=1, random_state=0)
        expected = some.logdx.metrics("y", "p")
        same_table(some.drop(columns="p").logdx.metrics("y", DATA.p), expected)
        with pytest.warns(dfdx.DfdxWarning, match="Left out"):
            same_table(DATA.drop(columns="p").logdx.metrics("y", some.p), expected)

    def test_a_repeated_index_that_is_the_frame_s(self):
        data = DATA.set_index("k")
        same_table(data.logdx.metrics("y", data.p * 1.0 - 0), DATA.logdx.metrics("y", "p"))
        assert data.logdx.augment("y ~ x", by=data.x > 0).index.equals(data.index)

    @pytest.mark.parametrize("share", [0.5, 1])
    def test_labels_that_may_be_positions_are_refused(self, share):
        some = DATA.sample(frac=share, random_state=0)
        with pytest.raises(DfdxError, match=r"index is not the frame's.*to_numpy"):
            some.logdx.metrics("y", pd.Series(some.p.to_numpy()))


@pytest.mark.parametrize("kind", ["polars", "lazy"])
def test_selectors_and_expressions_of_several_columns(kind):
    frame = make(kind, DATA.assign(q=DATA.p**2))
    same_table(
        read(frame.logdx.metrics("y", pl.col("p", "q") / 2, by=cs.string())),
        read(
            frame.with_columns(pl.col("p", "q") / 2).logdx.metrics("y", ["p", "q"], by=["g", "h"])
        ),
    )
    with pytest.raises(DfdxError, match="one column"):
        frame.logdx.binned("y", "p", on=cs.string())
    with pytest.raises(DfdxError, match="nothing"):
        frame.logdx.binned("y", "p", on=pl.col("nothing") + 1)


def test_a_lazy_frame_stays_lazy_and_an_expression_sees_all_its_rows(monkeypatch):
    monkeypatch.setattr(lazy_frame, "KEPT_VALUES", 10)
    monkeypatch.setattr(lazy_frame, "BATCH_ROWS", 37)
    lazy, reads = watched([make("polars", DATA)])
    table = lazy.logdx.metrics("y", "p", by=pl.col("x") > pl.col("x").median())
    assert (table.collect_schema()["x"], reads) == (pl.Boolean, [])
    assert list(table.collect()["n"]) == [150, 150]
    assert reads[-1] == {"y", "p", "x"}


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("pandas", pl.col("k") // 2, "A pandas frame takes"),
        ("lazy", np.array(DATA.k), "A LazyFrame takes an expression"),
        ("pandas", lambda frame: frame.age, "Could not compute by=.*age"),
        ("pandas", lambda frame: 3, "name of a column"),
        ("pandas", DATA[["g", "h"]], "one column"),
    ],
)
def test_refusals(kind, given, message):
    with pytest.raises(DfdxError, match=message):
        make(kind, DATA).logdx.metrics("y", "p", by=given)


class TestModel:
    EXPECTED = DATA.assign(half=DATA.k // 2).logdx.augment("y ~ k", by="half", offset="o").dx_fitted

    @pytest.mark.parametrize("kind", ["polars", "lazy"])
    def test_an_expression_of_each_row_is_applied_to_new_rows(self, kind):
        pytest.importorskip("polars", minversion="2.2")
        frame = make(kind, DATA)
        model = frame.logdx.fit("y ~ k", by=pl.col("k") // 2, offset=pl.col("x") / 5)
        scored = read(model.predict(frame.head(9)))
        close(scored.dx_fitted, self.EXPECTED[:9])
        assert list(scored) == [*DATA, "dx_fitted"]

    def test_one_of_all_rows_is_not(self):
        frame = make("polars", DATA)
        model = frame.logdx.fit("y ~ k", offset=pl.col("x") - pl.col("x").mean())
        with pytest.raises(DfdxError, match=r"predict\(frame, offset="):
            model.predict(frame.head(9))

    def test_values_are_asked_for_and_are_no_part_of_the_parameters(self):
        offset = np.array(DATA.x / 5)
        model = DATA.logdx.fit("y ~ k", by=DATA.k // 2, offset=offset)
        saved = pickle.dumps(model)
        assert offset[7].tobytes() not in pickle.dumps(model._parameters)  # noqa: SLF001
        for each in (model, pickle.loads(saved)):
            with pytest.raises(DfdxError, match=r"predict\(frame, by="):
                each.predict(DATA)
            close(each.predict(DATA, by=DATA.k // 2, offset=offset).dx_fitted, self.EXPECTED)

    @pytest.mark.parametrize("library", ["pandas", "polars"])
    def test_later_tables_take_more_and_ignore_changes_to_an_array(self, library):
        offset = np.array(DATA.o)
        model = make(library, DATA).logdx.fit("y ~ k", offset=offset)
        offset[:] = 0
        expected = DATA.assign(on=DATA.x**2).logdx.binned("y ~ k", offset="o", on="on")
        same_table(read(model.binned(on=np.array(DATA.x**2))), expected)
        close(read(model.augment()).dx_fitted, DATA.logdx.augment("y ~ k", offset="o").dx_fitted)
