"""`dfbeta`: each pattern's pull on each coefficient."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx import limits
from dfdx.charts import estimates
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import Options
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape
from dfdx.core.verb import formula_verb
from dfdx.errors import DfdxError
from dfdx.frames.source import Schema, Table
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import Binomial
from dfdx.stats.influence import remaining_share

COLUMNS: Schema = {"pattern": "int", "term": "text", "dfbeta": "float", "dfbetas": "float"}


@formula_verb(Shape(COLUMNS, "pattern term", estimates.DFBETA))
def dfbeta(request: Request, **_: Unpack[Options]) -> Plan:
    """How far does each pattern move each coefficient, by a one-step approximation?

    `dfbeta` is (X'VX)⁻¹ x (observed − expected) / (1 − h): the estimate with the pattern, less
    the estimate without it.

    Returns:
        A row for each pattern and coefficient: `pattern`, `term`, `dfbeta`, and `dfbetas`,
            which is in standard errors.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.dfbeta("y ~ age + smoker + diabetes")
        >>> table.nlargest(1, "dfbetas").round(2)
             pattern           term  dfbeta  dfbetas
        626      156  smoker[T.yes]    0.03     0.43
    """
    return Plan(COLUMNS, _compute, Needs(patterns=True))


def _compute(assessment: Assessment) -> Result:
    fits, (terms, names, _, se, *_) = assessment.fits, assessment.estimates
    groups, (n, events) = fits.groups, (fits.counts.n, fits.counts.events)
    if groups.sizes @ terms.sizes > limits.DFBETA_ROWS:
        raise DfdxError(
            f"{groups.height:,} patterns by {terms.sizes.max():,} coefficients are past the limit "
            f"of {limits.DFBETA_ROWS:,} rows. Use delta_beta from patterns, or sensitivity."
        )
    pull = Binomial(fits.eta, n, events).residual / remaining_share(n * fits.subject_leverage)
    patterns = Groups.of_sizes(groups.repeat(terms.sizes))  # of the table's rows
    change, coefficient = np.empty(patterns.height), np.empty(patterns.height, np.int32)
    for members, rows, fit in fits.placed:
        own = np.arange(fit.design.width)
        at = patterns.starts[rows][..., None] + own
        change[at] = np.moveaxis(fit.sway(), 0, -1) * pull[rows][..., None]
        coefficient[at] = terms.starts[members, None, None] + own
    table: Table = {"pattern": patterns.repeat(groups.places()), "term": names[coefficient]}
    table |= {"dfbeta": change, "dfbetas": change / se[coefficient]}
    return Result(table, Groups.of_sizes(groups.sizes * terms.sizes))
