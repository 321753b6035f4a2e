import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.kernels import numbering
from dfdx.kernels.column import Column
from dfdx.kernels.numbering import has_many_ties, members, number_rows
from tests.switches import blocks_of

VALUES = {
    "distinct": lambda rng, n: rng.normal(size=n),
    "mostly distinct": lambda rng, n: rng.integers(0, 2 * n, n) / 7,
    "rounded": lambda rng, n: rng.normal(size=n).round(0).astype(np.float32),
    "nearly tied": lambda rng, n: rng.choice([0.0, 1, 1 + 1e-12], n, p=[0.5, 0.49, 0.01]),
    "rare extremes": lambda rng, n: rng.choice([0, 1, 9, np.inf], n, p=[0.5, 0.48, 0.01, 0.01]),
    "bytes": lambda rng, n: rng.integers(-128, 128, n).astype(np.int8),
    "gappy": lambda rng, n: rng.geometric(0.5, n) * 3,
    "long": lambda rng, n: rng.choice([-(2**63), 2**62, 2**62 + 1], n),
    "unsigned": lambda rng, n: np.uint64(2**64 - 1) - rng.integers(0, 3, n).astype(np.uint64),
    "constant": lambda rng, n: np.ones(n),
}


def test_numbers_rise_with_the_rows_and_missing_comes_last():
    first = Column("a", "number", np.array([2.5, 0, -1, 2.5, 2.5]), np.arange(5) == 1)
    second = Column("b", "text", np.array([1, 0, 1, 0, 1]), None, ["u", "v"])
    codes, examples = number_rows([first, second], 5)
    assert list(codes) == [2, 3, 0, 1, 2]
    assert list(codes[examples]) == [0, 1, 2, 3]
    assert [list(rows) for rows in members(codes)] == [[2], [3], [0, 4], [1]]


@settings(max_examples=4 * settings.default.max_examples)
@given(
    st.lists(st.tuples(st.sampled_from(list(VALUES)), st.booleans()), min_size=1, max_size=5),
    st.sampled_from([1, 7, 300, 900]),
    st.integers(0, 99),
)
def test_every_route_numbers_as_pandas_does(shapes, rows, seed):
    rng, columns = np.random.default_rng(seed), []
    for shape, has_gaps in shapes:
        missing = rng.random(rows) < 0.2 if has_gaps else None
        columns.append(Column("", "number", VALUES[shape](rng, rows), missing))
    ranks = [pd.factorize(c.values, sort=True)[0] for c in columns]
    ranks = [
        r if c.missing is None else np.where(c.missing, rows, r)
        for r, c in zip(ranks, columns, strict=True)
    ]
    expected = np.unique(np.column_stack(ranks), axis=0, return_inverse=True)[1].ravel()
    found = [number_rows(columns, rows)]
    with blocks_of(200), pytest.MonkeyPatch.context() as patch:
        patch.setattr(numbering, "_STEPS", 32)
        found.append(number_rows(columns, rows))
    for codes, examples in found:
        assert list(codes) == list(expected)
        assert list(codes[examples]) == list(range(expected.max() + 1))


@pytest.mark.parametrize(("distinct", "expected"), [(5, True), (2_000, True), (50_000, False)])
def test_ties_are_many_if_merging_shrinks_tenfold(distinct, expected):
    assert has_many_ties([Column("", "number", np.arange(10**5) % distinct)], 10**5) == expected
