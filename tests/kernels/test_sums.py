import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.kernels.sums import sum_by
from tests.helpers import close
from tests.switches import blocks_of


def test_counts_and_totals():
    found = sum_by(np.array([2, 0, 2]), 4, [None, np.array([1.5, 2, 3])])
    close(found, [[1, 0, 2, 0], [2, 0, 4.5, 0]])


@settings(max_examples=2 * settings.default.max_examples)
@given(st.sampled_from([1, 5, 200, 5000]), st.booleans(), st.booleans(), st.integers(40, 300))
def test_blocks_runs_and_paired_counts_give_the_same_totals(size, in_order, paired, block):
    rng = np.random.default_rng(block)
    index = rng.integers(size, size=700).astype(np.min_scalar_type(size))
    index = np.sort(index) if in_order else index
    terms = [None, rng.random(700) < 0.9, rng.normal(size=700), np.full(700, 100, np.int8)]
    terms = terms if paired else terms[::-1]
    rows = pd.DataFrame({i: np.ones(700) if t is None else 1.0 * t for i, t in enumerate(terms)})
    expected = rows.groupby(index).sum().reindex(range(size), fill_value=0).T
    close(sum_by(index, size, terms), expected)
    with blocks_of(block):
        close(sum_by(index, size, terms), expected)
