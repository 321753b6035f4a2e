"""polars LazyFrames: nothing runs before `collect`, and large inputs stream."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from dfdx.frames.column import Kind, Label
from dfdx.frames.polars_frame import PolarsSource, as_batch, build, dtypes, kind_of
from dfdx.frames.source import Batch, Prepare, Schema, Source, Table, merge_stream

T = TypeVar("T")

BATCH_ROWS = 1 << 20
# An input up to this size is read into memory, so that its plan runs only once.
KEPT_VALUES = 24_000_000


class LazySource(Source):
    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        self.schema = frame.collect_schema()
        self.names = self.schema.names()
        self.kept: pl.DataFrame | None = None
        self._streams = False

    def kind(self, name: Label) -> Kind:
        return kind_of(self.schema[str(name)])

    def select(self, names: Sequence[Label]) -> "LazySource":
        # By position, since polars reads some names as regular expressions.
        return LazySource(self.frame.select(pl.nth([self.names.index(name) for name in names])))

    def frames(self) -> Iterator[pl.DataFrame]:
        """Run the plan. Afterwards `kept` holds its rows if they are few enough."""
        if self.kept is not None:
            return iter([self.kept])
        if not self._streams:
            most = KEPT_VALUES // max(len(self.names), 1)
            first = self.frame.head(most + 1).collect(engine="streaming")
            if first.height <= most:
                self.kept, self.whole = first, as_batch(first)
                return iter([first])
            self._streams = True
        return iter(self.frame.collect_batches(chunk_size=BATCH_ROWS))

    def fold(
        self, kernel: Callable[[Batch], T], merge: Callable[[list[T]], T], grows: bool = True
    ) -> T:
        frames = self.frames()
        if self.whole is not None:
            return kernel(self.whole)
        frames = chain([pl.DataFrame(schema=self.schema)], frames)
        return merge_stream((kernel(as_batch(frame)) for frame in frames), merge, grows)[0]

    def build(self, schema: Schema, table: Table) -> pl.DataFrame:
        return build(schema, table)

    def result(self, schema: Schema, compute: Callable[[], Table]) -> pl.LazyFrame:
        # map_batches on a stub defers the work, and lets our exceptions through unchanged.
        return pl.LazyFrame({"stub": [0]}).map_batches(
            lambda _: build(schema, compute()),
            schema=dtypes(schema, self.schema),
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> pl.LazyFrame:
        def produce(
            columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            wanted = [n for n in self.names if columns is None or n in columns or n in reads]
            run = self.select(wanted)
            frames = run.frames()
            source = self if run.kept is None else PolarsSource(run.kept)
            annotator = prepare(source)
            for frame in frames:
                frame = frame.hstack(
                    build(schema, annotator.columns(source.whole or as_batch(frame)))
                )
                # polars pushes a limit down only if it comes before the filter.
                if limit is not None:
                    frame, limit = frame.head(limit), max(limit - frame.height, 0)
                frame = frame if predicate is None else frame.filter(predicate)
                yield frame if columns is None else pl.DataFrame([frame[c] for c in columns])
                if limit == 0:
                    return
            annotator.finish()

        return register_io_source(produce, schema={**self.schema, **dtypes(schema, self.schema)})
