"""Binds the verbs as `.logdx` on pandas, polars and Dask frames."""

from collections.abc import Callable, Iterable
from types import MethodType, ModuleType
from typing import Any

import pandas as pd
import polars as pl
import wrapt


class Logdx:
    """Diagnostics for logistic regression and predicted probabilities. See `help(dfdx)`."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    @classmethod
    def bind(cls, verb: Callable[..., Any]) -> None:
        def bound(self: Logdx) -> MethodType:
            return MethodType(verb, self._frame)

        setattr(cls, verb.__name__, property(bound, doc=verb.__doc__))


def register(verbs: Iterable[Callable[..., Any]]) -> None:
    for verb in verbs:
        Logdx.bind(verb)
    pd.api.extensions.register_dataframe_accessor("logdx")(Logdx)
    pl.api.register_dataframe_namespace("logdx")(Logdx)
    pl.api.register_lazyframe_namespace("logdx")(Logdx)
    wrapt.register_post_import_hook(_register_with_dask, "dask.dataframe")


def _register_with_dask(_: ModuleType) -> None:
    from dask.dataframe.extensions import register_dataframe_accessor

    register_dataframe_accessor("logdx")(Logdx)
