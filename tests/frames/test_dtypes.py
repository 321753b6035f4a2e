import datetime as dt
import importlib.util
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.helpers import close, make, read, run, same_table, simulate, values

HAS_ARROW = importlib.util.find_spec("pyarrow") is not None
needs_arrow = pytest.mark.skipif(not HAS_ARROW, reason="pyarrow is not installed")
Y, P = [1, 0, 0, 1, 0, 0], [0.5, 0.25, 0.25, 0.75, 0.5, 0.125]


@pytest.mark.parametrize(
    "dtype",
    [
        *("float32", "Float64", "category", object, str),
        *(pytest.param(f"{name}[pyarrow]", marks=needs_arrow) for name in ("double", "string")),
    ],
)
def test_pandas_dtypes_of_p_and_y(dtype):
    clean = pd.DataFrame({"y": Y, "p": P})
    same_table(clean.astype(dtype).logdx.metrics("y", "p"), clean.logdx.metrics("y", "p"))


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Decimal(6, 3), pl.String])
def test_polars_dtypes_of_p_and_y(dtype):
    clean = pl.DataFrame({"y": Y, "p": P})
    same_table(read(clean.cast(dtype).logdx.metrics("y", "p")), read(clean.logdx.metrics("y", "p")))


ORDER = [1, 0, 0, 1, 1, 0]


DAYS = pd.Series(pd.to_datetime(["2024-01-05", "2024-03-31"]))


PANDAS_KEYS = {
    "int8": lambda: pd.Series([-128, 127], dtype="int8"),
    "nullable": lambda: pd.Series([3, 2**60], dtype="Int64"),
    "boolean": lambda: pd.Series([False, True], dtype="boolean"),
    "decimal": lambda: pd.Series([Decimal("1.5"), Decimal("2.5")]),
    "ordered": lambda: pd.Series(pd.Categorical(["low", "high"], ["low", "mid", "high"], True)),
    "intervals": lambda: pd.cut(pd.Series([5, 15]), [0, 9, 100]),
    "period": lambda: DAYS.dt.to_period("M"),
    "zone": lambda: DAYS.dt.tz_localize("America/New_York"),
    "date": lambda: DAYS.dt.date,
    "duration": lambda: DAYS - DAYS[0],
    "mixed": lambda: pd.Series([1, "a"]),
    "tuples": lambda: pd.Series([(1, 2), (1, 3)]),
    "arrow text": lambda: pd.Series(["B", "a"], dtype="string[pyarrow]"),
    "arrow int": lambda: pd.Series([1, 2], dtype="int16[pyarrow]"),
    "arrow date": lambda: DAYS.astype("date32[pyarrow]"),
    "arrow zone": lambda: DAYS.dt.tz_localize("UTC").astype("timestamp[us, tz=UTC][pyarrow]"),
    "arrow dictionary": lambda: from_arrow(pd.Categorical(["z", "a"], ["z", "a"], True)),
    "arrow decimal": lambda: from_arrow([Decimal("1.5"), Decimal("2.5")]),
}


def from_arrow(data):
    return pd.Series(pd.arrays.ArrowExtensionArray(importlib.import_module("pyarrow").array(data)))


@pytest.mark.parametrize("name", PANDAS_KEYS)
def test_pandas_keys_come_back_in_their_own_dtype(name):
    if name.startswith("arrow") and not HAS_ARROW:
        pytest.skip("pyarrow is not installed")
    keys = PANDAS_KEYS[name]()
    data = pd.DataFrame({"y": [1, 0, 1, 0, 0, 1], "p": P, "key": keys[ORDER].array})
    tables = [data.logdx.metrics("y", "p", by="key"), data.logdx.patterns("y ~ C(key)")]
    on = data.logdx.binned("y", "p", on="key")
    for table in tables + [on] * (name.split()[-1] not in ("int8", "nullable", "decimal", "int")):
        pd.testing.assert_series_equal(table.key, keys, check_names=False)
    assert [list(table.observed) for table in [*tables, on]] == [[2, 1]] * 3
    close(
        data.logdx.fit("y ~ 1", by="key").predict(data).dx_fitted,
        [[2 / 3, 1 / 3][i] for i in ORDER],
    )


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series([-128, 127], dtype=pl.Int8),
        pl.Series([1, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([0.1, 0.2], dtype=pl.Float32),
        pl.Series([Decimal("1.5"), Decimal("2.5")]),
        pl.Series(["low", "high"], dtype=pl.Enum(["low", "mid", "high"])),
        pl.Series(["zebra", "apple"], dtype=pl.Categorical).reverse(),
        pl.Series([dt.date(2024, 1, 5), dt.date(2024, 3, 31)]),
        pl.Series([dt.datetime(2024, 1, 5), dt.datetime(2024, 7, 1)]).dt.replace_time_zone("CET"),
        pl.Series([dt.timedelta(1), dt.timedelta(2)]),
        pl.Series([dt.time(1), dt.time(2)]),
    ],
    ids=lambda keys: str(keys.dtype),
)
@pytest.mark.parametrize("lazy", [False, True])
def test_polars_keys_come_back_in_their_own_dtype(keys, lazy):
    data = pl.DataFrame({"y": [1, 0, 1, 0, 0, 1], "p": P, "key": keys[ORDER]})
    data = data.lazy() if lazy else data
    results = [data.logdx.metrics("y", "p", by="key"), data.logdx.patterns("y ~ C(key)")]
    results += [data.logdx.binned("y", "p", on="key")] * (not keys.dtype.is_numeric())
    for table in (result.lazy().collect() for result in results):
        assert table["key"].equals(keys, check_dtypes=True)
        assert list(table["observed"]) == [2, 1]


@pytest.mark.parametrize(
    "name", ["a.b", "x[0]", "^a$", "my age", "größe", "scale", "*", "class", "µ"]
)
def test_awkward_names(kind, name):
    data = simulate(90)
    renamed = data.rename(columns={"k": name})
    formula = "y ~ `{0}` + I(`{0}` ** 2):scale(x)"
    same_table(
        run(kind, renamed, "patterns", formula.format(name)).rename(columns={name: "k"}),
        run(kind, data, "patterns", formula.format("k")),
    )
    assert list(run(kind, renamed, "metrics", "y", "p", by=name)[name]) == [0, 1, 2, 3, 4]
    assert run(kind, renamed, "augment", f"y ~ `{name}`").shape == (90, 24)


def test_a_statistic_keeps_its_name(kind):
    data = simulate(90).rename(columns={"h": "n", "k": "leverage", "x": "n_"})
    table = run(kind, data, "patterns", "y ~ leverage + n_", by="n")
    assert list(table.columns[:5]) == ["n__", "pattern", "leverage_", "n_", "n"]
    assert list(run(kind, data, "binned", "y", "p", by="n", on="n").columns[:3]) == [
        "n_",
        "bin",
        "n__",
    ]


def test_labels_that_are_not_strings():
    data = simulate(60)
    numbered = data.set_axis(range(6), axis=1)
    same_table(
        numbered.logdx.binned(0, 1, by=5).rename(columns={5: "h"}),
        data.logdx.binned("y", "p", by="h"),
    )
    close(
        numbered.logdx.coefficients("`0` ~ `2`").estimate, data.logdx.coefficients("y ~ x").estimate
    )
    nested = data.set_axis(pd.MultiIndex.from_product([["a"], data.columns]), axis=1)
    assert len(nested.logdx.metrics(("a", "y"), ("a", "p"), by=("a", "h"))) == 2


def test_the_input_is_never_changed_and_results_are_the_user_s_own():
    data = simulate(50)
    before = data.copy()
    for table in (
        data.logdx.patterns("y ~ x"),
        data.logdx.augment("y ~ x"),
        data.logdx.roc("y", "p"),
    ):
        table.iloc[0, :] = table.iloc[1, :]
    pd.testing.assert_frame_equal(data, before)


def test_a_rare_level_in_a_large_text_column(kind):
    g = np.array(["b", "c"] * 150_000, object)
    g[12_345] = "a"
    frame = make(kind, {"y": np.arange(len(g)) % 3 == 0, "p": np.full(len(g), 0.3), "g": list(g)})
    assert list(read(frame.logdx.metrics("y", "p", by="g")).n) == [1, 150_000, 149_999]


@pytest.mark.parametrize("first", [10**17, 10**30, -(10**19)])
@pytest.mark.parametrize("dtype", [pl.Decimal(38, 0), pl.Decimal(38, 4), pl.Int128, int, Decimal])
def test_long_numbers_stay_apart(first, dtype):
    keys = [first, first + 1, None]
    data = {"y": [1, 0, 1, 0, 0, 1, 1, 0], "p": [0.5] * 8}
    order = [*ORDER, 2, 2]
    if dtype in (int, Decimal):
        column = pd.Series([keys[i] and dtype(keys[i]) for i in order], dtype=object)
        frames = [pd.DataFrame({**data, "key": column})]
    else:
        column = pl.Series(keys, dtype=pl.Int128).cast(dtype)[order]
        frames = [pl.DataFrame({**data, "key": column}), pl.LazyFrame({**data, "key": column})]
    for frame in frames:
        table = frame.logdx.metrics("y", "p", by="key")
        table = table.collect() if isinstance(table, pl.LazyFrame) else table
        assert table["key"].dtype == column.dtype
        assert (values(table["key"]), list(table["observed"])) == (keys, [2, 1, 1])
        fitted = frame.logdx.fit("y ~ 1", by="key").predict(frame.head(1))
        fitted = fitted.collect() if isinstance(fitted, pl.LazyFrame) else fitted
        close(fitted["dx_fitted"], [1 / 3])


@needs_arrow
def test_an_arrow_string_view_key():
    arrow, data = importlib.import_module("pyarrow"), simulate(90)
    viewed = data.assign(g=from_arrow(arrow.array(list(data.g), arrow.string_view())))
    same_table(viewed.logdx.metrics("y", "p", by="g"), data.logdx.metrics("y", "p", by="g"))
    same_table(viewed.logdx.patterns("y ~ g"), data.logdx.patterns("y ~ g"))
    same_table(viewed.logdx.scan("y ~ x"), data.logdx.scan("y ~ x"))
