"""One pass for the distinct rows of a stream or, where they are too many, for a share of them.

A row's hash decides, so the share does not depend on order. The outcome is no part of the hash, and
equal rows stay together, so each test that holds for all the rows holds for these.
"""

from collections.abc import Sequence

import numpy as np

from dfdx.counts.summary import Summary
from dfdx.counts.tally import Tally, merge_tallies, subject_sums, tally_rows
from dfdx.kernels.arrays import Array, run_starts
from dfdx.kernels.column import Label
from dfdx.reading.checksum import row_hashes
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows

MOST_ROWS, MOST_VALUES = 1 << 20, 24_000_000
FEWEST_ROWS = 10_000  # that a group may keep
_DEPTHS = 33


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
            return np.zeros(len(tally), np.int64)
        return keys.match(tally.keys.take(by, np.arange(len(tally))))

    def merge(parts: list[tuple[Tally, Array]]) -> tuple[Tally, Array]:
        """Each group keeps the rows whose hashes are of its `least` depth or more."""
        tallies, needed = zip(*parts, strict=True)
        hashes = [np.rint(t.sums["hash"] / t.sums["copies"]).astype(np.int64) for t in tallies]
        marks = [group_of(t) << 32 | own for t, own in zip(tallies, hashes, strict=True)]
        every = np.sort(np.concatenate(marks))
        every = every[run_starts(every)]
        counts = np.bincount((every >> 32) * _DEPTHS + _depth(every), minlength=len(most) * _DEPTHS)
        as_deep = counts.reshape(-1, _DEPTHS)[:, ::-1].cumsum(axis=1)
        least = np.max([*needed, (as_deep > most).sum(axis=1)], axis=0)
        np.maximum(known, least, out=known)
        kept = [np.flatnonzero(_depth(own) >= least[own >> 32]) for own in marks]
        left = [t if len(at) == len(t) else t.at(at) for t, at in zip(tallies, kept, strict=True)]
        has_repeats = sum(map(len, left)) > 1.2 * len(every)
        return merge_tallies(left) if has_repeats else Tally.joined(left), least

    def kernel(rows: Rows) -> tuple[Tally, Array]:
        hashes = row_hashes([rows.columns[name] for name in names], len(rows))
        if (least := known.copy()).any():
            kept = np.flatnonzero(_depth(hashes) >= (least[keys.locate(rows)] if by else least))
            rows, hashes = rows.where(kept), hashes[kept]
        sums = {**subject_sums(rows, grouped=False), "hash": hashes.astype(float), "copies": None}
        return merge([(tally_rows(rows, names, sums, distinct=False), least)])

    # A stream's batches are large, so to merge each at once costs little and holds least.
    tally, least = reader.fold(kernel, merge, grows=reader.source.distributed)
    del tally.sums["hash"], tally.sums["copies"]
    tally = merge_tallies([tally])
    return tally, group_of(tally), least > 0


def _depth(marks: Array) -> Array:
    """How many zeros begin the last 32 bits."""
    return 32 - np.frexp(marks & 0xFFFFFFFF)[1]
