"""`scan`: which columns explain the misfit, and what to do about each."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx import limits
from dfdx.charts import findings
from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnsLike
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_level
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, from_records, typed
from dfdx.core.verb import verb
from dfdx.errors import DfdxError
from dfdx.frames.computed import Computed, roots
from dfdx.frames.source import Schema, Source
from dfdx.kernels.column import Label
from dfdx.verbs.scan.finding import Finding, skipped
from dfdx.verbs.scan.rows import samples
from dfdx.verbs.scan.search import search
from dfdx.verbs.scan.whole import completed

COLUMNS: Schema = {
    **typed("text", "column other role"),
    **typed("float", "gain statistic"),
    "df": "int?",
    **typed("float", "p_value p_adjusted"),
    "flagged": "bool",
    "segment": "text",
    **typed("int?", "n observed"),
    **typed("float", "expected expected_adjusted odds_ratio"),
    **typed("text", "explained_by suggestion"),
}
_RECORD: Schema = {**COLUMNS, "n_drawn": "int?"}


@verb(Shape(COLUMNS, "column other role", findings.CHART))
def scan(
    request: Request,
    *,
    columns: ColumnsLike = None,
    exclude: ColumnsLike = None,
    pairs: bool = False,
    level: float = 0.95,
    **_: Unpack[Options],
) -> Plan:
    """Test whether the residuals depend on any other column, and say what to do about it.

    The score tests allow for the estimated coefficients; for probabilities, for an overall
    recalibration. Numbers, dates, categories and missing values all count. Unless `cluster=` is
    given, `scan` looks for a column within which rows are dependent, and allows for it;
    `cluster=[]` turns that off. Follow a finding up with `binned(on=column)`.

    Args:
        columns: The columns to test. By default all, the model's own covariates included.
        exclude: Columns to leave out, such as those that are not known in time.
        pairs: Also test each pair, for what it adds beyond its two columns.
        level: A row is flagged if `p_adjusted` is below 1 − level.

    Returns:
        A row for each column or pair, with the flagged ones first, by falling `gain`: `column`,
            `other`, `role` ("misfit", "leak", "cluster", "drift" or "skipped"), `gain` (the share
            of the deviance that it would remove, beyond chance), `statistic`, `df`, `p_value`,
            `p_adjusted` (Holm's, over the group's whole search), `flagged`, the worst `segment`
            with its `n`, `observed`, `expected`, `expected_adjusted` (in the comparison that was
            tested) and `odds_ratio` (against that), `explained_by` (a stronger column that accounts
            for this one), and for a flagged row a `suggestion`: a term to paste for a misfit, and
            otherwise a sentence. A date that is both the cluster and drift has a row for each.
            Skipped columns come last, with the reason in `segment`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> found = df.logdx.scan("y ~ age + bmi + smoker + diabetes + treatment")
        >>> found.query("flagged")[["column", "role", "segment", "suggestion"]]
          column    role      segment   suggestion
        0    bmi  misfit   bmi ≤ 19.8  rcs(bmi, 5)
        1   site  misfit  site = East         site
    """
    require_level(level)
    source, names = _names(request, columns, exclude)
    readable = [request.columns.one(n, "columns=") for n in names if source.kind(n) != "nested"]
    if pairs and (count := len(readable) * (len(readable) - 1) // 2) > limits.SCAN_PAIRS:
        raise DfdxError(
            f"{len(readable):,} columns make {count:,} pairs, past the limit of "
            f"{limits.SCAN_PAIRS:,}. Choose some with columns=."
        )
    nested = [skipped(name, "it holds compound values") for name in names if name not in readable]
    # One of several columns that make a cluster together is tested like any other, if it is named.
    given = request.cluster if columns is None or len(request.cluster) == 1 else []

    def compute(assessment: Assessment) -> Result:
        groups = [
            [*map(_record, search(sample, given, request.seeks_cluster, pairs, 1 - level) + nested)]
            for sample in completed(samples(assessment, source, readable), len(readable))
        ]
        return from_records(groups, _RECORD)

    return Plan(COLUMNS, compute, Needs(columns=dict.fromkeys(readable)))


def _names(
    request: Request, columns: ColumnsLike, exclude: ColumnsLike
) -> tuple[Source, list[Label]]:
    names = request.columns.several(columns, "columns=")
    if request.roles.outcome in names:
        raise DfdxError(f"The outcome {request.roles.outcome!r} cannot be among columns=.")
    left_out = {str(name) for name in request.columns.several(exclude, "exclude=")}
    source = request.columns.source
    if columns is None:
        roles = {*request.roles.counting, *request.by, *request.models, request.offset}
        roles |= {root for name in (request.roles.outcome, *request.models) for root in roots(name)}
        names = [name for name in dict.fromkeys(source.names) if name not in roles]
    return source, [name for name in names if str(name) not in left_out]


def _record(finding: Finding) -> list[object]:
    named = {name: getattr(finding, name) for name in ("column", "other", "explained_by")}
    row = vars(finding) | finding.counts._asdict() | {"odds_ratio": finding.counts.odds_ratio}
    row |= {name: None if label is None else str(label) for name, label in named.items()}
    if test := finding.result:
        row |= {"statistic": test.statistic, "df": test.df or np.nan, "p_value": np.exp(test.log_p)}
    # In a formula, the name of a computed column that shadows another would mean the real one.
    shadows = any(isinstance(c, Computed) and c.shadows for c in (finding.column, finding.other))
    row["suggestion"] = finding.advise() if finding.flagged and not shadows else None
    return [row.get(str(name), np.nan) for name in _RECORD]
