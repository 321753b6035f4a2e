"""`gof`: goodness-of-fit tests."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx import limits
from dfdx.charts import summaries
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_count
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, in_lots
from dfdx.core.verb import verb
from dfdx.frames.source import Schema, Table
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.stats.fit_tests import near_largest_cumulative
from dfdx.stats.scores import Scores
from dfdx.stats.verdicts import FEW_EVENTS, Test
from dfdx.verbs.gof import binomial, sandwich, streamed

COLUMNS: Schema = {
    "test": "text",
    "statistic": "float",
    "df": "int?",
    "p_value": "float",
    "note": "text",
}
_BINNED = ["hosmer_lemeshow", "hosmer_lemeshow_large"]
_OF_FIT = ["pearson", "deviance", *_BINNED, "osius_rojek", "stukel", "sum_of_squares", "link"]
_UNBINNED = ["spiegelhalter", "recalibration", "cumulative"]


@verb(Shape(COLUMNS, "test", summaries.GOF))
def gof(request: Request, *, bins: int = 10, in_sample: bool = False, **_: Unpack[Options]) -> Plan:
    """Test whether the model fits. A small p-value is evidence that it does not.

    A formula gets `pearson`, `deviance`, `hosmer_lemeshow`, `hosmer_lemeshow_large`,
    `osius_rojek`, `stukel`, `sum_of_squares` and `link`. Probabilities get the two
    Hosmer-Lemeshow tests, `spiegelhalter`, `recalibration` and `cumulative`.

    Under `cluster=` or `sampling_weights=` they are score tests with a sandwich variance, and
    `pearson`, `deviance`, `osius_rojek`, `cumulative` and the large-sample test are withheld.

    Args:
        bins: Quantile bins for the Hosmer-Lemeshow tests.
        in_sample: Whether `p` was fitted to these very rows, which costs those tests two
            degrees of freedom and makes the others void.

    Returns:
        A row for each test: `test`, `statistic`, `df`, `p_value`, `note`. Where a test's
            reference distribution does not hold, `p_value` is null and `note` says why.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.gof("y", "p")[["test", "p_value"]].round(3)
                            test  p_value
        0        hosmer_lemeshow    0.008
        1  hosmer_lemeshow_large    0.009
        2          spiegelhalter    0.015
        3          recalibration    0.000
        4             cumulative    0.001
    """
    bins = require_count("bins", bins, limits.BINS if request.is_binomial else sandwich.MOST_BINS)

    def deciding(scores: Scores) -> Array:
        """The items within which the order of the subjects matters to a test."""
        if request.formulas:
            return scores.quantile_cuts(bins)
        return np.append(scores.quantile_cuts(bins), near_largest_cumulative(scores))

    @in_lots
    def compute(assessment: Assessment) -> Result:
        assessment = assessment.resolved(deciding)
        tests = _tests(assessment, bins, in_sample)
        groups = Groups.of_sizes(np.full(len(assessment.scores.groups), len(tests)))
        parts = (np.column_stack(part).ravel() for part in zip(*tests.values(), strict=True))
        table: Table = dict(zip(Test._fields, parts, strict=True))
        return Result(table | {"test": np.tile(np.array(list(tests), object), len(groups))}, groups)

    return Plan(COLUMNS, compute, Needs(patterns=bool(request.formulas), streams=True))


def _tests(assessment: Assessment, bins: int, in_sample: bool) -> dict[str, Test]:
    request, scores = assessment.counted.request, assessment.scores
    forms = binomial if request.is_binomial else sandwich
    blank = np.full(len(scores.groups), np.nan)
    absent = Test.of(blank, blank).void(True, "The test has no form for weights or clusters.")
    if not assessment.formula:
        found = forms.of_scores(assessment, bins, in_sample)
        tests = {name: found.get(name, absent) for name in _BINNED + _UNBINNED}
        information = scores.groups.dot(scores.events + scores.others, scores.p * (1 - scores.p))
        few = information < 3 * assessment.grouped.mean_weight
        for name in _UNBINNED:
            test = tests[name].withheld(few & ~np.isnan(tests[name].p_value), FEW_EVENTS)
            note = "The test needs probabilities that were not fitted to these rows."
            tests[name] = test.withheld(in_sample, note)
        return tests
    of_fit = streamed.of_fit if assessment.is_streamed else forms.of_fit
    found, firth = of_fit(assessment, bins), request.method == "firth"
    return {
        name: found.get(name, absent)
        .withheld(assessment.fits.is_separated, "The fit has separation; see check.")
        .withheld(firth, "The test assumes maximum likelihood, not Firth's method.")
        for name in _OF_FIT
    }
