"""The one error and the one warning that dfdx raises, and the wording they share."""

import inspect
import traceback
import warnings
from collections.abc import Iterable


class DfdxError(ValueError):
    """The input cannot be diagnosed. The message names the cause and what to do."""


class DfdxWarning(UserWarning):
    """The result stands, but something about the input deserves a look."""


def warn(message: str) -> None:
    """Warn at the first line outside dfdx, which is the one that the user can change."""
    # Library frames lie between ours, so it is the outermost of ours that counts.
    stack = traceback.walk_stack(inspect.currentframe())
    modules = [frame.f_globals.get("__name__", "") for frame, _ in stack]
    depth = max((i for i, name in enumerate(modules) if name.startswith("dfdx.")), default=0)
    warnings.warn(message, DfdxWarning, stacklevel=depth + 2)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    items = list(values)
    shown = ", ".join(repr(item)[:80] for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DfdxError(f"{option}={value!r} is not known. Use one of {listing(choices)}.")
