"""Assemble a verb's table from the pieces for each group."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dfdx.errors import DfdxError, listing
from dfdx.frames.source import Schema, Source, Table, Type
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label


def floats(names: str) -> dict[Label, Type]:
    """A schema of these space-separated names."""
    return dict.fromkeys(names.split(), "float")


def free_names(wanted: Iterable[Label], statistics: Iterable[Label]) -> dict[Label, Label]:
    """An output name for each of the user's columns. A statistic keeps its own name."""
    wanted, taken = list(wanted), set(statistics)
    names = {}
    for name in wanted:
        free = name
        while free in taken or (free != name and free in wanted):
            free = f"{free}_"
        taken.add(free)
        names[name] = free
    return names


def prefixed(source: Source, columns: Schema, prefix: str) -> Schema:
    """The schema of columns that are added to the user's frame."""
    schema: Schema = {f"{prefix}{name}": type_ for name, type_ in columns.items()}
    if taken := [name for name in schema if name in source.names]:
        raise DfdxError(
            f"The frame already has {listing(taken)}. Drop them, or give another prefix=."
        )
    return schema


def stack(pieces: Sequence[Mapping[Label, Any]], schema: Schema) -> tuple[Table, Array]:
    """The pieces one after another, and the piece of each row. A scalar is one row."""
    table: Table = {}
    heights = [np.size(piece[next(iter(schema))]) for piece in pieces]
    for name, type_ in schema.items():
        kind = object if type_ == "text" else None
        parts = [np.atleast_1d(np.asarray(piece[name], kind)) for piece in pieces]
        table[name] = parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0, kind)])
    return table, np.repeat(np.arange(len(pieces)), np.array(heights, int))


def records(rows: Sequence[Sequence[Any]], schema: Schema) -> Table:
    """A piece from its rows."""
    return {name: [row[i] for row in rows] for i, name in enumerate(schema)}
