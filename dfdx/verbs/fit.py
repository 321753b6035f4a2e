"""`fit`: fit once, then ask for any table."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from dfdx.errors import counted
from dfdx.frames import open_source
from dfdx.kernels.column import Label
from dfdx.study.options import Context, Labels, Method, Missing, Options
from dfdx.study.output import prefixed
from dfdx.study.predict import Predictor
from dfdx.study.study import Study, open_study
from dfdx.study.verb import documented
from dfdx.verbs.augment import augment
from dfdx.verbs.binned import binned
from dfdx.verbs.check import check
from dfdx.verbs.coefficients import coefficients
from dfdx.verbs.dfbeta import dfbeta
from dfdx.verbs.gof import gof
from dfdx.verbs.metrics import metrics
from dfdx.verbs.patterns import patterns
from dfdx.verbs.reliability import reliability
from dfdx.verbs.roc import roc
from dfdx.verbs.scan import scan
from dfdx.verbs.sensitivity import sensitivity
from dfdx.verbs.vif import vif

F = TypeVar("F")
G = TypeVar("G")


def without_refit(function: Callable[..., Any]) -> Callable[..., Any]:
    """The verb as a method of Model, less the arguments that were settled by `fit`."""
    own = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind is parameter.KEYWORD_ONLY and parameter.name not in Options._fields
    ]
    signature = inspect.Signature(
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY), *own]
    )

    def method(self: Model[Any], /, **options: Any) -> Any:
        signature.bind(self, **options)
        return function(self.study, self.formula, **options)

    method.__name__, method.__doc__ = function.__name__, function.__doc__
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


class Model(Generic[F]):
    """A fitted formula. Each formula verb is a method that takes that verb's own options."""

    def __init__(self, study: Study, formula: str) -> None:
        self.study = study
        self.formula = formula

    augment: Callable[..., F] = without_refit(augment)
    binned: Callable[..., F] = without_refit(binned)
    check: Callable[..., F] = without_refit(check)
    coefficients: Callable[..., F] = without_refit(coefficients)
    dfbeta: Callable[..., F] = without_refit(dfbeta)
    gof: Callable[..., F] = without_refit(gof)
    metrics: Callable[..., F] = without_refit(metrics)
    patterns: Callable[..., F] = without_refit(patterns)
    reliability: Callable[..., F] = without_refit(reliability)
    roc: Callable[..., F] = without_refit(roc)
    scan: Callable[..., F] = without_refit(scan)
    sensitivity: Callable[..., F] = without_refit(sensitivity)
    vif: Callable[..., F] = without_refit(vif)

    def predict(self, frame: G, *, prefix: str = "dx_") -> G:
        """Add the column `dx_fitted` to new rows, of any kind of frame.

        It is null where a covariate is missing, or where the fitted data do not determine it.
        A level or a group that the fit has not seen is an error.
        """
        source = open_source(frame)
        for name in self.study.keys:
            source.require(name, "used by the model")
        schema = prefixed(source, {"fitted": "float"}, prefix)
        predictor = Predictor(self.study.run(), f"{prefix}fitted")
        return source.extend(schema, self.study.keys, lambda _: predictor)

    def __repr__(self) -> str:
        run = self.study.run()
        subjects = counted(run.tally.sums["n"].sum(), "subject")
        groups = f" in {counted(len(run.fits), 'group')}" if run.by else ""
        size = f"{subjects}, {counted(len(run.tally), 'pattern')}{groups}"
        return f"<dfdx.Model {self.formula!r}: {size}>"


@documented
def fit(
    frame: F,
    formula: str,
    *,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Model[F]:
    """Fit the formula now, to ask for several tables or to predict.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formula: A logistic regression, such as `"y ~ a * b"`.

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
    options = Options(by, event, trials, freq, offset, missing, method, context)
    study = open_study(frame, formula, None, options)
    study.source = study.source.detached()
    study.fix()
    return Model(study, formula)
