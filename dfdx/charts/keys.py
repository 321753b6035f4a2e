"""Which of the user's columns in a table are its groups, however it has been rearranged."""

from collections.abc import Sequence

import numpy as np

from dfdx.core.table import Shape
from dfdx.frames.tidy import Tidy
from dfdx.kernels.column import Label
from dfdx.kernels.numbering import number_rows

_INDEX_NAMES = {"index", "level_0", "row_nr", "Unnamed: 0", "__index_level_0__", ""}


def _distinct(table: Tidy, names: Sequence[Label]) -> int:
    return len(number_rows([table.column(name) for name in names], len(table)).examples)


def find_keys(table: Tidy, shape: Shape, others: Sequence[Label]) -> list[Label]:
    """Those that stand before the table's own columns, and any more that tell its rows apart."""
    rows, own = len(table), [name for name in shape.key.split() if name in table.names]
    first = min(place for place, name in enumerate(table.names) if name in shape.columns)
    leading = [name for name in others if table.names.index(name) < first]
    complete = _distinct(table, [*leading, *own]) == rows
    counts = {name: _distinct(table, [name]) for name in (leading if complete else others)}
    usable = [n for n in counts if counts[n] < rows or not _is_measure(table, n)]
    keys = [name for name in usable if name in leading and (counts[name] < rows or rows < 3)]
    if keys != leading and complete:
        usable += [name for name in others if name not in leading]
        counts |= {name: _distinct(table, [name]) for name in usable}
    # The coarsest columns first, each only if it helps and only while it is still needed.
    added: list[Label] = []
    told_apart = _distinct(table, [*keys, *own])
    for name in sorted(set(usable) - set(keys), key=lambda n: (counts[n], table.names.index(n))):
        if (
            told_apart < rows
            and (more := _distinct(table, [*keys, *added, name, *own])) > told_apart
        ):
            added, told_apart = [*added, name], more
    for name in list(added):
        if _distinct(table, [*keys, *(n for n in added if n != name), *own]) == told_apart:
            added.remove(name)
    if told_apart < _distinct(table, [*leading, *own]):  # the groups are such numbers after all
        return leading
    labels = [n for n in leading if n in usable and n not in keys and table.kind(n) != "number"]
    return [name for name in others if name in {*keys, *added, *labels}]


def _is_measure(table: Tidy, name: Label) -> bool:
    """Whether a column that differs in every row is a row number or a computed value."""
    if table.kind(name) != "number":
        return False
    values = table.numbers(name)
    counts_up = len(values) > 2 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return name in _INDEX_NAMES or bool(counts_up) or bool((values % 1 > 0).any())


def find_on(table: Tidy, others: Sequence[Label]) -> Label:
    """The column that `binned` was given as `on`, if any."""
    if "lower" not in table.names:
        return None
    following = table.names[table.names.index("bin") + 1 :][:1]
    beside = [name for name in following if name in others]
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
