"""The decorators that make a verb: a function, a method of `.logdx`, and one of `Model`.

They are given a planner, which takes the request and the verb's own options. It checks those, reads
no row, and returns the plan for its table.
"""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import pandas as pd
import polars as pl

from dfdx import accessor
from dfdx.core.columns import ColumnLike, ColumnsLike
from dfdx.core.model import add_method
from dfdx.core.options import DEFAULTS
from dfdx.core.request import Request, formula_request, open_request
from dfdx.core.signature import public
from dfdx.core.table import Plan, RowPlan, Shape

P = ParamSpec("P")
Local = TypeVar("Local", bound=pd.DataFrame | pl.DataFrame | pl.LazyFrame)
Planner: TypeAlias = Callable[Concatenate[Request, P], Plan | RowPlan]

SHAPES: dict[str, Shape] = {}


# A verb gives back the caller's kind of frame. For Dask and Spark, a table comes as pandas.
class Verb(Protocol[P]):
    __name__: str
    plan: Callable[Concatenate[Request, P], Plan]

    @overload
    def __call__(
        self, frame: Local, y: ColumnLike, p: ColumnsLike = None, *args: P.args, **kwargs: P.kwargs
    ) -> Local: ...
    @overload
    def __call__(
        self, frame: object, y: ColumnLike, p: ColumnsLike = None, *args: P.args, **kwargs: P.kwargs
    ) -> Any: ...


class FormulaVerb(Protocol[P]):
    __name__: str
    plan: Callable[Concatenate[Request, P], Plan]

    @overload
    def __call__(self, frame: Local, formula: Any, *args: P.args, **kwargs: P.kwargs) -> Local: ...
    @overload
    def __call__(self, frame: object, formula: Any, *args: P.args, **kwargs: P.kwargs) -> Any: ...


def verb(shape: Shape) -> Callable[[Planner[P]], Verb[P]]:
    """For an outcome and probabilities, or a formula. The request gets any `ranks_only`."""

    def decorate(planner: Planner[P]) -> Any:
        default = (planner.__kwdefaults__ or {}).get("ranks_only")

        def function(frame: Any, y: "ColumnLike", p: "ColumnsLike" = None, **options: Any) -> Any:
            ranks_only = options.get("ranks_only", default)
            request = open_request(frame, y, p, _take_shared(options), ranks_only)
            return planner(request, **options).deliver(request)  # type: ignore[call-arg]

        return _register(function, planner, shape, needs_rows=True)

    return decorate


def formula_verb(shape: Shape, needs_rows: bool = True) -> Callable[[Planner[P]], FormulaVerb[P]]:
    """A verb that `needs_rows` is not offered by a model that was loaded."""

    def decorate(planner: Planner[P]) -> Any:
        def function(frame: Any, formula: str, **options: Any) -> Any:
            request = formula_request(frame, [formula], _take_shared(options))
            return planner(request, **options).deliver(request)  # type: ignore[call-arg]

        return _register(function, planner, shape, needs_rows)

    return decorate


def _take_shared(options: dict[str, Any]) -> Any:
    return {name: options.pop(name) for name in DEFAULTS if name in options}


def _register(
    function: Callable[..., Any], planner: Callable[..., Any], shape: Shape, needs_rows: bool
) -> Any:
    SHAPES[planner.__name__] = shape
    add_method(planner, needs_rows)
    result: Any = accessor.bind(public(function, planner))
    result.plan = planner
    return result
