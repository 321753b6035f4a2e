"""polars LazyFrames: nothing runs before `collect`, and large inputs stream."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from dfdx.errors import DfdxError
from dfdx.frames.polars_frame import PolarsSource, as_batch, build, copied_frame, dtypes, kind_of
from dfdx.frames.source import Batch, Prepare, Schema, Source, Table, merge_stream
from dfdx.kernels.arrays import thread_count
from dfdx.kernels.column import Kind, Label

T = TypeVar("T")

BATCH_ROWS = 1 << 20
_BATCH_VALUES = 1 << 23  # so a wide batch has fewer rows
# An input up to this size is read into memory, so that its plan runs only once.
KEPT_VALUES = 32_000_000


def _frame(columns: list[pl.Series], height: int) -> pl.DataFrame:
    """A plan that uses no column still needs the number of rows."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


class LazySource(Source):
    def __init__(self, frame: pl.LazyFrame, copies: bool = False) -> None:
        thread_count()  # asked now, since inside a running plan polars answers 1
        self.frame = frame
        self.schema = frame.collect_schema()
        self.names = self.schema.names()
        self.kept: pl.DataFrame | None = None
        self._streams = False
        self._copies = copies

    def kind(self, name: Label) -> Kind:
        return kind_of(self.schema[str(name)])

    def select(self, names: Sequence[Label]) -> "LazySource":
        # By position, since polars reads some names as regular expressions.
        chosen = pl.nth([self.names.index(name) for name in names])
        frame = self.frame if self.kept is None else self.kept.lazy()
        return LazySource(frame.select(chosen), self._copies)

    def assigned(self, columns: Mapping[str, Any]) -> pl.LazyFrame:
        return self.frame.with_columns(**columns)

    def detached(self) -> "LazySource":
        return LazySource(self.frame, copies=True)

    def frames(self, share: int = 1) -> Iterator[pl.DataFrame]:
        """Run the plan, in batches of 1 / `share` the usual size. `kept` gets its rows if few."""
        if self.kept is not None:
            return iter([self.kept])
        if not self._streams:
            most = KEPT_VALUES // max(len(self.names), 1)
            first = self.frame.head(most + 1).collect(engine="streaming")
            if first.height <= most:
                first = copied_frame(first) if self._copies else first
                self.kept, self.whole = first, as_batch(first)
                return iter([first])
            self._streams = True
        rows = min(BATCH_ROWS, _BATCH_VALUES // max(len(self.names), 1))
        return iter(self.frame.collect_batches(chunk_size=rows // share))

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
        types = dtypes(schema, self.schema)

        def table(_: pl.DataFrame) -> pl.DataFrame:
            # A key of text may have been read as numbers, which the schema could not foresee.
            return pl.DataFrame([s.cast(types[s.name]) for s in build(schema, compute())])

        # map_batches on a stub defers the work, and lets our exceptions through unchanged.
        return pl.LazyFrame({"stub": [0]}).map_batches(
            table,
            schema=types,
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )

    def extend(self, schema: Schema, reads: Sequence[Label], prepare: Prepare) -> pl.LazyFrame:
        output = pl.Schema({**self.schema, **dtypes(schema, self.schema)})
        failures: list[DfdxError] = []

        def produce(columns: list[str] | None, *_: object) -> Iterator[pl.DataFrame]:
            wanted = output.names() if columns is None else columns
            read = [name for name in self.names if name in wanted or name in reads]
            run = self.select(read or self.names[:1])
            try:
                for frame in self._annotated(run, schema, prepare):
                    yield _frame([frame[name] for name in wanted], frame.height)
            except DfdxError as error:
                # A source's exception may lose its type, so a blank row wakes the next step.
                failures.append(error)
                yield _frame([pl.Series(name, [None], output[name]) for name in wanted], 1)

        def raise_failure(frame: pl.DataFrame) -> pl.DataFrame:
            if failures:
                raise failures.pop()
            return frame

        # Only the choice of columns reaches the source: the fit needs every row.
        return register_io_source(produce, schema=output).map_batches(
            raise_failure,
            predicate_pushdown=False,
            projection_pushdown=True,
            slice_pushdown=False,
            streamable=True,
            validate_output_schema=False,
        )

    def _annotated(
        self, run: "LazySource", schema: Schema, prepare: Prepare
    ) -> Iterator[pl.DataFrame]:
        frames = run.frames(share=4)  # smaller batches, since each gains many columns
        source = self if run.kept is None else PolarsSource(run.kept)
        annotator = prepare(source)
        for frame in frames:
            yield frame.hstack(build(schema, annotator.columns(source.whole or as_batch(frame))))
        annotator.finish()
