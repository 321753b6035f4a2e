"""Totals at each value of an integer index: the inner loop of all counting."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from dfdx.kernels.arrays import BLOCK, Array, in_threads, lanes, run_starts
from dfdx.kernels.scratch import Scratch

_COPIES, _FEW_TOTALS = 4, 4096
Terms = Sequence[Array | None]  # None stands for a one in every row


def sum_by(index: Array, size: int, terms: Terms) -> list[Array]:
    """For each term, its total at each of `size` indices."""
    if len(index) <= BLOCK:
        return [np.bincount(index, term, size).astype(float, copy=False) for term in terms]
    return sum_blocks_by(
        lambda at: (index[at], [t if t is None else t[at] for t in terms]), len(index), size
    )


def sum_blocks_by(
    block: Callable[[slice], tuple[Array, Terms]], rows: int, size: int
) -> list[Array]:
    """The same, where the index and the terms are made a block of rows at a time."""
    terms, scratch = block(slice(0, 0))[1], Scratch()
    # Rows of one subject give both subjects and events from a single count, by outcome.
    paired = len(terms) > 1 and terms[0] is None and terms[1] is not None and terms[1].dtype == bool
    # Adding to one total again and again is slow, so rows take turns among copies of a few totals.
    copies = _COPIES if size <= _FEW_TOTALS else 1
    step = min(max(size, BLOCK // 2), 4 * BLOCK)
    turns = np.tile(
        np.arange(copies, dtype=np.int32) * size, -(-step // copies) if copies > 1 else 0
    )
    size *= copies
    count, position = (np.int32 if most < 2**30 else np.int64 for most in (rows, size))

    def work(lane: list[slice]) -> list[Array]:
        totals = [_Total(2 * size, count, scratch)] if paired else []
        totals += [
            _Total(size, count if t is None else float, scratch) for t in terms[2 * paired :]
        ]
        for at in lane:
            index, parts = block(at)
            if np.count_nonzero(index[:-1][:1000] != index[1:1001]) < 30:
                starts = run_starts(index)  # of sorted rows, whose runs are added up first
                runs = [_run_totals(part, starts, len(index)) for part in parts]
                index, parts = index[starts].astype(position), runs
                if paired:
                    totals[0].add(index * 2, runs[0] - runs[1])
                    totals[0].add(index * 2 + 1, runs[1])
            else:
                index = scratch.cast("index", index, position)
                if copies > 1:
                    index = np.add(
                        index, turns[: len(index)], out=scratch("index", len(index), position)
                    )
                if paired:
                    by_outcome = np.add(index, index, out=scratch("paired", len(index), position))
                    by_outcome += parts[1]
                    totals[0].add(by_outcome, None)
            for total, part in zip(totals[paired:], parts[2 * paired :], strict=True):
                total.add(index, part)
        return [total.values for total in totals]

    totals, *others = in_threads(work, lanes(rows, step))
    for other in others:
        for total, part in zip(totals, other, strict=True):
            total += part
    if paired:
        totals[:1] = totals[0][::2] + totals[0][1::2], totals[0][1::2]
    if copies > 1:
        totals = [total.reshape(copies, -1).sum(axis=0) for total in totals]
    return [total.astype(float, copy=False) for total in totals]


def _run_totals(term: Array | None, starts: Array, rows: int) -> Array:
    if term is None:
        return np.diff(starts, append=rows)
    if term.dtype == bool:
        return np.add.reduceat(term.view(np.int8), starts, dtype=np.int32)
    return np.add.reduceat(term, starts, dtype=float)


class _Total:
    """Of one term, in one thread."""

    def __init__(self, size: int, dtype: type, scratch: Scratch) -> None:
        self.values: Array = np.zeros(size, dtype)
        self._scratch = scratch
        self._row = scipy.sparse.csr_array((1, size), dtype=dtype)
        self._ones: Array = np.ones(0, dtype)

    def add(self, index: Array, term: Array | None) -> None:
        total, row = self.values, self._row
        if term is None and len(self._ones) < len(index):
            self._ones = np.ones(len(index), total.dtype)
        term = self._ones[: len(index)] if term is None else term
        term = self._scratch.cast("term", term, total.dtype)
        if len(total) > 4 * len(index):
            np.add.at(total, index, term)
            return
        # A sparse row adds up its repeated entries too, and lets other threads run meanwhile.
        row.data, row.indices, row.indptr = term, index, np.array([0, len(index)], index.dtype)
        total += row.toarray(out=self._scratch("sum", len(total), total.dtype)[None])[0]
