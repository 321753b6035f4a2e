"""Predictions on both sides of the heights at which a design turns sparse, or into blocks."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.helpers import close, expit


@pytest.mark.parametrize("rows", [1_900, 2_100])
def test_a_dominant_level_predicts_alike_at_any_height(rows):
    rng = np.random.default_rng(0)
    country = np.append(np.full(rows - 150, 25), np.arange(150) % 25)
    x = rng.normal(size=rows)
    y = rng.random(rows) < expit(0.5 * x - 1.5 * (country == 25))
    y[-50:] = np.arange(50) < 25  # every country has both outcomes
    data = pd.DataFrame({"y": y * 1, "x": x, "country": [f"c{c:02}" for c in country]})
    expected = smf.logit("y ~ x + country", data).fit(tol=1e-12, disp=0).predict()
    model = data.logdx.fit("y ~ x + country")
    for height in 50, rows, 2 * rows, 70_000:
        at = -np.arange(height) % rows
        close(model.predict(data.take(at)).dx_fitted, expected[at])
