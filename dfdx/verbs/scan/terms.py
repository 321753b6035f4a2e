"""The terms that `scan` tries for a column: as values on its cells, and as formula text."""

import keyword
from typing import NamedTuple

import numpy as np

from dfdx.formula.transforms import BS
from dfdx.kernels.arrays import Array
from dfdx.reading.values import parse_number
from dfdx.verbs.scan.segments import Segments


class Candidate(NamedTuple):
    shape: str  # "missing", "line", "curve", "wiggle" or "levels"
    contrasts: Array  # a row for each cell
    text: str


def quoted(name: object) -> str:
    text = str(name)
    if text.isidentifier() and text.isascii() and not keyword.iskeyword(text):
        return text
    return f"Q({text!r})" if "`" in text or text == "." else f"`{text}`"


def candidates(segments: Segments) -> list[Candidate]:
    """From the simplest to the one with a value for every cell, which is always the last."""
    column, present, cells = segments.column, len(segments.first), len(segments.n)
    name = quoted(column.name)
    value = f"{name}.astype(float)" if segments.from_text else name
    found, flag = [], ""
    indicator = np.eye(cells)[:, present:]
    if segments.has_missing:
        flag = f"I({name}.isna()) + "
        found.append(Candidate("missing", indicator, flag[:-3]))
        # Any value will do beside the indicator, and one from the data distorts no spline.
        filler = segments.first[present // 2]
        filler = filler + 0 if isinstance(filler, int | float) else str(filler)  # True becomes 1
        filler = "(missing)" if column.coded else filler
        value = f"{name}.fillna({filler!r})" + ".astype(float)" * segments.from_text
    plain = value if value == name else f"I({value})"

    if segments.centres is None:
        is_codes = column.kind == "text" and parse_number(segments.first[0]) is not None
        as_levels = value if value == name and not is_codes else f"C({value})"
        return [
            *found,
            Candidate("levels", np.eye(cells), as_levels if column.coded else flag + plain),
        ]

    def add(shape: str, columns: Array, text: str) -> None:
        padded = np.pad(columns, [(0, cells - present), (0, 0)])
        found.append(Candidate(shape, np.column_stack([padded, indicator]), flag + text))

    centres, n = segments.centres, segments.n[:present]
    if present > 1:
        centred = centres - np.average(centres, weights=n)
        add("line", (centred / np.abs(centred).max())[:, None], plain)
    for shape, df in (("curve", 4), ("wiggle", 12)):
        if present > df + 1:
            basis = BS.apply(centres, **BS.learn(n, centres, df=df))
            add(shape, np.column_stack(list(basis.values())), f"bs({value}, df={df})")
    if present > 2:
        one_each = list(segments.first) == list(segments.last)
        add("levels", np.eye(present), f"C({value})" if one_each else f"bs({value}, df={present})")
    return found
