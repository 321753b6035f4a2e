"""The options that every verb takes, and checks on plain arguments."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Annotated, Any, Literal, TypedDict

from dfdx.core.columns import ColumnLike, ColumnsLike
from dfdx.errors import DfdxError


class Options(TypedDict, total=False):
    """A verb declares these as `**options: Unpack[Options]`, and `help()` shows them in full."""

    by: Annotated[
        ColumnsLike, "A column or list of columns. Each group is diagnosed, and fitted, on its own."
    ]
    event: Annotated[
        object, "The outcome value that is an event. Not needed for booleans, 0/1 or yes/no."
    ]
    trials: Annotated[ColumnLike, "A column of trials. The outcome counts the events among them."]
    freq: Annotated[ColumnLike, "A column of whole numbers: how many rows each row stands for."]
    sampling_weights: Annotated[
        ColumnLike, "A column of inverse sampling probabilities, such as survey weights."
    ]
    cluster: Annotated[
        ColumnsLike, "A column, or a combination of several, within which rows may be dependent."
    ]
    offset: Annotated[ColumnLike, "A column that is added to the linear predictor."]
    missing: Annotated[
        Literal["drop", "raise"],
        '"drop" leaves incomplete rows out, with a warning; "raise" refuses them.',
    ]
    method: Annotated[
        Literal["mle", "firth"], '"mle", or "firth" for estimates that are finite under separation.'
    ]
    context: Annotated[
        Mapping[str, Any] | None, "More names for the formula to use, such as your own functions."
    ]


DEFAULTS: dict[str, Any] = dict.fromkeys(Options.__annotations__) | {
    "missing": "drop",
    "method": "mle",
}


def require_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise DfdxError(f"level={level!r} must lie between 0 and 1, such as 0.95.")


def require_count(option: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise DfdxError(f"{option}={value!r} must be a whole number of at least 1.")
    if int(value) > most:
        raise DfdxError(f"{option}={int(value):,} is past the limit of {most:,}. Use fewer.")
    return int(value)
