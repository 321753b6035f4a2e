"""The frame's rows, read and counted once for all of a request's models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfdx.core.clusters import Clustering
from dfdx.core.request import Request
from dfdx.counts.grouped import Grouped
from dfdx.counts.lots import Lot
from dfdx.counts.sample import Sample, tally_or_sample
from dfdx.counts.summary import Scorer, Summary, outline
from dfdx.counts.tally import (
    Tally,
    merge_tallies,
    tally_batch,
    tally_rows,
    tally_subjects,
)
from dfdx.errors import counted, listing, warn
from dfdx.formula.streamed import can_stream
from dfdx.frames.labels import labels
from dfdx.frames.source import Batch, Source
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.memo import memo
from dfdx.reading.levels import warn_of_levels
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Decoder, Roles, Rows
from dfdx.stats.variance import FEWEST_CLUSTERS


class Needs(NamedTuple):
    """What a verb asks of the reading, beyond the request."""

    patterns: bool = False  # distinct and sorted; otherwise any split of the rows will do
    columns: Mapping[Label, Decoder | None] = {}  # more to read; a missing value is a value there
    quiet: bool = False  # the verb reports problems itself
    streams: bool = False  # it can do with a fit that holds only a sample of the patterns


class Counted:
    """Each stage happens when it is first needed, and only once."""

    def __init__(self, request: Request, needs: Needs, source: Source | None = None) -> None:
        self.request, self.needs = request, needs
        missing = "quiet" if needs.quiet and request.missing == "drop" else request.missing
        self.source = source or request.columns.source
        self.reader = Reader(self.source, _with(request.roles, needs.columns), missing)
        self._warned: set[object] = set()

    @memo
    def _first_count(self) -> Tally | Sample | None:
        request, needs = self.request, self.needs
        if not needs.streams or not request.formulas:
            return None
        return tally_or_sample(self.reader, request.keys, request.by, needs.patterns)

    @memo
    def sample(self) -> Sample | None:
        """Of a stream with too many patterns to hold, if its fits can do without them."""
        if not isinstance(sample := self._first_count, Sample):
            return None
        if not all(can_stream(formula, Lot.of(sample.rows)) for formula in self.request.formulas):
            return None
        self.review_groups(sample.totals.keys)
        return sample

    @memo
    def gathered(self) -> "Counted":
        """The same rows, with every pattern held."""
        if self.sample is None:
            return self
        other = Counted(self.request, self.needs._replace(streams=False), self.source)
        other.reader, other._warned = self.reader, self._warned
        return other

    @memo
    def tally(self) -> Tally:
        if isinstance(self._first_count, Tally):
            return self._first_count
        return tally_subjects(self.reader, self.request.keys, self.needs.patterns)

    @memo
    def grouped(self) -> Grouped:
        grouped = Grouped.of(self.tally, self.request.by)
        self.review_groups(grouped.keys)
        return grouped

    @memo
    def outlines(self) -> dict[Label, Summary]:
        """Of each column of scores, unless the frame is in memory."""
        request = self.request
        if not request.models or self.reader.source.whole is not None:
            return {}
        scorers = [scorer(model) for model in request.models]
        if found := outline(self.reader, request.by, scorers, request.ranks_only):
            self.review_groups(found[0].group_keys.keys)
        return dict(zip(request.models, found, strict=False))

    @property
    def keys(self) -> Batch:
        """The `by` columns, with a row for each group."""
        first = next(iter(self.outlines.values()), None)
        return first.group_keys.keys if first else self.grouped.keys

    @memo
    def clustering(self) -> Clustering | None:
        by, cluster = self.request.by, self.request.cluster
        if not cluster:
            return None
        names = list(dict.fromkeys([*by, *cluster]))
        tally = self.reader.fold(
            lambda rows: tally_rows(rows, names, {"n": rows.size}), merge_tallies
        )
        clusters = Grouped.of(tally, by)
        self.review_levels(tally.columns[name] for name in cluster)
        few = np.flatnonzero(clusters.groups.sizes < FEWEST_CLUSTERS)
        if len(few) and self.is_first_warning("clusters"):
            where = f" in {named(clusters.keys, by, few)}" if by else ""
            warn(
                f"cluster={listing(cluster)} has fewer than {FEWEST_CLUSTERS} clusters{where}, so "
                "standard errors, intervals and tests are withheld. Put so few in the model as a "
                "factor, or give them as by= or on=."
            )
        return Clustering(self.reader, clusters)

    def reader_with(self, source: Source, columns: Mapping[Label, Decoder | None]) -> Reader:
        """A reader that also has these columns, which a fitted model's own may lack."""
        if columns.keys() <= {*self.reader.roles.required, *self.reader.roles.optional}:
            return self.reader
        return Reader(source, _with(self.reader.roles, columns), "quiet", self.reader.audit)

    def is_first_warning(self, subject: object) -> bool:
        is_first = not self.needs.quiet and subject not in self._warned
        self._warned.add(subject)
        return is_first

    def review_levels(self, columns: Iterable[Column]) -> None:
        for column in columns:
            if self.is_first_warning(("levels", column.name)):
                warn_of_levels(column)

    def review_groups(self, keys: Batch) -> None:
        """Warn of doubtful levels in the keys of these groups, and of groups that are not there."""
        by = self.request.by
        self.review_levels(keys.columns(by).values())
        if by and self.reader.audit and self.reader.audit.missing and self.is_first_warning("lost"):
            every, present = self.with_incomplete(keys)
            if len(lost := np.setdiff1d(np.arange(len(every)), present)):
                warn(f"No complete row, and so no result, for {named(every.keys, by, lost)}.")

    def with_incomplete(self, keys: Batch) -> tuple[Tally, Array]:
        """These groups and those that have no complete row, with the rows that lack each column.

        Also gives the place of each of these among them.
        """
        by = self.request.by
        names = list(self.reader.audit.missing) if self.reader.audit else []
        known = Tally(
            keys.take(by, np.arange(keys.height)), {n: np.zeros(keys.height) for n in names}
        )
        if not names:
            return known, np.arange(len(known))

        def count(rows: Rows) -> Tally:
            none = np.zeros(rows.batch.height, bool)
            gaps = np.array([rows.gaps.get(name, none) for name in names])
            at = np.flatnonzero(gaps.any(axis=0))
            return tally_batch(
                rows.batch.take(by, at), by, dict(zip(names, gaps[:, at], strict=True))
            )

        every = merge_tallies([known, self.reader.fold(count, merge_tallies)])
        return every, every.match(known.keys)


def scorer(model: Label) -> Scorer:
    return lambda rows: rows.columns[model].values


def _with(roles: Roles, columns: Mapping[Label, Decoder | None]) -> Roles:
    return replace(roles, optional={**columns, **roles.optional})


def group_labels(keys: Batch, by: Sequence[Label], rows: Array) -> list[tuple[object, ...]]:
    columns = [labels(keys.column(name)[rows]) for name in by]
    return list(zip(*columns, strict=True)) if by else [()] * len(rows)


def named(keys: Batch, by: Sequence[Label], members: Array) -> str:
    """Such as "2 groups of 'site' ('East', 'West')"."""
    shown = [key[0] if len(key) == 1 else key for key in group_labels(keys, by, members[:8])]
    more = f" and {len(members) - len(shown):,} more" if len(members) > len(shown) else ""
    return f"{counted(len(members), 'group')} of {listing(by)} ({listing(shown)}{more})"
