"""The names that a formula's code may use, and which of them work row by row."""

import ast
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dfdx.formula import adapter, transforms


class AsCategory(NamedTuple):
    """What `C(...)` gives."""

    data: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


def identity(x: Any) -> Any:
    return x


# Each argument of these is a column or a single value.
ELEMENTWISE: dict[str, Any] = {
    "I": identity,
    **{name: getattr(np, name) for name in "log log10 log2 exp exp2".split()},
}
NUMPY_ELEMENTWISE = (abs, np.where, np.clip, np.round, np.nan_to_num)
ELEMENTWISE_METHODS = {
    *"abs astype between clip fillna isna isnull notna notnull round mask where".split(),
    *"str.lower str.upper str.strip str.len dt.total_seconds".split(),
}
# These work row by row if their argument is a fixed list or mapping.
LOOKUP_METHODS = {"isin", "map", "str.startswith", "str.endswith"}
DATE_PARTS = {
    f"dt.{part}"
    for part in "year quarter month day hour minute dayofweek weekday dayofyear days".split()
}
CATEGORIES: dict[str, Any] = {"C": AsCategory}
TRANSFORMS = {
    "bs": transforms.BS,
    "cc": transforms.CC,
    "center": transforms.CENTER,
    "cr": transforms.CR,
    "cs": transforms.CR,
    "poly": transforms.POLY,
    "scale": transforms.SCALE,
    "standardize": transforms.STANDARDIZE,
}


def namespace(context: Mapping[str, Any]) -> dict[str, Any]:
    known = {**adapter.contrast_names(), **ELEMENTWISE, **CATEGORIES, **TRANSFORMS}
    return {"np": np, **known, **context}


def member(node: ast.Attribute) -> tuple[ast.expr, str]:
    """The owner and the name of a column's attribute, in which `dt.month` is one name."""
    owner = node.value
    if isinstance(owner, ast.Attribute) and owner.attr in ("str", "dt"):
        return owner.value, f"{owner.attr}.{node.attr}"
    return owner, node.attr
