"""Frames as users really load them."""

import datetime as dt

import numpy as np
import pytest

import dfdx
from dfdx import DfdxError, DfdxWarning
from tests.helpers import run, simulate, values

Y, P = [1, 0, 0, 1, 0, 0], [0.5, 0.25, 0.25, 0.75, 0.5, 0.125]


def events(kind, y, **options):
    return run(kind, {"y": y, "p": [0.5] * len(y)}, "binned", "y", "p", **options).observed[0]


class TestOutcomes:
    @pytest.mark.parametrize(
        "y",
        [
            [True, False, False],
            [1.0, 0.0, 0.0],
            ["Yes", "No", "No"],
            ["YES ", "no", " n"],
            ["t", "F", "False"],
            ["1", "0", "0.0"],
        ],
    )
    def test_known_codings(self, kind, y):
        assert events(kind, y) == 1

    @pytest.mark.parametrize("y", [[1, 2], [-1, 1], ["Dead", "Alive"], ["T", "N"], [2, 2]])
    def test_others_need_the_event(self, kind, y):
        with pytest.raises(DfdxError, match=f"{y[0]!r}.*event="):
            events(kind, y)
        assert events(kind, y, event=y[0]) == y.count(y[0])

    def test_the_event_matches_in_any_case(self, kind):
        assert events(kind, ["Dead", "dead ", "Alive"], event="DEAD") == 2
        assert events(kind, ["no", "no"], event="yes") == 0

    @pytest.mark.parametrize(
        ("y", "event", "message"),
        [
            (["Dead", "Alive", "Unknown"], "Dead", "'Alive', 'Dead', 'Unknown', but must have two"),
            (["Dead", "Alive"], "Daed", "'Alive', 'Dead', and event='Daed' is not"),
            ([0, 1, 9], None, "0, 1, 9"),
            ([0.2, 0.7], None, "swapped"),
            ([dt.date(2024, 1, 1)], None, "dates"),
        ],
    )
    def test_refusals(self, kind, y, event, message):
        with pytest.raises(DfdxError, match=message):
            events(kind, y, event=event)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ({"p": [-1.3, 42, 0.5]}, {}, "2 values outside.*log-odds or percentages"),
        ({"p": ["0,25", "0.5", "1"]}, {}, "'0,25'"),
        ({"p": ["25%", "0.5", "1"]}, {}, "'25%'"),
        ({"w": [2.5, 1, 1]}, {"freq": "w"}, "2.5.*sampling_weights="),
        ({"w": [-1, 1, 1]}, {"sampling_weights": "w"}, "below zero"),
        ({"w": [np.inf, 1, 1]}, {"freq": "w"}, "infinite"),
        ({"w": [1e14, 1, 1]}, {"freq": "w"}, "limit"),
        ({"w": [0, 1, 1]}, {"trials": "w"}, "above 'w'"),
        ({"w": [1, 1, 1]}, {"trials": "w", "event": 1}, "leave out event="),
        ({"w": [[1], [2], [3]]}, {"by": "w"}, "compound"),
        ({"Month ": [1, 1, 1]}, {"by": "month"}, "Did you mean 'Month '"),
        ({"months": [1, 1, 1]}, {"by": "month"}, "Did you mean 'months'"),
        ({"day;month": [1, 1, 1]}, {"by": "month"}, "wrong separator"),
        ({"Unnamed: 2": [1, 1, 1]}, {"by": "month"}, "rows above its header"),
    ],
)
def test_bad_columns_are_named(kind, column, options, message):
    data = {"y": [1, 0, 0], "p": [0.5] * 3} | column
    data = {k: np.array(v, float) if isinstance(v[0], float) else v for k, v in data.items()}
    with pytest.raises(DfdxError, match=message):
        run(kind, data, "binned", "y", "p", **options)


def test_calls_that_make_no_sense():
    data = simulate(20)
    for call, message in [
        (lambda: dfdx.binned(data, "y"), "not a formula"),
        (lambda: dfdx.binned(data, "y", []), "at least one"),
        (lambda: dfdx.binned(data.y, "y", "p"), "got Series"),
        (lambda: dfdx.binned(data.set_index("g"), "y", "p", by="g"), "reset_index"),
        (lambda: dfdx.binned(data[["y", "p", "p"]], "y", "p"), "2 columns named 'p'"),
    ]:
        with pytest.raises(DfdxError, match=message):
            call()


class TestMissing:
    DATA = {"y": ["yes", "no", " ", "no", None], "p": [0.5, np.nan, 0.5, 0.25, np.nan]}  # noqa: RUF012

    def test_one_warning_counts_by_column(self, kind):
        with pytest.warns(DfdxWarning, match=r"3 of 5 rows .*'y': 2, 'p': 2") as caught:
            table = run(kind, self.DATA, "binned", "y", "p")
        assert (len(caught), table.n.sum()) == (1, 2)
        assert kind == "lazy" or caught[0].filename.endswith("helpers.py")

    def test_raise(self, kind):
        with pytest.raises(DfdxError, match="3 of 5 rows"):
            run(kind, self.DATA, "binned", "y", "p", missing="raise")

    @pytest.mark.parametrize(
        "keys", [["b", None, "", "b", "a", " "], [2, np.nan, None, 2, 1, None]]
    )
    def test_null_is_the_last_group(self, kind, keys):
        keys = keys if keys[0] == "b" else [None if k is None else float(k) for k in keys]
        table = run(kind, {"y": Y, "p": P, "g": keys}, "metrics", "y", "p", by="g")
        assert values(table.g) == [keys[4], keys[0], None]
        assert list(table.n) == [1, 2, 3]

    @pytest.mark.parametrize("verb", ["binned", "gof", "metrics", "roc", "reliability", "scan"])
    def test_no_rows(self, kind, verb):
        data = simulate(9)
        with pytest.raises(DfdxError, match=r"Nothing was diagnosed.*it is empty"):
            run(kind, data[["y", "p", "k"]][:0], verb, "y", "p", by="k")
        with pytest.raises(DfdxError, match=r"Nothing was diagnosed.*'p': 9"):
            run(kind, data.assign(p=np.nan), verb, "y", "p")
        with pytest.raises(DfdxError, match="no complete rows"):
            run(kind, data[["y", "x"]][:0], verb, "y ~ x")

    @pytest.mark.parametrize("arguments", [["binned", "y", "p"], ["metrics", "y ~ p"]])
    def test_a_group_that_loses_all_its_rows_is_named(self, kind, arguments):
        data = simulate(90).assign(p=lambda d: d.p.where(d.g != "b"))
        with pytest.warns(DfdxWarning) as caught:
            table = run(kind, data, *arguments, by="g")
        assert "No complete row, and so no result, for 1 group of 'g' ('b')" in str(
            caught[1].message
        )
        assert set(table.g) == {"a", "c"}


class TestSuspiciousText:
    def test_respelled_levels_are_kept_apart_with_a_warning(self, kind):
        data = simulate(90).replace({"a": "North", "b": "north", "c": "North "})
        for verb, arguments, options in [
            ("patterns", ["y ~ g"], {}),
            ("metrics", ["y", "p"], {"by": "g"}),
            ("binned", ["y", "p"], {"on": "g"}),
        ]:
            with pytest.warns(DfdxWarning, match="'North', 'North ', 'north'"):
                assert len(run(kind, data, verb, *arguments, **options)) == 3

    def test_a_missing_marker(self, kind):
        with pytest.warns(DfdxWarning, match="'NA', which is kept as a level"):
            run(kind, simulate(90).replace({"c": "NA"}), "patterns", "y ~ g")

    @pytest.mark.parametrize("spell", ["{:.2f}".format, lambda x: f" {x * 9:.0f}", "{:.1%}".format])
    def test_numbers_as_text_are_refused(self, kind, spell):
        with pytest.raises(DfdxError, match=r"'x' holds numbers as text.*C\(x\)"):
            run(kind, simulate(90).assign(x=lambda d: d.x.map(spell)), "patterns", "y ~ x")

    def test_codes_are_levels(self, kind):
        data = simulate(900)
        assert len(run(kind, data.astype({"k": str}), "coefficients", "y ~ k")) == 5
        with pytest.warns(DfdxWarning, match="numbers as text"):
            run(kind, data.assign(k=(data.index % 15).astype(str)), "coefficients", "y ~ k")

    @pytest.mark.parametrize("formula", ["y ~ id", "y ~ C(number)", "y ~ text"])
    def test_fifty_thousand_levels_are_refused(self, kind, formula):
        number = np.arange(50_000)
        data = {"y": number % 2, "number": number, "text": number.astype(str)}
        data["id"] = np.char.add("c", data["text"])
        with pytest.raises(DfdxError, match=r"(id|number|text).*50,000"):
            run(kind, data, "patterns", formula)
