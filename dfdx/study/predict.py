"""Fitted probabilities for new rows, on any kind of frame."""

from collections.abc import Sequence

import numpy as np
import scipy

from dfdx.errors import DfdxError, listing
from dfdx.frames.labels import labels
from dfdx.frames.source import Annotator, Batch, Table
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.computing import computing
from dfdx.kernels.numbering import members, number_rows
from dfdx.reading.values import as_numbers
from dfdx.study.run import Run


class Predictor(Annotator):
    def __init__(self, run: Run, name: Label) -> None:
        assert run.formula is not None
        self.name, self.by, self.reads, self.offset = name, run.by, run.keys, run.options.offset
        self.required = [n for n in run.keys if n in run.reader.roles.required]
        self.models = {part.label(run.by): (part.coding, part.fit.predictor()) for part in run.fits}

    @computing()
    def columns(self, batch: Batch) -> Table:
        columns = {name: batch.column(name) for name in self.reads}
        if self.offset is not None:
            columns[self.offset] = as_numbers(columns[self.offset])
        complete = np.ones(batch.height, bool)
        for name in self.required:
            if (missing := columns[name].missing) is not None:
                complete &= ~missing
        fitted = np.full(batch.height, np.nan)
        for label, rows in self._groups([columns[n] for n in self.by], np.flatnonzero(complete)):
            if label not in self.models:
                raise DfdxError(
                    f"No model was fitted for the group {listing(label)} of {listing(self.by)}. "
                    "Filter those rows."
                )
            coding, predictor = self.models[label]
            own = columns if len(rows) == batch.height else {n: c[rows] for n, c in columns.items()}
            eta = predictor(coding.design(coding.factors(own, None), len(rows)))
            offset = 0 if self.offset is None else own[self.offset].values
            fitted[rows] = scipy.special.expit(eta + offset)
        return {self.name: fitted}

    @staticmethod
    def _groups(by: Sequence[Column], rows: Array) -> list[tuple[tuple[object, ...], Array]]:
        if not by or not len(rows):
            return [((), rows)] * bool(len(rows))
        codes, examples = number_rows([column[rows] for column in by], len(rows))
        keys = zip(*(labels(column[rows[examples]]) for column in by), strict=True)
        return list(zip(keys, (rows[at] for at in members(codes)), strict=True))
