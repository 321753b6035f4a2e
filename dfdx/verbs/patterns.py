"""`patterns`: residuals, leverage and influence of each covariate pattern."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Unpack

from dfdx.charts import influence
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.flags import DIAGNOSTICS, Cutoffs, Leverage
from dfdx.core.options import Options
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, free_names
from dfdx.core.verb import formula_verb
from dfdx.frames.source import Like, Schema

_OWN: Schema = {"n": "int", "observed": "int", "expected": "float", **DIAGNOSTICS}
SHAPE = Shape({"pattern": "int", **_OWN}, "pattern", influence.CHART)


@formula_verb(SHAPE)
def patterns(
    request: Request,
    *,
    leverage: Leverage = "pattern",
    cutoffs: Mapping[str, float] | None = None,
    level: float = 0.95,
    **_: Unpack[Options],
) -> Plan:
    """Which combinations of covariates does the model fit badly, and which ones steer it?

    The statistics are those of Hosmer, Lemeshow and Sturdivant (2013), chapter 5. With Pearson
    residual r, deviance residual d and leverage h, `delta_chisq` is r² / (1 − h),
    `delta_deviance` is d² / (1 − h) and `delta_beta` is r² h / (1 − h)². Their usual cut-offs
    flag some patterns of any right model, whereas most right models have no `outlier`.

    Args:
        leverage: "pattern" is the hat matrix's diagonal, with the cut-off 3k / patterns.
            "subject" divides it by the pattern's size, as R's LogisticDx does, with the
            cut-off 3k / subjects.
        cutoffs: Your own cut-offs for `delta_chisq`, `delta_deviance`, `delta_beta` (1)
            or `leverage`.
        level: Sets the first two cut-offs to this chi-square quantile, rounded up: 4 at 0.95.
            An `outlier` has a `p_value` below 1 − level over the number of patterns.

    Returns:
        A row for each pattern: `pattern`, the covariates, `n`, `observed`, `expected`, `fitted`,
            `pearson`, `deviance`, `leverage`, `std_pearson`, `std_deviance`, `delta_chisq`,
            `delta_deviance`, `delta_beta`, `leverage_cutoff`, `poor_fit`, `influential`,
            `high_leverage`, `flagged`, `separated`, `p_value` (twice the exact binomial tail),
            `outlier` (beyond chance, allowing for the number of patterns).

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.patterns("y ~ age + smoker + diabetes")
        >>> table.nlargest(1, "delta_beta")[["age", "smoker", "diabetes", "n", "observed"]]
             age smoker  diabetes   n  observed
        156   68    yes     False  49        21
    """
    rules = Cutoffs(leverage, cutoffs, level)
    names = free_names(request.keys, [*SHAPE.columns, "n_drawn"])
    covariates = {free: name for name, free in names.items() if name not in request.by}

    def compute(assessment: Assessment) -> Result:
        fits, grouped = assessment.fits, assessment.grouped
        table = rules.apply(assessment)
        table |= {
            "pattern": fits.groups.places(),
            "n": fits.counts.n,
            "observed": fits.counts.events,
        }
        if request.roles.weights is not None:
            scale = fits.groups.broadcast(grouped.mean_weight)
            table |= {name: table[name] * scale for name in ("n", "observed", "expected")}
            table["n_drawn"] = grouped.sums["n"]
        keys, rows = grouped.tally.keys, grouped.rows
        for free, name in covariates.items():  # distinct keys are already a copy of the user's
            table[free] = keys.series[name] if isinstance(rows, slice) else keys.pick(name, rows)
        return Result(table, fits.groups)

    columns = {free: Like(name) for free, name in covariates.items()}
    return Plan({"pattern": "int", **columns, **_OWN}, compute, Needs(patterns=True))
