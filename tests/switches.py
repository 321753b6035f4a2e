"""Make small data take the routes that are meant for large data."""

import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from dfdx import limits
from dfdx.counts import summary
from dfdx.frames import lazy_frame
from dfdx.kernels import arrays
from dfdx.verbs.scan import thinning


@contextmanager
def blocks_of(rows):
    """Set the block size wherever it was imported, or bound as a default."""
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("dfdx.") and "BLOCK" in vars(module):
                # Numbering looks for ties in a sample, which must itself fit in a block.
                least = 200 if name.endswith(".numbering") else 1
                stack.enter_context(patch.object(module, "BLOCK", max(rows, least)))
        for function in (arrays.blocks, arrays.lanes, arrays.map_blocks, arrays.sum_blocks):
            stack.enter_context(patch.object(function, "__defaults__", (rows,)))
        yield


@contextmanager
def summarised(batch=500, exact=50, cells=32, refines=True):
    """Stream a LazyFrame, and pool its scores into so many cells once they are past `exact`."""
    with (
        patch.multiple(lazy_frame, KEPT_VALUES=0, BATCH_ROWS=batch),
        patch.multiple(summary, EXACT_SCORES=exact, FIRST_CELLS=cells),
        patch.object(summary, "MOST_SPLITS", summary.MOST_SPLITS if refines else 0),
    ):
        yield


@contextmanager
def streamed_fits(values=400, batch=97):
    """A LazyFrame streams, and its fits hold only a sample once patterns have so many values."""
    with (
        patch.object(lazy_frame, "KEPT_VALUES", 10),
        patch.object(lazy_frame, "BATCH_ROWS", batch),
        patch.object(limits, "PATTERN_VALUES", values),
    ):
        yield


def thinned(rows):
    """Let `scan` hold only so many distinct rows of a stream."""
    return patch.multiple(thinning, MOST_ROWS=rows, FEWEST_ROWS=rows // 10)
