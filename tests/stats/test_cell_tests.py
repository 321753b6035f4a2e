import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dfdx.stats.cell_tests import log_chi_square_tail
from tests.helpers import close


@pytest.mark.parametrize("events", [5, 8, 12])
def test_a_rare_level_s_p_value_is_near_the_exact_one(events):
    """With 2 events expected, the chi-square tail of the score is far too small."""
    data = pd.DataFrame({"site": ["a", "b"], "y": [1000, events], "n": [100_000, 200]})
    row = data.logdx.scan("y ~ 1", trials="n").iloc[0]
    law = stats.hypergeom(data.n.sum(), data.y.sum(), 200)
    assert law.sf(events) < row.p_value < 2 * law.sf(events - 1)


@pytest.mark.parametrize("statistic", [1, 1300, 1500, 1e6])
def test_the_tail_goes_on_past_underflow(statistic):
    close(log_chi_square_tail(statistic, 1), np.log(2) + stats.norm.logsf(statistic**0.5), 1e-8)
    close(log_chi_square_tail(statistic, 2), -statistic / 2)
