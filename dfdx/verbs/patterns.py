"""`patterns`: residuals, leverage and influence of each covariate pattern."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from dfdx.frames.source import Like, Schema, Table, Type
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.progress import tracked
from dfdx.study.diagnostics import DIAGNOSTICS, Rules
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
)
from dfdx.study.output import free_names, stack
from dfdx.study.parts import FittedGroup
from dfdx.study.study import open_study
from dfdx.study.verb import verb


@verb
def patterns(
    frame: Any,
    formula: str,
    *,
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
) -> Any:
    """Which combinations of covariates does the model fit badly, and which ones steer it?

    The statistics are those of Hosmer, Lemeshow and Sturdivant (2013), chapter 5. With Pearson
    residual r, deviance residual d and leverage h, `delta_chisq` is r² / (1 − h),
    `delta_deviance` is d² / (1 − h) and `delta_beta` is r² h / (1 − h)².

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formula: A logistic regression, such as `"y ~ a * b"`.
        leverage: "pattern" is the hat matrix's diagonal, with the cut-off 3k / patterns.
            "subject" divides it by the pattern's size, as R's LogisticDx does, with the
            cut-off 3k / subjects.
        cutoffs: Your own cut-offs for `delta_chisq`, `delta_deviance`, `delta_beta` (1)
            or `leverage`.
        level: Sets the first two cut-offs to this chi-square quantile, rounded up: 4 at 0.95.

    Returns:
        A row for each pattern: `pattern`, the covariates, `n`, `observed`, `expected`, `fitted`,
            `pearson`, `deviance`, `leverage`, `std_pearson`, `std_deviance`, `delta_chisq`,
            `delta_deviance`, `delta_beta`, `leverage_cutoff`, `poor_fit`, `influential`,
            `high_leverage`, `flagged`, `separated`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.patterns("y ~ age + smoker + diabetes")
        >>> table.nlargest(1, "delta_beta")[["age", "smoker", "diabetes", "n", "observed"]]
             age smoker  diabetes   n  observed
        156   68    yes     False  49        21
    """
    options = Options(by, event, trials, freq, offset, missing, method, context)
    study = open_study(frame, formula, None, options)
    rules = Rules(leverage, cutoffs, level)
    own: Schema = {"n": "int", "observed": "int", "expected": "float", **DIAGNOSTICS}
    statistics: Schema = {"pattern": "int", **own}
    names = free_names(study.keys, statistics)
    keys: list[tuple[Label, Type]] = [(free, Like(name)) for name, free in names.items()]
    keys.insert(len(study.by), ("pattern", "int"))
    schema: Schema = {**dict(keys), **own}

    def piece(part: FittedGroup) -> Table:
        counts = part.fit.counts
        numbers = np.arange(len(counts.n))
        return {
            "pattern": numbers,
            "n": counts.n,
            "observed": counts.events,
            **rules.apply(part.fit),
        }

    def compute() -> Table:
        run = study.run(exact=True)
        table, _ = stack([piece(part) for part in tracked(run.fits, "groups")], statistics)
        rows: Array | slice = slice(None)
        if len(run.fits) < len(run.groups):
            rows = np.r_[tuple(part.rows for part in run.fits)]
        return table | {free: run.tally.keys.pick(name, rows) for name, free in names.items()}

    return study.deliver(schema, compute)
