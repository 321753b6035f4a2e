"""A model fitted elsewhere, as a column of the event's probabilities."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from dfdx.errors import DfdxError, listing
from dfdx.frames.computed import Scorer
from dfdx.frames.source import Batch, Source, Table
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.reading.outcome import event_among

_BY_HAND = "Give its probabilities of the event in place of the model."


@singledispatch
def model_name(model: Any) -> str:
    """The class that a user would call it by: a pipeline's last step, or a result's model."""
    if "predict_proba" not in dir(model):
        return type(model.model).__name__
    return type(model.steps[-1][1] if hasattr(model, "steps") else model).__name__


@singledispatch
def scorer_of(model: Any, source: Source, event: object, name: str) -> Scorer:
    kind = _Classifier if "predict_proba" in dir(model) else _Regression
    scorer = kind(model, source, event)
    scorer.name = name
    return scorer


class _Fitted(Scorer):
    """It may go to workers, so it holds the model and no frame."""

    def __init__(self, model: Any, source: Source, reads: Sequence[Label]) -> None:
        self.model, self.reads, self.title = model, list(reads), model_name(model)
        self.distributed = source.distributed
        for name in self.reads if set(self.reads) != set(source.names) else ():
            source.require(name, f"used by the {self.title}")

    @abstractmethod
    def predict(self, batch: Batch) -> Array: ...

    def columns(self, batch: Batch) -> Table:
        try:
            return {self.name: self._predict_what_it_can(batch)}
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise DfdxError(
                f"The {self.title} could not score the frame: {type(error).__name__}: {cause}"
            ) from error

    def _predict_what_it_can(self, batch: Batch) -> Array:
        """A model may fill some columns' missing values, and refuse those of others."""
        gaps = {name: batch.absent(name) for name in self.reads}
        # Each column is tried alone, in a row that has a value of every other column.
        filled = {
            n: batch.pick(n, gap.argmin(0, keepdims=True)) for n, gap in gaps.items() if len(gap)
        }
        scored = np.ones(batch.height, bool)
        for name, gap in gaps.items():
            if gap.any():
                row = {**filled, name: batch.pick(name, gap.argmax(0, keepdims=True))}
                if not self._takes(type(batch)(row, 1)):
                    scored &= ~gap
        p, rows = np.full(batch.height, np.nan), np.flatnonzero(scored)
        if len(rows):
            p[rows] = self.predict(batch if scored.all() else batch.take(self.reads, rows))
        return p

    def _takes(self, batch: Batch) -> bool:
        try:
            self.predict(batch)
        except Exception:
            return False
        return True

    def _event_column(self, classes: Sequence[Any], event: object) -> int:
        if (column := event_among(classes, event)) is not None:
            return column
        if event is None:
            raise DfdxError(
                f"The {self.title} has the classes {listing(classes)}. Say which one is the "
                "event, with event=."
            )
        raise DfdxError(
            f"The {self.title} has the classes {listing(classes)}, and event={event!r} is not "
            f"among them. {_BY_HAND}"
        )


class _Classifier(_Fitted):
    """Anything with scikit-learn's `predict_proba`."""

    def __init__(self, model: Any, source: Source, event: object) -> None:
        title = model_name(model)
        features = getattr(model, "feature_names_in_", None)
        if features is None and hasattr(model, "n_features_in_"):
            raise DfdxError(
                f"The {title} was fitted without column names, so it is unclear which columns it "
                "takes. Fit it on a frame, or give model.predict_proba(X)[:, 1]."
            )
        if hasattr(model, "get_params") and not hasattr(model, "classes_"):
            raise DfdxError(f"The {title} has no classes_. Give a fitted classifier.")
        super().__init__(model, source, source.names if features is None else _plain(features))
        self.column = self._event_column(_plain(getattr(model, "classes_", [0, 1])), event)

    def predict(self, batch: Batch) -> Array:
        frame = batch.to_pandas(self.reads) if self.distributed else batch.to_frame(self.reads)
        p = np.asarray(self.model.predict_proba(frame), float)
        if p.ndim == 2 and p.shape[1] > 1:
            return p[:, self.column]
        return p.reshape(-1) if self.column else 1 - p.reshape(-1)


class _Regression(_Fitted):
    """A statsmodels result."""

    def __init__(self, result: Any, source: Source, event: object) -> None:
        model = result.model
        self.formula = getattr(model, "formula", None)
        self.terms = None if self.formula else list(model.exog_names)
        if any(getattr(model, part, None) is not None for part in ("offset", "exposure")):
            raise DfdxError(f"The {model_name(result)} has an offset. {_BY_HAND}")
        if self.terms is None:
            right = str(self.formula).partition("~")[2]
            reads = [
                n for n in source.names if re.search(rf"(?<!\w){re.escape(str(n))}(?!\w)", right)
            ]
        else:
            reads = [name for name in self.terms if name != "const" or name in source.names]
        super().__init__(result, source, reads)
        # Of an outcome with two levels, such as "y[no]" and "y[yes]", it predicts the first.
        outcomes = model.endog_names if isinstance(model.endog_names, list) else []
        levels = [found[1] for name in outcomes if (found := re.search(r"\[(.*)\]$", name))]
        self.opposite = self._event_column(levels or [1, 0], event) == 1

    def predict(self, batch: Batch) -> Array:
        frame = batch.to_pandas(self.reads)
        if self.terms is not None:
            frame = frame.reindex(columns=self.terms, fill_value=1).astype(float)
        p = pd.Series(self.model.predict(frame)).reindex(frame.index).to_numpy(float)
        return 1 - p if self.opposite else p


def _plain(values: Any) -> list[Any]:
    return list(np.asarray(values, object).tolist())
