"""Numbers and names as they are written in prose."""

from collections.abc import Sequence

TEST_NAMES = {
    "pearson": "Pearson",
    "deviance": "deviance",
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "hosmer_lemeshow_large": "large-sample Hosmer-Lemeshow",
    "osius_rojek": "Osius-Rojek",
    "stukel": "Stukel",
    "sum_of_squares": "sum-of-squares",
    "link": "link",
    "spiegelhalter": "Spiegelhalter",
    "recalibration": "recalibration",
    "cumulative": "cumulative-residual",
}


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def amount(value: float) -> str:
    """A count, or an expected count."""
    if value == int(value) or value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 0.1 else f"{value:.1g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share < 1 else f"{100 * share:,.0f}%"


def joined(items: Sequence[str], most: int = 8) -> str:
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
