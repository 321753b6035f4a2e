"""The names that a formula's code may use, and which of them work row by row."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdx.errors import counted
from dfdx.formula import adapter, splines, transforms
from dfdx.formula.inputs import as_series
from dfdx.kernels.column import Column
from dfdx.kernels.logit import expit


class AsCategory(NamedTuple):
    """What `C(...)` gives."""

    data: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True
    baseline: Any = None


def category(
    x: Any, contrasts: Any = None, levels: Any = None, ref: Any = None, spans_intercept: bool = True
) -> AsCategory:
    if contrasts is not None and pd.api.types.is_scalar(contrasts):
        contrasts, ref = None, contrasts
    given = {"contrasts": contrasts, "levels": levels, "baseline": ref}
    found = x if isinstance(x, AsCategory) else AsCategory(x, spans_intercept=spans_intercept)
    return found._replace(**{name: value for name, value in given.items() if value is not None})


def factor(x: Any, levels: Any = None, labels: Any = None) -> AsCategory:
    if labels is None:
        return category(x, levels=levels)
    if levels is None or len(levels) != len(labels):
        raise ValueError("labels= needs as many levels=, to say which value has each")
    values = as_series(x, exact=True) if isinstance(x, Column) else x
    return category(values.map(dict(zip(levels, labels, strict=True))), levels=labels)


def relevel(x: Any, ref: Any) -> AsCategory:
    return category(x, ref=ref)


def hashed(x: Any, levels: int) -> AsCategory:
    values = as_series(x, exact=True) if isinstance(x, Column) else x
    return AsCategory(np.asarray(adapter.transform("hashed")(values, levels)))


def cut(
    x: Any, breaks: Any, labels: Any = None, include_lowest: bool = False, right: bool = True
) -> Any:
    if np.ndim(breaks) == 0:
        transforms.require_width(breaks)
    options: Any = {"labels": False, "retbins": True, "include_lowest": include_lowest}
    codes, edges = pd.cut(x, breaks, right, **options)
    if labels is None or labels is False:
        form = "({:.10g}, {:.10g}]" if right else "[{:.10g}, {:.10g})"
        labels = [form.format(*pair) for pair in pairwise(edges)]
        labels[0] = f"[{labels[0][1:]}" if include_lowest else labels[0]
    if np.isnan(codes).any() and not pd.isna(x).any():
        raise ValueError("some values lie outside its breaks; add -Inf or Inf to them")
    return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), labels, True)


def identity(x: Any) -> Any:
    return x


def log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    return np.where(test, yes, no)


def as_numeric(x: Any) -> Any:
    return x.astype(float)


def combine(*values: Any) -> list[Any]:
    return [item for value in values for item in (value if np.ndim(value) else [value])]


def _summary(method: str, x: Any, probs: Any = None, na_rm: bool = True) -> Any:
    return x.quantile(probs) if method == "quantile" else getattr(x, method)()


MODULES = {"np": np, "pd": pd}
# Each argument of these is a column or a single value.
ELEMENTWISE: dict[str, Any] = {
    **{name: getattr(np, name) for name in "exp exp2 expm1 log10 log1p log2 sqrt".split()},
    **{name: getattr(np, name) for name in "ceil cos floor sign sin tanh".split()},
    **{"ceiling": np.ceil, "pmax": np.maximum, "pmin": np.minimum, "as_integer": np.trunc},
    **{"I": identity, "log": log, "ln": log, "exp10": partial(np.power, 10.0), "isna": pd.isna},
    **{"expit": expit, "plogis": expit, "ifelse": ifelse, "as_numeric": as_numeric},
}
LIBRARY_ELEMENTWISE = (abs, round, np.where, np.clip, np.round, np.nan_to_num, pd.notna)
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
CATEGORIES: dict[str, Any] = {
    **{"C": category, "relevel": relevel, "hashed": hashed},
    **dict.fromkeys(["factor", "as_factor", "as_character"], factor),
}
SUMMARIES = {name: partial(_summary, name) for name in ("mean", "median", "quantile", "var")}
SUMMARIES["sd"] = partial(_summary, "std")
TRANSFORMS = {
    "bs": transforms.BS,
    "cc": transforms.CC,
    "center": transforms.CENTER,
    "cr": transforms.CR,
    "cs": transforms.CR,
    "logit": transforms.LOGIT,
    "ns": splines.NS,
    "poly": transforms.POLY,
    "qlogis": transforms.LOGIT,
    "rcs": splines.RCS,
    "scale": transforms.SCALE,
    "standardize": transforms.STANDARDIZE,
}
SPLINES = "bs", "cc", "cr", "cs", "ns", "poly", "rcs"  # the transforms that make a curve
KNOWN = {**ELEMENTWISE, **CATEGORIES, **SUMMARIES, **TRANSFORMS, "cut": cut, "c": combine}
# What to write for functions of R and formulaic that dfdx lacks.
INSTEAD = {
    "s lo te gam lsp pspline nsk mkspline": "For a smooth curve, write rcs(x, 4) or ns(x, 3).",
    "pol": "Write poly(x, 2).",
    "offset": "An offset is a term of its own, which is added: 'y ~ x + offset(z)'.",
    "cluster": "For rows that are dependent within a column, pass cluster=.",
    "strata strat": "For a model in each stratum, pass by=; for an intercept in each, write C(x).",
    "ordered as_ordered": "Write C(x), or C(x, contr.poly) for the contrasts of an ordered factor.",
    "interaction": "Write C(a):C(b).",
    "lag lead": "A term cannot depend on the order of the rows. Compute it as a column first.",
}


def namespace(context: Mapping[str, Any]) -> dict[str, Any]:
    return {**MODULES, **adapter.contrast_names(), **KNOWN, **context}


def require_usage(
    name: str, function: Any, arguments: Sequence[Any], options: Mapping[str, Any]
) -> None:
    if isinstance(function, np.ufunc) and len(arguments) != function.nin:
        # numpy would write its result into the next one.
        base = "; for another base, write log(x, 2)" if function is np.log else ""
        raise TypeError(f"{name}() takes {counted(function.nin, 'argument')}{base}")
    if str(getattr(getattr(function, "func", function), "__module__", "")).startswith("dfdx."):
        signature = inspect.signature(function)
        try:
            signature.bind(*arguments, **options)
        except TypeError:
            raise TypeError(f"its form is {name}({', '.join(signature.parameters)})") from None


def member(node: ast.Attribute) -> tuple[ast.expr, str]:
    """The owner and the name of a column's attribute, in which `dt.month` is one name."""
    owner = node.value
    if isinstance(owner, ast.Attribute) and owner.attr in ("str", "dt"):
        return owner.value, f"{owner.attr}.{node.attr}"
    return owner, node.attr
