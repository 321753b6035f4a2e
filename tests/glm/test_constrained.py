from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.glm import constrained
from tests.helpers import simulate


@settings(max_examples=settings.default.max_examples // 3)
@given(st.integers(0, 999), st.sampled_from([1, 30, 3000]), st.booleans())
def test_rehearsed_searches_find_the_same_firth_limits(seed, copies, separates):
    data = simulate(150, seed=seed).assign(copies=copies)
    data["rare"] = (data.index < 8) & ((data.y == 0) | (not separates))

    def table():
        return data.logdx.coefficients("y ~ x + g + rare", method="firth", freq="copies")

    expected = table()
    with patch.object(constrained, "_MANY_PATTERNS", 0):
        found = table()
    for limit in ("conf_low", "conf_high"):
        np.testing.assert_allclose(
            ((found[limit] - expected[limit]) / found.se).dropna(), 0, atol=1e-6
        )
    np.testing.assert_allclose(found.p_value, expected.p_value, rtol=1e-6, atol=1e-300)
