"""Altair, imported only once a chart is drawn, since that takes half a second."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    import altair

    return getattr(altair, name)
