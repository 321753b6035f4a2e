"""`augment`: the user's rows, with their diagnostics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Literal, TypeVar

import numpy as np

from dfdx.errors import require_choice
from dfdx.frames.source import Annotator, Batch, Schema, Source, Table
from dfdx.kernels.column import Label
from dfdx.kernels.computing import computing
from dfdx.reading.reader import rows_changed
from dfdx.study.diagnostics import DIAGNOSTICS, Rules
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
)
from dfdx.study.output import prefixed
from dfdx.study.run import Run
from dfdx.study.study import open_study
from dfdx.study.verb import documented

F = TypeVar("F")
COLUMNS: Schema = {
    "pattern": "int?",
    **{name: "bool?" if type_ == "bool" else type_ for name, type_ in DIAGNOSTICS.items()},
}


@documented
def augment(
    frame: F,
    formula: str,
    *,
    unit: Literal["pattern", "row"] = "pattern",
    prefix: str = "dx_",
    leverage: Literal["pattern", "subject"] = "pattern",
    cutoffs: Mapping[str, float] | None = None,
    level: float = 0.95,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> F:
    """Add the diagnostics to the frame, to go from a flagged pattern back to its rows.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formula: A logistic regression, such as `"y ~ a * b"`.
        unit: "pattern" gives each row its pattern's values. "row" treats each row as a pattern
            of its own, as SAS does.
        prefix: Put before the name of each new column.
        leverage: As in `patterns`.
        cutoffs: As in `patterns`.
        level: As in `patterns`.

    Returns:
        Every row and column of the frame, in order, and with the prefix `pattern` and the
            columns of `patterns` from `fitted` on. Rows left out of the fit have nulls. A Dask
            or Spark frame stays distributed.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> rows = df.logdx.augment("y ~ age + smoker + diabetes")
        >>> rows.nlargest(2, "dx_delta_beta")[["stay_id", "age", "smoker", "y", "dx_pattern"]]
             stay_id  age smoker  y  dx_pattern
        155      156   68    yes  0         156
        238      239   68    yes  0         156
    """
    options = Options(by, event, trials, freq, offset, missing, method, context)
    study = open_study(frame, formula, None, options)
    require_choice("unit", unit, ["pattern", "row"])
    rules = Rules(leverage, cutoffs, level)
    schema = prefixed(study.source, COLUMNS, prefix)

    @computing()
    def prepare(source: Source) -> Annotator:
        return _RowDiagnostics(study.run(exact=True, source=source), rules, unit, prefix)

    return study.source.extend(schema, study.roles.names, prepare)


class _RowDiagnostics(Annotator):
    """It may go to a cluster, so it holds the patterns and no frame."""

    def __init__(self, run: Run, rules: Rules, unit: str, prefix: str) -> None:
        self.tally, self.roles = run.tally, run.reader.roles
        self.rules, self.unit, self.prefix = rules, unit, prefix
        assert run.reader.audit is not None
        self.fitted_totals = run.reader.audit.totals
        self.seen: Counter[Label] = Counter()
        self.values: Table = {}
        for part in run.fits:
            fit, sums = part.fit, part.sums
            values: Table = {"pattern": np.arange(fit.design.height)}
            if unit == "pattern":
                values |= rules.apply(fit)
            else:
                cutoff = rules.leverage_cutoff(fit, sums.get("rows", sums["n"]))
                values |= {
                    "eta": fit.eta,
                    "h": fit.on_all_patterns(fit.subject_leverage),
                    "cutoff": cutoff,
                }
            for name, array in values.items():
                if name not in self.values:
                    self.values[name] = np.full(len(self.tally), np.nan)
                self.values[name][part.rows] = array

    @computing()
    def columns(self, batch: Batch) -> Table:
        rows, audit = self.roles.decode(batch, whole=self.tally.origin is not None)
        self.seen.update(audit.totals)
        at = self.tally.locate(rows)
        found: Table = {name: values[at] for name, values in self.values.items()}
        if self.unit == "row":
            copies = 1.0 if rows.copies is None else rows.copies
            n = np.ones(len(rows)) if rows.size is None else rows.size / copies
            found |= self.rules.measure(
                n, rows.events / copies, found["eta"], found["h"], found["cutoff"]
            )
        unfitted = np.isnan(found["pattern"])
        table: Table = {}
        for name in COLUMNS:
            values = np.where(unfitted, np.nan, found[name]) if unfitted.any() else found[name]
            if rows.kept is not None:
                values, known = np.full(batch.height, np.nan), values
                values[rows.kept] = known
            table[f"{self.prefix}{name}"] = values
        return table

    def finish(self) -> None:
        if any(
            self.seen[name] != self.fitted_totals[name]
            for name in self.seen.keys() & self.fitted_totals.keys()
        ):
            raise rows_changed()
