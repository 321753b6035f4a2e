"""One thing that the tables show, and how much it matters."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dfdx.reporting.evidence import Evidence

# Odds that are off by less than this share seldom change a decision.
MATTERS = 0.1
_DOUBT = "Among so many checks, chance could produce this."
# The share of the false alarms that each kind of check may raise. The rest is for a weak
# model that chance makes look useless or separated.
_BUDGET = {"scan": 0.3, "shift": 0.1, "slope": 0.1, "tests": 0.1}


class Severity(IntEnum):
    PROBLEM = 0
    CAUTION = 1
    NOTE = 2


class Finding(NamedTuple):
    severity: Severity
    kind: str
    headline: str
    detail: str
    # The share of the deviance at stake. A fault that voids the other figures has more than 1.
    size: float = 0.0
    column: str | None = None
    chart: str | None = None  # the table that shows it


def judged(evidence: Evidence, check: str, p_value: float, log_odds: float) -> tuple[Severity, str]:
    """A problem is both beyond chance, for all the checks together, and large enough to matter.

    Also gives the sentence that says why it is only a caution.
    """
    if not p_value < evidence.alpha * _BUDGET[check] / evidence.peers:
        return Severity.CAUTION, _DOUBT
    if abs(log_odds) < np.log1p(MATTERS):
        return Severity.CAUTION, "The gap is real but small: on average, under 10% in the odds."
    return Severity.PROBLEM, ""


def is_doubtful(why: str) -> bool:
    """Of the sentence that `judged` gave."""
    return why == _DOUBT
