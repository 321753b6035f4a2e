"""Array types, and loops over cache-sized blocks on several threads."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
T = TypeVar("T")

# Smaller blocks lose more to handing over the interpreter lock than they gain from the cache.
BLOCK = 1 << 18


@lru_cache(maxsize=1)
def thread_count() -> int:
    """As many as polars uses, so that one setting rules both."""
    return pl.thread_pool_size()


def in_threads(work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    helpers = min(thread_count(), len(items)) - 1
    if helpers < 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    @np.errstate(all="ignore")
    def drain() -> None:
        for i in waiting:
            results[i] = work(items[i])

    # This thread works too: one that only waited on results would contend for the interpreter.
    running = [_pool(os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        # A helper that has not begun is not needed, so nested calls cannot wait on each other.
        errors = [helper.exception() for helper in running if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return results


@lru_cache(maxsize=1)
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="dfdx")


def map_columns(work: Callable[[Any], T], columns: Sequence[Any], rows: int) -> list[T]:
    return in_threads(work, columns) if rows > BLOCK else [work(column) for column in columns]


def blocks(rows: int, size: int = BLOCK) -> list[slice]:
    """Slices that cover `rows`; one empty slice if there are none."""
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def lanes(rows: int, size: int = BLOCK) -> list[list[slice]]:
    """The blocks dealt out to the threads in a fixed way, so that sums come out the same twice."""
    parts = blocks(rows, size)
    count = min(thread_count(), len(parts))
    return [parts[lane::count] for lane in range(count)]


def map_blocks(work: Callable[[slice], T], rows: int, size: int = BLOCK) -> list[T]:
    return in_threads(work, blocks(rows, size))


def sum_blocks(work: Callable[[slice], Sequence[Any]], rows: int, size: int = BLOCK) -> list[Any]:
    """Add up what `work` returns for each block, holding one running total for each thread."""
    if rows <= size:
        return list(work(slice(0, rows)))
    return add_up(in_threads(lambda lane: add_up(map(work, lane)), lanes(rows, size)))


def add_up(parts: Iterable[Sequence[Any]]) -> list[Any]:
    """The item-by-item sum of sequences of equal length."""
    remaining = iter(parts)
    total = list(next(remaining))
    for part in remaining:
        total = [left + right for left, right in zip(total, part, strict=True)]
    return total


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and greatest of at least one value; NaN if there is a NaN."""
    if len(values) <= BLOCK:
        return values.min(), values.max()
    found = np.array(map_blocks(lambda at: (values[at].min(), values[at].max()), len(values)))
    return found.min(), found.max()


def empty_columns(dtypes: Sequence[DTypeLike], rows: int) -> list[Array]:
    """Those of one dtype share an allocation, which takes far fewer page faults."""
    kinds = [np.dtype(dtype) for dtype in dtypes]
    spare = {kind: iter(np.empty((kinds.count(kind), rows), kind)) for kind in set(kinds)}
    return [next(spare[kind]) for kind in kinds]


def gathered(columns: Sequence[Array], rows: Array) -> list[Array]:
    """These rows of some columns of numbers. From all over long ones, polars is twice as quick."""
    at, results = (
        pl.Series(rows).cast(pl.get_index_type()),
        empty_columns([c.dtype for c in columns], len(rows)),
    )

    def fill(i: int) -> None:
        bits = np.ascontiguousarray(columns[i]).view(f"u{columns[i].itemsize}")
        results[i].view(bits.dtype)[:] = pl.Series(bits).gather(at).to_numpy()

    in_threads(fill, range(len(columns)))
    return results


def run_starts(*sorted_keys: Array) -> Array:
    """Where each run of equal rows begins."""
    first, *others = sorted_keys
    new = np.empty(len(first), bool)
    new[:1] = True
    np.not_equal(first[1:], first[:-1], out=new[1:])
    for key in others:
        new[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(new)


def stable_order(codes: Array) -> Array:
    """A stable argsort of small whole numbers, narrowed so that numpy can sort by radix."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")


def sorted_keys(keys: Array) -> tuple[Array, Array]:
    """Whole numbers from 0 up in order, and that order. A sort is far quicker than an argsort."""
    spare = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + spare > 63:
        return np.sort(keys), np.argsort(keys)
    packed = keys << spare
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> spare, packed & (1 << spare) - 1


def spread_sample(rows: int, size: int) -> Array:
    """About `size` row numbers, evenly spread but jittered so as not to follow a cycle."""
    if rows < 2 * size:
        return np.arange(rows)
    stride = rows // size
    starts = np.arange(0, rows - stride + 1, stride)
    return starts + np.random.default_rng(0).integers(stride, size=len(starts))


def dot(left: Array, right: Array) -> float:
    """The inner product. Unlike `@`, it is quick on mixed dtypes and on broadcast ones."""
    return float(np.einsum("i,i->", left, right))
