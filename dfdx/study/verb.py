"""The decorator that makes a function a verb."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import pandas as pd
import polars as pl

P = ParamSpec("P")
F = TypeVar("F")
Local = TypeVar("Local", bound=pd.DataFrame | pl.DataFrame | pl.LazyFrame)

_SHARED_OPTIONS = {
    "by": "A column or list of columns. Each group is diagnosed, and fitted, on its own.",
    "event": "The outcome value that is an event. Not needed for booleans, 0/1 or yes/no.",
    "trials": "A column of trials. The outcome then counts the events among them.",
    "freq": "A column of whole numbers: how many identical rows each row stands for.",
    "sampling_weights": "A column of inverse sampling probabilities. For (y, p) only.",
    "offset": "A column that is added to the linear predictor.",
    "missing": '"drop" leaves incomplete rows out, with a warning; "raise" refuses them.',
    "method": '"mle", or "firth" for estimates that stay finite under separation.',
    "context": "More names for the formula to use, such as your own functions.",
}


class Verb(Protocol[P]):
    """Gives back the caller's kind of frame; for Dask and Spark, a pandas one."""

    __name__: str

    @overload
    def __call__(self, frame: Local, /, *args: P.args, **kwargs: P.kwargs) -> Local: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, frame: object, /, *args: P.args, **kwargs: P.kwargs) -> pd.DataFrame: ...


def documented(function: F) -> F:
    """Add the shared options that the function takes to its docstring, for `help()`."""
    taken = inspect.signature(cast(Callable[..., Any], function)).parameters
    lines = [f"    {name}: {text}" for name, text in _SHARED_OPTIONS.items() if name in taken]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Other Args:", *lines])
    return function


def verb(function: Callable[Concatenate[Any, P], Any]) -> Verb[P]:
    return cast(Verb[P], documented(function))
