"""Totals at each value of an integer index: the inner loop of all counting."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import scipy

from dfdx.kernels.arrays import BLOCK, Array, add_up, in_threads, lanes, run_starts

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
    terms = block(slice(0, 0))[1]
    # Rows of one subject give both subjects and events from a single count, by outcome.
    paired = len(terms) > 1 and terms[0] is None and terms[1] is not None and terms[1].dtype == bool

    def work(lane: list[slice]) -> list[Array]:
        totals = [np.zeros(2 * size)] * paired + [np.zeros(size) for _ in terms[2 * paired :]]
        for at in lane:
            index, parts = block(at)
            index = index.astype(np.int32 if size < 2**30 else np.intp, copy=False)
            if np.count_nonzero(np.diff(index[:1000])) < 30:
                # Sorted rows: adding to one total again and again is slow, so runs go first.
                starts = run_starts(index)
                runs = [_run_totals(part, starts, len(index)) for part in parts]
                index, parts = index[starts], runs
                if paired:
                    _add(totals[0], index * 2, runs[0] - runs[1])
                    _add(totals[0], index * 2 + 1, runs[1])
            elif paired:
                by_outcome = index * 2
                by_outcome += parts[1]
                _add(totals[0], by_outcome, None)
            for total, part in zip(totals[paired:], parts[2 * paired :], strict=True):
                _add(total, index, part)
        return totals

    totals = add_up(in_threads(work, lanes(rows, min(max(size, BLOCK), 4 * BLOCK))))
    if paired:
        totals[:1] = totals[0][::2] + totals[0][1::2], totals[0][1::2].copy()
    return totals


def _run_totals(term: Array | None, starts: Array, rows: int) -> Array:
    if term is None:
        return np.diff(starts, append=rows)
    if term.dtype == bool:
        return np.add.reduceat(term.view(np.int8), starts, dtype=np.int32)
    return np.add.reduceat(term, starts, dtype=float)


def _add(total: Array, index: Array, term: Array | None) -> None:
    if len(total) > 4 * len(index):
        np.add.at(total, index, 1.0 if term is None else term.astype(float, copy=False))
        return
    # A sparse row adds up its repeated entries too, and lets other threads run meanwhile.
    values = _ones(len(index)) if term is None else term.astype(float, copy=False)
    ends = np.array([0, len(index)], np.int32)
    total += scipy.sparse.csr_array((values, index, ends), shape=(1, len(total))).toarray()[0]


@lru_cache(maxsize=2)
def _ones(rows: int) -> Array:
    return np.ones(rows)
