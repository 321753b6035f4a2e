"""Which of the user's columns in a table are its groups, however it has been rearranged."""

from collections.abc import Sequence

import numpy as np

from dfdx.core.table import Shape
from dfdx.frames.tidy import Tidy
from dfdx.kernels.column import Label
from dfdx.kernels.numbering import number_rows

_INDEX_NAMES = {"index", "level_0", "row_nr", "Unnamed: 0", "__index_level_0__", ""}
# Curves have keys that need not repeat between groups. But from one row of a group to the next,
# the first of each pair of columns is never above the second, or for `roc` never below it.
_CURVES = {
    "lower": [("upper", "lower"), ("calibrated", "calibrated")],
    "threshold": [("fpr", "fpr"), ("tpr", "tpr"), ("sensitivity", "sensitivity"), ("fp", "fp")],
}


def _distinct(table: Tidy, names: Sequence[Label]) -> int:
    return len(number_rows([table.column(name) for name in names], len(table)).examples)


def find_keys(table: Tidy, shape: Shape, others: Sequence[Label]) -> list[Label]:
    """Those that stand before the table's own columns, and any more that its rows call for."""
    first = min(place for place, name in enumerate(table.names) if name in shape.columns)
    leading = [name for name in others if table.names.index(name) < first]
    keys = [name for name in leading if not _is_measure(table, name)]
    added: list[Label] = []
    if clashes := _clashes(table, shape, keys):
        rest = [name for name in others if name not in keys]
        for name in sorted(rest, key=lambda n: _doubt(table, n, leading)):
            if clashes and (fewer := _clashes(table, shape, [*keys, *added, name])) < clashes:
                added, clashes = [*added, name], fewer
        for name in added[::-1]:
            if _clashes(table, shape, [*keys, *(n for n in added if n != name)]) <= clashes:
                added.remove(name)
    keys += added
    if _distinct(table, keys) == len(table):  # a row for each group, so real keys never repeat
        for name in leading:
            follows_a_key = any(key in leading[: leading.index(name)] for key in keys)
            if not _is_row_number(table, name) and (follows_a_key or _rises(table, name)):
                keys.append(name)
    return [name for name in others if name in keys]


def _clashes(table: Tidy, shape: Shape, keys: Sequence[Label]) -> int:
    """How many rows could not be in one group with the rest, if these were the groups."""
    own = [name for name in shape.key.split() if name in table.names]
    codes, examples = number_rows([table.column(name) for name in [*keys, *own]], len(table))
    directions = [d for d in _CURVES.get(shape.key, []) if {*d} <= {*table.names}]
    if "conf_low" in table.names:  # a smooth curve may fall
        directions = directions[:1]
    if not directions:
        return len(table) - len(examples)
    order = np.argsort(codes, kind="stable")
    group = number_rows([table.column(name) for name in keys], len(table)).codes[order]
    clash = np.diff(codes[order]) == 0
    for earlier, later in directions:
        steps = table.numbers(later)[order[1:]] - table.numbers(earlier)[order[:-1]]
        clash |= (np.diff(group) == 0) & (steps > 0 if shape.key == "threshold" else steps < 0)
    return int(clash.sum())


def _doubt(table: Tidy, name: Label, leading: Sequence[Label]) -> tuple[int, ...]:
    """Least for a column like a key, which changes seldom from one row to the next."""
    changes = np.count_nonzero(np.diff(number_rows([table.column(name)], len(table)).codes))
    is_measure = _is_measure(table, name)
    unsorted = is_measure and not _rises(table, name)
    return _is_row_number(table, name), is_measure, unsorted, name not in leading, int(changes)


def _rises(table: Tidy, name: Label) -> bool:
    return not (np.diff(number_rows([table.column(name)], len(table)).codes) < 0).any()


def _is_measure(table: Tidy, name: Label) -> bool:
    """Whether it is a number that differs in every row, as a key seldom does."""
    return table.kind(name) == "number" and _distinct(table, [name]) == len(table)


def _is_row_number(table: Tidy, name: Label) -> bool:
    """By the names that pandas gives one, or the dtype that polars does."""
    return _is_measure(table, name) and (
        name in _INDEX_NAMES or table.column(name).values.dtype == np.uint32
    )


def find_period(table: Tidy, others: Sequence[Label], keys: Sequence[Label]) -> Label:
    """The column that `drift` was given as `over`: the one before `measure`, or the last key."""
    before = table.names[table.names.index("measure") - 1]
    candidates = [*others, *keys, *([before] if before in others else [])]
    return next((name for name in reversed(candidates) if name != "model"), None)


def find_on(table: Tidy, others: Sequence[Label]) -> Label:
    """The column that `binned` was given as `on`, if any."""
    if "lower" not in table.names:
        return None
    start, end = sorted(table.names.index(name) for name in ("bin", "lower"))
    beside = [name for name in others if start + 1 == table.names.index(name) == end - 1]
    lower, upper = (table.numbers(n if n in table.names else "lower") for n in ("lower", "upper"))
    limited = ~np.isnan(lower)
    if not limited.any():
        levels = [name for name in others if table.kind(name) not in ("number", "time")]
        by_levels = sorted(
            levels, key=lambda n: (_distinct(table, [n, "bin"]), -_distinct(table, [n]))
        )
        return next(iter(beside + by_levels), None)

    def lies_within(name: Label) -> bool:
        if table.kind(name) != table.kind("lower"):
            return False
        values = table.numbers(name)
        return bool(((lower <= values) & (values <= upper))[limited].all())

    of_risk = lies_within("expected_rate")
    return next(filter(lies_within, beside if of_risk else [*beside, *others]), None)
