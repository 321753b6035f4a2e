"""A verb's table: its shape, the plan to compute it, and its way back to the caller."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdx.core.assessment import Assessment, assess
from dfdx.core.counted import Counted, Needs
from dfdx.core.request import Request
from dfdx.errors import DfdxError, listing
from dfdx.frames.computed import Computed
from dfdx.frames.source import Annotator, Batch, Like, Schema, Source, Table, Type
from dfdx.kernels.column import Label
from dfdx.kernels.computing import computing
from dfdx.kernels.groups import Groups


class Chart(NamedTuple):
    reads: str  # the columns that it cannot do without
    kinds: Mapping[str, Callable[..., Any]]  # each draws on a canvas; the first is the default
    colours_models: bool = False
    facets: bool = True  # whether each group gets a panel


class Shape(NamedTuple):
    """All of a table's own columns. Charts and the report know a table by these names."""

    columns: Schema
    key: str = ""  # those that tell the rows of one group apart
    chart: Chart | None = None


def typed(type_: Type, names: str) -> dict[Label, Type]:
    return dict.fromkeys(names.split(), type_)


class Result(NamedTuple):
    table: Table
    groups: Groups | None = None  # of its rows; None for one row each
    keys: Batch | None = None  # the groups' `by` values, if they are not the assessment's


def in_lots(compute: Callable[[Assessment], Result]) -> Callable[[Assessment], Result]:
    """For a table that comes from the scores, and in which each group stands alone."""

    def joined(assessment: Assessment) -> Result:
        parts = list(map(compute, assessment.lots()))
        if len(parts) == 1:
            return parts[0]
        table = {name: np.concatenate([part.table[name] for part in parts]) for name in parts[0][0]}
        sizes = [part.groups.sizes for part in parts if part.groups is not None]
        return Result(table, Groups.of_sizes(np.concatenate(sizes)) if sizes else None)

    return joined


@dataclass(frozen=True)
class Plan:
    """A table for each model, with `columns` after those of `by` and `model`."""

    columns: Schema
    compute: Callable[[Assessment], Result]
    needs: Needs = field(default_factory=Needs)

    def schema(self, request: Request) -> Schema:
        return with_keys(request, self.columns)

    def table(self, request: Request, assessments: Sequence[Assessment]) -> Table:
        """Ordered by group, and then by model."""
        schema = self.schema(request)
        results = [self.compute(each) for each in assessments[: len(request.models) or 1]]
        table = dict(results[0].table)
        if not request.by and not request.lists_models:
            return table
        keys = results[0].keys or assessments[0].keys
        groups = [np.arange(keys.height) if r.groups is None else r.groups.index for r in results]
        group = np.concatenate(groups)
        if request.lists_models:
            order = np.argsort(group, kind="stable")
            names = np.array([str(model) for model in request.models], object)
            table["model"], group = np.repeat(names, list(map(len, groups)))[order], group[order]
            for name, type_ in list(schema.items())[len(request.by) + 1 :]:
                parts = [result.table[name] for result in results]
                if isinstance(type_, Like):
                    table[name] = type(keys)({name: keys.chain(parts)}, len(order)).pick(
                        name, order
                    )
                else:
                    table[name] = np.concatenate(parts)[order]
        by = zip(schema, request.by, strict=False)
        return table | {free: keys.pick(name, group) for free, name in by}

    def deliver(self, request: Request, known: Sequence[Assessment] | None = None) -> Any:
        """`known` assessments are reused. Otherwise a lazy frame is read anew at each collect."""

        @computing()
        def compute() -> Table:
            if not known:
                return self.table(request, assess(Counted(request, self.needs)))
            return owned(self.table(request, known))

        return request.columns.source.result(self.schema(request), compute)


@dataclass(frozen=True)
class RowPlan:
    """Columns that are added to the user's frame."""

    columns: Schema
    prepare: Callable[[Assessment], Annotator]
    needs: Needs = field(default_factory=lambda: Needs(patterns=True))

    def deliver(self, request: Request, known: Sequence[Assessment] | None = None) -> Any:
        @computing()
        def prepare(source: Source) -> Annotator:
            return self.prepare((known or assess(Counted(request, self.needs, source)))[0])

        reads = list(dict.fromkeys([*request.roles.names, *self.needs.columns]))
        return request.columns.source.extend(self.columns, reads, prepare)


def owned(table: Table) -> Table:
    """A copy, since the caller may change a result in place, and these may be a model's arrays."""
    return {n: v.copy() if isinstance(v, np.ndarray | pd.Series) else v for n, v in table.items()}


def with_keys(request: Request, columns: Schema) -> Schema:
    """After the `by` columns, and `model` for a list of p."""
    own: dict[Label, Type] = {"model": "text"} if request.lists_models else {}
    own |= columns
    if request.roles.weights is not None:  # which make counts fractional
        weighted: dict[Label, Type] = {}
        for name, type_ in own.items():
            weighted |= {name: "float" if name in ("n", "observed") else type_}
            weighted |= {"n_drawn": type_} if name == "n" else {}
        own = weighted
    return {free: Like(name) for name, free in free_names(request.by, own).items()} | own


def free_names(wanted: Iterable[Label], statistics: Iterable[Label]) -> dict[Label, Label]:
    """An output name for each of the user's columns. A statistic keeps its own name."""
    wanted, taken = list(wanted), set(statistics)
    names = {}
    for name in sorted(wanted, key=lambda name: isinstance(name, Computed)):  # real ones go first
        free = name.name if isinstance(name, Computed) else name
        while free in taken or (free != name and free in wanted):
            free = f"{free}_"
        taken.add(free)
        names[name] = free
    return {name: names[name] for name in wanted}


def prefixed(source: Source, columns: Schema, prefix: str) -> Schema:
    """The schema of columns that are added to the user's frame."""
    schema: Schema = {f"{prefix}{name}": type_ for name, type_ in columns.items()}
    if taken := [name for name in schema if name in source.names]:
        raise DfdxError(
            f"The frame already has {listing(taken)}. Drop them, or give another prefix=."
        )
    return schema


def from_records(groups: Sequence[Sequence[Sequence[Any]]], columns: Schema) -> Result:
    """From a list of rows for each group."""
    rows = [row for group in groups for row in group]
    table: Table = {
        name: np.array([row[i] for row in rows], object if type_ == "text" else float)
        for i, (name, type_) in enumerate(columns.items())
    }
    return Result(table, Groups.of_sizes([len(group) for group in groups]))
