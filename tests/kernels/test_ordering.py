from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.kernels import ordering

VALUES = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.normal(size=n).astype(np.float32).round(1),
    lambda rng, n: rng.choice([-np.inf, -1, -0.0, 0, 5e-324, 1e308, np.inf], n),
    # Neighbours that differ only in the bits that are dropped.
    lambda rng, n: rng.choice([-1e300, -0.3, 0.3, 7], n) * (1 + 2e-16 * rng.integers(50, size=n)),
    lambda rng, n: rng.choice([-(2**63), 0, 2**63 - 50], n) + rng.integers(50, size=n),
    lambda rng, n: rng.integers(-100, 100, n).astype(np.int8),
    lambda rng, n: rng.integers(2**64, size=n, dtype=np.uint64),
    lambda rng, n: rng.choice([np.nan, 1, 2], n),
]


@settings(max_examples=4 * settings.default.max_examples)
@given(
    st.sampled_from(VALUES),
    st.sampled_from([1, 2, 128, 255, 700]),
    st.sampled_from([None, 1, 3, 2**20, 2**60]),
    st.integers(0, 99),
)
def test_packed_keys_give_the_order_of_a_full_sort(draw, rows, groups, seed):
    rng = np.random.default_rng(seed)
    value, group = draw(rng, rows), rng.choice(rng.integers(groups or 1, size=4), rows)
    with patch.multiple(ordering, _FEW=0, _BLOCK=50):
        order = ordering.sorting(group if groups else None, value)
    expected = np.lexsort([value, group])
    assert sorted(order) == list(range(rows))
    np.testing.assert_array_equal(group[order], group[expected])
    np.testing.assert_array_equal(value[order], value[expected])
