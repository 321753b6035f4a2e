"""Findings on whether the figures can be trusted: lost rows, the fit's numerics, and ranking."""

from collections.abc import Iterator

import numpy as np

from dfdx.errors import counted
from dfdx.reporting.evidence import Evidence, Lost, Settings
from dfdx.reporting.finding import Finding, Severity
from dfdx.reporting.wording import amount, fixed, interval, joined, percent

PROBLEM, CAUTION, NOTE = Severity
_NUMERICAL = {
    "separation": "Some coefficients have no finite estimate.",
    "zero_cell": "Some levels have only one outcome.",
    "aliased": "Some terms repeat others.",
    "collinearity": "Some terms are strongly collinear.",
    "few_events": "There are few events for a model of this size.",
    "similar_levels": "Some levels may be spellings of one another.",
}
# Separation is a problem if, at the overall rate, its outcomes had a log-likelihood below this.
_TELLING_SEPARATION = -10
_MUCH_LOST, _SOME_LOST = 0.2, 0.02
_USEFUL_AUC, _LEAST_AUC = 0.65, 0.55


def soundness(evidence: Evidence) -> list[Finding]:
    finders = _impossible, _numerical, _ranking, _patterns
    return [finding for finder in finders for finding in finder(evidence)]


def lost_rows(lost: Lost) -> str:
    columns = [f"{name} in {count:,}" for name, count in lost.by_column.items()]
    lacking = (
        f"no value for {next(iter(lost.by_column))}"
        if len(columns) == 1
        else f"missing values ({joined(columns)})"
    )
    return (
        f"{lost.rows:,} of {counted(lost.of, 'row')} ({percent(lost.rows / lost.of)}) with "
        f"{lacking}"
    )


def incomplete(settings: Settings) -> Iterator[Finding]:
    """Of the whole frame."""
    lost = settings.lost
    if not lost.rows:
        return
    share, worst = lost.rows / lost.of, max(lost.by_column, key=lost.by_column.__getitem__)
    if worst == settings.outcome:
        advice = (
            "Find out why their outcome is unknown. If it is not known yet, assess only the "
            "period in which "
            "all are; otherwise weight the others by their chance of being followed up."
        )
    elif worst in settings.models:
        advice = "Find out why they got no prediction, and what happens to them in use."
    elif worst in [*settings.cluster, settings.weights]:
        advice = f"Give each of them its {worst}."
    else:
        advice = f"Impute {worst}, or keep those rows with a term for its being missing."
    detail = (
        f"This report leaves out {lost_rows(lost)}, and holds for the rest only if they are alike. "
        f"{advice}"
    )
    severity = PROBLEM if share >= _MUCH_LOST else CAUTION if share >= _SOME_LOST else NOTE
    headline = f"{percent(share)} of the rows are left out as incomplete."
    yield Finding(severity, "missing", headline.capitalize(), detail, share / 10, worst)


def _impossible(evidence: Evidence) -> Iterator[Finding]:
    if count := evidence.metrics.get("n_impossible"):
        detail = (
            f"For {counted(count, 'subject')} the model was certain, with a probability of exactly "
            "0 or 1, and wrong. "
            "That makes the log loss infinite. Keep predictions away from 0 and 1, for instance "
            "by recalibrating them."
        )
        yield Finding(
            PROBLEM,
            "impossible",
            "Something happened that the model called impossible.",
            detail,
            0.001,
        )


def _numerical(evidence: Evidence) -> Iterator[Finding]:
    problems = evidence.records("check")
    kinds = {row["problem"] for row in problems}
    for kind, headline in _NUMERICAL.items():
        if kind not in kinds or (kind == "zero_cell" and "separation" in kinds):
            continue
        rows = [row for row in problems if row["problem"] == kind]
        first, *others = sorted(rows, key=lambda row: row["term"] == "Intercept")
        more = f" It also concerns {joined([row['term'] for row in others], 4)}." if others else ""
        severity, size = CAUTION, 0.0
        if kind == "separation":
            apart = evidence.numbers("patterns", "separated") == 1
            n, events = (
                evidence.numbers("patterns", name)[apart].sum() for name in ("n", "observed")
            )
            row = evidence.metrics
            rate = np.clip(row["observed"] / row["n"], 1e-12, 1 - 1e-12)
            loglik = (
                (events * np.log(rate) + (n - events) * np.log1p(-rate))
                * evidence.subjects
                / row["n"]
            )
            if evidence.is_fully_separated or loglik < _TELLING_SEPARATION:
                severity, size = PROBLEM, n / row["n"] / 10 + evidence.is_fully_separated
        yield Finding(severity, kind, headline, first["detail"] + more, size, first["term"])


def auc_words(evidence: Evidence) -> str:
    """Such as "The AUC is 0.71 (95% CI 0.68 to 0.74)", with {} for its verb."""
    settings, row = evidence.settings, evidence.metrics
    if corrected := evidence.corrected.get("auc"):
        return (
            f"The AUC {{}} {interval(corrected, 'corrected', lead=settings.ci)} after correction "
            "for "
            f"optimism, from an apparent {fixed(row['auc'])}"
        )
    return (
        f"The {'apparent ' if settings.is_apparent else ''}AUC {{}} "
        f"{interval(row, 'auc', lead=settings.ci)}"
    )


def _ranking(evidence: Evidence) -> Iterator[Finding]:
    row, corrected = evidence.metrics, evidence.corrected.get("auc")
    apparent = row["auc"]
    if apparent is None:
        detail = (
            f"{'Every' if row['observed'] else 'No'} subject had the event, so ranking cannot be "
            "assessed."
        )
        yield Finding(PROBLEM, "one_outcome", "Only one outcome occurs.", detail, 3)
        return
    if evidence.is_fully_separated:  # no resample can show how far that is overfitted
        return
    auc, low, high = (
        (corrected[name] for name in ("corrected", "conf_low", "conf_high"))
        if corrected
        else (row[name] for name in ("auc", "auc_low", "auc_high"))
    )
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    said, chart = auc_words(evidence).format("is") + ".", "roc"
    if high < 0.45 and not evidence.settings.formula:
        detail = f"{said} Is it the probability of the other outcome?"
        yield Finding(PROBLEM, "backwards", "The model ranks backwards.", detail, 2, chart=chart)
    elif low <= 0.5 and apparent - auc >= max(0.05, (apparent - 0.5) * 0.4):
        detail = (
            f"{said} Much of the apparent performance is fitted noise. Use fewer terms, or more "
            "data."
        )
        severity = PROBLEM if auc < _USEFUL_AUC else CAUTION
        yield Finding(
            severity, "overfit", "The model is overfitted.", detail, 0.0001, chart="validate"
        )
    elif high < _LEAST_AUC or (low <= 0.5 and high < _USEFUL_AUC):
        # A formula may be meant to estimate an effect, and then it need not rank well.
        severity, advice = (
            (CAUTION, "To predict, it needs better predictors.")
            if evidence.settings.formula
            else (
                PROBLEM,
                "If its rows are matched to the right outcomes, it needs better predictors.",
            )
        )
        detail = f"{said} Chance gives 0.50. {advice}"
        headline = "The model ranks little or no better than chance."
        yield Finding(severity, "discrimination", headline, detail, 0.0001, chart=chart)
    elif -np.inf < low <= 0.5:
        detail = f"{said} Chance gives 0.50, and this sample is too small to rule that out."
        headline = "The model is not shown to rank better than chance."
        yield Finding(CAUTION, "discrimination", headline, detail, chart=chart)
    else:
        detail = (
            f"An event has a higher predicted risk than a non-event in about {percent(auc)} of "
            "pairs."
        )
        if evidence.settings.is_apparent and not corrected:
            detail += " That is on the rows that were fitted, so new data may give less."
        yield Finding(NOTE, "discrimination", said, detail, 1)
    slope = evidence.corrected.get("calibration_slope")
    if slope and slope["corrected"] < 0.85 and low > 0.5:
        detail = (
            f"On new data, the calibration slope is expected to be {fixed(slope['corrected'])}, "
            "where 1 is ideal. "
            "Use fewer terms or more data, or shrink the coefficients by that factor."
        )
        yield Finding(
            CAUTION,
            "optimism",
            "The predictions will be too extreme on new data.",
            detail,
            chart="validate",
        )


def pattern_counts(evidence: Evidence) -> str:
    poor, influential, high, flagged = (
        evidence.count("patterns", flag)
        for flag in ("poor_fit", "influential", "high_leverage", "flagged")
    )
    if not flagged:
        return "No covariate pattern was flagged."
    counts = (
        f"Of {counted(evidence.metrics['n_patterns'], 'covariate pattern')}, {flagged:,} "
        f"{'was' if flagged == 1 else 'were'} flagged: {poor:,} for poor fit, {influential:,} for "
        f"influence and {high:,} for high leverage."
    )
    if evidence.settings.cluster or evidence.settings.weights:
        return counts
    chance_poor, chance_flagged = (amount(round(value)) for value in evidence.chance_flags)
    return (
        f"{counts} A well-specified model would give about {chance_flagged} flagged, {chance_poor} "
        "of them for poor fit."
    )


def _patterns(evidence: Evidence) -> Iterator[Finding]:
    if "patterns" in evidence.tables and (outliers := evidence.count("patterns", "outlier")):
        total = counted(evidence.metrics["n_patterns"], "covariate pattern")
        detail = (
            f"Of {total}, {outliers:,} {'has an outcome' if outliers == 1 else 'have outcomes'} "
            "that chance does not explain, "
            "even among so many. Check the data behind them, and see sensitivity for the fit "
            "without them."
        )
        headline = (
            f"{counted(outliers, 'covariate pattern')} "
            f"{'is an outlier' if outliers == 1 else 'are outliers'}."
        )
        yield Finding(CAUTION, "outlier", headline, detail, chart="patterns")
