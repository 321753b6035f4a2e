"""The findings and the section on each period of `on=` against the first."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dfdx.reporting.columns import FIND_CHANGE
from dfdx.reporting.evidence import Evidence, Row, over_column
from dfdx.reporting.finding import Finding, Severity, is_doubtful, judged
from dfdx.reporting.layout import Cells, Figure, Parts, Section, grid
from dfdx.reporting.wording import amount, fixed, p_alone, p_value, sentences, shown

_NOTABLE_PSI, _LARGE_PSI = 0.1, 0.25
_NOTABLE_AUC = 0.02


def _periods(part: Evidence, name: str) -> list[Row]:
    """Each has its `period`, and a row of `drift` for each measure."""
    table, periods = part.tables[over_column(name)], dict[Any, Row]()
    own = next(n for n in table.names if n not in (table.keys or []))
    for row in part.records(over_column(name)):
        periods.setdefault(row[own], {"period": shown(row[own])})[row["measure"]] = row
    return list(periods.values())


def stability(evidence: Evidence, known: Sequence[Finding]) -> Iterator[Finding]:
    """The ratio of observed to expected is left to `scan` where that has found the drift."""
    for name in (name for name in evidence.settings.on if over_column(name) in evidence.tables):
        periods, chart = _periods(evidence, name), over_column(name)
        is_known = any(finding.kind == "drift" and finding.column == name for finding in known)
        if not is_known and (found := _clearest(evidence, periods, "oe_ratio")):
            period, row, chance = found
            size = np.log(max(row["value"], 1e-9) / max(row["baseline"], 1e-9))
            severity, why = judged(evidence, "tests", chance, size)
            said = _change("ratio of observed to expected events", periods, period, row, chance)
            headline = f"The fit {'may change' if is_doubtful(why) else 'changes'} over {name}."
            gain = evidence.gain(size**2 * evidence.information * row["n"] / evidence.metrics["n"])
            detail = sentences(said, why, FIND_CHANGE)
            yield Finding(severity, "drift", headline, detail, min(gain, 1), name, chart)
        if (found := _clearest(evidence, periods, "psi")) and found[1]["value"] >= _NOTABLE_PSI:
            period, row, _ = found
            size_words = "a large shift" if row["value"] >= _LARGE_PSI else "a shift to watch"
            detail = (
                f"The PSI of {period} against {periods[0]['period']} is {fixed(row['value'])}, "
                f"which by custom is {size_words}. Find out whether the subjects or the model's "
                "inputs changed: drift(columns=) shows which did."
            )
            headline = f"The scores move over {name}."
            yield Finding(Severity.CAUTION, "stability", headline, detail, 0, name, chart)
        if (found := _clearest(evidence, periods, "auc")) and found[1]["change"] < -_NOTABLE_AUC:
            detail = sentences(
                _change("AUC", periods, *found),
                "A narrower mix of subjects would do that, and so would inputs that lose meaning.",
            )
            headline = f"The ranking gets worse over {name}."
            yield Finding(Severity.CAUTION, "stability", headline, detail, 0, name, chart)


def _clearest(
    evidence: Evidence, periods: list[Row], measure: str
) -> tuple[str, Row, float] | None:
    """The period that differs most among those that do beyond chance, and its adjusted p-value."""
    tested = [each for each in periods if each[measure]["p_value"] is not None]
    clear = [each for each in tested if each[measure]["p_value"] * len(tested) < evidence.alpha]
    if not clear:
        return None
    worst = max(
        clear, key=lambda e: -e["auc"]["change"] if measure == "auc" else abs(e[measure]["change"])
    )
    return worst["period"], worst[measure], worst[measure]["p_value"] * len(tested)


def _change(what: str, periods: list[Row], period: str, row: Row, chance: float) -> str:
    return (
        f"The {what} is {fixed(row['value'])} in {period}, against {fixed(row['baseline'])} in "
        f"{periods[0]['period']} (adjusted {p_value(chance)})."
    )


def section(parts: Parts, name: str) -> Section:
    rows = [(part.caption, period) for part in parts for period in _periods(part, name)]
    cells: Cells = {
        f"{name} ": lambda r: r["period"],
        parts[0].settings.unit: lambda r: amount(r["psi"]["n"]),
        "PSI": lambda r: fixed(r["psi"]["value"], 3),
        "AUC": lambda r: fixed(r["auc"]["value"]),
        "p for a change in AUC": lambda r: p_alone(r["auc"]["p_value"]),
        "Observed / expected": lambda r: fixed(r["oe_ratio"]["value"]),
        "p for a change in that": lambda r: p_alone(r["oe_ratio"]["p_value"]),
    }
    text = (
        "Each period against the first. The population stability index (PSI) measures how far the "
        f"scores have moved: by custom, {_NOTABLE_PSI} is a shift to watch and {_LARGE_PSI} a "
        "large one."
    )
    charts = [Figure(over_column(name))]
    return Section(f"Stability over {name}", [text], charts, grid("", rows, cells))
