"""What the tables show, in plain words and largest first, and the verdict that follows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfdx.errors import counted
from dfdx.reporting.calibration import line, shape
from dfdx.reporting.columns import columns
from dfdx.reporting.evidence import Evidence, Settings
from dfdx.reporting.finding import Finding, Severity
from dfdx.reporting.ranking import ranking
from dfdx.reporting.soundness import incomplete, soundness
from dfdx.reporting.stability import stability
from dfdx.reporting.wording import figures

_OF_MISFIT = {"shift", "slope", "shape", "misfit", "drift", "outlier"}
_UNTESTED = Finding(
    Severity.CAUTION,
    "untested",
    "The fit could not be tested.",
    "No test is valid with these data. The section on what was not tested says why.",
)


class Listed(NamedTuple):
    """The findings of one group and model; or, with no `evidence`, of a group that has none."""

    caption: str
    findings: list[Finding]
    evidence: Evidence | None = None


def _of_one(evidence: Evidence) -> list[Finding]:
    found = [*soundness(evidence), *ranking(evidence)]
    if {"overfit", "optimism"} & {finding.kind for finding in found}:  # which say it with figures
        found = [finding for finding in found if finding.kind != "few_events"]
    if evidence.metrics["auc"] is not None:  # with one outcome, nothing can be refitted
        found += _misfit(evidence, found)
        found += list(stability(evidence, found))
    if not evidence.tests and all(row["p_value"] is None for row in evidence.scanned):
        return found if evidence.is_fully_separated else [*found, _UNTESTED]
    is_clear = all(
        finding.severity > Severity.PROBLEM and finding.kind not in _OF_MISFIT for finding in found
    )
    return [*found, _clear(evidence)] if is_clear else found


def _misfit(evidence: Evidence, known: list[Finding]) -> list[Finding]:
    """A wrong line, a useless score or a term that a fit lacks would also make the tests reject."""
    found = [*line(evidence), *columns(evidence)]
    kinds = {f.kind for f in found + [f for f in known if f.severity == Severity.PROBLEM]}
    causes = [finding for finding in found if finding.kind == "misfit"]
    is_explained = kinds & {"shift", "slope", "drift", "discrimination", "backwards"}
    if is_explained or (causes and evidence.settings.is_apparent):
        return found
    return [*found, *shape(evidence, causes)]


def _clear(evidence: Evidence) -> Finding:
    detail = "Faults too small for this sample, or in columns that it lacks, remain possible."
    # The shift in a fifth of the subjects that would give a z of 3.
    odds = np.exp(3 / (0.2 * 0.8 * evidence.information) ** 0.5)
    if not evidence.settings.cluster and not evidence.settings.weights and 1.5 <= odds < 100:
        detail += (
            f" If the odds of a fifth of the subjects were off by a factor of {figures(odds, 2)}, "
            "that would often go unseen."
        )
    return Finding(Severity.NOTE, "clear", "These checks found no clear misfit.", detail, 2)


def list_findings(parts: Sequence[Evidence], settings: Settings) -> list[Listed]:
    listed = [
        Listed(
            caption,
            [Finding(Severity.PROBLEM, "not_fitted", "This group could not be assessed.", reason)],
        )
        for caption, reason in settings.unassessed.items()
    ]
    whole = list(incomplete(settings))
    if len(parts) > 1 or listed:
        listed, whole = [Listed("All rows", whole), *listed] if whole else listed, []
    for part in parts:
        found = sorted([*whole, *_of_one(part)], key=lambda each: (each.severity, -each.size))
        listed.append(Listed(part.caption, found, part))
    return listed


def verdict(listed: Sequence[Listed]) -> tuple[Severity, str]:
    severities = [finding.severity for each in listed for finding in each.findings]
    problems, cautions = (severities.count(each) for each in (Severity.PROBLEM, Severity.CAUTION))
    points = f"{counted(cautions, 'point')} of caution"
    if problems:
        more = f", and {points}" if cautions else ""
        return (
            Severity.PROBLEM,
            f"These checks found {counted(problems, 'problem')} to address{more}.",
        )
    if cautions:
        return Severity.CAUTION, f"These checks found no clear problem, and {points}."
    return Severity.NOTE, "These checks found no problem."
