import numpy as np
import pytest

from dfdx.kernels.grid import fit_grid
from tests.verbs.test_binned import SHAPES


@pytest.mark.parametrize("shape", SHAPES)
@np.errstate(all="ignore")
def test_cells_keep_the_order_of_any_values_and_are_not_crowded(shape):
    rng = np.random.default_rng(0)
    grid, values = fit_grid(SHAPES[shape](rng, 5000), 256), np.sort(SHAPES[shape](rng, 5000))
    wider = np.sort(np.append(values, [-1e300, -1, -0.0, 0, 1e-310, 1, 2, 1e300]))
    cells, own = grid.locate(wider), grid.locate(values)
    assert (np.diff(cells) >= 0).all()
    assert 0 <= cells[0] <= cells[-1] < grid.cells
    sole = grid.sole_values()[own]
    assert (np.isnan(sole) | (sole == values)).all()
    assert np.bincount(own[np.isnan(sole)], minlength=1).max() < len(values) / 5
