"""The cohorts of a fitted formula, for verbs that need its factors as well as its design."""

from collections.abc import Iterator

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.formula.cohorts import Cohort
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups


def cohorts_of(assessment: Assessment) -> Iterator[tuple[Cohort, Groups, Array]]:
    """Each with its groups, and their numbers among the fitted ones, or -1."""
    fitted = assessment.fitted
    if assessment.is_streamed:  # each group that has a fit is a cohort of its own
        for place, cohort in enumerate(fitted.cohorts):
            yield cohort, Groups.of_sizes([cohort.design.height]), np.array([place])
        return
    every = assessment.counted.grouped.groups
    number = np.full(len(every), -1)
    number[fitted.members] = np.arange(len(fitted.members))
    for cohort in fitted.cohorts:
        yield cohort, Groups.of_sizes(every.sizes[cohort.members]), number[cohort.members]
