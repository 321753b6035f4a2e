"""Whatever the frame, a verb gives a valid table or a DfdxError. Other warnings are errors here."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import settings

import dfdx
from tests.helpers import quietly, read

NAN, INF = float("nan"), float("inf")
DAYS = [dt.date(2024, 1, 1), dt.date(2024, 6, 1), dt.date(1999, 1, 1)]
TIMES = [dt.datetime(2024, 1, 1), dt.datetime(2024, 3, 31, 5, 30)]
# Values, the polars dtype, and pandas dtypes.
BINARY = [
    ([0, 1], pl.Int8, ["int8", "Int64", object]),
    ([0.0, 1.0, NAN], pl.Float32, ["float32", "Float64"]),
    ([True, False], pl.Boolean, [bool, "boolean", object]),
    (["yes", "No ", ""], pl.String, [str, "string", "category", object]),
]
CHANCES = [
    ([0.0, 1.0, 0.5, 0.2, 0.9, 1e-300, 1 - 1e-16, -0.0, NAN], pl.Float64, [float, "Float64"]),
    (["0.25", " 0.5", "1", " "], pl.String, [str, "category"]),
    ([Decimal("0.10"), Decimal("0.75")], pl.Decimal(5, 2), [object]),
]
COUNTS = [([0, 1, 2, 5], pl.UInt8, ["uint8", "Int16"]), ([1.0, 3.0, 1e9], pl.Float64, [float])]
ANYTHING = [
    *BINARY,
    *CHANCES,
    *COUNTS,
    ([-128, 0, 127], pl.Int8, ["int8"]),
    ([-(2**63) + 1, 0, 2**63 - 1], pl.Int64, ["int64", "Int64"]),
    ([0, 2**64 - 1], pl.UInt64, ["uint64"]),
    ([INF, -INF, 1.5, -2.0], pl.Float64, [float]),
    ([1e300, -1e300, 1e-300, 1e50, 1.0], pl.Float64, [float]),
    ([-3.5, -1.0, 0.25, 2.0, 7.0, 40.0], pl.Float64, [float, "float16"]),
    ([7], pl.Int64, [int]),
    ([None], pl.Null, [object]),
    (["a", "b", "A ", "</script>", "NA"], pl.Categorical, ["category", str]),
    (["b", "a"], pl.Enum(["c", "b", "a"]), [pd.CategoricalDtype(["c", "b", "a"], True)]),
    (DAYS, pl.Date, [object, "datetime64[s]", "period[M]"]),
    (TIMES, pl.Datetime("ns", "Europe/Paris"), ["datetime64[ns, Europe/Paris]", object]),
    ([dt.timedelta(1), dt.timedelta(0, 5)], pl.Duration, ["timedelta64[ns]", object]),
    ([dt.time(1), dt.time(2, 30)], pl.Time, [object]),
    ([b"a", b"\xff"], pl.Binary, [object]),
    ([[1], [1, 2]], pl.List(pl.Int64), [object]),
]
SCORES = ["binned", "gof", "metrics", "roc", "reliability", "scan"]
FITS = [*SCORES, "patterns", "coefficients", "augment", "dfbeta", "sensitivity", "check", "vif"]
FORMULAS = ["a", "a * b", "1", "0 + a", "0", "C(a) + b", "np.log(a)", "bs(a, df=4)", "poly(a, 2):b"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def any_frame(rng):
    kind, rows = pick(rng, ["pandas", "polars", "lazy"]), rng.integers(15)

    def column(likely):
        values, dtype, dtypes = pick(rng, likely if rng.random() < 0.93 else ANYTHING)
        values = [*values, None] if rng.random() < 0.2 else values
        drawn = [values[i] for i in rng.integers(len(values), size=rows)]
        if kind != "pandas":
            return pl.Series(drawn, dtype=dtype)
        try:
            return pd.Series(drawn, dtype=pick(rng, dtypes))
        except (TypeError, ValueError):  # a dtype that has no null
            return pd.Series(drawn, dtype=object)

    roles = {"y": BINARY, "p": CHANCES, "w": COUNTS, "a": ANYTHING, "b": ANYTHING, "g": ANYTHING}
    columns = {name: column(likely) for name, likely in roles.items()}
    if kind == "pandas":
        return pd.DataFrame(columns)
    return pl.LazyFrame(columns) if kind == "lazy" else pl.DataFrame(columns)


def any_call(rng, verb):
    shared = [{}, {}, {"by": "g"}, {"freq": "w"}, {"trials": "w"}, {"by": ["g", "a"]}]
    if verb in SCORES and rng.random() < 0.7:
        arguments = ["y", "p"]
        options = pick(rng, [*shared, {"sampling_weights": "w"}])
    else:
        arguments = [f"y ~ {pick(rng, FORMULAS)}" for _ in range(1 + (verb == "compare"))]
        options = pick(rng, [*shared, {"offset": "b"}, {"method": "firth"}])
    own = {
        "binned": [{}, {"on": "a"}, {"on": "b", "strategy": "uniform"}, {"bins": [0.2, 0.6]}],
        "scan": [{}, {"pairs": True}],
        "augment": [{}, {"unit": "row"}],
    }
    return arguments, options | pick(rng, own.get(verb, [{}]))


@pytest.mark.parametrize("verb", [*FITS, "compare", "predict"])
def test_a_table_or_a_clear_error(verb):
    """Plain seeds, since Hypothesis repeats itself too much for a share to mean anything."""
    answered = []
    for seed in range(settings.default.max_examples * (2 if verb in SCORES else 1)):
        rng = np.random.default_rng([seed, *verb.encode()])
        answered.append(is_answered(any_frame(rng), verb, *any_call(rng, verb)))
    assert 0.2 < np.mean(answered) < 1


def is_answered(frame, verb, arguments, options):
    try:
        with quietly():
            if verb == "predict":
                result = frame.logdx.fit(*arguments, **options).predict(frame)
            else:
                result = getattr(frame.logdx, verb)(*arguments, **options)
            assert type(result) is type(frame)
            table = read(result)
    except dfdx.DfdxError as error:
        message = str(error)
    else:
        message = None
        for name in ["p_value", "fitted", "dx_fitted", "leverage", "auc", "tpr", "calibrated"]:
            if name in table:
                assert table[name].dropna().between(0, 1).all(), name
        if "observed" in table:
            assert not (table.observed > table.n * (1 + 1e-12)).any()
        if verb == "binned":
            assert table.band_low.notna().all()
            assert list(table.outside) == list(table.p_value < 0.05)
    assert message is None or len(message) > 30
    return message is None


@pytest.mark.parametrize("verb", ["thresholds", "compare", "drift"])
def test_scores_of_any_kind_give_a_table_or_a_clear_error(verb):
    answered = []
    for seed in range(2 * settings.default.max_examples):
        rng = np.random.default_rng([seed, *verb.encode()])
        p, options = pick(rng, [("p", {}), ("p", {}), ("b", {"ranks_only": True})])
        options |= pick(rng, [{}, {"by": "g"}, {"trials": "w"}, {"sampling_weights": "w"}])
        options |= pick(rng, [{}, {}, {"cluster": "a"}])
        options |= {"over": pick(rng, "ag"), "columns": ["a", "b"]} if verb == "drift" else {}
        arguments = ["y", [p, "y"] if verb == "compare" else p]
        answered.append(is_answered(any_frame(rng), verb, arguments, options))
    assert 0.2 < np.mean(answered) < 1
