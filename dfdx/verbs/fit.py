"""`fit`: fit once, then ask for any table."""

from __future__ import annotations

from typing import Any, TypeVar, Unpack

from dfdx import accessor
from dfdx.core.assessment import assess
from dfdx.core.counted import Counted, Needs
from dfdx.core.model import Model
from dfdx.core.options import Options
from dfdx.core.request import formula_request
from dfdx.core.signature import public
from dfdx.kernels.computing import computing

F = TypeVar("F")


@accessor.bind
@public
def fit(frame: F, formula: Any, **options: Unpack[Options]) -> Model[F]:
    """Fit the formula now, to ask for several tables or to predict.

    Returns:
        A `Model`, whose tables are the same kind of frame as the verbs would give.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> model = df.iloc[:2000].logdx.fit("y ~ age + smoker")
        >>> scored = model.predict(df.iloc[2000:])
        >>> scored.logdx.metrics("y", "dx_fitted")[["n", "auc"]].round(2)
              n   auc
        0  4000  0.66
    """
    request = formula_request(frame, [formula], options)
    request.columns.source = request.columns.source.detached()
    (assessment,) = assess(Counted(request, Needs(patterns=True, streams=True)))
    with computing():
        _ = assessment.fitted
    return Model(assessment)
