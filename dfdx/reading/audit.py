"""What reading a batch turned up. Audits add up, so that messages count the whole frame."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from dfdx.errors import DfdxError, counted
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label


@dataclass
class Audit:
    missing: Counter[Label] = field(default_factory=Counter)
    # "rows", "incomplete" and "subjects", and checksums that tell two passes apart.
    totals: Counter[Hashable] = field(default_factory=Counter)
    # A fault is (column, what is wrong, what to do).
    faults: Counter[tuple[Label, str, str]] = field(default_factory=Counter)
    examples: dict[tuple[Label, str, str], object] = field(default_factory=dict)
    outcomes: dict[Hashable, object] = field(default_factory=dict)  # meaning: as written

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
    return merged
