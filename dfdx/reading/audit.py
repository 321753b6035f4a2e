"""What reading a batch turned up. Audits add up, so that messages count the whole frame."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dfdx.errors import DfdxError, counted
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.reading.checksum import checksum


@dataclass
class Audit:
    missing: Counter[Label] = field(default_factory=Counter)
    # "rows", "incomplete" and "subjects", and checksums that tell two passes apart.
    totals: Counter[Hashable] = field(default_factory=Counter)
    # A fault is (column, what is wrong, what to do).
    faults: Counter[tuple[Label, str, str]] = field(default_factory=Counter)
    examples: dict[tuple[Label, str, str], object] = field(default_factory=dict)
    outcomes: dict[Hashable, object] = field(default_factory=dict)  # meaning: as written
    # What was seen of a column in any batch, such as ("graded", "p").
    signs: set[tuple[str, Label]] = field(default_factory=set)
    names: tuple[Label, ...] = ()  # the columns that were read
    # Those of a frame in memory, which are summed only if it is read again.
    unsummed: Mapping[Label, Column] | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"unsummed": None}

    def add_checksum(self, columns: Mapping[Label, Column], names: Sequence[Label]) -> None:
        if (key := ("checksum", *names)) not in self.totals:
            self.totals[key] = checksum([columns[name] for name in names], self.totals["rows"])

    def fingerprint(self, names: Sequence[Label]) -> tuple[int, int]:
        """Equal for two passes that found the same rows in these columns."""
        if self.unsummed is not None:
            self.add_checksum(self.unsummed, names)
        return self.totals["rows"], self.totals["checksum", *names]

    def require_same_rows(self, first: "Audit") -> None:
        """This pass may have read more columns than the first."""
        if self.fingerprint(first.names) != first.fingerprint(first.names):
            raise rows_changed()

    def fault(self, name: Label, bad: Array, values: Array, what: str, advice: str) -> None:
        if bad.any():
            self.faults[name, what, advice] += int(np.count_nonzero(bad))
            self.examples[name, what, advice] = values[bad][:1].tolist()[0]

    def raise_faults(self) -> None:
        for (name, what, advice), count in self.faults.items():
            example = self.examples[name, what, advice]
            raise DfdxError(
                f"Column {name!r} has {counted(count, 'value')} {what}, "
                f"such as {example!r}. {advice}"
            )

    def missing_rows(self) -> str:
        columns = ", ".join(f"{name!r}: {count:,}" for name, count in self.missing.items())
        incomplete, rows = self.totals["incomplete"], counted(self.totals["rows"], "row")
        return f"{incomplete:,} of {rows} with missing values ({columns})"


def merge_audits(audits: list[Audit]) -> Audit:
    merged = Audit()
    for audit in audits:
        merged.missing.update(audit.missing)
        merged.totals.update(audit.totals)
        merged.faults.update(audit.faults)
        merged.examples |= audit.examples
        merged.outcomes |= audit.outcomes
        merged.signs |= audit.signs
        merged.names = audit.names
    return merged


def rows_changed() -> DfdxError:
    return DfdxError(
        "The frame gave different rows when it was read again, so the result would be wrong. "
        "Seed any sampling in its plan, or collect or save it first."
    )
