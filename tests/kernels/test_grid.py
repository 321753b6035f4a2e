import numpy as np
import pytest

from dfdx.kernels.grid import fit_grid
from tests.verbs.test_binned import SHAPES as USUAL

SHAPES = USUAL | {
    "clusters in clusters": lambda rng, n: (
        rng.integers(2, size=(n, 3)) @ [0.5, 1e-5, 1e-10] + 1e-13 * rng.random(n)
    ),
    "too many scales": lambda rng, n: (
        rng.choice([-1, 1], n) * 10.0 ** (20 * rng.integers(-9, 9, n)) * (1 + 1e-9 * rng.random(n))
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@np.errstate(all="ignore")
def test_cells_keep_the_order_of_any_values_and_are_not_crowded(shape):
    rng = np.random.default_rng(0)
    grid, values = fit_grid(SHAPES[shape](rng, 5000), 256), np.sort(SHAPES[shape](rng, 5000))
    wider = np.sort(np.append(values, [-1e300, -1, -0.0, 0, 1e-310, 1, 2, 1e300]))
    cells, own = grid.locate(wider), grid.locate(values)
    assert (np.diff(cells) >= 0).all()
    assert 0 <= cells[0] <= cells[-1] < grid.cells
    sole = grid.sole_values(own)
    assert (np.isnan(sole) | (sole == values)).all()
    assert np.bincount(own[np.isnan(sole)], minlength=1).max() < len(values) / 5


@np.errstate(all="ignore")
def test_ties_alone_do_not_make_a_grid_crowded():
    assert fit_grid(np.random.default_rng(0).random(16_000).round(4), 500_000).warp is np.asarray
