"""`report`: the whole assessment as one page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.kernels.column import Label
from dfdx.reporting.document import Report
from dfdx.reporting.evidence import Settings
from dfdx.study.diagnostics import Rules
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
)
from dfdx.study.study import open_study
from dfdx.study.verb import documented
from dfdx.verbs.binned import binned
from dfdx.verbs.check import check
from dfdx.verbs.coefficients import coefficients
from dfdx.verbs.gof import gof
from dfdx.verbs.metrics import metrics
from dfdx.verbs.patterns import patterns
from dfdx.verbs.reliability import reliability
from dfdx.verbs.roc import roc
from dfdx.verbs.scan import scan, scanned_columns


@documented
def report(
    frame: object,
    y: Label,
    p: Labels = None,
    *,
    title: str = "Model assessment",
    bins: int | None = None,
    columns: Labels = None,
    pairs: bool = False,
    in_sample: bool = False,
    leverage: Literal["pattern", "subject"] = "pattern",
    cutoffs: Mapping[str, float] | None = None,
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
) -> Report:
    """Run every check on one fit, and write up what they show.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        y: The outcome column; or, with no `p`, a formula to fit.
        p: A column of predicted probabilities, or a list of them.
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
        [note] The AUC is 0.70 (95% CI 0.69 to 0.72).
    """
    options = Options(by, event, trials, freq, offset, missing, method, context, sampling_weights)
    study = open_study(frame, y, p, options)
    rules = Rules(leverage, cutoffs, level)
    scanned_columns(study, columns)  # so that they are read in the same pass
    run = study.fix(most_groups=limits.FACETS)
    if not run.parts:
        raise DfdxError("The frame has no complete rows to report on. Check its missing values.")
    study.eager = True
    tables: dict[str, Any] = {}
    if study.formula:
        tables["check"] = check(study, str(y))
        tables["coefficients"] = coefficients(study, str(y), level=level)
        tables["patterns"] = patterns(
            study, str(y), leverage=leverage, cutoffs=cutoffs, level=level
        )
    tables |= {
        "gof": gof(study, y, p, in_sample=in_sample),
        "metrics": metrics(study, y, p, level=level),
        "roc": roc(study, y, p),
        "reliability": reliability(study, y, p, level=level),
        "binned": binned(study, y, p, bins=bins, level=level),
        "scan": scan(study, y, p, columns=columns, pairs=pairs, level=level),
    }
    audit = run.reader.audit
    settings = Settings(
        outcome=str(study.roles.outcome),
        formula=study.formula.text if study.formula else None,
        models=[str(model) for model in study.models],
        level=level,
        cutoffs=rules.cutoffs,
        by_subject=rules.by_subject,
        firth=method == "firth",
        weighted=sampling_weights is not None,
        pairs=pairs,
        in_sample=in_sample,
        left_out=audit.missing_rows() if audit and audit.missing else None,
    )
    return Report(tables, settings, title)
