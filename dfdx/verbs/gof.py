"""`gof`: goodness-of-fit tests."""

from __future__ import annotations

from typing import Any

from dfdx import limits
from dfdx.frames.source import Schema, Table
from dfdx.kernels.column import Label
from dfdx.stats.fit_tests import Test, hosmer_lemeshow, pattern_tests, score_tests
from dfdx.study.options import (
    Context,
    Labels,
    Method,
    Missing,
    Options,
    require_count,
)
from dfdx.study.output import records
from dfdx.study.parts import FittedGroup, ScoredGroup
from dfdx.study.study import open_study
from dfdx.study.verb import verb

COLUMNS: Schema = {
    "test": "text",
    "statistic": "float",
    "df": "int?",
    "p_value": "float",
    "note": "text",
}
_BINNED = ["hosmer_lemeshow", "hosmer_lemeshow_large"]
_FORMULA_TESTS = [
    "pearson",
    "deviance",
    *_BINNED,
    "osius_rojek",
    "stukel",
    "sum_of_squares",
    "link",
]
_SCORE_TESTS = [*_BINNED, "spiegelhalter", "recalibration", "cumulative"]


@verb
def gof(
    frame: Any,
    y: Label,
    p: Labels = None,
    *,
    bins: int = 10,
    in_sample: bool = False,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    sampling_weights: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """Test whether the model fits. A small p-value is evidence that it does not.

    A formula gets `pearson`, `deviance`, `hosmer_lemeshow`, `hosmer_lemeshow_large`,
    `osius_rojek`, `stukel`, `sum_of_squares` and `link`. Probabilities get the two
    Hosmer-Lemeshow tests, `spiegelhalter`, `recalibration` and `cumulative`.

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        y: The outcome column; or, with no `p`, a formula to fit.
        p: A column of predicted probabilities, or a list of them.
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
    options = Options(by, event, trials, freq, offset, missing, method, context, sampling_weights)
    study = open_study(frame, y, p, options)
    bins = require_count("bins", bins, limits.BINS)

    def piece(part: FittedGroup | ScoredGroup) -> Table:
        if isinstance(part, FittedGroup):
            tests = _of_fit(part, bins)
        else:
            tests = _of_scores(part, bins, in_sample)
        return records([(name, *test) for name, test in tests.items()], COLUMNS)

    return study.for_each(COLUMNS, piece, exact=study.formula is not None)


def _of_fit(part: FittedGroup, bins: int) -> dict[str, Test]:
    found = pattern_tests(part.fit) | hosmer_lemeshow(part.scores, bins, fitted=True)
    tests = {name: found[name] for name in _FORMULA_TESTS}
    if part.fit.is_separated:
        return {name: t.withheld("The fit has separation; see check.") for name, t in tests.items()}
    if part.fit.penalised:
        note = "The test assumes maximum likelihood, not Firth's method."
        return {name: test.withheld(note) for name, test in tests.items()}
    return tests


def _of_scores(part: ScoredGroup, bins: int, in_sample: bool) -> dict[str, Test]:
    if part.scores.squares is not None:
        note = "The test does not allow for sampling weights; binned and scan do."
        return dict.fromkeys(_SCORE_TESTS, Test(note=note))
    unbinned = score_tests(part.scores)
    if in_sample:
        note = "The test needs probabilities that were not fitted to these rows."
        unbinned = {name: test.withheld(note) for name, test in unbinned.items()}
    return hosmer_lemeshow(part.scores, bins, fitted=in_sample) | unbinned
