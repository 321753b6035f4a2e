from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dfdx.kernels import column


@given(st.lists(st.integers(0, 4), max_size=30), st.integers(1, 12))
def test_a_glance_misses_no_level(codes, glance):
    codes = np.array(codes, int)
    found = column.coded_column("", "text", codes, list("abcd"), column.any_or_none(codes == 4))
    with patch.object(column, "_GLANCE", glance):
        assert found.used_codes().tolist() == sorted(set(codes) - {4})
