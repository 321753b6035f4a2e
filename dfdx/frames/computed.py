"""A frame with computed columns, which the verbs can read and the user's frame never gains."""

import copy
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from dfdx.frames import open_source
from dfdx.frames.source import Annotator, Batch, Like, Prepare, Schema, Source, Table
from dfdx.kernels.column import Kind, Label

T = TypeVar("T")


@dataclass(frozen=True)
class Computed:
    """The label of a computed column. It prints as its name, and equals no real column's label."""

    name: str
    shadows: bool = False  # whether a real column has that name
    key: str = field(default_factory=lambda: f"dfdx_{uuid.uuid4().hex}")
    roots: tuple[Label, ...] = ()  # the real columns that it is known to come from
    # If it gives each row a value from that row alone, and so can be applied to new rows.
    expression: pl.Expr | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{self.name!r} (computed)" if self.shadows else repr(self.name)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"expression": None}  # it may hold the user's data or code


def roots(label: Label) -> tuple[Label, ...]:
    return label.roots if isinstance(label, Computed) else ()


class Scorer(Annotator):
    """Computes one column of floats, `name`, from the columns `reads`."""

    name: str
    reads: Sequence[Label]


class ComputedSource(Source):
    """`added` has a `Scorer`, or what `Source.assigned` takes, for each computed column."""

    def __init__(self, plain: Source, added: Mapping[Computed, Any]) -> None:
        self.plain, self.added = plain, added
        self.names, self.distributed, self.stable = plain.names, plain.distributed, plain.stable
        scorers = {label: how for label, how in added.items() if isinstance(how, Scorer)}
        columns = {label: how for label, how in added.items() if label not in scorers}
        # All at once, so that no expression sees another's column.
        inner = open_source(plain.assigned({label.key: how for label, how in columns.items()}))
        for scorer in scorers.values():
            inner = open_source(inner.extend({scorer.name: "float"}, scorer.reads, _ready(scorer)))
        self.inner = inner
        self.aliases: dict[Label, Label] = dict(
            zip([*columns, *scorers], inner.names[len(plain.names) :], strict=True)
        )

    def _around(self, inner: Source) -> "ComputedSource":
        source = copy.copy(self)
        source.inner = inner
        return source

    def _inside(self, name: Label) -> Label:
        return self.aliases.get(name, name)

    def _schema(self, schema: Schema) -> Schema:
        return {
            name: replace(type_, name=self._inside(type_.name))
            if isinstance(type_, Like)
            else type_
            for name, type_ in schema.items()
        }

    @property
    def whole(self) -> Batch | None:  # type: ignore[override]
        return self.inner.whole and _labelled(self.inner.whole, self.aliases)

    def kind(self, name: Label) -> Kind:
        return self.inner.kind(self._inside(name))

    def require(self, name: Label, role: str) -> Kind:
        if name in self.aliases:
            return self.require_plain_values(name, role)
        return self.plain.require(name, role)

    def select(self, names: Sequence[Label]) -> Source:
        return self._around(self.inner.select([self._inside(name) for name in names]))

    def fold(
        self, kernel: Callable[[Batch], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        aliases = self.aliases  # what goes to workers must not refer to the frame
        return self.inner.fold(lambda batch: kernel(_labelled(batch, aliases)), merge, grows)

    def build(self, schema: Schema, table: Table) -> Any:
        return self.inner.build(self._schema(schema), table)

    def result(self, schema: Schema, compute: Callable[[], Table]) -> Any:
        return self.inner.result(self._schema(schema), compute)

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> Any:
        def relabelled(inner: Source) -> Annotator:
            return _Relabelling(prepare(self._around(inner)), self.aliases)

        extended = self.inner.extend(schema, [self._inside(name) for name in reads], relabelled)
        return self.inner.without(extended, list(self.aliases.values()))

    def assigned(self, columns: Mapping[str, Any]) -> Any:
        return self.plain.assigned(columns)

    def detached(self) -> Source:
        if not self.stable or not (batch := self.whole):
            return self._around(self.inner.detached())
        copies = {label: batch.pick(label, slice(None)) for label in self.added}
        return ComputedSource(self.plain.detached(), copies)


def plain_source(source: Source) -> Source:
    """The user's own frame, without computed columns."""
    return source.plain if isinstance(source, ComputedSource) else source


def with_computed(source: Source, label: Computed, how: Any) -> ComputedSource:
    plain, earlier = plain_source(source), getattr(source, "added", {})
    if isinstance(how, Scorer) and plain.stable and plain.whole:  # once, however many follow
        how = plain.build({how.name: "float"}, how.columns(plain.whole))[how.name]
    return ComputedSource(plain, {**earlier, label: how})


def _ready(annotator: Annotator) -> Prepare:
    return lambda _: annotator


def _labelled(batch: Batch, aliases: Mapping[Label, Label]) -> Batch:
    """In place, since a batch in memory is known by its identity."""
    found = {
        label: batch.series[alias] for label, alias in aliases.items() if alias in batch.series
    }
    batch.series = {**batch.series, **found}
    return batch


@dataclass
class _Relabelling(Annotator):
    annotator: Annotator
    aliases: Mapping[Label, Label]

    def columns(self, batch: Batch) -> Table:
        return self.annotator.columns(_labelled(batch, self.aliases))

    def finish(self) -> None:
        self.annotator.finish()
