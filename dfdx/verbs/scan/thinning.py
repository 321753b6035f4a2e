"""One pass for the distinct rows of a stream or, where they are too many, for a share of them.

A row's hash decides, so the share does not depend on order. The outcome is no part of the hash, and
equal rows stay together, so each test that holds for all the rows holds for these.
"""

from collections.abc import Sequence

import numpy as np

from dfdx.counts.summary import Summary
from dfdx.counts.tally import Tally, merge_tallies, subject_sums, tally_rows
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.reading.checksum import row_hashes
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows

MOST_ROWS, MOST_VALUES = 1 << 20, 24_000_000
FEWEST_ROWS = 10_000  # that a group may keep
_DEPTHS = 33  # a hash of 32 bits begins with 0 to 32 zeros


def thinned_rows(
    reader: Reader, names: Sequence[Label], outline: Summary
) -> tuple[Tally, Array, Array]:
    """The rows, the group of each, and whether each group has lost any."""
    keys, by = outline.group_keys, outline.by
    room, subjects = min(MOST_ROWS, MOST_VALUES // len(names)), outline.grouped.subjects
    most = np.maximum(room * subjects / subjects.sum(), FEWEST_ROWS)[:, None]
    # The depth that some rows need, all need. To remember it saves work, and changes no result.
    known = np.zeros(len(keys), np.int64)

    def group_of(tally: Tally) -> Array:
        if not by:
            return np.zeros(len(tally), int)
        return keys.match(tally.keys.take(by, np.arange(len(tally))))

    def thinned(tally: Tally, least: Array, is_last: bool = False) -> tuple[Tally, Array]:
        if len(tally) <= most.sum() and not is_last:
            return tally, least
        tally = merge_tallies([tally])
        group, depth = group_of(tally), (tally.sums["depth"] / tally.sums["copies"]).astype(int)
        counts = np.bincount(group * _DEPTHS + depth, minlength=len(most) * _DEPTHS)
        as_deep = counts.reshape(-1, _DEPTHS)[:, ::-1].cumsum(axis=1)
        least = np.maximum(least, (as_deep > most).sum(axis=1))
        np.maximum(known, least, out=known)
        return tally.at(np.flatnonzero(depth >= least[group])), least

    def kernel(rows: Rows) -> tuple[Tally, Array]:
        depth = 32 - np.frexp(row_hashes([rows.columns[name] for name in names], len(rows)))[1]
        if (least := known.copy()).any():
            kept = np.flatnonzero(depth >= (least[keys.locate(rows)] if by else least))
            rows, depth = rows.where(kept), depth[kept]
        sums = {**subject_sums(rows, grouped=False), "depth": depth, "copies": None}
        return thinned(tally_rows(rows, names, sums, distinct=False), least)

    def merge(parts: list[tuple[Tally, Array]]) -> tuple[Tally, Array]:
        tallies, least = zip(*parts, strict=True)
        return thinned(merge_tallies(list(tallies), distinct=False), np.max(least, axis=0))

    tally, least = thinned(*reader.fold(kernel, merge), is_last=True)
    del tally.sums["depth"], tally.sums["copies"]
    return tally, group_of(tally), least > 0
