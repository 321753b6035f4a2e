"""`metrics`: discrimination, calibration and likelihood in one row."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx import limits
from dfdx.charts import performance
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs, named
from dfdx.core.options import Options, require_count, require_level
from dfdx.core.recalibration import recalibrate
from dfdx.core.request import Request
from dfdx.core.smooth import calibration_gaps
from dfdx.core.table import Plan, Result, Shape, in_lots, typed
from dfdx.core.verb import verb
from dfdx.errors import counted, warn
from dfdx.frames.source import Table
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.fits import fit_groups
from dfdx.glm.newton import Counts
from dfdx.glm.streamed import stream_of
from dfdx.kernels.arrays import Array
from dfdx.stats.calibration import Lines, accuracy, tjur
from dfdx.stats.discrimination import discrimination
from dfdx.stats.inference import pseudo_r_squared, saturated_loglik
from dfdx.stats.score_intervals import intervals

_SHARED = typed("int", "n observed") | typed(
    "float", "expected oe_ratio auc auc_se auc_low auc_high"
)
_SHARED |= typed("float", "ks brier log_loss miscalibration discrimination uncertainty ece")
_OF_SCORES = typed("float", "calibration_intercept calibration_intercept_se")
_OF_SCORES |= typed("float", "calibration_slope calibration_slope_se")
_OF_SCORES |= typed("float", "calibration_intercept_low calibration_intercept_high")
_OF_SCORES |= typed("float", "calibration_slope_low calibration_slope_high joint_intercept")
_OF_SCORES |= typed("float", "oe_ratio_low oe_ratio_high") | typed("int?", "n_impossible")
_OF_FIT = typed("int?", "n_patterns") | typed("int", "n_parameters")
_OF_FIT |= typed("float", "loglik aic bic mcfadden nagelkerke tjur")
_LAST = typed("float", "brier_low brier_high scaled_brier gini average_precision ici e90")


@verb(Shape(_SHARED | _OF_SCORES | _OF_FIT | _LAST, chart=performance.METRICS))
def metrics(
    request: Request,
    *,
    bins: int = 10,
    level: float = 0.95,
    ranks_only: bool = False,
    **_: Unpack[Options],
) -> Plan:
    """How well does the model rank, and how close are its probabilities?

    The Brier score equals `miscalibration` − `discrimination` + `uncertainty`.

    Args:
        bins: Quantile bins for `ece`, the mean absolute gap between observed and expected rates.
        level: The confidence level of the intervals.
        ranks_only: Whether p is any number, or an ordered category, that rises with risk.
            Columns that need probabilities are then null.

    Returns:
        A row for each group and model: `n`, `observed`, `expected`, `oe_ratio`, `auc`, `auc_se`,
            `auc_low`, `auc_high`, `ks`, `brier`, `log_loss`, `miscalibration`, `discrimination`,
            `uncertainty`, `ece`, `brier_low`, `brier_high`, `scaled_brier`, `gini`,
            `average_precision`, `ici`, `e90`. For probabilities also `calibration_intercept`,
            `calibration_intercept_se`, `calibration_intercept_low`, `calibration_intercept_high`,
            `calibration_slope`, `calibration_slope_se`, `calibration_slope_low`,
            `calibration_slope_high`, `joint_intercept`, `oe_ratio_low`, `oe_ratio_high`,
            `n_impossible`. For a formula also `n_patterns`, `n_parameters`, `loglik`, `aic`,
            `bic`, `mcfadden`, `nagelkerke`, `tjur`; its figures are apparent ones, which
            `validate` corrects.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.metrics("y", "p")[["n", "auc", "brier", "calibration_slope"]].round(3)
              n    auc  brier  calibration_slope
        0  6000  0.702  0.142              1.126
    """
    bins = require_count("bins", bins, limits.BINS)
    require_level(level)

    @in_lots
    def compute(assessment: Assessment) -> Result:
        scores, variance = assessment.scores, assessment.score_variance
        if ranks_only and not assessment.formula:
            more = _of_ranks(assessment)
        else:
            more = _of_probabilities(assessment, bins, level)
        more["n_drawn"] = scores.subjects
        if variance.clusters is not None:
            more["n_clusters"] = variance.clusters.groups.sizes
        return Result(more | discrimination(scores, variance, level))

    columns = _SHARED | (_OF_FIT if request.formulas else _OF_SCORES) | _LAST
    columns |= {"n_clusters": "int"} if request.cluster else {}
    return Plan(columns, compute, Needs(patterns=bool(request.formulas), streams=True))


def _of_ranks(assessment: Assessment) -> Table:
    scores = assessment.scores
    events, others = scores.groups.sum(scores.events), scores.groups.sum(scores.others)
    nulls: Table = {name: np.full(len(events), np.nan) for name in _SHARED | _OF_SCORES | _LAST}
    return nulls | {"n": events + others, "observed": events}


def _of_probabilities(assessment: Assessment, bins: int, level: float) -> Table:
    scores, variance = assessment.scores, assessment.score_variance
    fitted = recalibrate(scores)
    table = accuracy(scores, fitted.odds, bins) | calibration_gaps(scores, fitted)
    if assessment.formula:
        table |= intervals(scores, fitted.odds, variance, table, None, level)
        return table | _of_fit(assessment)
    lines, impossible = fitted.lines, _count_impossible(assessment)
    if impossible.any():
        lines = Lines(*np.where(impossible > 0, np.nan, lines))
    table |= intervals(scores, fitted.odds, variance, table, lines, level)
    return table | {"joint_intercept": lines.joint_intercept, "n_impossible": impossible}


def _count_impossible(assessment: Assessment) -> Array:
    """As drawn, whatever their weights."""
    found, read = assessment.scores.impossible, assessment.counted
    if not found.any():
        return found
    if assessment.scores.squares is not None:
        p, sums = assessment.p, assessment.grouped.sums
        wrong = (p == 0) * sums["events"] + (p == 1) * (sums["n"] - sums["events"])
        found = assessment.grouped.groups.sum(wrong)
    if read.is_first_warning(("impossible", assessment.model)):
        by = read.request.by
        where = f", in {named(assessment.keys, by, np.flatnonzero(found))}" if by else ""
        warn(
            f"{assessment.model!r} called {counted(found.sum(), 'outcome')} impossible{where}: an "
            "event at p = 0, or a non-event at p = 1. So `log_loss` is infinite, and the "
            "calibration intercept and slope are null. Clip the scores, or recalibrate them by "
            "fitting a formula such as 'y ~ logit(p)'."
        )
    return found


def _intercept_only(fit: Fit) -> tuple[Design, Counts]:
    return Design.constant(fit.design.height), fit.counts


def _of_fit(assessment: Assessment) -> Table:
    fits = assessment.fits
    groups, counts, n = fits.groups, fits.counts, assessment.scores.subjects
    if counts.offset is None:
        events = assessment.grouped.groups.sum(assessment.grouped.weighted[0])
        null_loglik = saturated_loglik(n, events / assessment.grouped.mean_weight)
    elif assessment.is_streamed:
        streams = [stream_of(each.fit) for each in fits.placed]
        nulls = assessment.each(lambda stream: stream.refit(_intercept_only), streams)
        null_loglik = np.array([fit.state.loglik for fit in nulls])
    else:
        null_loglik = fit_groups(Design.constant(groups.height), counts, groups)[0].loglik
    return {
        "n_patterns": np.nan * n if assessment.is_streamed else groups.sizes,
        "log_loss": abs(fits.loglik) / n,  # from the log-odds, which do not round to certainty
        "tjur": tjur(assessment.scores),
        **assessment.criteria(),
        **pseudo_r_squared(fits.loglik, null_loglik, n),
    }
