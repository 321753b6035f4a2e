"""Paragraphs, tables and charts that any format can lay out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from dfdx.reporting.evidence import Evidence, Row
from dfdx.reporting.wording import NONE

Parts: TypeAlias = Sequence[Evidence]
Cells: TypeAlias = Mapping[str, Callable[[Row], Any]]  # by header; one that ends in a space is text
_MOST_ROWS = 80


class Grid(NamedTuple):
    caption: str
    head: list[str]
    numeric: list[bool]
    rows: list[list[str]]


class Figure(NamedTuple):
    table: str
    kind: str | None = None
    part: Evidence | None = None  # all of them, if None


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    grids: Sequence[Grid] = ()


def grid(caption: str, rows: Sequence[tuple[str, Row]], cells: Cells) -> list[Grid]:
    """Each row comes with the caption of its group. Empty columns are left out."""
    if len(rows) > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS} of {len(rows):,} rows."
    rows = rows[:_MOST_ROWS]
    columns = {"For ": [group for group, _ in rows]}
    columns |= {head: [str(cell(row)) for _, row in rows] for head, cell in cells.items()}
    columns = {head: column for head, column in columns.items() if set(column) - {"", NONE}}
    numeric, body = (
        [not head.endswith(" ") for head in columns],
        zip(*columns.values(), strict=True),
    )
    return (
        [Grid(caption, [head.strip() for head in columns], numeric, list(map(list, body)))]
        if rows
        else []
    )


def turned(table: Grid, corner: str, lone: str) -> Grid:
    """With a column for each group, which is headed `lone` if there are no groups."""
    lines = [list(line) for line in zip(table.head, *table.rows, strict=True)]
    head = lines.pop(0)[1:] if table.head[0] == "For" else [lone]
    return Grid(table.caption, [corner, *head], [False] + [True] * len(head), lines)


def rows_of(
    parts: Parts, table: str, chosen: Callable[[Evidence], Any] = lambda _: slice(None)
) -> list[tuple[str, Row]]:
    return [
        (part.caption, row)
        for part in parts
        if table in part.tables
        for row in part.records(table, chosen(part))
    ]
