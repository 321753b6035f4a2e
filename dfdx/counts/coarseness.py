"""Which cells of scores are too coarse to stand for their subjects, and how finely to split them.

The AUC takes the subjects of a cell as tied, so it is the statistic that asks most of the cells.
"""

import numpy as np

from dfdx.counts.score_cells import ScoreCells
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups

AUC_ERROR = 5e-8  # that is estimated for a group; half of what is promised
SPARE_CELLS = 1 << 18  # shared by the cells that are singled out in one pass
_HEAVIEST = 1e-3  # share of a group's subjects in one cell
_PARTS = 1 << 14, 1 << 18  # the fewest and the most, of a group
_FEWEST_TURNS, _NEAR = 1_000, 32  # cells


def even_parts(chosen: Array) -> Array:
    return chosen * max(SPARE_CELLS // max(int(chosen.sum()), 1), 4)


def parts_needed(cells: ScoreCells, groups: Groups, is_first: bool) -> Array:
    """For each cell, the number of parts to split it into; under 2 to leave it."""
    is_wide, masses = cells.low < cells.high, np.array(cells.masses)
    totals = np.maximum(groups.sum(masses), 1e-300)
    share = masses.sum(axis=0) / groups.broadcast(totals.sum(axis=0)) * is_wide
    # Of all pairs of an event and a non-event, those in each cell. How far apart the two outcomes
    # lie there tells about how many more of its pairs are in order than a tie would have.
    pairs = (masses / groups.broadcast(totals)).prod(axis=0) * is_wide
    errors = pairs * np.subtract(*cells.positions()[0])
    is_coarse = abs(groups.sum(errors)) + 2 * np.sqrt(groups.dot(errors, errors)) > AUC_ERROR
    is_heavy = (pairs > AUC_ERROR) | (share > _HEAVIEST)
    is_coarse |= groups.sum(is_heavy) > 0
    if is_first:
        is_heavy |= _near_slight_overlap(masses > 0, groups) & is_wide

    # In k cells, ties move the AUC by about its standard error over k.
    events = groups.sum(cells.total("events"))
    drawn = np.maximum([events, groups.sum(cells.total("n")) - events], 1)
    wanted = (np.sqrt((1 / drawn).sum(axis=0) / 12) * 8 / AUC_ERROR).clip(*_PARTS)
    wanted *= is_coarse * (1 if is_first else 4)
    reach = np.sqrt(pairs)
    reach /= groups.broadcast(np.maximum(groups.sum(reach), 1e-300))
    parts = np.maximum(reach, share) * groups.broadcast(wanted)
    return np.maximum(np.ceil(parts - 1e-6).astype(np.int64), even_parts(is_heavy))


def _near_slight_overlap(has_outcome: Array, groups: Groups) -> Array:
    """Where the outcomes hardly overlap, the calibration line is steep and hangs on a few cells."""
    turns = has_outcome[0] & has_outcome[1]
    turns[1:] |= has_outcome[0, 1:] != has_outcome[0, :-1]
    turns &= groups.broadcast(groups.sum(turns) < _FEWEST_TURNS)
    return np.convolve(turns, np.ones(2 * _NEAR + 1, bool))[_NEAR:-_NEAR]
