"""What the tables show, in plain words and largest first, and the verdict that follows."""

from collections.abc import Sequence
from typing import NamedTuple

from dfdx.errors import counted
from dfdx.reporting.evidence import Evidence, Settings
from dfdx.reporting.finding import Finding, Severity
from dfdx.reporting.misfit import misfit
from dfdx.reporting.soundness import incomplete, soundness

_CLEAR = Finding(
    Severity.NOTE,
    "clear",
    "These checks found no clear misfit.",
    "Faults too small for this sample, or in columns that it lacks, remain possible.",
    2,
)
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
    found = [*soundness(evidence), *misfit(evidence)]
    if not evidence.tests and all(row["p_value"] is None for row in evidence.scanned):
        return [*found, _UNTESTED]
    kinds = {finding.kind for finding in found if finding.severity < Severity.NOTE}
    is_clear = all(finding.severity > Severity.PROBLEM for finding in found)
    return (
        [*found, _CLEAR]
        if is_clear and not kinds & {"shift", "slope", "shape", "misfit", "drift", "outlier"}
        else found
    )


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
