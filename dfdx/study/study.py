"""What is diagnosed, on which frame. Making a study checks names and dtypes, and reads no row."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfdx.errors import DfdxError, require_choice
from dfdx.formula.parse import Formula, parse_formula
from dfdx.frames import open_source
from dfdx.frames.source import Batch, Like, Schema, Source, Table, Type
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.computing import computing
from dfdx.progress import tracked
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Decoder, Roles
from dfdx.reading.values import as_finite, as_finite_numbers, as_probabilities
from dfdx.study.options import Options, column_name, column_names, is_list
from dfdx.study.output import free_names, stack
from dfdx.study.run import Run


class Study:
    """Either a `formula` to fit, or `models`: columns of probabilities."""

    def __init__(self, frame: object, target: object, p: object, options: Options) -> None:
        require_choice("missing", options.missing, ["drop", "raise"])
        require_choice("method", options.method, ["mle", "firth"])
        self.source = open_source(frame)
        self.options = options
        self.by = column_names(self.source, options.by, "by=")
        self.formula: Formula | None = None
        self.models: list[Label] = []
        self.several = p is not None and is_list(self.source, p)
        self.keys = list(self.by)
        self.fixed: Run | None = None  # the run that a fitted model or a report reuses
        self.eager = False
        outcome = self._formula_outcome(target) if p is None else self._scored_outcome(target, p)
        self.roles = Roles(
            self._numeric(outcome, "the outcome"),
            options.event,
            self._numeric(options.trials, "trials="),
            self._numeric(options.freq, "freq="),
            self._numeric(options.sampling_weights, "sampling_weights="),
            dict.fromkeys(self.models, as_probabilities),
            dict.fromkeys(self.by),
        )
        if options.trials is not None and options.event is not None:
            raise DfdxError("With trials= the outcome counts events, so leave out event=.")
        if self.formula:
            self.add_covariates(self.formula)
        if options.offset is not None:
            self.require({self._numeric(options.offset, "offset="): as_finite_numbers})
            self.keys = list(dict.fromkeys([*self.keys, options.offset]))

    def _numeric(self, name: object, role: str) -> Label:
        if name is not None and self.source.kind(column_name(self.source, name, role)) == "time":
            raise DfdxError(f"Column {name!r} ({role}) holds dates or times. Choose another.")
        return name

    def _formula_outcome(self, text: object) -> Label:
        if self.options.sampling_weights is not None:
            raise DfdxError(
                "sampling_weights= needs a column of probabilities, not a formula. Fit the model "
                "elsewhere, or correct for down-sampling with offset=."
            )
        self.formula = self.parse(text)
        return self.formula.outcome

    def _scored_outcome(self, outcome: object, p: object) -> object:
        options = self.options
        if options.offset is not None or options.method != "mle" or options.context is not None:
            raise DfdxError("offset=, method= and context= need a formula, not probabilities.")
        self.models = [
            self._numeric(name, "probabilities")
            for name in column_names(self.source, p, "probabilities")
        ]
        if not self.models or outcome is None:
            raise DfdxError("Name an outcome column and at least one column of probabilities.")
        self.keys = list(dict.fromkeys([*self.keys, *self.models]))
        return outcome

    def parse(self, text: object) -> Formula:
        if not isinstance(text, str) or "~" not in text:
            raise DfdxError(
                f"{text!r} is not a formula such as 'y ~ a + b'. Where a verb also takes "
                "probabilities, give both columns: the outcome, then p."
            )
        options = self.options
        reserved = [*self.by, options.trials, options.freq, options.offset]
        return parse_formula(text, self.source.names, reserved, options.context)

    def add_covariates(self, formula: Formula) -> None:
        for name in formula.covariates:
            self.source.require(name, "in the formula")
        self.require({n: as_finite for n in formula.covariates if n not in formula.handles_missing})
        self.carry(formula.covariates)
        self.keys = list(dict.fromkeys([*self.keys, *formula.covariates]))

    def require(self, columns: Mapping[Label, Decoder | None]) -> None:
        """Also read these columns, and leave out the rows that lack them."""
        self.roles = replace(self.roles, required={**columns, **self.roles.required})

    def carry(self, names: Sequence[Label]) -> None:
        """Also read these columns, in which a missing value is a value."""
        self.roles = replace(self.roles, optional=dict.fromkeys([*self.roles.optional, *names]))

    def run(self, exact: bool = False, quiet: bool = False, source: Source | None = None) -> Run:
        if self.fixed:
            return self.fixed
        source, options = source or self.source, self.options
        missing = "quiet" if quiet and options.missing == "drop" else options.missing
        reader = Reader(source, self.roles, missing)
        return Run(
            source, reader, options, self.by, self.keys, self.formula, self.models, exact, quiet
        )

    @computing()
    def fix(self, most_groups: float = np.inf) -> Run:
        """Read and fit now, and let every later table reuse that."""
        self.fixed = run = self.run(exact=self.formula is not None)
        if len(run.groups) > most_groups:
            raise DfdxError(
                f"by= makes {len(run.groups):,} groups, past the limit of {most_groups}. "
                "Filter the frame, or use metrics and binned, which have no such limit."
            )
        _ = run.parts
        return run

    @property
    def count_type(self) -> Type:
        """Sampling weights make counts fractional."""
        return "int" if self.roles.weights is None else "float"

    def with_keys(self, columns: Schema) -> Schema:
        """The output schema: the `by` columns, `model` for a list of p, and these."""
        own: Schema = {"model": "text", **columns} if self.several else columns
        return {free: Like(name) for name, free in free_names(self.by, own).items()} | dict(own)

    def key_columns(self, schema: Schema, keys: Batch, rows: Array | slice) -> Table:
        return {free: keys.pick(name, rows) for free, name in zip(schema, self.by, strict=False)}

    def deliver(self, schema: Schema, compute: Callable[[], Table]) -> Any:
        compute = computing()(compute)
        if self.eager:
            return self.source.build(schema, compute())
        return self.source.result(schema, compute)

    def for_each(
        self, columns: Schema, piece: Callable[[Any], Mapping[Label, Any]], exact: bool = False
    ) -> Any:
        """The table that has a piece for each group and model."""
        schema = self.with_keys(columns)

        def compute() -> Table:
            run = self.run(exact)
            pieces = [piece(part) for part in tracked(run.parts, "groups")]
            return self.assemble(schema, columns, run.tally.keys, run.parts, pieces)

        return self.deliver(schema, compute)

    def assemble(
        self,
        schema: Schema,
        columns: Schema,
        keys: Batch,
        parts: Sequence[Any],
        pieces: Sequence[Mapping[Label, Any]],
    ) -> Table:
        table, part_of = stack(pieces, columns)
        if self.several:
            table["model"] = np.array([str(part.model) for part in parts], object)[part_of]
        if self.by:
            rows = np.array([part.key for part in parts], int)[part_of]
            table |= self.key_columns(schema, keys, rows)
        return table


def open_study(frame: object, target: object, p: object, options: Options) -> Study:
    """A fitted model or a report passes its own study as the frame, so nothing is refitted."""
    return copy.copy(frame) if isinstance(frame, Study) else Study(frame, target, p, options)
