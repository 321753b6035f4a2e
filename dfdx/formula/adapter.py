"""All that dfdx asks of formulaic: contrasts, which columns to drop, and patsy's splines.

It is imported when first needed, because that is slow.
"""

import inspect
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dfdx.kernels.arrays import Array

# The factors of one product, each with whether it loses a column to the terms before it.
Product = tuple[tuple[str, bool], ...]


def transform(name: str) -> Any:
    from formulaic.transforms import TRANSFORMS

    return TRANSFORMS[name]


@cache
def contrast_names() -> dict[str, Any]:
    return {name: transform(name) for name in "contr Treatment Sum Poly Helmert Diff".split()}


@lru_cache(maxsize=256)
def products(terms: tuple[tuple[str, ...], ...], spanning: frozenset[str]) -> list[list[Product]]:
    """The products that make up each term, reduced so that the design has full rank.

    That depends only on which factors are categorical, so a two-row stand-in frame will do.
    """
    if not spanning:
        return [[tuple((name, False) for name in term)] for term in terms]
    import formulaic

    alias = {name: f"f{i}" for i, name in enumerate({f for term in terms for f in term})}
    original = {short: name for name, short in alias.items()}
    levels = pd.Categorical(["a", "b"])
    frame = pd.DataFrame({alias[f]: levels if f in spanning else [0.0, 1.0] for f in alias})
    written = [":".join(alias[name] for name in term) or "1" for term in terms]
    formula = formulaic.SimpleFormula(
        formulaic.Formula(written, _ordering="none"), _ordering="none"
    )
    spec: Any = formula.get_model_matrix(frame, output="numpy").model_spec
    return [
        [tuple((original[f.factor.expr], f.reduced) for f in s.factors) for s in row.scoped_terms]
        for row in spec.structure
    ]


def contrasts(
    name: str, given: Any, levels: Sequence[Any], reduced: bool
) -> tuple[list[str], Array]:
    """The names of a factor's columns, and their values at each level."""
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

    given = TreatmentContrasts if given is None else given
    chosen: Any = given() if inspect.isclass(given) else given
    chosen = chosen if isinstance(chosen, Contrasts) else CustomContrasts(chosen)
    fields = chosen.get_coding_column_names(levels, reduced_rank=reduced)
    if isinstance(chosen, TreatmentContrasts):  # spares a labelled frame for every cohort
        kept = set(fields)
        matrix = np.eye(len(levels))[:, [level in kept for level in levels]]
    else:
        matrix = np.asarray(chosen.get_coding_matrix(levels, reduced_rank=reduced), float)
    pattern = chosen.get_factor_format(levels, reduced_rank=reduced)
    return [pattern.format(name=name, field=field) for field in fields], matrix


def has_own_encoding(value: Any) -> bool:
    """Whether formulaic would make a factor of these numbers."""
    metadata = getattr(value, "__formulaic_metadata__", None)
    return metadata is not None and metadata.kind.value == "categorical"


def learn_cubic_spline(name: str, x: Array, *arguments: Any, **options: Any) -> dict[str, Any]:
    """The arguments with which `cr` or `cc` gives, for any values, the basis that it gives x."""
    state: dict[str, Any] = {}
    transform(name)(x, *arguments, **options, _state=state)
    low, *knots, high = state["knots"]
    return {
        "knots": knots,
        "lower_bound": low,
        "upper_bound": high,
        "constraints": np.asarray(state["constraints"]).tolist(),
        "extrapolation": options.get("extrapolation", "extend"),
    }
