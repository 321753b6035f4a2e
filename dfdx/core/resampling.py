"""What is drawn in a bootstrap, or dealt into folds: subjects, or whole clusters.

They are in the order of their values, so that a seed means the same for any order of the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdx import limits
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import require_count
from dfdx.core.request import Request
from dfdx.counts.tally import tally_subjects
from dfdx.errors import DfdxError
from dfdx.glm.newton import Counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import number_rows
from dfdx.reading.values import as_finite_numbers

_CACHED = 1 << 16
_HYPERGEOMETRIC = 10**9  # numpy's limit


class Folds(NamedTuple):
    """A number of random folds, or a column that names them."""

    number: int = 0
    column: Label = None

    @staticmethod
    def of(request: Request, given: object) -> "Folds":
        if given is None:
            return Folds()
        if isinstance(given, Integral | float):
            if require_count("folds", given, limits.FOLDS) < 2:
                raise DfdxError("folds=1 leaves nothing to fit. Use 2 or more, such as 10.")
            return Folds(int(given))
        return Folds(column=request.columns.one(given, "folds="))

    @property
    def is_given(self) -> bool:
        return self.number > 0 or self.column is not None

    def needs(self, request: Request) -> Needs:
        """The columns that tell apart subjects of one pattern and outcome, besides the cluster."""
        columns: dict[Label, Any] = {self.column: None}
        if not request.cluster:
            columns[request.roles.weights] = as_finite_numbers
        return Needs(True, {name: how for name, how in columns.items() if name is not None})


def require_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or int(seed) < 0:
        raise DfdxError(f"seed={seed!r} must be a whole number that is not negative, such as 0.")
    return int(seed)


@dataclass(frozen=True)
class Units:
    """Those of one group. A record is the subjects of one unit that share a pattern and an outcome.

    Without clusters, each record is a unit, with a copy for each of its subjects.
    """

    patterns: int
    copies: Array  # of each unit
    are_clusters: bool
    # Of each record:
    unit: Array
    cell: Array  # its pattern, plus the number of patterns for a non-event
    mass: Array  # the sum of the weights in one copy
    key: Array  # twice its row of the tally, plus one for a non-event
    subjects: Array
    fold: Array | None

    @memo
    def are_plain(self) -> bool:
        """Whether a copy is one subject, with no weight."""
        return not self.are_clusters and bool((self.mass == 1).all())

    @property
    def batch(self) -> int:
        """How many resamples to work on at once: enough to share the design, within the cache."""
        size = max(self.patterns, len(self.cell) // 2)
        return max(_CACHED // size, min(4, (_CACHED << 5) // size), 1)

    @memo
    def _to_cells(self) -> Any:
        shape = 2 * self.patterns, len(self.copies)
        return scipy.sparse.csr_array((self.mass, (self.cell, self.unit)), shape)

    @memo
    def _owners(self) -> Array:
        return np.repeat(self.cell if self.are_plain else np.arange(len(self.copies)), self.copies)

    def counts(self, copies: Array) -> Counts:
        """With a row for each row of `copies`, which has so many of each record."""
        cells = [np.bincount(self.cell, row * self.mass, 2 * self.patterns) for row in copies]
        return self._split(np.array(cells))

    def _split(self, cells: Array) -> Counts:
        events = cells[:, : self.patterns].astype(float, order="C")
        return Counts(np.add(events, cells[:, self.patterns :], order="C"), events)

    def resample(self, rng: np.random.Generator, count: int) -> Counts:
        """As many units as there are, drawn with replacement, `count` times."""
        total = int(self.copies.sum())
        if total > 8 * len(self.copies):
            drawn = rng.multinomial(total, self.copies / total, count)
        else:
            width = 2 * self.patterns if self.are_plain else len(self.copies)
            chosen = self._owners.take(rng.integers(total, size=(count, total)))
            chosen += width * np.arange(count)[:, None]
            drawn = np.bincount(chosen.ravel(), minlength=count * width).reshape(count, width)
            if self.are_plain:
                return self._split(drawn)
        return self._split((self._to_cells @ drawn.T).T)

    def fold_count(self, folds: Folds) -> int:
        if self.fold is not None:
            return int(self.fold.max()) + 1
        return int(min(folds.number, self.copies.sum()))

    def deal(self, folds: Folds, seed: int) -> Iterator[Array]:
        """The copies of each record in each fold. Subjects of each outcome are dealt evenly."""
        count = self.fold_count(folds)
        if self.fold is not None:
            yield from (self.copies[self.unit] * (self.fold == fold) for fold in range(count))
            return
        rng, left = np.random.default_rng(seed), self.copies.copy()
        events = 0 if self.are_clusters else np.count_nonzero(self.cell < self.patterns)
        for remaining in range(count, 0, -1):
            # Events are rounded up, and then the fold's size, so that no fold is empty.
            of_events = -(-left[:events].sum() // remaining)
            sizes = of_events, -(-left.sum() // remaining) - of_events
            taken = np.concatenate(
                [
                    rng.multivariate_hypergeometric(part, size)
                    if part.sum() < _HYPERGEOMETRIC
                    else rng.binomial(part, 1 / remaining)
                    for part, size in zip(np.split(left, [events]), sizes, strict=True)
                ]
            )
            left -= taken
            yield taken[self.unit]

    def of_pieces(self, record: Array, copies: Array) -> "Units":
        """With so many copies of each of these records, each now a pattern of its own."""
        cell = np.arange(len(record)) + len(record) * (self.cell[record] >= self.patterns)
        subjects = self.subjects[record] * copies / self.copies[self.unit[record]]
        pieces = replace(self, patterns=len(record), cell=cell, subjects=subjects, fold=None)
        pieces = replace(pieces, mass=self.mass[record], key=self.key[record])
        if self.are_clusters:
            return replace(pieces, unit=self.unit[record])
        return replace(pieces, unit=np.arange(len(record)), copies=copies)


class Population:
    """The units of all the groups that have a fit."""

    def __init__(self, assessment: Assessment, request: Request, folds: Folds) -> None:
        counted, grouped = assessment.counted, assessment.grouped
        more = folds.needs(request).columns
        self.grouped, self.tally = grouped, counted.tally
        self.reader = counted.reader_with(request.columns.source, more)
        pattern = grouped.on_tally(np.arange(grouped.groups.height), -1)
        if more or request.cluster:
            names = list(dict.fromkeys([*request.keys, *request.cluster, *more]))
            self.tally = tally_subjects(self.reader, names, distinct=True)
            own = self.tally.keys.take(request.keys, np.arange(len(self.tally)))
            pattern = pattern[counted.tally.match(own)]
        self._rows = np.flatnonzero(pattern >= 0)
        self._pattern = pattern[self._rows]
        self._cluster = self._codes(*request.cluster) if request.cluster else None
        self._fold = None if folds.column is None else self._codes(folds.column)

    def _codes(self, *names: Label) -> Array:
        return number_rows([self.tally.columns[name] for name in names], len(self.tally)).codes

    def units(self, group: int) -> Units:
        at, sums = self.grouped.groups.items(group), self.tally.sums
        own = slice(*np.searchsorted(self._pattern, [at.start, at.stop]))
        rows, patterns = self._rows[own], at.stop - at.start
        subjects = np.array([sums["events"][rows], sums["n"][rows] - sums["events"][rows]], float)
        mass = np.array([sums["w1"][rows], sums["w0"][rows]]) if "w1" in sums else subjects
        is_other, place = found = subjects.nonzero()
        mass, subjects, rows = (
            mass[found] / self.grouped.mean_weight[group],
            subjects[found],
            rows[place],
        )
        cell = self._pattern[own][place] - at.start + patterns * is_other
        fold = None if self._fold is None else np.unique(self._fold[rows], return_inverse=True)[1]
        if self._cluster is None:
            unit, copies, mass = np.arange(len(rows)), subjects.astype(np.int64), mass / subjects
        else:
            clusters, unit = np.unique(self._cluster[rows], return_inverse=True)
            copies = np.ones(len(clusters), np.int64)
        are_clusters, key = self._cluster is not None, 2 * rows + is_other
        return Units(patterns, copies, are_clusters, unit, cell, mass, key, subjects, fold)
