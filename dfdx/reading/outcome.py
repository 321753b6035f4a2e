"""Which rows are events. The coding is read, never guessed."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfdx.errors import DfdxError, listing
from dfdx.kernels.arrays import Array, sum_blocks
from dfdx.kernels.column import Column, Label, plain_spelling
from dfdx.reading.audit import Audit
from dfdx.reading.values import SWAPPED, parse_number

_SPELLINGS: dict[str, Hashable] = {"y": "yes", "n": "no", "true": 1, "t": 1, "false": 0, "f": 0}
_KNOWN_CODINGS: tuple[set[Hashable], ...] = ({0, 1}, {"no", "yes"})


def _meaning(value: object) -> Hashable:
    """One token for all spellings of a value: 'YES ' and 'y'; True, '1' and 1.0."""
    number = parse_number(value)
    if number is not None and number == number:
        return number
    word = plain_spelling(value)
    return _SPELLINGS.get(word, word)


def event_among(classes: Sequence[object], event: object) -> int | None:
    """Which of a model's classes is the event, if that is beyond doubt."""
    meanings = [_meaning(value) for value in classes]
    wanted = "yes" if event is None else _meaning(event)
    if any(set(meanings) == coding for coding in _KNOWN_CODINGS):
        # The model may have been fitted to 0 and 1, where the frame says no and yes.
        alike: dict[Hashable, Hashable] = {"yes": 1, "no": 0}
        meanings, wanted = [alike.get(m, m) for m in meanings], alike.get(wanted, wanted)
    elif event is None:
        return None
    return meanings.index(wanted) if wanted in meanings else None


def event_as_written(event: object, outcomes: Mapping[Hashable, object]) -> str:
    """The value of the outcome that was taken for the event."""
    if event is not None:
        return str(event)
    written = outcomes.get(1, outcomes.get("yes", "yes" if "no" in outcomes else 1))
    return "1" if isinstance(written, float) else str(written).strip()


def read_events(column: Column, event: object, audit: Audit) -> Column:
    """The outcome as booleans. `verify_coding` must pass before they are trusted."""
    wanted = {1, "yes"} if event is None else {_meaning(event)}
    if column.coded:
        seen = [column.levels[code] for code in column.used_codes()]
        is_event = np.array([_meaning(level) in wanted for level in column.levels])[column.values]
    else:
        is_event, seen = _read_numbers(column)
        hits = [value for value in seen if _meaning(value) in wanted]
        if hits != [1]:
            is_event = column.values == hits[0] if hits else np.zeros(len(is_event), bool)
    audit.outcomes |= {_meaning(value): value for value in seen}
    if len(audit.outcomes) > 2:
        verify_coding(column.name, event, audit.outcomes)
    return replace(column, kind="boolean", values=is_event)


def _read_numbers(column: Column) -> tuple[Array, list[Any]]:
    """Where the column is 1, and its distinct values. One sweep does both for a 0/1 column."""
    values, is_one = column.values, np.empty(len(column.values), bool)

    def count(at: slice) -> list[int]:
        ones = np.equal(values[at], 1, out=is_one[at])
        is_binary = values.dtype.kind == "i" and 0 <= np.bitwise_or.reduce(values[at]) <= 1
        return [int(np.count_nonzero(part)) for part in (ones, ones if is_binary else values[at])]

    ones, nonzero = sum_blocks(count, len(values))
    if ones == nonzero and column.missing is None:
        seen = [value for value, count in enumerate([len(values) - ones, ones]) if count]
        return is_one, np.array(seen, values.dtype).tolist()
    present = column.present()
    two = len(present) and ((present == column.span[0]) | (present == column.span[1])).all()
    return is_one, np.unique(column.span if two else present).tolist()


def verify_coding(name: Label, event: object, outcomes: Mapping[Hashable, object]) -> None:
    meanings = set(outcomes)
    known = any(meanings <= coding for coding in _KNOWN_CODINGS)
    if len(meanings) <= 2 and (known if event is None else _meaning(event) in meanings):
        return
    # A known coding without its event, or no rows at all, is no misspelling.
    if not meanings or any(meanings | {_meaning(event)} <= coding for coding in _KNOWN_CODINGS):
        return
    values = listing(sorted(outcomes.values(), key=str))
    found = f"The outcome {name!r} has the values {values}"
    if not known and all(isinstance(m, float) and 0 <= m <= 1 for m in meanings):
        raise DfdxError(f"{found}, which look like probabilities. {SWAPPED}")
    if len(meanings) > 2:
        raise DfdxError(
            f"{found}, but must have two. Recode it or filter the rows; "
            "if it counts events, give trials=."
        )
    if event is None:
        raise DfdxError(f"{found}. Say which one is the event, with event=.")
    raise DfdxError(f"{found}, and event={event!r} is not among them.")
