"""Findings on how well the model ranks, and on how much of that is fitted noise."""

from collections.abc import Iterator

import numpy as np

from dfdx.reporting.calibration import slope_words
from dfdx.reporting.evidence import Evidence
from dfdx.reporting.finding import Finding, Severity
from dfdx.reporting.wording import fixed, interval, p_value, percent, sentences

PROBLEM, CAUTION, NOTE = Severity
_LEAST_AUC, _USEFUL_AUC, _SUSPECT_AUC = 0.55, 0.65, 0.999
_LEAST_SLOPE = 0.85
_SMALL = 0.0001  # a size that puts it after any column that would improve the model


def auc_words(evidence: Evidence, verb: str) -> str:
    settings, row = evidence.settings, evidence.metrics
    if corrected := evidence.corrected.get("auc"):
        return (
            f"The AUC {verb} {interval(corrected, 'corrected', lead=settings.ci)} after correction "
            f"for optimism, from an apparent {fixed(row['auc'])}."
        )
    which = "apparent AUC" if settings.is_apparent else "AUC"
    return f"The {which} {verb} {interval(row, 'auc', lead=settings.ci)}."


def ranking(evidence: Evidence) -> Iterator[Finding]:
    row = evidence.metrics
    if row["auc"] is None:
        who = "Every" if row["observed"] else "No"
        detail = f"{who} subject had the event, so ranking cannot be assessed."
        yield Finding(PROBLEM, "one_outcome", "Only one outcome occurs.", detail, 3)
    elif not evidence.is_fully_separated:  # no resample can show how far that is overfitted
        yield (found := _discrimination(evidence))
        if found.severity == NOTE:
            yield from _optimism(evidence)
        yield from _comparison(evidence)


def _discrimination(evidence: Evidence) -> Finding:
    settings, row, said = evidence.settings, evidence.metrics, auc_words(evidence, "is")
    source, name = evidence.corrected.get("auc"), "corrected"
    source, name = (source, name) if source else (row, "auc")
    auc = source[name]
    # Where the interval is withheld, the estimate stands for both its ends.
    low, high = (auc if (end := source[name + e]) is None else end for e in ("_low", "_high"))
    # A formula may be meant to estimate an effect, and then it need not rank well.
    weak = CAUTION if settings.formula else PROBLEM
    if evidence.is_constant:
        detail = f"It predicts {percent(row['expected'] / row['n'])} for all, so it ranks no one."
        headline = "The model gives every subject the same risk."
        return Finding(weak, "discrimination", headline, detail, _SMALL)
    if high < 0.45 and not settings.formula:
        detail = f"{said} Is it the probability of the other outcome?"
        return Finding(PROBLEM, "backwards", "The model ranks backwards.", detail, 2, chart="roc")
    if _is_overfitted(evidence, auc):
        severity = PROBLEM if auc < _USEFUL_AUC else CAUTION
        detail = f"{said} Much of its lead is fitted noise. Use fewer terms, or more data."
        headline = "The model is overfitted."
        return Finding(severity, "overfit", headline, detail, _SMALL, chart="validate")
    if high < _LEAST_AUC or (low <= 0.5 and high < _USEFUL_AUC):
        has_slope = not settings.is_apparent and (row["calibration_slope_high"] or 1) < 1
        detail = sentences(
            said,
            "Chance gives 0.50.",
            slope_words(evidence) if has_slope else "",
            "To predict, it needs better predictors."
            if settings.formula
            else "If its rows are matched to the right outcomes, it needs better predictors.",
        )
        headline = (
            f"The model ranks {'worse' if high < 0.5 else 'little or no better'} than chance."
        )
        return Finding(weak, "discrimination", headline, detail, _SMALL, chart="roc")
    if low <= 0.5:
        detail = f"{said} Chance gives 0.50, and this sample is too small to rule that out."
        headline = "The model is not shown to rank better than chance."
        return Finding(CAUTION, "discrimination", headline, detail, chart="roc")
    if auc >= _SUSPECT_AUC and low > 0.9:
        detail = (
            f"{said} That is rare for a true prediction. Check that nothing which the model uses "
            "is a recoding of the outcome, or is recorded after it."
        )
        headline = "The model ranks the outcomes all but perfectly."
        return Finding(CAUTION, "perfect", headline, detail, 1, chart="roc")
    detail = f"An event has a higher predicted risk than a non-event in {percent(auc)} of pairs."
    if settings.is_apparent and name == "auc":
        detail += " That is on the rows that were fitted, so new data may give less."
    return Finding(NOTE, "discrimination", said, detail, 1)


def _is_overfitted(evidence: Evidence, corrected: float) -> bool:
    """Whether the optimism is past the apparent AUC's own margin of error, and much of its lead."""
    row = evidence.metrics
    margin = 0.05 if row["auc_low"] is None else (row["auc_high"] - row["auc_low"]) / 2
    return bool(row["auc"] - corrected >= np.maximum(margin, (row["auc"] - 0.5) / 3))


def _optimism(evidence: Evidence) -> Iterator[Finding]:
    slope = evidence.corrected.get("calibration_slope")
    if slope and slope["corrected"] < _LEAST_SLOPE:
        detail = (
            f"On new data, the calibration slope is expected to be {fixed(slope['corrected'])}, "
            "where 1 is ideal. Use fewer terms or more data, or shrink the coefficients by that "
            "factor and refit the intercept."
        )
        headline = "The predictions are likely to be too extreme on new data."
        yield Finding(CAUTION, "optimism", headline, detail, chart="validate")


def auc_difference(evidence: Evidence, verb: str) -> str | None:
    if not (versus := evidence.comparison) or versus["auc_p_value"] is None:
        return None
    settings = evidence.settings
    difference = interval(versus, "auc_diff", lambda value: fixed(value, 3), settings.ci)
    chance = p_value(versus["auc_p_value"])
    return f"Its AUC less that of {settings.models[0]} {verb} {difference}, with {chance}."


def _comparison(evidence: Evidence) -> Iterator[Finding]:
    if (detail := auc_difference(evidence, "is")) and (versus := evidence.comparison):
        first = evidence.settings.models[0]
        headline = f"It ranks {'better' if versus['auc_diff'] > 0 else 'worse'} than {first}."
        if versus["auc_p_value"] >= evidence.alpha:
            headline = f"It is not shown to rank better or worse than {first}."
        yield Finding(NOTE, "comparison", headline, detail, 1.5)
