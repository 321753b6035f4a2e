"""Where `scan` holds only a share of the rows, a pass counts them all in the cells that it chose.

Each column's counts, by cell and by narrow bin of the score, then make a small sample of their own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from dfdx.counts.tally import subject_sums
from dfdx.frames.labels import labels
from dfdx.kernels.arrays import Array, map_columns
from dfdx.kernels.column import Column, Label
from dfdx.kernels.grid import searcher
from dfdx.kernels.logit import expit, logit
from dfdx.kernels.numbering import members, number_rows
from dfdx.kernels.sums import sum_by
from dfdx.reading.dates import ticks_of
from dfdx.reading.rows import Rows
from dfdx.reading.values import parse_number
from dfdx.verbs.scan.finding import Finding, SegmentCounts
from dfdx.verbs.scan.rows import Sample, Stream, of_probabilities
from dfdx.verbs.scan.segments import Segments

_BINS = 128  # of equal size, and as many of equal width
_MOST_TABLES = 200  # in one pass
# Each row's cell, or the number of cells if it has none; and any values of which to find the ends.
Coder: TypeAlias = Callable[[Rows], tuple[Array, Array | None]]


class Tabulated(NamedTuple):
    sample: Sample  # its rows are cells by bins
    codes: Array
    ends: Array | None  # the least and the greatest value in each cell


def completed(samples: Iterator[Sample], columns: int) -> Iterator[Sample]:
    """Each that holds only a share of its group's rows gets its `whole`."""
    for first in samples:
        if first.stream is None:
            yield first
            continue
        lot = [first, *islice(samples, _MOST_TABLES // max(columns, 1))]
        partial = [sample for sample in lot if sample.stream]
        usable = [
            [s for s in each.segments.values() if isinstance(s, Segments)] for each in partial
        ]
        found = tabulate(partial, [[(coder(s), len(s.n)) for s in each] for each in usable])
        for sample, segments, tables in zip(partial, usable, found, strict=True):
            for own, table in zip(segments, tables, strict=True):
                sample.whole[own.column.name] = table.sample, _recounted(own, table)
        yield from lot


def _recounted(segments: Segments, table: Tabulated) -> Segments:
    n = np.bincount(table.codes, table.sample.drawn, len(segments.n))
    segments = replace(segments, codes=table.codes, n=n)
    if table.ends is None:
        return segments
    ends = table.ends[:, : len(segments.first)]
    first, last = (labels(replace(segments.column, values=end, missing=None)) for end in ends)
    return replace(segments, first=first, last=last)


def coder(segments: Segments) -> Coder:
    """A level that the segments lack, or a gap where they have none, is in no cell."""
    column, present, size = segments.column, len(segments.first), len(segments.n)
    name, from_text, is_filled = column.name, segments.from_text, segments.first[0] is None
    code_of, cuts, dtype = dict(zip(segments.first, range(present), strict=True)), None, None
    if segments.centres is not None:
        low, high = _ends(segments.codes, column.values, size)[:, :present]
        # A cell of one common value keeps to it, and leaves any values near it to its neighbours.
        below = np.nextafter(low, -np.inf) if low.dtype.kind == "f" else low - 1
        cuts, dtype = np.where((low == high)[1:], below[1:], high[:-1]), low.dtype

    def code(rows: Rows) -> tuple[Array, Array | None]:
        own, values, codes = rows.columns[name], None, np.zeros(len(rows), np.int16)
        if cuts is not None:
            values, is_read = _numbers(own, from_text)
            values, codes = values.astype(dtype, copy=False), np.zeros(len(rows), np.int8)
            for cut in cuts:
                codes += (values > cut).view(np.int8)
            codes[~is_read] = size
        elif not is_filled:
            numbers, examples = number_rows([own], len(rows))
            codes = np.array([code_of.get(v, size) for v in labels(own[examples])], int)[numbers]
        if own.missing is not None:
            codes[own.missing] = present
        return codes, values

    return code


def _numbers(column: Column, from_text: bool) -> tuple[Array, Array]:
    """Its values or what its text spells, and whether each is finite."""
    if not column.coded:
        return column.values, np.isfinite(column.values)
    if from_text:
        values = np.array([parse_number(level) for level in column.levels], float)[column.values]
        return values, np.isfinite(values)
    ticks = ticks_of([str(level) for level in column.levels])[column.values]
    return ticks.view(np.int64), ~np.isnat(ticks)


def _ends(codes: Array, values: Array, size: int) -> Array:
    is_float = values.dtype.kind == "f"
    top, bottom = (
        (np.inf, -np.inf) if is_float else (np.iinfo(values.dtype).max, np.iinfo(values.dtype).min)
    )
    ends = np.array([[top], [bottom]], values.dtype).repeat(size + 1, axis=1)
    np.minimum.at(ends[0], codes, values)
    np.maximum.at(ends[1], codes, values)
    return ends


def _bin_ends(sample: Sample) -> Array:
    """The scores 0 and 1 each have a bin."""
    p = (sample.expected / sample.n).clip(0, 1)
    eta = logit(np.append(p[(p > 0) & (p < 1)], p.mean()))
    even = np.nan_to_num(expit(np.linspace(eta.min(), eta.max(), _BINS)))
    return np.unique([0, *np.quantile(p, np.arange(_BINS) / _BINS), *even, np.nextafter(1, 0), 1])


def tabulate(
    samples: Sequence[Sample], coders: Sequence[Sequence[tuple[Coder, int]]]
) -> list[list[Tabulated]]:
    """One pass. Each sample has its own coders, each with its number of cells."""
    streams: list[Any] = [sample.stream for sample in samples]
    reader, keys, model, _ = Stream(*streams[0])
    groups, bins = [stream.group for stream in streams], [_bin_ends(sample) for sample in samples]

    def count(rows: Rows, ends: Array, own: Sequence[tuple[Coder, int]]) -> list[Any]:
        p, sums = rows.columns[model].values.astype(float), dict(subject_sums(rows, grouped=False))
        mass = sums["n"] if rows.weight is None else sums["w1"] + sums["w0"]  # type: ignore[operator]
        sums["expected"], bin_ = p if mass is None else mass * p, searcher(ends)(p)

        def table(each: tuple[Coder, int]) -> tuple[dict[Label, Array], Array | None]:
            (codes, values), size = each[0](rows), each[1]
            place = codes.astype(np.int32) * len(ends) + bin_
            totals = sum_by(place, (size + 1) * len(ends), list(sums.values()))
            found = None if values is None else _ends(codes, values, size)
            return dict(zip(sums, totals, strict=True)), found

        return map_columns(table, own, len(rows))

    def kernel(rows: Rows) -> list[Any]:
        parts = [rows]
        if len(keys) > 1:
            # A last row, of no group, ensures a list for every group.
            at = members(np.append(keys.locate(rows), len(keys)))
            parts = [rows.where(at[group]) for group in groups]
        return [t for each in zip(parts, bins, coders, strict=True) for t in count(*each)]

    def merge(parts: list[list[Any]]) -> list[Any]:
        return [_merged(*zip(*each, strict=True)) for each in zip(*parts, strict=True)]

    found = iter(reader.fold(kernel, merge))
    return [
        [_table(len(e), *next(found)) for _ in own] for e, own in zip(bins, coders, strict=True)
    ]


def _merged(sums: Sequence[dict[Label, Array]], ends: Sequence[Any]) -> tuple[Any, Any]:
    totals = {name: np.sum([each[name] for each in sums], axis=0) for name in sums[0]}
    if ends[0] is None:
        return totals, None
    return totals, np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]])


def _table(bins: int, sums: dict[Label, Array], ends: Array | None) -> Tabulated:
    filled = np.flatnonzero(sums["n"][:-bins])
    sums = {name: term[filled] for name, term in sums.items()}
    p = sums.pop("expected") / (sums["w1"] + sums["w0"] if "w1" in sums else sums["n"])
    p = np.where(filled % bins == bins - 1, 1, p.clip(0, np.nextafter(1, 0)))
    return Tabulated(of_probabilities(sums, p, {}), filled // bins, ends)


def recount(sample: Sample, pairs: Sequence[Finding]) -> None:
    """One pass, which gives the segments of these pairs the counts of all the rows."""
    assert sample.stream is not None
    reader, keys, model, group = sample.stream
    chosen = [pair.cells for pair in pairs]
    coders = {
        name: coder(cast(Segments, sample.segments[name])) for each in chosen for name in each
    }

    def kernel(rows: Rows) -> Array:
        rows = rows.where(np.flatnonzero(keys.locate(rows) == group))
        codes = {name: code(rows)[0] for name, code in coders.items()}
        drawn = np.ones(len(rows)) if rows.size is None else rows.size
        weight = 1.0 if rows.weight is None else rows.weight
        n = drawn * weight
        terms = np.array([n, rows.events * weight, n * rows.columns[model].values, drawn])
        inside = ([np.isin(codes[name], cells) for name, cells in own.items()] for own in chosen)
        return np.array([terms @ (first & second) for first, second in inside])

    totals = reader.fold(kernel, lambda parts: np.sum(parts, axis=0), grows=False)
    for pair, (n, observed, expected, drawn) in zip(pairs, totals.tolist(), strict=True):
        adjusted = pair.counts.expected_adjusted / pair.counts.n * n  # at the rate of the refit
        pair.counts = SegmentCounts(n, observed, expected, adjusted, drawn)
