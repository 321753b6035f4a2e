"""From what a user gives for a column to a column of the source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import polars as pl

from dfdx.errors import DfdxError, counted
from dfdx.frames.computed import Computed, plain_source, with_computed
from dfdx.frames.given import find, is_fitted_model, is_name, listed, takes_polars
from dfdx.frames.source import Source
from dfdx.kernels.column import Label
from dfdx.reading.classifiers import model_name, scorer_of


class _ArrayLike(Protocol):
    def __array__(self) -> Any: ...


ColumnLike: TypeAlias = Label | pl.Expr | _ArrayLike | Callable[[Any], Any] | list[Any]
ColumnsLike: TypeAlias = ColumnLike | Sequence[ColumnLike]

_PROBABILITIES = "probabilities"
_UNNAMED = {"the outcome": "y", _PROBABILITIES: "p"}  # an option's values take the option's name


@dataclass
class Columns:
    """Every argument that names a column comes through here. `source` gains the computed ones."""

    source: Source
    event: object = None  # which of a fitted model's classes counts

    def one(self, given: object, role: str) -> Label:
        if given is None:
            return None
        if (several := listed(plain_source(self.source), given, role)) is None:
            return self._resolve(given, role, [])
        if isinstance(given, pl.Expr) and len(several) == 1:
            return self._resolve(several[0], role, [])
        raise DfdxError(
            f"{role} must be one column, but is a list of {len(several):,}. Give the name of a "
            "column, or a value for each row."
        )

    def is_list(self, given: object) -> bool:
        return listed(plain_source(self.source), given, _PROBABILITIES) is not None

    def several(self, given: Any, role: str) -> list[Label]:
        items = listed(plain_source(self.source), given, role)
        items = [each for each in ([given] if items is None else items) if each is not None]
        taken, labels = [str(each) for each in items if is_name(each)], []
        for each in items:
            labels.append(self._resolve(each, role, taken))
            taken.append(str(labels[-1]))
        return list(dict.fromkeys(labels))

    def again(self, fitted: Sequence[Label], given: object, role: str) -> list[Label]:
        """What stands in this frame for the columns that a model was fitted with."""
        if given is None:
            return [self._repeat(label, role) for label in fitted]
        if len(labels := self.several(given, role)) != len(fitted):
            raise DfdxError(
                f"The model was fitted with {counted(len(fitted), 'column')} of {role}, so give "
                f"it that many, and not {len(labels)}."
            )
        return labels

    def _repeat(self, label: Label, role: str) -> Label:
        if not isinstance(label, Computed):
            return label
        if label.expression is None or not takes_polars(plain_source(self.source)):
            raise DfdxError(
                f"The model's {role} was computed from the frame that it was fitted to. Give it "
                f"for these rows too, as in predict(frame, {role}...)."
            )
        return self.one(label.expression, role)

    def _resolve(self, given: object, role: str, taken: Sequence[str]) -> Label:
        label = given if is_name(given) else self._compute(given, role, taken)
        self.source.require(label, role)
        return label

    def _compute(self, given: object, role: str, taken: Sequence[str]) -> Label:
        plain = plain_source(self.source)
        if is_fitted_model(given):
            if role != _PROBABILITIES:
                raise DfdxError(f"A fitted model can stand for p, but not for {role}.")
            label = Computed(model_name(given))
            how = scorer_of(given, plain, self.event, label.key)
        else:
            found = find(plain, given, role)
            if (how := found.values) is None:
                return found.name
            name = _UNNAMED.get(role, role.rstrip("=")) if found.name is None else str(found.name)
            label = Computed(name, roots=found.roots, expression=found.expression)
        name, number = label.name, 1
        while name in taken:
            number += 1
            name = f"{label.name}_{number}"
        label = replace(label, name=name, shadows=name in plain.names)
        self.source = with_computed(self.source, label, how)
        return label
