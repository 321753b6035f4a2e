"""The fitted model that `fit` returns."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, TypeVar

from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnLike, Columns, ColumnsLike
from dfdx.core.parameters import Parameters, Predictions
from dfdx.core.signature import checked, own_options, strict
from dfdx.core.table import prefixed
from dfdx.errors import counted
from dfdx.frames import open_source
from dfdx.kernels.memo import memo

F = TypeVar("F")
G = TypeVar("G")


class Model(Generic[F]):
    """A fitted formula. Each formula verb is a method that takes that verb's own options."""

    augment: Callable[..., F]
    binned: Callable[..., F]
    check: Callable[..., F]
    coefficients: Callable[..., F]
    dfbeta: Callable[..., F]
    gof: Callable[..., F]
    metrics: Callable[..., F]
    patterns: Callable[..., F]
    reliability: Callable[..., F]
    roc: Callable[..., F]
    scan: Callable[..., F]
    sensitivity: Callable[..., F]
    vif: Callable[..., F]

    def __init__(self, assessment: Assessment) -> None:
        self._assessment = assessment

    @memo
    def _parameters(self) -> Parameters:
        return Parameters.of(self._assessment)

    @property
    def formula(self) -> str:
        return self._assessment.counted.request.formulas[0].text

    @strict
    def predict(
        self, frame: G, *, prefix: str = "dx_", by: ColumnsLike = None, offset: ColumnLike = None
    ) -> G:
        """Add the column `dx_fitted` to new rows, of any kind of frame.

        It is null where a covariate is missing, or where the fitted data do not determine it.
        A level or a group that the fit has not seen is an error. `by` and `offset` give the new
        rows' values of those options, where the fit's were computed from its own frame.
        """
        columns = Columns(open_source(frame))
        parameters = self._parameters.for_frame(columns, by, offset)
        source = columns.source
        for name in parameters.reads:
            source.require(name, "used by the model")
        schema = prefixed(source, {"fitted": "float"}, prefix)
        predictions = Predictions(parameters, f"{prefix}fitted")
        return source.extend(schema, parameters.reads, lambda _: predictions)

    def _answer(self, planner: Callable[..., Any], needs_rows: bool, **options: Any) -> Any:
        request = self._assessment.counted.request
        request = replace(request, columns=replace(request.columns))
        return planner(request, **options).deliver(request, [self._assessment])

    def __repr__(self) -> str:
        grouped = self._assessment.grouped
        subjects = counted(grouped.sums["n"].sum(), "subject")
        groups = f" in {counted(len(grouped.groups), 'group')}" if grouped.by else ""
        size = f"{subjects}, {counted(grouped.groups.height, 'pattern')}{groups}"
        return f"<dfdx.Model {self.formula!r}: {size}>"


def add_method(planner: Callable[..., Any], needs_rows: bool) -> None:
    """Make a verb a method of Model, less the arguments that `fit` settled."""

    def method(self: Model[Any], /, **options: Any) -> Any:
        return self._answer(planner, needs_rows, **options)

    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    setattr(Model, planner.__name__, checked(method, planner, parameters + own_options(planner)))
