"""Mean predictions, with some columns of the design set to the same values for every subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfdx.glm.design import Design
from dfdx.glm.predictor import LinearPredictor
from dfdx.kernels.arrays import Array, blocks, sum_blocks
from dfdx.kernels.logit import expit

_SETTINGS_AT_ONCE = 16


class Held(NamedTuple):
    columns: Array  # which are held: a flag for each
    settings: Array  # a row of the design for each, of which only the held columns count
    offsets: Array  # added to the log-odds, for each
    # If the fit is separated or aliased: 0, ±inf or NaN to add, for each setting and kind of
    # pattern; and the kind of each pattern.
    limits: tuple[Array, Array] | None = None


def mean_predictions(
    design: Design,
    offset: Array | None,
    n: Array,
    predictor: LinearPredictor,
    helds: Sequence[Held],
) -> list[tuple[Array, Array]]:
    """For each setting the mean probability, and its gradient along the centred columns.

    One pass serves them all, since a setting only shifts what the other columns give.
    """
    centre, slopes = predictor.centre, predictor.slopes
    others = np.array([np.where(held.columns, 0, slopes) for held in helds]).T
    settings = [np.where(held.columns, held.settings - centre, 0) for held in helds]
    shifts = [rows @ slopes + held.offsets for rows, held in zip(settings, helds, strict=True)]

    def work(at: slice) -> list[Array]:
        block, rest = design.centred(at, centre)
        bases = block.times(others) - (rest @ others)[:, None]
        bases = bases if offset is None else bases + offset[at]
        found, size = [], np.ascontiguousarray(n[at], float)
        for held, base, shift in zip(helds, bases, shifts, strict=True):
            totals = np.empty((len(shift), 2 + design.width))
            for some in blocks(len(shift), _SETTINGS_AT_ONCE):
                eta = base + shift[some, None]
                if held.limits is not None:
                    eta += held.limits[0][some].take(held.limits[1][at], axis=1)
                p = expit(eta)
                slope = p * (1 - p) * size
                totals[some, 0], totals[some, 1] = p @ size, slope.sum(axis=1)
                totals[some, 2:] = block.totals(slope).T - totals[some, 1:2] * rest
            found.append(totals)
        return found

    sums = [each / n.sum() for each in sum_blocks(work, design.height, design.block_rows // 2)]
    return [
        (totals[:, 0], np.where(held.columns, totals[:, 1:2] * rows, totals[:, 2:]))
        for totals, held, rows in zip(sums, helds, settings, strict=True)
    ]
