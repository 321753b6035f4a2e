"""Numbers and names as a journal writes them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dfdx.charts.summaries import TEST_NAMES as TEST_NAMES

NONE = "–"


def _written(value: float | None, finite: Callable[[float], str]) -> str:
    if value is None or math.isnan(value):
        return NONE
    text = "∞" if math.isinf(value) else finite(abs(value))
    return f"−{text}" if value < 0 and text.strip("0.,") else text


def fixed(value: float | None, decimals: int = 2) -> str:
    return _written(value, lambda size: f"{size:,.{decimals}f}")


def figures(value: float | None, digits: int = 3) -> str:
    """With that many significant figures, and no exponent."""

    def finite(size: float) -> str:
        if size >= 1e9:
            return ">10⁹"
        size = float(f"{size:.{digits}g}") if size < 10**digits else size
        return (
            f"{size:,.{np.clip(digits - 1 - math.floor(math.log10(size)), 0, 8)}f}" if size else "0"
        )

    return _written(value, finite)


def ratio(value: float | None) -> str:
    if value is not None and 0 < value < 0.001:
        return "<0.001"
    if value is not None and 1000 < value < math.inf:
        return ">1,000"
    return (
        fixed(value)
        if value is not None and 0.1 <= value < 10
        else figures(value, 2 + (value is not None and value >= 10))
    )


def amount(value: float | None) -> str:
    """A count, or an expected count."""
    if value is not None and 0 < value < 0.05:
        return "under 0.1"
    return fixed(value, 0 if value is None or value % 1 == 0 or value >= 100 else 1)


def events(count: float) -> str:
    return f"{amount(count)} event{'' if count == 1 else 's'}"


def percent(share: float | None, digits: int = 2) -> str:
    if share is None or math.isnan(share):
        return NONE
    if 0 < share < 1e-5:
        return "under 0.001%"
    return (
        "over 99.9%"
        if 0.9995 <= share < 1
        else f"{figures(100 * share, digits + (0.995 <= share < 1))}%"
    )


def shown(value: object) -> str:
    """One of the user's values."""
    if not isinstance(value, float):
        text = "missing" if value is None else str(value)
        return text.replace("-", "−") if isinstance(value, int) else text
    text = figures(value, 4 if abs(value) < 1000 else 5)
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return text.replace(",", "")


def level_words(level: float) -> str:
    return f"{100 * level:g}%"


def p_alone(p: float | None) -> str:
    if p is None:
        return NONE
    return "<0.001" if p < 0.001 else ">0.99" if p > 0.99 else fixed(p, 3 if p < 0.1 else 2)


def p_value(p: float) -> str:
    text = p_alone(p)
    return f"p {text[0]} {text[1:]}" if text[0] in "<>" else f"p = {text}"


def interval(
    row: Mapping[Any, Any], name: str, write: Callable[[Any], str] = fixed, lead: str = ""
) -> str:
    """Such as "0.71 (0.68 to 0.74)", from the columns `name`, `name_low` and `name_high`."""
    value, low, high = (row.get(name + end) for end in ("", "_low", "_high"))
    if value is None or low is None or high is None:
        return write(value)
    if write is figures:  # the limits take the estimate's decimals
        write = partial(fixed, decimals=len(figures(value).partition(".")[2]))
    elif write is fixed and fixed(low) == fixed(high):
        write = partial(fixed, decimals=3)
    return f"{write(value)} ({lead}{write(low)} to {write(high)})"


def joined(items: Sequence[str], most: int = 8) -> str:
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def sentences(*each: str | None) -> str:
    return " ".join(filter(None, each))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
