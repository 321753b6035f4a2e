"""`scan`: which columns explain the misfit, and what to add to the model."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.frames.source import Schema, Table
from dfdx.kernels.column import Label
from dfdx.stats.cell_tests import holm
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
    column_name,
    column_names,
    require_level,
)
from dfdx.study.output import records
from dfdx.study.study import Study, open_study
from dfdx.study.verb import verb
from dfdx.verbs.scan.rows import searches
from dfdx.verbs.scan.search import Finding, skipped


@verb
def scan(
    frame: Any,
    y: Label,
    p: Labels = None,
    *,
    columns: Labels = None,
    pairs: bool = False,
    level: float = 0.95,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    sampling_weights: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """Test whether the residuals depend on any other column, and say what to do about it.

    The score tests allow for the estimated coefficients; for probabilities, for an overall
    recalibration. Numbers, dates, categories and missing values all count. Follow a finding up
    with `binned(on=column)`.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        y: The outcome column; or, with no `p`, a formula to fit.
        p: A column of predicted probabilities, or a list of them.
        columns: The columns to test. By default all, the model's own covariates included.
        pairs: Also test each pair, for what it adds beyond its two columns.
        level: A row is flagged if `p_adjusted` is below 1 − level.

    Returns:
        A row for each column or pair, strongest first: `column`, `other`, `statistic`, `df`,
            `p_value`, `p_adjusted` (Holm's, over the group's whole search), `flagged`, the worst
            `segment` with its `n`, `observed` and `expected`, and a `suggestion`, which for a
            formula is a term to paste into it. Ids, constants and free text come last, with
            the reason in `segment`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> found = df.logdx.scan("y ~ age + bmi + smoker + diabetes + treatment")
        >>> found.query("flagged")[["column", "segment", "suggestion"]]
          column      segment     suggestion
        0    bmi   bmi ≤ 19.8  bs(bmi, df=4)
        1   site  site = East           site
    """
    options = Options(by, event, trials, freq, offset, missing, method, context, sampling_weights)
    study = open_study(frame, y, p, options)
    require_level(level)
    names, readable = scanned_columns(study, columns)
    if pairs and (count := len(readable) * (len(readable) - 1) // 2) > limits.SCAN_PAIRS:
        raise DfdxError(
            f"{len(readable):,} columns make {count:,} pairs, past the limit of "
            f"{limits.SCAN_PAIRS:,}. Choose some with columns=."
        )
    nested = [skipped(name, "it holds compound values") for name in names if name not in readable]
    counts = "int?" if study.count_type == "int" else study.count_type
    own: Schema = {
        "column": "text",
        "other": "text",
        "statistic": "float",
        "df": "int?",
        "p_value": "float",
        "p_adjusted": "float",
        "flagged": "bool",
        "segment": "text",
        "n": counts,
        "observed": counts,
        "expected": "float",
        "suggestion": "text",
    }
    schema = study.with_keys(own)

    def compute() -> Table:
        run = study.run()
        parts, pieces = run.parts, []
        for search, values in searches(run, readable):
            found = search.run(values, pairs) + nested
            pieces.append(records(_ranked(found, level), own))
        return study.assemble(schema, own, run.tally.keys, parts, pieces)

    return study.deliver(schema, compute)


def scanned_columns(study: Study, columns: Labels) -> tuple[list[Label], list[Label]]:
    """All the columns to scan, and those with plain values, which the study is made to read."""
    names = column_names(study.source, columns, "columns=")
    if study.roles.outcome in names:
        raise DfdxError(f"The outcome {study.roles.outcome!r} cannot be among columns=.")
    if columns is None:
        roles = {*study.roles.counting, *study.by, *study.models, study.options.offset}
        names = [name for name in dict.fromkeys(study.source.names) if name not in roles]
    readable = [name for name in names if study.source.kind(name) != "nested"]
    study.carry([column_name(study.source, name, "columns=") for name in readable])
    return names, readable


def _ranked(findings: list[Finding], level: float) -> list[tuple[object, ...]]:
    findings = sorted(findings, key=lambda f: round(f.result.log_p, 6) if f.result else np.inf)
    p_values = np.exp([finding.result.log_p for finding in findings if finding.result])
    adjusted = holm(p_values)
    rows: list[tuple[object, ...]] = []
    for i, (column, other, result, segment, totals, suggestion) in enumerate(findings):
        test = (*result[:2], p_values[i], adjusted[i]) if result else (np.nan,) * 4
        names = str(column), None if other is None else str(other)
        rows.append((*names, *test, bool(test[3] < 1 - level), segment, *totals, suggestion))
    return rows
