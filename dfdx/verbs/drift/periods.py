"""The periods of each group, and which of them are its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfdx import limits
from dfdx.core.counted import Counted, named
from dfdx.counts.grouped import Grouped
from dfdx.counts.moments import ScoredRows
from dfdx.counts.tally import Tally, merge_tallies, tally_rows
from dfdx.errors import DfdxError, listing, warn
from dfdx.frames.labels import as_ticks, is_in_sequence, labels
from dfdx.frames.source import Batch
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.groups import Groups
from dfdx.reading.rows import Rows


@dataclass(frozen=True)
class Periods:
    """It holds no row of the frame, so it can be sent to workers."""

    tally: Tally  # of the groups and periods, with their `n`, `drawn`, `rows` and `known`
    groups: Groups
    keys: Batch  # of the groups
    is_baseline: Array
    levels: dict[Label, Tally]  # of each column that is compared level by level

    def of_baseline(self, values: Array) -> Array:
        """From a row for each period to the total of its group's baseline."""
        return self.groups.repeat(self.groups.sum(values.T * self.is_baseline)).T


def mass(rows: Rows) -> Array | None:
    return ScoredRows(rows.events, rows.events, rows.size, rows.weight).mass


def read_periods(
    counted: Counted, over: Label, outcome: Label, levelled: Sequence[Label], baseline: Any
) -> Periods:
    """One pass."""
    by = counted.request.by
    needed = [] if outcome is None else [outcome, *counted.request.models]

    def checked(tallies: list[Tally]) -> list[Tally]:
        for name, tally in zip([over, *levelled], tallies, strict=True):
            most = limits.PERIODS if name == over else limits.BINS
            if len(tally) > most and len(np.unique(tally.columns[name].values)) > most:
                raise DfdxError(
                    f"Column {name!r} has more distinct values than the limit of {most:,}. "
                    "Group them: for times, into days, weeks or months."
                )
        return tallies

    def count(rows: Rows) -> list[Tally]:
        sums: dict[Label, Array | None] = {"rows": None}
        sums |= {} if rows.size is None else {"drawn": rows.size}
        sums |= {} if rows.weight is None else {"n": mass(rows)}
        if gaps := [gap for name in needed if (gap := rows.columns[name].missing) is not None]:
            sums["unknown"] = np.logical_or.reduce(gaps)
        tally = tally_rows(rows, [*by, over], sums)
        known = tally.sums["rows"] - tally.sums.pop("unknown", 0)
        drawn = tally.sums.get("drawn", tally.sums["rows"])
        tally.sums = {"n": drawn, "drawn": drawn, "known": known} | tally.sums
        return checked([tally, *(tally_rows(rows, [name], {}) for name in levelled)])

    tally, *levels = counted.reader.fold(
        count, lambda parts: checked([merge_tallies(list(t)) for t in zip(*parts, strict=True)])
    )
    grouped, column = Grouped.of(tally, by), tally.columns[over]
    counted.review_groups(grouped.keys)
    counted.review_levels([column])
    if baseline is None:
        is_baseline = grouped.groups.places() == 0
        _require_order(column)
    else:
        is_baseline = _among(column, baseline)
        if len(lacking := np.flatnonzero(grouped.groups.sum(is_baseline) == 0)):
            warn(f"No baseline, and so no comparison, for {named(grouped.keys, by, lacking)}.")
    of_levels = dict(zip(levelled, levels, strict=True))
    return Periods(tally, grouped.groups, grouped.keys, is_baseline, of_levels)


def _among(column: Column, baseline: Any) -> Array:
    wanted = [baseline] if isinstance(baseline, str) or not np.iterable(baseline) else [*baseline]
    values = labels(column)
    if column.kind == "time":
        try:
            keys, targets = column.values.astype(float).tolist(), as_ticks(wanted, column).tolist()
        except DfdxError:
            keys, targets = values, [None] * len(wanted)
    else:  # as text, so that "2026-01" finds a pandas Period, and 1.0 finds 1
        keys = list(map(str, values))
        targets = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in wanted]
    present, chosen = set(keys), set(targets)
    absent = [value for value, key in zip(wanted, targets, strict=True) if key not in present]
    if absent or not wanted:
        raise DfdxError(
            f"baseline= must be values of {column.name!r}, which has no {listing(absent) or '[]'}. "
            f"It has {listing(dict.fromkeys(map(str, values)))}."
        )
    return np.array([key in chosen for key in keys])


def _require_order(column: Column) -> None:
    if not is_in_sequence(column):
        raise DfdxError(
            f"The periods in {column.name!r} are text, which sorts as "
            f"{listing(dict.fromkeys(labels(column)), 4)}, so it is unclear which is the first. "
            "Give baseline=, or make them dates or an ordered category."
        )
