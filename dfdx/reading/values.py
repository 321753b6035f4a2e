"""Columns that must hold numbers: probabilities, counts, weights and offsets."""

import math
from dataclasses import replace

import numpy as np

from dfdx.errors import DfdxError, listing, warn
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, number_column
from dfdx.reading.audit import Audit

SWAPPED = "Are the arguments swapped? The outcome comes first, then the probabilities."
_ROUNDING = 1e-12
_FEW_ROWS = 10


def parse_number(level: object) -> float | None:
    if isinstance(level, str) and "_" in level:  # Python alone would read 1_0 as 10
        return None
    try:
        return float(level)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None


def as_numbers(column: Column) -> Column:
    """The column as numbers. Text counts if it spells them in the one unambiguous way."""
    if column.kind == "time":
        raise DfdxError(f"Column {column.name!r} holds dates or times, where numbers are needed.")
    if not column.coded:
        return column
    numbers = [parse_number(level) for level in column.levels]
    if unread := [column.levels[i] for i in column.used_codes() if numbers[i] is None]:
        raise DfdxError(
            f"Column {column.name!r} must hold numbers, but has {listing(unread, 3)}. "
            "Write decimals with a point and without units or %, and leave missing values blank."
        )
    lookup = np.array([math.nan if number is None else number for number in numbers])
    return number_column(column.name, lookup[column.values], column.missing)


def _refuse(column: Column, audit: Audit, bad: Array, what: str, advice: str) -> Column:
    """Record a fault, and hide its rows so that the rest of the frame can still be audited."""
    hidden = np.zeros(len(bad), bool) if column.missing is None else column.missing
    audit.fault(column.name, bad & ~hidden, column.values, what, advice)
    return replace(column, missing=bad | hidden) if (bad & ~hidden).any() else column


def ranks(column: Column) -> Column:
    """Numbers that rise with risk. An ordered category's are its levels' places, from 0, unless
    the levels are rising numbers themselves.
    """
    if not column.coded:
        return column
    numbers = np.array([parse_number(level) for level in column.levels], float)
    if column.ordered and (np.isnan(numbers).any() or (np.diff(numbers) <= 0).any()):
        return number_column(column.name, column.values.astype(float), column.missing)
    if unread := [column.levels[i] for i in column.used_codes() if np.isnan(numbers[i])]:
        raise DfdxError(
            f"Column {column.name!r} has {listing(unread, 3)}, whose order of risk is unknown. "
            "Give its levels from the safest up, with pd.Categorical(values, levels, "
            "ordered=True) or pl.Enum(levels), or convert it to numbers."
        )
    return as_numbers(column)


def as_ranks(column: Column, _: Audit) -> Column:
    return ranks(column)


def as_probabilities(column: Column, audit: Audit, offers_ranks: bool = False) -> Column:
    hint = " If it only ranks, as a marker or a grade does, give ranks_only=True."
    hint = hint if offers_ranks else ""
    try:
        column = as_numbers(column)
    except DfdxError as error:
        raise DfdxError(f"{error}{hint}") from None
    low, high = column.span
    audit.signs.add(("probabilities", column.name))
    values, present = column.values, column.present()
    if any(((part > 0) & (part < 1)).any() for part in (present[:100], present)):
        audit.signs.add(("graded", column.name))
    if low >= 0 and high <= 1:
        return column
    slack = max(_ROUNDING, 4 * np.finfo(values.dtype).eps) if values.dtype.kind == "f" else 0
    bad = (values < -slack) | (values > 1 + slack)
    advice = f"Are they log-odds or percentages? Convert them to probabilities.{hint}"
    column = _refuse(column, audit, bad, "outside the range 0 to 1", advice)
    audit.signs.add(("clipped", column.name))
    return replace(column, values=values.clip(0, 1))


def warn_of_classes(audit: Audit) -> None:
    if audit.totals["subjects"] < _FEW_ROWS:
        return
    for name in audit.names:
        if ("probabilities", name) in audit.signs and ("graded", name) not in audit.signs:
            warn(
                f"Column {name!r} holds only 0 and 1, which look like predicted classes. For "
                "probabilities, use predict_proba(X)[:, 1] in place of predict(X)."
            )


def as_finite(column: Column, audit: Audit) -> Column:
    if column.wide:
        return as_numbers(column)
    if column.values.dtype.kind != "f" or np.isfinite(column.span).all():
        return column
    advice = "Replace infinite values, or make them null to leave their rows out."
    return _refuse(column, audit, np.isinf(column.values), "without a finite size", advice)


def as_finite_numbers(column: Column, audit: Audit) -> Column:
    return as_finite(as_numbers(column), audit)


def as_weights(column: Column, audit: Audit) -> Column:
    column = as_finite_numbers(column, audit)
    column = replace(column, values=column.values.astype(float, copy=False))
    return _refuse(column, audit, column.values < 0, "below zero", "Correct or remove those rows.")


def as_counts(column: Column, audit: Audit, advice: str) -> Column:
    column = as_weights(column, audit)
    whole = np.rint(column.values)
    if (whole == column.values).all():
        return column
    # A proportion times its trials, such as 0.29 * 100, is whole but for rounding.
    bad = np.abs(column.values - whole) > _ROUNDING * np.maximum(whole, 1)
    return replace(_refuse(column, audit, bad, "with a fractional part", advice), values=whole)
