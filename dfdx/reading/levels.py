"""Text that probably does not mean what it says: respelled levels, numbers and blanks."""

import re
from collections import defaultdict

from dfdx import limits
from dfdx.errors import DfdxError, listing, warn
from dfdx.kernels.column import Column, Label, plain_spelling
from dfdx.reading.audit import Audit

_NUMBER = re.compile(r"\s*[-+−(]?[$€£]?\s*(\d[\d,.'\s]*|\.\d+)([eE][-+]?\d+)?\s*[%)$€£]?\s*")
_CODE = re.compile(r"-?\d+")
_BLANKS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?", ".", "-"}
# As a program writes a number. A leading zero or a sixteenth digit marks a code.
_WHOLE = re.compile(r"\s*[-+]?(0|[1-9]\d{0,14})\s*", re.ASCII)
_DECIMAL = re.compile(r"\s*[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]\d+)\s*", re.ASCII)
# A spreadsheet's errors, and signs alone.
_JUNK = re.compile(r"#[^\d\s]\S*|err:\d+|[\W_]+")
_FEW_LEVELS = 10


def _words(column: Column) -> list[str]:
    used = column.used_codes() if column.coded else ()
    return [column.levels[code] for code in used if isinstance(column.levels[code], str)]


def similar_levels(column: Column) -> list[list[str]]:
    """Sets of levels that differ only in letter case or spaces."""
    spellings = defaultdict(list)
    for word in _words(column):
        spellings[plain_spelling(word)].append(word)
    return [words for words in spellings.values() if len(words) > 1]


def describe_similar(column: Column, words: list[str]) -> str:
    return (
        f"Column {column.name!r} has the levels {listing(words)}, which differ only in case or "
        "spaces and are kept apart. If they are one level, clean the column."
    )


def warn_of_levels(column: Column) -> None:
    if similar := similar_levels(column):
        warn(describe_similar(column, [word for words in similar for word in words]))
    if blanks := [word for word in _words(column) if word.strip().casefold() in _BLANKS]:
        warn(
            f"Column {column.name!r} has the text {listing(blanks)}, which is kept as a level. "
            "If it marks missing values, make them null."
        )


def note_spelling(raw: Column, complete: Column, audit: Audit) -> None:
    """Record what `numbers_in` needs of a batch: of all its rows, and of those that are used."""
    if raw.kind != "text":
        return
    levels = [str(complete.levels[code]) for code in complete.used_codes()]
    if not all(_WHOLE.fullmatch(level) for level in levels):
        numbers = all(_WHOLE.fullmatch(level) or _DECIMAL.fullmatch(level) for level in levels)
        audit.signs.add(("decimals" if numbers else "words", raw.name))
    if ("words", raw.name) not in audit.signs and (
        raw.blanks or any(level and not _NUMBER.fullmatch(str(level)) for level in raw.levels)
    ):
        audit.signs.add(("stray text", raw.name))


def numbers_in(audit: Audit, name: Label) -> type | None:
    """The type of a column that is text only for its blank cells, or for rows that are left out."""
    if ("stray text", name) not in audit.signs or ("words", name) in audit.signs:
        return None
    return float if ("decimals", name) in audit.signs else int


def refuse_stray_labels(column: Column) -> None:
    """Refuse a covariate of numbers with a few words among them, which would become a factor."""
    if not column.coded:
        return
    levels = [column.levels[code] for code in column.used_codes()]
    words = [level for level in levels if isinstance(level, str)]
    if column.kind == "category":
        stray = words if all(isinstance(level, str | int | float) for level in levels) else []
        cause = "If they are Stata's labels, read the file with convert_categoricals=False"
    else:
        stray = [word for word in words if not _NUMBER.fullmatch(word)]
        spellings = map(plain_spelling, stray)
        stray = stray if all(s in _BLANKS or _JUNK.fullmatch(s) for s in spellings) else []
        cause = "Make those cells null and convert the column to numbers"
    if stray and len(levels) - len(stray) >= max(2, len(stray)):
        raise DfdxError(
            f"Column {column.name!r} holds numbers, and also {listing(stray, 3)}. {cause}, or "
            f"write C({column.name}) for levels."
        )


def question_numbers_as_text(column: Column, for_levels: str) -> None:
    """Speak up where text spells numbers, since a level for each is rarely what was meant.

    `for_levels` tells the user how to say that it was.
    """
    if column.kind != "text":
        return
    levels = [column.levels[code] for code in column.used_codes()]
    levels = [str(level) for level in levels if isinstance(level, str | int | float)]
    numbers = [level for level in levels if _NUMBER.fullmatch(level)]
    others = [level for level in levels if not _NUMBER.fullmatch(level)]
    many = len(numbers) > _FEW_LEVELS
    untidy = [level for level in numbers if not _CODE.fullmatch(level)]
    if len(others) > (len(levels) // 5 if many else 0) or not (many or untidy):
        return
    message = (
        f"Column {column.name!r} holds numbers as text, such as "
        f"{listing([*others[:2], *(untidy or numbers)[:2]])}, and would have a level for each of "
        f"its {len(levels):,} values. Convert it to numbers, or {for_levels}."
    )
    # Plain whole numbers may well be codes, and a few decimals may be doses.
    if many and (others or untidy or len(levels) > limits.DESIGN_COLUMNS):
        raise DfdxError(message)
    warn(message)
