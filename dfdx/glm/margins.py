"""Mean predictions, with some columns of the design set to the same values for every subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfdx.glm.design import Design
from dfdx.glm.predictor import LinearPredictor
from dfdx.kernels.arrays import Array, blocks, sum_blocks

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
        bases = block.times(others)
        bases -= (rest @ others)[:, None]
        if offset is not None:
            bases += offset[at]
        found, size = [], np.ascontiguousarray(n[at], float)
        for held, base, shift in zip(helds, bases, shifts, strict=True):
            totals = np.empty((len(shift), 2 + design.width))
            for some in blocks(len(shift), _SETTINGS_AT_ONCE):
                # Written in place, since this loop is most of the time of a large table.
                p = -shift[some, None] - base
                if held.limits is not None:
                    p -= held.limits[0][some].take(held.limits[1][at], axis=1)
                np.exp(p, out=p)
                p += 1
                np.divide(1, p, out=p)
                slope = p * size
                totals[some, 0] = slope.sum(axis=1)
                slope *= np.subtract(1, p, out=p)
                totals[some, 1], totals[some, 2:] = slope.sum(axis=1), block.totals(slope).T
            totals[:, 2:] -= totals[:, 1:2] * rest
            found.append(totals)
        return found

    sums = [each / n.sum() for each in sum_blocks(work, design.height, design.block_rows)]
    return [
        (totals[:, 0], np.where(held.columns, totals[:, 1:2] * rows, totals[:, 2:]))
        for totals, held, rows in zip(sums, helds, settings, strict=True)
    ]
