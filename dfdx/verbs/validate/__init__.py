"""`validate`: how a fitted model will do on new subjects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

import numpy as np

from dfdx import limits
from dfdx.charts import performance
from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnLike
from dfdx.core.held_out import HeldOut, hold_out, warn_of_softened
from dfdx.core.options import Options, require_count, require_level
from dfdx.core.request import Request
from dfdx.core.resampling import Folds, Population, Units, require_seed
from dfdx.core.table import Plan, Result, Shape, typed
from dfdx.core.verb import formula_verb
from dfdx.frames.source import Table
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts
from dfdx.glm.refits import ROUGH, Refitter
from dfdx.glm.stack import SETTLED
from dfdx.kernels.arrays import Array, blocks, in_threads, thread_count
from dfdx.kernels.groups import Groups
from dfdx.progress import tracked
from dfdx.stats.inference import critical_t
from dfdx.stats.score_intervals import wilson
from dfdx.verbs.validate.measures import METRICS, measure

COLUMNS = typed("text", "metric") | typed("float", "apparent optimism corrected conf_low conf_high")
COLUMNS |= typed("int", "resamples")
_CERTAIN = 700.0  # log-odds that stand for infinite ones
_OFTEN = 0.1  # of the resamples; fewer that need softening change little


@formula_verb(Shape(COLUMNS, "metric", performance.VALIDATE))
def validate(
    request: Request,
    *,
    resamples: int = 200,
    seed: int = 0,
    folds: int | ColumnLike = None,
    level: float = 0.95,
    **_: Unpack[Options],
) -> Plan:
    """Correct a fit's performance for having been measured on its own data (Efron, Harrell).

    The formula is refitted to each bootstrap resample of subjects, or of whole clusters. Optimism
    is the mean of how much better those fits do on their resample than on the data. Knots and
    baselines stay those of the full data. A refit that is separated or lacks a level gets one more
    subject, spread evenly over the data, which keeps it finite.

    Args:
        resamples: How many to draw. With `folds`, they give only the interval.
        seed: The same seed gives the same result, whatever the order of the rows.
        folds: Cross-validate instead: in this many random folds, or leaving out each value of
            this column in turn. `corrected` is then the metric of all the held-out predictions.
        level: The confidence level of the interval.

    Returns:
        A row for each `metric`: "auc", "brier", "log_loss", "nagelkerke", "calibration_intercept"
            and "calibration_slope". `corrected` is `apparent` less `optimism`, and lies between
            `conf_low` and `conf_high`. `resamples` counts the resamples, or folds, that were used.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic(400)
        >>> table = df.logdx.validate("y ~ age + bmi + smoker + diabetes + site")
        >>> table.set_index("metric").loc["auc", "apparent":"conf_high"].round(2).to_dict()
        {'apparent': 0.66, 'optimism': 0.05, 'corrected': 0.61, 'conf_low': 0.51, 'conf_high': 0.7}
    """
    resamples, seed = require_count("resamples", resamples, limits.RESAMPLES), require_seed(seed)
    require_level(level)
    split = Folds.of(request, folds)

    def compute(assessment: Assessment) -> Result:
        population, count = Population(assessment, request, split), len(assessment.fits.groups)
        fit, found = assessment.fits.alone, []
        apparent = np.array([_apparent(fit(group)) for group in range(count)])
        if split.is_given:
            for group, held in enumerate(hold_out(assessment, population, split, seed)):
                found.append(_cross_validated(held, fit(group), apparent[group], resamples, seed))
        else:
            softened: list[int] = []
            for group in tracked(range(count), "groups"):
                units = population.units(group)
                found.append(_bootstrap(fit(group), units, resamples, seed, softened))
            if sum(softened) > _OFTEN * resamples * count:
                warn_of_softened(sum(softened), resamples * count, "resamples")
        df = assessment.df if request.cluster else np.full(count, np.inf)
        return _table(apparent, *np.swapaxes(found, 0, 1), df=df, level=level)

    return Plan(COLUMNS, compute, split.needs(request))


def _table(apparent: Array, *found: Array, df: Array, level: float) -> Result:
    optimism, spread, used = found
    spread = np.where(spread > 1e-7, spread, np.nan)  # resamples that all agree show no error
    corrected, (least, most) = apparent - optimism, np.transpose(list(METRICS.values()))
    # Resamples treat the overfitted signal as real, so they vary too little, by about the slope.
    shrinkage = np.nan_to_num(corrected[:, -1:], nan=1).clip(0.5, 1)
    # And those of G clusters vary less than samples do, by (G - 1) / G.
    se, reach = spread / shrinkage * np.sqrt(1 + 1 / df[:, None]), critical_t(level, df)[:, None]
    limits = np.array([corrected - reach * se, corrected + reach * se])
    is_share = (least == 0) & (most == 1) & (corrected > 0) & (corrected < 1)
    limits = np.where(is_share, wilson(corrected, se, reach, used), limits).clip(least, most)
    values = apparent, optimism, corrected, *limits, used
    table: Table = {"metric": np.tile(np.array(list(METRICS), object), len(used))}
    table |= {name: each.ravel() for name, each in zip(list(COLUMNS)[1:], values, strict=True)}
    return Result(table, Groups.of_sizes([len(METRICS)] * len(used)))


def _is_calibrated(fit: Fit) -> bool:
    """Whether its calibration line, on its own data, must be the diagonal."""
    return not fit.penalised and fit.counts.offset is None and fit.design.intercept is not None


def _apparent(fit: Fit) -> Array:
    eta, counts = np.nan_to_num(fit.eta, posinf=_CERTAIN, neginf=-_CERTAIN)[None], fit.counts
    found = measure(eta, [counts], counts.offset, SETTLED, first_is_calibrated=_is_calibrated(fit))
    return found[0, :, 0]


def _bootstrap(fit: Fit, units: Units, resamples: int, seed: int, softened: list[int]) -> Array:
    """The optimism, its standard deviation and its count. `softened` gains how many fits were."""
    refit, offset = Refitter(fit, True, units.are_plain), fit.counts.offset
    options = {"first_is_calibrated": _is_calibrated(fit), "rescaled": offset is None}

    def optimism(counts: Counts) -> Array:
        eta, is_softened = refit(counts)
        softened.append(int(is_softened.sum()))
        own, tested = measure(eta, [counts, fit.counts], offset, ROUGH, **options)
        return np.where(np.isnan(own[0]), np.nan, own - tested)  # one outcome alone shows nothing

    found = _over_resamples(optimism, units, resamples, seed, refit.most)
    if fit.is_separated and found[0, -1] < 0:  # a slope above 1 is then the extra subject's doing
        found[:, -1] = np.nan, np.nan, 0
    return found


def _cross_validated(held: HeldOut, fit: Fit, apparent: Array, resamples: int, seed: int) -> Array:
    """The same from held-out predictions, whose spread is over resamples of those predictions."""
    used, offset = np.full(len(METRICS), held.folds), fit.counts.offset
    if not held.folds or np.isnan(held.eta).any():
        return np.array([np.nan * used, np.nan * used, 0 * used])
    pieces, offset = held.pieces, None if offset is None else offset[held.pattern]

    def metrics(counts: Counts, tolerance: float = ROUGH) -> Array:
        return measure(np.broadcast_to(held.eta, counts.n.shape), [counts], offset, tolerance)[0]

    whole = metrics(pieces.counts(pieces.copies[pieces.unit][None]), SETTLED)[:, 0]
    spread = _over_resamples(metrics, pieces, resamples, seed, resamples)[1]
    return np.array([apparent - whole, spread, used])


def _over_resamples(
    work: Callable[[Counts], Array], units: Units, resamples: int, seed: int, most: int
) -> Array:
    """The mean, standard deviation and count of each row of what `work` gives."""

    def sums(at: slice) -> Array:
        values = work(units.resample(np.random.default_rng([seed, at.start]), at.stop - at.start))
        is_known = np.isfinite(values)
        values = np.where(is_known, values, 0)
        return np.array([is_known, values, values**2]).sum(axis=-1)

    batches, totals = blocks(resamples, min(units.batch, most)), np.zeros((3, len(METRICS)))
    for turn in tracked(blocks(len(batches), 5 * thread_count()), "batches of resamples"):
        totals = sum(in_threads(sums, batches[turn]), totals)
    count, first, second = totals
    variance = (second - first**2 / count).clip(0) / (count - 1)
    return np.array([first / count, np.sqrt(np.where(count > 1, variance, np.nan)), count])
