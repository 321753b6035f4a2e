"""`report`: the whole assessment as one page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Unpack

import numpy as np

from dfdx import accessor, limits
from dfdx.core.assessment import Assessment, assess
from dfdx.core.columns import ColumnLike, ColumnsLike
from dfdx.core.counted import Counted, Needs, group_labels
from dfdx.core.flags import Cutoffs, Leverage
from dfdx.core.options import Options
from dfdx.core.request import open_request
from dfdx.core.signature import public
from dfdx.core.table import Plan
from dfdx.errors import DfdxError
from dfdx.frames.tidy import caption
from dfdx.kernels.computing import computing
from dfdx.reporting.document import Report
from dfdx.reporting.evidence import Settings
from dfdx.verbs.binned import binned
from dfdx.verbs.check import check
from dfdx.verbs.coefficients import coefficients
from dfdx.verbs.gof import gof
from dfdx.verbs.metrics import metrics
from dfdx.verbs.patterns import patterns
from dfdx.verbs.reliability import reliability
from dfdx.verbs.roc import roc
from dfdx.verbs.scan import scan


@accessor.bind
@public
def report(
    frame: object,
    y: ColumnLike,
    p: ColumnsLike = None,
    *,
    title: str = "Model assessment",
    bins: int | None = None,
    columns: ColumnsLike = None,
    pairs: bool = False,
    in_sample: bool = False,
    leverage: Leverage = "pattern",
    cutoffs: Mapping[str, float] | None = None,
    level: float = 0.95,
    **options: Unpack[Options],
) -> Report:
    """Run every check on one fit, and write up what they show.

    Args:
        title: The page's heading.
        bins: As in `binned`.
        columns: As in `scan`.
        pairs: As in `scan`.
        in_sample: As in `gof`.
        leverage: As in `patterns`.
        cutoffs: As in `patterns`.
        level: The confidence level throughout.

    Returns:
        A `Report`, with `save(path)`, `text` and `tables`. It shows in a notebook, and prints
            as its findings.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> print(df.logdx.report("y", "p"))
        [problem] The misfit depends on bmi.
        [problem] The misfit depends on site.
        [problem] The misfit depends on treatment.
        [problem] The model underpredicts overall.
        [problem] 4 of 4 fit tests reject the model.
        [caution] The misfit depends on age.
        [note] The AUC is 0.70 (95% CI 0.68 to 0.72).
    """
    request, rules = open_request(frame, y, p, options), Cutoffs(leverage, cutoffs, level)
    plans: dict[str, Plan] = {}
    if request.formulas:
        plans["check"] = check.plan(request)
        plans["coefficients"] = coefficients.plan(request, level=level)
        plans["patterns"] = patterns.plan(request, leverage=leverage, cutoffs=cutoffs, level=level)
    plans |= {
        "gof": gof.plan(request, in_sample=in_sample),
        "metrics": metrics.plan(request, level=level),
        "roc": roc.plan(request),
        "reliability": reliability.plan(request, level=level),
        "binned": binned.plan(request, bins=bins, level=level),
        "scan": scan.plan(request, columns=columns, pairs=pairs, level=level),
    }
    counted = Counted(request, Needs(bool(request.formulas), plans["scan"].needs.columns))
    assessments, tables, keys = assess(counted), {}, {}
    with computing():
        if (groups := len(counted.grouped.groups)) > limits.FACETS:
            raise DfdxError(
                f"by= makes {groups:,} groups, past the limit of {limits.FACETS}. "
                "Filter the frame, or use metrics and binned, which have no such limit."
            )
        for name, plan in plans.items():
            schema = plan.schema(request)
            tables[name] = counted.source.build(schema, plan.table(request, assessments))
            keys[name] = list(schema)[: len(request.by) + request.lists_models]
        unassessed = _unassessed(assessments[0])
    audit = counted.reader.audit
    settings = Settings(
        outcome=str(request.roles.outcome),
        formula=request.formulas[0].text if request.formulas else None,
        models=[str(model) for model in request.models],
        level=level,
        cutoffs=rules.values,
        by_subject=rules.by_subject,
        firth=request.method == "firth",
        weighted=request.roles.weights is not None,
        cluster=[str(name) for name in request.cluster],
        pairs=pairs,
        in_sample=in_sample,
        left_out=audit.missing_rows() if audit and audit.missing else None,
        unassessed=unassessed,
    )
    return Report(tables, keys, settings, title)


def _unassessed(assessment: Assessment) -> dict[str, str]:
    """The caption of each group that has no result, and the reason."""
    every, _, reasons = assessment.every_group()
    by, rows = assessment.grouped.by, np.array(sorted(reasons), int)
    keys = group_labels(every.keys, by, rows)
    return {caption(by, key): reasons[row] for key, row in zip(keys, rows, strict=True)}
