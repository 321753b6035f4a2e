"""Array types, and loops over cache-sized blocks on several threads."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl
import scipy
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
T = TypeVar("T")

# Smaller blocks lose more to handing over the interpreter lock than they gain from the cache.
BLOCK = 1 << 17


def in_threads(work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Map over `items` on as many threads as polars uses, so that one setting rules both."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(np.errstate(all="ignore")(work), items))


def blocks(rows: int, size: int = BLOCK) -> list[slice]:
    """Slices that cover `rows`; one empty slice if there are none."""
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def map_blocks(work: Callable[[slice], T], rows: int, size: int = BLOCK) -> list[T]:
    return in_threads(work, blocks(rows, size))


def sum_blocks(work: Callable[[slice], Sequence[Any]], rows: int, size: int = BLOCK) -> list[Any]:
    """Add up what `work` returns for each block, holding one running total for each thread."""
    parts = blocks(rows, size)
    if len(parts) == 1:
        return list(work(parts[0]))
    lanes = min(pl.thread_pool_size(), len(parts))
    return add_up(in_threads(lambda lane: add_up(map(work, parts[lane::lanes])), range(lanes)))


def add_up(parts: Iterable[Sequence[Any]]) -> list[Any]:
    """The item-by-item sum of sequences of equal length."""
    remaining = iter(parts)
    total = list(next(remaining))
    for part in remaining:
        total = [left + right for left, right in zip(total, part, strict=True)]
    return total


def sum_by(index: Array, size: int, terms: Sequence[Array | None]) -> list[Array]:
    """For each term, its total at each of `size` indices. None counts the rows."""
    rows = len(index)
    if rows < 20_000:
        return [np.bincount(index, term, size).astype(float, copy=False) for term in terms]
    # The same sums as bincount's, but a sparse product lets other threads run.
    ones = np.ones(rows)
    pointers = np.arange(rows + 1, dtype=np.int32)
    scatter = scipy.sparse.csc_array((ones, index, pointers), shape=(size, rows))
    return [scatter @ (ones if term is None else term) for term in terms]


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and greatest of at least one value; NaN if there is a NaN."""
    if len(values) <= BLOCK:
        return values.min(), values.max()
    found = np.array(map_blocks(lambda at: extremes(values[at]), len(values)))
    return found.min(), found.max()


def run_starts(*sorted_keys: Array) -> Array:
    """Where each run of equal rows begins."""
    new = np.zeros(len(sorted_keys[0]), bool)
    new[:1] = True
    for key in sorted_keys:
        new[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(new)


def spread_sample(rows: int, size: int) -> Array:
    """About `size` row numbers, evenly spread but jittered so as not to follow a cycle."""
    if rows < 2 * size:
        return np.arange(rows)
    stride = rows // size
    starts = np.arange(0, rows - stride + 1, stride)
    return starts + np.random.default_rng(0).integers(stride, size=len(starts))


def dot(left: Array, right: Array) -> float:
    """The inner product, without waking the threads of BLAS from inside our own."""
    return float(np.einsum("i,i->", left, right))
