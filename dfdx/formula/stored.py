"""The names that a formula took from `context=`, as the data of a saved model."""

import importlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula.trust import needs_trust
from dfdx.formula.unknown import plain


def context_to_data(value: Any) -> dict[str, Any]:
    """Empty for what cannot be saved, such as a function."""
    try:
        if inspect.ismodule(value):
            return {"module": value.__name__}
        if isinstance(value, dict):
            return {"keys": list(value), "values": plain(list(value.values()))}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
            return {"array": value.tolist()}
        if hasattr(value, "iloc"):  # its index is part of its meaning
            return {}
        return {"value": plain(list(value) if isinstance(value, set | frozenset) else value)}
    except TypeError:
        return {}


def context_from_data(
    name: str, data: Mapping[str, Any], trust: bool, given: Mapping[str, Any]
) -> Any:
    if "value" in data:
        return data["value"]
    if "array" in data:
        return np.array(data["array"])
    if "keys" in data:
        return dict(zip(data["keys"], data["values"], strict=True))
    advice = f"Give it again, with context={{{name!r}: ...}}."
    if not trust:
        error = needs_trust(f"The formula's {name}")
        raise error if "module" in data else DfdxError(f"{error} {advice}")
    if name in given:
        return given[name]
    if "module" in data:
        return importlib.import_module(data["module"])
    raise DfdxError(f"The formula uses {name}, which is not saved with a model. {advice}")


@contextmanager
def reading_saved() -> Iterator[None]:
    try:
        yield
    except DfdxError:
        raise
    except Exception as error:
        raise DfdxError(
            f"The saved formula cannot be read ({error!r:.200}). The file may have been edited."
        ) from error
