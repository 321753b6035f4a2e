"""Passes that hand each group's rows to whatever asks for them, a batch at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dfdx.counts.tally import Tally, subject_sums, tally_rows
from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array, add_up
from dfdx.kernels.column import Column, Label
from dfdx.kernels.computing import computing
from dfdx.kernels.lockstep import ask
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import members
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Lot:
    """Some of one group's rows: those in a batch, or those of a sample."""

    columns: Mapping[Label, Column]
    sums: Mapping[Label, Array]
    origin: "tuple[Split, Array | slice] | None" = None  # in a batch, where they are
    _known: dict[int, tuple[object, Any]] = field(default_factory=dict)

    @staticmethod
    def of(tally: Tally) -> "Lot":
        return Lot(tally.columns, tally.sums)

    def __len__(self) -> int:
        return len(self.sums["n"])

    @memo
    def mass(self) -> Array:
        """Its subjects, or under sampling weights those that they stand for."""
        return self.sums["w1"] + self.sums["w0"] if "w1" in self.sums else self.sums["n"]

    @property
    def squares(self) -> Array:
        """Σw² of events, and of non-events."""
        return np.array([self.sums["ww1"], self.sums["ww0"]])

    def once(self, work: Callable[["Lot"], T]) -> T:
        """For work that several questions of one pass may share."""
        if id(work) not in self._known:
            self._known[id(work)] = work, work(self)
        return self._known[id(work)][1]

    def where(self, rows: Array) -> "Lot":
        columns = {name: column[rows] for name, column in self.columns.items()}
        origin = self.origin
        if origin is not None:
            origin = origin[0], rows if isinstance(origin[1], slice) else origin[1][rows]
        return Lot(columns, {name: term[rows] for name, term in self.sums.items()}, origin)

    def places_in(self, tally: Tally) -> Array:
        assert self.origin is not None
        return self.origin[0].places_in(tally)[self.origin[1]]

    def tally(self, names: Sequence[Label]) -> Tally:
        assert self.origin is not None
        split, at = self.origin
        rows = split.rows if isinstance(at, slice) else split.rows.where(at)
        return tally_rows(rows, names, self.sums, distinct=False)


class Split:
    """A batch, by group."""

    def __init__(self, rows: Rows, groups: Tally, has_trials: bool) -> None:
        self.rows, self.groups = rows, groups
        ones = np.broadcast_to(1.0, len(rows))
        sums = subject_sums(rows, has_trials)
        self.sums = {n: ones if t is None else t.astype(float, copy=False) for n, t in sums.items()}
        self._places: dict[int, Array] = {}

    def places_in(self, tally: Tally) -> Array:
        if id(tally) not in self._places:
            self._places[id(tally)] = tally.locate(self.rows)
        return self._places[id(tally)]

    @memo
    def _members(self) -> list[Array]:
        return members(self.groups.locate(self.rows))

    def lot(self, group: int) -> Lot | None:
        if not len(self.rows):
            return None
        whole = Lot(self.rows.columns, self.sums, (self, slice(None)))
        if len(self.groups) == 1:
            return whole
        is_present = group < len(self._members) and len(self._members[group])
        return whole.where(self._members[group]) if is_present else None


class _Question(NamedTuple):
    group: int
    only: Callable[[Lot], Array] | None
    work: Callable[[Lot], Any]
    merge: Callable[[list[Any]], Any]


@dataclass(frozen=True)
class Lots:
    """All the rows of one group. Questions that are asked `together` share a pass."""

    reader: Reader
    groups: Tally  # the sums of each, in order
    group: int
    are_held: bool  # whether the sample has them all
    only: Callable[[Lot], Array] | None = None  # picks the rows that count

    @property
    def subjects(self) -> float:
        return float(self.groups.sums["n"][self.group])

    @property
    def scale(self) -> float:
        """Of weights that add up to the subjects drawn."""
        return self.subjects / float(Lot.of(self.groups).mass[self.group])

    def fold(self, work: Callable[[Lot], T], merge: Callable[[list[T]], T]) -> T:
        """Neither function may refer to the frame."""
        (answer,) = ask(self._serve, [_Question(self.group, self.only, work, merge)])
        if answer is None or isinstance(answer, DfdxError):
            raise answer or no_rows()
        return answer

    def sum(self, work: Callable[[Lot], Sequence[Any]]) -> list[Any]:
        return list(self.fold(work, add_up))

    def _serve(self, questions: list[_Question]) -> list[Any]:
        groups, has_trials = self.groups, self.reader.roles.trials is not None

        def merge(parts: list[list[Any]]) -> list[Any]:
            return [_merged(q.merge, each) for q, *each in zip(questions, *parts, strict=True)]

        return self.reader.fold(
            lambda rows: _answers(questions, Split(rows, groups, has_trials)), merge
        )


def no_rows() -> DfdxError:
    return DfdxError("There are no such rows.")


@computing()
def _answers(questions: Sequence[_Question], split: Split) -> list[Any]:
    answers: list[Any] = [None] * len(questions)
    in_order = sorted(enumerate(questions), key=lambda each: each[1].group)
    for group, own in groupby(in_order, key=lambda each: each[1].group):
        if (lot := split.lot(group)) is None:
            continue
        for place, question in own:
            try:
                chosen = lot if question.only is None else lot.where(question.only(lot))
                answers[place] = question.work(chosen) if len(chosen) else None
            except DfdxError as error:  # that of one group, which need not stop the others
                answers[place] = error.with_traceback(None)
    return answers


def _merged(merge: Callable[[list[Any]], Any], answers: list[Any]) -> Any:
    given = [answer for answer in answers if answer is not None]
    if errors := [answer for answer in given if isinstance(answer, DfdxError)]:
        return errors[0]
    return merge(given) if len(given) > 1 else next(iter(given), None)
