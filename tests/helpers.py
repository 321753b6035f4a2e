"""Run one test body on every kind of frame."""

import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl

import dfdx

KINDS = ["pandas", "polars", "lazy"]


def make(kind, data):
    """A frame from a mapping of columns or a pandas frame, without pyarrow."""
    if kind == "pandas":
        return pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        data = {
            name: column.to_numpy()
            if column.dtype.kind in "biufM"
            else [None if pd.isna(value) else value for value in column]
            for name, column in data.items()
        }
    frame = pl.DataFrame(data)
    return frame.lazy() if kind == "lazy" else frame


def read(result):
    """Any result as pandas, with NaN for a null number. A lazy one must keep its schema."""
    if isinstance(result, pl.LazyFrame):
        promised = result.collect_schema()
        result = result.collect()
        assert result.schema == promised
    if isinstance(result, pl.DataFrame):
        return pd.DataFrame(
            {
                s.name: s.to_numpy() if s.dtype.is_numeric() or not s.null_count() else s.to_list()
                for s in result
            }
        )
    return result


def run(kind, data, verb, *args, **options):
    frame = make(kind, data)
    result = getattr(frame.logdx, verb)(*args, **options)
    assert type(result) is type(frame)
    return read(result)


def close(actual, expected, tolerance=1e-8):
    """Absolute below 1 and relative above, with nulls and infinities in the same places."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def close_p(actual, expected, tolerance=1e-8):
    """For p-values, which are compared as logarithms, so that 1e-20 is not 1e-10."""
    logs = (np.log(np.maximum(np.asarray(p, float), 1e-300)) for p in (actual, expected))
    close(*logs, tolerance)


def same_table(actual, expected, tolerance=1e-8):
    assert list(actual.columns) == list(expected.columns)
    assert len(actual) == len(expected)
    for name in actual.columns:
        left, right = actual[name], expected[name]
        if left.dtype.kind in "iuf" and right.dtype.kind in "iuf":
            np.testing.assert_allclose(left, right, tolerance, tolerance, err_msg=str(name))
            if str(name).endswith(("p_value", "p_adjusted")):
                close_p(left, right, tolerance)
        else:
            assert values(left) == values(right), name


def values(column):
    return [None if pd.isna(value) else value for value in column]


@contextmanager
def quietly():
    """Ignore dfdx's own warnings. Any other is still an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dfdx.DfdxWarning)
        yield


def expit(eta):
    return 1 / (1 + np.exp(-eta))


def simulate(rows, seed=0, intercept=-0.5):
    """Simulated rows under which `y ~ x + k + g` and `p` are right."""
    rng = np.random.default_rng(seed)
    x, k = rng.normal(size=rows), rng.integers(0, 5, rows)
    g = rng.choice(["a", "b", "c"], rows)
    p = expit(intercept + 0.8 * x + 0.2 * (k - 2) + 0.5 * (g == "b"))
    y = (rng.random(rows) < p).astype(int)
    return pd.DataFrame({"y": y, "p": p, "x": x, "k": k, "g": g, "h": rng.choice(["u", "v"], rows)})


# One call of each verb and of each way to bin, on the columns of `simulate`.
CALLS = [
    ("binned", ["y", "p"], {"by": "h"}),
    ("binned", ["y", ["p"]], {"on": "g", "sampling_weights": "k"}),
    ("binned", ["y ~ k + g"], {"on": "x", "strategy": "uniform", "bins": 5}),
    ("patterns", ["y ~ center(k) + g"], {"by": "h"}),
    ("coefficients", ["y ~ x + g"], {"freq": "k"}),
    ("augment", ["y ~ x + g"], {}),
    ("augment", ["y ~ k"], {"unit": "row", "by": "h"}),
    ("check", ["y ~ x + I(2 * x)"], {"by": "g"}),
    ("compare", ["y ~ k", "y ~ k + g"], {}),
    ("dfbeta", ["y ~ k + g"], {}),
    ("anova", ["y ~ rcs(x, 3) * g + k"], {"by": "h"}),
    ("effects", ["y ~ x * g + k"], {"by": "h", "risks": True}),
    ("gof", ["y ~ k + g"], {}),
    ("metrics", ["y", "p"], {"by": "g"}),
    ("reliability", ["y", "p"], {}),
    ("reliability", ["y", "p"], {"smooth": True, "cluster": ["g", "k"]}),
    ("roc", ["y ~ k"], {}),
    ("scan", ["y ~ k"], {"by": "h"}),
    ("scan", ["y", "p"], {}),
    ("sensitivity", ["y ~ k + g"], {"patterns": [0, 3]}),
    ("coefficients", ["y ~ x + k"], {"cluster": ["g", "h", "k"], "sampling_weights": "p"}),
    ("binned", ["y", "p"], {"cluster": ["g", "k"], "by": "h", "on": "x", "bins": 4}),
    ("metrics", ["y", "p"], {"cluster": ["g", "k"], "sampling_weights": "k"}),
    ("gof", ["y ~ x"], {"cluster": ["g", "k"]}),
    ("thresholds", ["y", "p"], {"by": "h", "costs": {"fp": 1, "fn": 4}}),
    ("thresholds", ["y ~ k"], {"cluster": ["g", "k"], "at": [0.3, 0.4]}),
    ("compare", ["y", ["p", "x"]], {"ranks_only": True, "cluster": ["g", "k"]}),
    ("drift", ["y", "p"], {"over": "k", "columns": ["x", "g"], "by": "h"}),
    ("drift", ["y", "p"], {"over": "h", "baseline": "v", "cluster": ["g", "k"]}),
    ("validate", ["y ~ x + k"], {"resamples": 8, "by": "h"}),
    ("validate", ["y ~ x"], {"resamples": 8, "folds": 3, "cluster": ["g", "k"]}),
    ("augment", ["y ~ x"], {"folds": 4}),
    ("vif", ["y ~ k + g"], {}),
]
