"""A row of the table, in the making."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dfdx.glm.fit import Fit
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.logit import expit
from dfdx.stats.cell_tests import Result
from dfdx.verbs.scan.rows import Sample

NOTHING_LEFT = "the model already accounts for it"


class SegmentCounts(NamedTuple):
    n: float = np.nan
    observed: float = np.nan
    expected: float = np.nan
    expected_adjusted: float = np.nan
    n_drawn: float = np.nan

    @property
    def odds_ratio(self) -> float:
        n, observed, expected = np.array([self.n, self.observed, self.expected_adjusted])
        others = 0.0 if np.isclose(observed, n, rtol=1e-12, atol=0) else n - observed
        return float(observed * (n - expected) / (expected * others))


@dataclass
class Finding:
    column: Label
    role: str
    segment: str  # or why there was no test
    other: Label = None
    result: Result | None = None
    gain: float = np.nan
    counts: SegmentCounts = field(default_factory=SegmentCounts)
    advise: Callable[[], str | None] = lambda: None  # may refit, so it is called only if flagged
    p_adjusted: float = np.nan
    flagged: bool = False
    explained_by: Label = None
    cells: dict[Label, Array] = field(default_factory=dict)  # of each of a pair, in its segment


def skipped(column: Label, reason: str, other: Label = None) -> Finding:
    return Finding(column, "skipped", f"skipped: {reason}", other)


def counts_in(sample: Sample, member: Array, refit: Fit | None = None) -> SegmentCounts:
    """Of the rows that are members. A `refit` is the comparison in place of the sample's own."""
    adjusted = sample.adjusted
    if refit is not None:
        adjusted = adjusted.copy()
        adjusted[sample.tested] = sample.n[sample.tested] * expit(refit.eta)
    member = member.astype(float, copy=False)
    terms = sample.n, sample.events, sample.expected, adjusted, sample.drawn
    return SegmentCounts(*(float(term @ member) for term in terms))
