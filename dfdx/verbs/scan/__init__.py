"""`scan`: which columns explain the misfit, and what to add to the model."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx import limits
from dfdx.charts import estimates
from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnsLike
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_level
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, from_records, typed
from dfdx.core.verb import verb
from dfdx.errors import DfdxError
from dfdx.frames.computed import Computed, roots
from dfdx.frames.source import Schema
from dfdx.stats.cell_tests import holm
from dfdx.verbs.scan.rows import searches
from dfdx.verbs.scan.search import Finding, skipped

COLUMNS: Schema = {
    **typed("text", "column other"),
    "statistic": "float",
    "df": "int?",
    **typed("float", "p_value p_adjusted"),
    "flagged": "bool",
    "segment": "text",
    **typed("int?", "n observed"),
    "expected": "float",
    "suggestion": "text",
}
_RECORD: Schema = {**COLUMNS, "n_drawn": "int?"}


@verb(Shape(COLUMNS, "column other", estimates.SCAN))
def scan(
    request: Request,
    *,
    columns: ColumnsLike = None,
    pairs: bool = False,
    level: float = 0.95,
    **_: Unpack[Options],
) -> Plan:
    """Test whether the residuals depend on any other column, and say what to do about it.

    The score tests allow for the estimated coefficients; for probabilities, for an overall
    recalibration. Numbers, dates, categories and missing values all count. Follow a finding up
    with `binned(on=column)`.

    Args:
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
    require_level(level)
    names = request.columns.several(columns, "columns=")
    if request.roles.outcome in names:
        raise DfdxError(f"The outcome {request.roles.outcome!r} cannot be among columns=.")
    source = request.columns.source
    if columns is None:
        roles = {*request.roles.counting, *request.by, *request.models, request.offset}
        roles |= {root for name in (request.roles.outcome, *request.models) for root in roots(name)}
        roles |= set(request.cluster)
        names = [name for name in dict.fromkeys(source.names) if name not in roles]
    readable = [request.columns.one(n, "columns=") for n in names if source.kind(n) != "nested"]
    if pairs and (count := len(readable) * (len(readable) - 1) // 2) > limits.SCAN_PAIRS:
        raise DfdxError(
            f"{len(readable):,} columns make {count:,} pairs, past the limit of "
            f"{limits.SCAN_PAIRS:,}. Choose some with columns=."
        )
    nested = [skipped(name, "it holds compound values") for name in names if name not in readable]

    def compute(assessment: Assessment) -> Result:
        found = [s.run(values, pairs) for s, values in searches(assessment, source, readable)]
        return from_records([_ranked(each + nested, level) for each in found], _RECORD)

    return Plan(COLUMNS, compute, Needs(columns=dict.fromkeys(readable)))


def _ranked(findings: list[Finding], level: float) -> list[tuple[object, ...]]:
    findings = sorted(findings, key=lambda f: round(f.result.log_p, 6) if f.result else np.inf)
    p_values = np.exp([finding.result.log_p for finding in findings if finding.result])
    adjusted = holm(p_values)
    rows: list[tuple[object, ...]] = []
    for i, (column, other, result, segment, totals, suggestion) in enumerate(findings):
        test = (*result[:2], p_values[i], adjusted[i]) if result else (np.nan,) * 4
        names = str(column), None if other is None else str(other)
        if any(isinstance(each, Computed) and each.shadows for each in (column, other)):
            suggestion = None  # in a formula, its name would mean the real column
        rows.append(
            (*names, *test, bool(test[3] < 1 - level), segment, *totals[:3], suggestion, totals[3])
        )
    return rows
