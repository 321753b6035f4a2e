"""`metrics`: discrimination, calibration and likelihood in one row."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx import limits
from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import Options, require_count, require_level
from dfdx.core.recalibration import calibration_lines
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import verb
from dfdx.frames.source import Table
from dfdx.glm.design import Design
from dfdx.glm.fits import fit_groups
from dfdx.stats.calibration import accuracy, line_errors, tjur, with_log_odds
from dfdx.stats.discrimination import discrimination
from dfdx.stats.inference import pseudo_r_squared, saturated_loglik

_SHARED = typed("int", "n observed") | typed(
    "float", "expected oe_ratio auc auc_se auc_low auc_high"
)
_SHARED |= typed("float", "ks brier log_loss miscalibration discrimination uncertainty ece")
_OF_SCORES = typed("float", "calibration_intercept calibration_intercept_se")
_OF_SCORES |= typed("float", "calibration_slope calibration_slope_se")
_OF_FIT = typed("int", "n_patterns n_parameters")
_OF_FIT |= typed("float", "loglik aic bic mcfadden nagelkerke tjur")


@verb(Shape(_SHARED | _OF_SCORES | _OF_FIT))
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
        level: The confidence level of the interval for the AUC.
        ranks_only: Whether p is any number, or an ordered category, that rises with risk.
            Columns that need probabilities are then null.

    Returns:
        A row for each group and model: `n`, `observed`, `expected`, `oe_ratio`, `auc`, `auc_se`,
            `auc_low`, `auc_high`, `ks`, `brier`, `log_loss`, `miscalibration`, `discrimination`,
            `uncertainty`, `ece`. For probabilities also `calibration_intercept`,
            `calibration_intercept_se`, `calibration_slope`, `calibration_slope_se`. For a
            formula also `n_patterns`, `n_parameters`, `loglik`, `aic`, `bic`, `mcfadden`,
            `nagelkerke`, `tjur`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.metrics("y", "p")[["n", "auc", "brier", "calibration_slope"]].round(3)
              n    auc  brier  calibration_slope
        0  6000  0.702  0.142              1.126
    """
    bins = require_count("bins", bins, limits.BINS)
    require_level(level)

    def compute(assessment: Assessment) -> Result:
        scores, variance = assessment.scores, assessment.score_variance
        if assessment.formula:
            more = accuracy(scores, bins) | _of_fit(assessment)
        elif ranks_only:
            more = _of_ranks(assessment)
        else:
            more = accuracy(scores, bins) | _of_scores(assessment)
        more["n_drawn"] = scores.subjects
        if variance.clusters is not None:
            more["n_clusters"] = variance.clusters.groups.sizes
        return Result(more | discrimination(scores, variance, level))

    columns = _SHARED | (_OF_FIT if request.formulas else _OF_SCORES)
    columns |= {"n_clusters": "int"} if request.cluster else {}
    return Plan(columns, compute, Needs(patterns=bool(request.formulas)))


def _of_ranks(assessment: Assessment) -> Table:
    scores = assessment.scores
    events, others = scores.groups.sum(scores.events), scores.groups.sum(scores.others)
    nulls: Table = {name: np.full(len(events), np.nan) for name in _SHARED | _OF_SCORES}
    return nulls | {"n": events + others, "observed": events}


def _of_scores(assessment: Assessment) -> Table:
    lines = calibration_lines(with_log_odds(assessment.scores))
    if not (variance := assessment.score_variance).is_binomial:
        shift, slope = line_errors(
            assessment.scores, variance, lines.intercept, lines.joint_intercept, lines.slope
        )
        lines = lines._replace(intercept_se=shift, slope_se=slope)
    names = ["intercept", "intercept_se", "slope", "slope_se"]
    return {f"calibration_{name}": getattr(lines, name) for name in names}


def _of_fit(assessment: Assessment) -> Table:
    fits = assessment.fits
    groups, counts, n = fits.groups, fits.counts, assessment.scores.subjects
    if counts.offset is None:
        null_loglik = saturated_loglik(n, groups.sum(counts.events))
    else:
        null_loglik = fit_groups(Design.constant(groups.height), counts, groups)[0].loglik
    return {
        "n_patterns": groups.sizes,
        "log_loss": abs(fits.loglik) / n,  # from the log-odds, which do not round to certainty
        "tjur": tjur(assessment.scores),
        **assessment.criteria(),
        **pseudo_r_squared(fits.loglik, null_loglik, n),
    }
