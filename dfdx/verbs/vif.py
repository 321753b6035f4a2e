"""`vif`: generalised variance inflation factors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from dfdx.charts import summaries
from dfdx.core.counted import Needs
from dfdx.core.options import Options
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape
from dfdx.core.verb import formula_verb
from dfdx.frames.source import Schema, Table
from dfdx.glm.fit import Fit
from dfdx.glm.fits import Fits
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.collinearity import centred_root
from dfdx.stats.inference import generalised_vif

COLUMNS: Schema = {"term": "text", "df": "int", "gvif": "float", "gvif_adjusted": "float"}


@formula_verb(Shape(COLUMNS, "term", summaries.VIF))
def vif(request: Request, **_: Unpack[Options]) -> Plan:
    """How much does collinearity inflate the variance of each term?

    It is the generalised factor of Fox and Monette (1992), from the covariance of the
    coefficients, as in R's `car::vif`. An interaction or a power inflates it harmlessly unless
    the numbers are centred, which `check` allows for.

    Returns:
        A row for each term but the intercept: `term`, `df`, `gvif`, and `gvif_adjusted`, which
            is gvif^(1 / 2df), the inflation of a standard error. Coefficients that are aliased
            or separated take no part, and a term with no others has `df` 0 and null factors.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.vif("y ~ age * smoker").round(1)
                 term  df  gvif  gvif_adjusted
        0         age   1   1.4            1.2
        1      smoker   1  33.6            5.8
        2  age:smoker   1  33.7            5.8
    """
    terms = request.formulas[0].predictors
    return Plan(COLUMNS, lambda assessment: inflation(assessment.fits, terms), Needs(streams=True))


def inflation(fits: Fits, terms: list[str], margins: Sequence[Sequence[int]] = ()) -> Result:
    """`margins` are, for each term, those whose likeness to it does not count."""
    number = {term: i for i, term in enumerate(terms)}

    def of_fit(fit: Fit) -> Array:
        owners = np.array([number.get(term, -1) for term in fit.design.terms], int)
        usable = (fit.status == "ok") & (owners >= 0)
        root = centred_root(fit.estimate_root[..., usable, :], owners[usable], margins)
        df, gvif = generalised_vif(root, owners[usable], len(terms))
        return np.array([np.broadcast_to(df, gvif.T.shape).T, gvif])

    df, gvif = fits.per_group(of_fit).swapaxes(1, 2).reshape(2, -1)
    table: Table = {"term": np.tile(np.array(terms, object), len(fits.groups)), "df": df}
    table |= {"gvif": gvif, "gvif_adjusted": gvif ** (0.5 / df)}
    return Result(table, Groups.of_sizes(np.full(len(fits.groups), len(terms))))
