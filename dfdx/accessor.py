"""Binds the verbs as `.logdx` on pandas, polars and Dask frames."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import MethodType, ModuleType
from typing import Any, TypeVar

import pandas as pd
import polars as pl

F = TypeVar("F", bound=Callable[..., Any])
VERBS: list[str] = []
_DASK = "dask.dataframe"


class Logdx:
    """Diagnostics for logistic regression and predicted probabilities. See `help(dfdx)`."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame


def bind(verb: F) -> F:
    """Make the verb a method, with the frame as its first argument: one signature and one doc."""
    method = property(lambda self: MethodType(verb, self._frame), doc=verb.__doc__)
    setattr(Logdx, verb.__name__, method)
    VERBS.append(verb.__name__)
    return verb


def register() -> None:
    pd.api.extensions.register_dataframe_accessor("logdx")(Logdx)
    pl.api.register_dataframe_namespace("logdx")(Logdx)
    pl.api.register_lazyframe_namespace("logdx")(Logdx)
    if _DASK in sys.modules:
        _register_with_dask()
    else:
        sys.meta_path.insert(0, _DaskWatcher())


def _register_with_dask() -> None:
    from dask.dataframe.extensions import register_dataframe_accessor

    register_dataframe_accessor("logdx")(Logdx)


class _DaskWatcher:
    """Registers with Dask if the user imports it later. Importing it here would take a second."""

    def __init__(self) -> None:
        self.searching = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != _DASK or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            _register_with_dask()

        spec.loader.exec_module = execute_and_register
        return spec
