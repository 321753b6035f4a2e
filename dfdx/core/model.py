"""The fitted model that `fit` returns."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from dfdx.core import model_file
from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnLike, Columns, ColumnsLike
from dfdx.core.options import require_level
from dfdx.core.parameters import Parameters, Predictions, size_of
from dfdx.core.profiles import SAVED_LEVEL, profiles, profiles_by_default
from dfdx.core.request import Request
from dfdx.core.signature import checked, own_options, strict
from dfdx.core.table import Plan, Result, RowPlan, free_names, prefixed, typed
from dfdx.errors import DfdxError, counted
from dfdx.formula.parse import Formula
from dfdx.frames import open_source
from dfdx.frames.computed import Computed, Scorer
from dfdx.frames.rebuild import as_source
from dfdx.frames.source import Batch, Source, Table
from dfdx.kernels.computing import computing
from dfdx.kernels.groups import Groups
from dfdx.kernels.memo import memo
from dfdx.reading.classifiers import model_name, scorer_of
from dfdx.reading.rows import Roles

F = TypeVar("F")
G = TypeVar("G")


class Model(Generic[F]):
    """A fitted formula. Each formula verb is a method that takes that verb's own options."""

    anova: Callable[..., F]
    augment: Callable[..., F]
    binned: Callable[..., F]
    check: Callable[..., F]
    coefficients: Callable[..., F]
    dfbeta: Callable[..., F]
    effects: Callable[..., F]
    gof: Callable[..., F]
    metrics: Callable[..., F]
    patterns: Callable[..., F]
    reliability: Callable[..., F]
    report: Callable[..., Any]
    roc: Callable[..., F]
    scan: Callable[..., F]
    sensitivity: Callable[..., F]
    thresholds: Callable[..., F]
    validate: Callable[..., F]
    vif: Callable[..., F]

    def __init__(self, fitted: Assessment | Parameters) -> None:
        self._fitted = fitted

    @memo
    def _parameters(self) -> Parameters:
        fitted = self._fitted
        return fitted if isinstance(fitted, Parameters) else Parameters.of(fitted)

    @memo
    def _saved(self) -> Parameters:
        """With the profile limits, which are too dear to work out only to predict."""
        fitted = self._fitted
        if isinstance(fitted, Parameters) or not profiles_by_default(fitted):
            return self._parameters
        with computing():
            return replace(self._parameters, profiles=profiles(fitted, SAVED_LEVEL))

    @property
    def formula(self) -> str:
        assert self._fitted.formula is not None
        return self._fitted.formula.text

    @strict
    def predict(
        self,
        frame: G,
        *,
        interval: bool = False,
        level: float = 0.95,
        prefix: str = "dx_",
        by: ColumnsLike = None,
        offset: ColumnLike = None,
    ) -> G:
        """Add the column `dx_fitted` to new rows, of any kind of frame.

        It is null where a covariate is missing, or where the fitted data do not determine it.
        A level or a group that the fit has not seen is an error. `by` and `offset` give the new
        rows' values of those options, where the fit's were computed from its own frame.

        `interval=True` adds `dx_fitted_low` and `dx_fitted_high`: a Wald interval at this `level`
        on the log-odds, which is null for a prediction that rests on a separation.
        """
        require_level(level)
        columns = Columns(open_source(frame))
        parameters = self._parameters.for_frame(columns, by, offset)
        source = columns.source
        for name in parameters.reads:
            source.require(name, "used by the model")
        names = "fitted fitted_low fitted_high" if interval else "fitted"
        schema = prefixed(source, typed("float", names), prefix)
        predictions = Predictions(parameters, list(schema), level if interval else None)
        return source.extend(schema, parameters.reads, lambda _: predictions)

    @strict
    def covariance(self) -> F:
        """The covariance of the estimates: a row for each `term` and `other` term.

        It allows for `cluster=` and `sampling_weights=`, and is null for an aliased or separated
        coefficient.
        """
        terms, names = self._parameters.estimates[:2]
        own = [names[terms.items(group)] for group in range(len(terms))]
        table: Table = {
            "term": np.concatenate([np.repeat(each, len(each)) for each in own]),
            "other": np.concatenate([np.tile(each, len(each)) for each in own]),
            "covariance": np.concatenate([g.covariance.ravel() for g in self._parameters.groups]),
        }
        result = Result(table, Groups.of_sizes(terms.sizes**2))
        plan = Plan(typed("text", "term other") | {"covariance": "float"}, lambda _: result)
        return self._answer(lambda _: plan, needs_rows=False)

    @strict
    def knots(self) -> F:
        """A row for each spline's `term` and `knot`, the outer ones included.

        With `coefficients`, they let a reader rebuild the model.
        """
        own = [group.spec.knots() for group in self._parameters.groups]
        table: Table = {
            "term": np.array([term for each in own for term, _ in each], object),
            "knot": np.array([knot for each in own for _, knot in each], float),
        }
        result = Result(table, Groups.of_sizes([len(each) for each in own]))
        plan = Plan({"term": "text", "knot": "float"}, lambda _: result)
        return self._answer(lambda _: plan, needs_rows=False)

    @strict
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters, and no rows, as JSON that `dfdx.load` reads."""
        parameters = self._saved
        model_file.write(path, {"formula": parameters.formula.to_data(), **parameters.to_data()})

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._saved,)

    def __deepcopy__(self, _: object = None) -> Self:
        return self  # it never changes, and a copy by way of its pickle would lose the rows

    __copy__ = __deepcopy__

    def _answer(self, planner: Callable[..., Any], needs_rows: bool, **options: Any) -> Any:
        fitted = self._fitted
        if isinstance(fitted, Assessment):
            request = fitted.counted.request
            request = replace(request, columns=replace(request.columns))
            plan = planner(request, **options)
            streams = not needs_rows or (isinstance(plan, Plan | RowPlan) and plan.needs.streams)
            return plan.deliver(request, [fitted if streams else fitted.gathered])
        if needs_rows:
            raise DfdxError(
                f"{planner.__name__} needs the rows that were fitted, and a saved or pickled model "
                "holds none. Fit it again, or predict new rows and diagnose their dx_fitted."
            )
        # The groups' keys stand in for the frame.
        series = {
            free: fitted.keys.series[name] for name, free in free_names(fitted.by, ()).items()
        }
        columns = Columns(as_source(fitted.library, series))
        request = Request(columns, Roles(fitted.formula.outcome), list(series), [fitted.formula])
        keys = type(fitted.keys)(series, fitted.keys.height)
        return planner(request, **options).deliver(request, [replace(fitted, keys=keys)])

    def __repr__(self) -> str:
        fitted = self._fitted
        subjects, patterns = fitted.size if isinstance(fitted, Parameters) else size_of(fitted)
        groups = f" in {counted(fitted.keys.height, 'group')}" if fitted.keys.series else ""
        held = "" if patterns is None else f", {counted(patterns, 'pattern')}"
        return f"<dfdx.Model {self.formula!r}: {counted(subjects, 'subject')}{held}{groups}>"


class _AsProbabilities(Scorer):
    """A Model that stands for p. Its event is the one that it was fitted to."""

    def __init__(self, model: Model[Any], source: Source, _event: object, name: str) -> None:
        parameters = model._parameters  # noqa: SLF001
        self.name, self.reads = name, parameters.reads
        for column in self.reads:
            if isinstance(column, Computed):
                raise DfdxError(
                    f"The model's {column!r} was computed from the frame that it was fitted to. "
                    "Call predict, and give its dx_fitted as p."
                )
            source.require(column, "used by the model")
        self.predictions = Predictions(parameters, [name], None)

    def columns(self, batch: Batch) -> Table:
        return self.predictions.columns(batch)


scorer_of.register(Model, _AsProbabilities)
# Named as by `predict`, so that advice such as logit(dx_fitted) works on its result.
model_name.register(Model, lambda _: "dx_fitted")


@strict
def load(
    path: str | os.PathLike[str], *, trust: bool = False, context: Mapping[str, Any] | None = None
) -> Model[Any]:
    """Read a model that `Model.save` wrote. It predicts as it did, and gives its coefficients.

    Args:
        path: The file.
        trust: A formula is code. Without this, it may hold only columns, constants, arithmetic
            and the functions that dfdx knows.
        context: Your own functions that the formula calls, which a file cannot hold.

    Examples:
        >>> import dfdx
        >>> dfdx.datasets.clinic().logdx.fit("y ~ rcs(age, 4) + smoker").save("model.json")
        >>> dfdx.load("model.json")
        <dfdx.Model 'y ~ rcs(age, 4) + smoker': 6,000 subjects, 140 patterns>
    """

    def build(data: dict[str, Any]) -> Model[Any]:
        formula = Formula.from_data(data["formula"], trust=trust is True, context=context)
        return Model(Parameters.from_data(data, formula))

    return model_file.read(path, build)


def add_method(planner: Callable[..., Any], needs_rows: bool) -> None:
    """Make a verb a method of Model, less the arguments that `fit` settled."""

    def method(self: Model[Any], /, **options: Any) -> Any:
        return self._answer(planner, needs_rows, **options)

    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    setattr(Model, planner.__name__, checked(method, planner, parameters + own_options(planner)))
