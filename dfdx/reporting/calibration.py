"""Findings of misfit overall, and across the range of risk."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.errors import counted
from dfdx.kernels.logit import logit
from dfdx.reporting.evidence import Evidence
from dfdx.reporting.finding import Finding, Severity, is_doubtful, judged
from dfdx.reporting.wording import (
    TEST_NAMES,
    amount,
    events,
    fixed,
    interval,
    level_words,
    p_value,
    percent,
    ratio,
    sentences,
)
from dfdx.stats.inference import two_sided

_OF_PEARSON = "pearson", "osius_rojek"


class _Departure(NamedTuple):
    z: float
    p_value: float
    size: float  # beyond chance


def _verb(residual: float) -> str:
    return "underpredicts" if residual > 0 else "overpredicts"


def _hedge(why: str) -> str:
    return ", perhaps by chance" if is_doubtful(why) else ""


def line(evidence: Evidence) -> list[Finding]:
    """The calibration slope and intercept, each against its own standard error."""
    if evidence.settings.is_apparent:
        return []
    row, found = evidence.metrics, []
    remedy = f"To correct it, fit {evidence.recalibration('offset(logit({}))')} on recent data."
    slope = _departure(evidence, "calibration_slope", 1)
    if slope and row["calibration_slope_high"] > 0 and (row["auc_low"] or 1) > 0.5:
        remedy = (
            f"To correct it, fit {evidence.recalibration('logit({})')} on recent data: here that "
            f"gives an intercept of {fixed(row['joint_intercept'])} with a slope of "
            f"{fixed(row['calibration_slope'])}."
        )
        found.append(_slope(evidence, slope, remedy))
        remedy = f"Fitting {evidence.recalibration('logit({})')} corrects this and the slope."
    if shift := _departure(evidence, "calibration_intercept", 0):
        found.append(_shift(evidence, shift, remedy))
    return found


def _departure(evidence: Evidence, name: str, ideal: float) -> _Departure | None:
    row = evidence.metrics
    estimate, se = row[name], row[f"{name}_se"]
    if estimate is None or not se or row[f"{name}_low"] <= ideal <= row[f"{name}_high"]:
        return None
    z = (estimate - ideal) / se
    chance = float(two_sided(z, row.get("n_clusters", np.inf) - 1))
    return _Departure(z, chance, se * max(z * z - 1, 0) ** 0.5)


def _slope(evidence: Evidence, found: _Departure, remedy: str) -> Finding:
    row = evidence.metrics
    rate, n = evidence.numbers("binned", "expected_rate"), evidence.numbers("binned", "n")
    eta, weight = logit(rate.clip(1e-9, 1 - 1e-9)), n * rate * (1 - rate)
    spread = np.average((eta - np.average(eta, weights=weight)) ** 2, weights=weight) ** 0.5
    severity, why = judged(evidence, "slope", found.p_value, found.size * spread)
    low, high = row["joint_intercept"] + (row["calibration_slope"] - 1) * eta[[0, -1]]
    ends = f"The model {_verb(low)} at low risk and {_verb(high)} at high risk."
    detail = sentences(slope_words(evidence), ends if low * high < 0 else "", why, remedy)
    how = "extreme" if found.z < 0 else "close to the average"
    headline = f"The predictions are too {how}{_hedge(why)}."
    gain = evidence.gain(found.z**2 - 1)
    return Finding(severity, "slope", headline, detail, gain, chart="smooth")


def slope_words(evidence: Evidence) -> str:
    slope = interval(evidence.metrics, "calibration_slope", lead=evidence.settings.ci)
    return f"The calibration slope is {slope}, where 1 is ideal."


def _shift(evidence: Evidence, found: _Departure, remedy: str) -> Finding:
    row = evidence.metrics
    severity, why = judged(evidence, "shift", found.p_value, row["calibration_intercept"])
    odds = {
        "odds" + end: np.exp(row["calibration_intercept" + end]) for end in ("", "_low", "_high")
    }
    times = interval(odds, "odds", ratio, evidence.settings.ci)
    detail = sentences(
        f"There are {events(row['observed'])} against {amount(row['expected'])} expected.",
        f"The odds are {times} times those predicted.",
        why,
        remedy,
    )
    gain = evidence.gain(max(found.z**2 - 1, found.size**2 * evidence.information))
    headline = f"The model {_verb(found.z)} overall{_hedge(why)}."
    return Finding(severity, "shift", headline, detail, min(gain, 1), chart="smooth")


def bins_outside(evidence: Evidence) -> str:
    outside, bins = evidence.count("binned", "outside"), len(evidence.rows["binned"])
    band, chance = level_words(evidence.settings.level), amount(round(bins * evidence.alpha, 6))
    text = f"{outside:,} of {counted(bins, 'bin')} fell outside the {band} band"
    if _chance_of_so_many(evidence) >= evidence.alpha and not evidence.settings.cluster:
        return f"{text}, which is within chance" if outside else text
    return f"{text}, against at most {chance} expected by chance"


def _chance_of_so_many(evidence: Evidence) -> float:
    if evidence.settings.cluster:  # bins that share clusters move together
        return 1.0
    outside, bins = evidence.count("binned", "outside"), len(evidence.rows["binned"])
    return float(scipy.special.bdtrc(outside - 1, bins, evidence.alpha))


def _bow(evidence: Evidence) -> str | None:
    z = np.nan_to_num(evidence.numbers("binned", "z"), posinf=0, neginf=0)
    if len(z) < 3:
        return None
    third = round(len(z) / 3)
    low, middle, high = (
        part.sum() / len(part) ** 0.5 for part in np.split(z, [third, len(z) - third])
    )
    bend = abs(low + high - 2 * middle) / 6**0.5
    if min(low * np.sign(high), -middle * np.sign(high), abs(high)) < 1 or bend < 2.5:
        return None
    return f"The model {_verb(high)} at both low and high risk, and {_verb(middle)} in between."


def _lone_pattern(evidence: Evidence) -> Finding | None:
    """Tests of Pearson's chi-square can reject for one improbable outcome."""
    limit = evidence.alpha / max(len(evidence.tests), 1)
    tests = [t for t in evidence.tests if t["test"] in _OF_PEARSON and t["p_value"] < limit]
    if not tests or "patterns" not in evidence.tables:
        return None
    squares = np.nan_to_num(evidence.numbers("patterns", "pearson") ** 2)
    (row,) = evidence.records("patterns", squares.argmax()[None])
    if squares.max() < (squares.sum() - len(squares)) / 2 or row["n"] > evidence.subjects / 50:
        return None
    detail = (
        f"The {TEST_NAMES[tests[0]['test']]} test gives {p_value(tests[0]['p_value'])}, mostly "
        f"because of pattern {row['pattern']}: {events(row['observed'])} among "
        f"{counted(row['n'], 'subject')} at a predicted risk of {percent(row['fitted'])}. Check "
        "the data behind it, and run sensitivity() for the fit without it."
    )
    headline = "One covariate pattern makes a fit test reject."
    return Finding(Severity.CAUTION, "outlier", headline, detail, chart="patterns")


def shape(evidence: Evidence, causes: Sequence[Finding]) -> Iterator[Finding]:
    """What the fit tests and the bins show. It ranks below the columns that may be its `causes`."""
    bins, outside = len(evidence.rows["binned"]), _chance_of_so_many(evidence)
    tests = evidence.tests
    if lone := _lone_pattern(evidence):
        tests = [test for test in tests if test["test"] not in _OF_PEARSON]
        yield lone
    best = min(tests, key=lambda test: test["p_value"], default=None)
    tested = 1.0 if best is None else best["p_value"] * len(evidence.tests)
    if min(tested, outside) >= evidence.alpha:
        return
    z = np.nan_to_num(evidence.numbers("binned", "z"), posinf=0, neginf=0)
    if best is not None and tested <= outside:
        excess = best["statistic"] - best["df"] if best["df"] else best["statistic"] ** 2 - 1
        shown = f"The {TEST_NAMES[best['test']]} test gives {p_value(best['p_value'])}"
        shown += f", the smallest of {len(evidence.tests)}." if len(evidence.tests) > 1 else "."
    else:
        excess, shown = z @ z - bins, f"Of the bins of predicted risk, {bins_outside(evidence)}."
    (worst,) = evidence.records("binned", np.abs(z).argmax()[None])
    gap = (
        f"The clearest gap is where the predicted risk is about {percent(worst['expected_rate'])}: "
        f"{events(worst['observed'])} against {amount(worst['expected'])} expected."
    )
    size = (max(excess, 0) / evidence.information) ** 0.5
    severity, why = judged(evidence, "tests", 2 * min(tested, outside), size)
    remedy = f"This may follow from {causes[0].column}: fix that first." if causes else ""
    detail = sentences(shown, gap if worst["outside"] else "", why, remedy or _remedy(evidence))
    does = "may not" if is_doubtful(why) else "does not"
    headline = _bow(evidence) or f"The model {does} fit across the range of risk."
    gain = min([evidence.gain(excess), 1, *(0.99 * cause.size for cause in causes)])
    severity = max([severity, *(cause.severity for cause in causes[:1])])
    yield Finding(severity, "shape", headline, detail, gain, chart="binned")


def _remedy(evidence: Evidence) -> str:
    if evidence.settings.formula:
        if evidence.settings.pairs:
            return "No column or pair explains it."
        return "No single column explains it, so look for an interaction with pairs=True."
    if (evidence.metrics["auc_low"] or 1) <= 0.5:
        return "It is not shown to rank better than chance, so recalibration would gain little."
    if not evidence.has_curve:
        return "The outcomes are too nearly separated for a recalibration to be fitted."
    risk, low, high = (
        evidence.numbers("smooth", n) for n in ("expected_rate", "conf_low", "conf_high")
    )
    if not ((risk < low) | (risk > high)).any():
        return "The smooth calibration curve shows no clear bend, so a recalibration may not help."
    curve = evidence.recalibration("rcs(logit({}), 4)")
    return f"To recalibrate with a curve, fit {curve} on other rows."
