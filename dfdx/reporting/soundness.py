"""Findings on whether the figures can be trusted: lost rows, the fit's numerics, and outliers."""

from collections.abc import Iterator

import numpy as np

from dfdx.charts.term_names import parts
from dfdx.errors import counted
from dfdx.reporting.evidence import Evidence, Settings
from dfdx.reporting.finding import Finding, Severity
from dfdx.reporting.wording import amount, joined, percent, sentences, shown

PROBLEM, CAUTION, NOTE = Severity
_NUMERICAL = {
    "zero_cell": "Some levels have only one outcome.",
    "aliased": "Some terms repeat others.",
    "collinearity": "Some terms are strongly collinear.",
    "few_events": "The sample is small for a model of this size.",
    "similar_levels": "Some levels may be spellings of one another.",
}
# Separation is a problem if, at the overall rate, its outcomes had a log-likelihood below this.
_TELLING_SEPARATION = -10
_MUCH_LOST, _SOME_LOST = 0.2, 0.02


def soundness(evidence: Evidence) -> list[Finding]:
    finders = _impossible, _numerical, _patterns
    return [finding for finder in finders for finding in finder(evidence)]


def lost_rows(settings: Settings) -> str:
    def named(name: str) -> str:
        is_computed = settings.models == [name] and name not in settings.spelt
        return "the prediction" if is_computed else name

    lost = settings.lost
    columns = [f"{named(name)} in {count:,}" for name, count in lost.by_column.items()]
    lacking = (
        f"no value for {named(next(iter(lost.by_column)))}"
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
            "period in which all are; otherwise weight the others by their chance of being "
            "followed up."
        )
    elif worst in settings.models:
        advice = "Find out why they got no prediction, and what happens to them in use."
    elif worst in [*settings.cluster, settings.weights]:
        advice = f"Give each of them its {worst}."
    else:
        advice = f"Impute {worst}, or keep those rows with a term for its being missing."
    detail = (
        f"This report leaves out {lost_rows(settings)}, and holds for the rest only if they are "
        f"alike. {advice}"
    )
    severity = PROBLEM if share >= _MUCH_LOST else CAUTION if share >= _SOME_LOST else NOTE
    headline = f"{percent(share)} of the rows are left out as incomplete."
    yield Finding(severity, "missing", headline.capitalize(), detail, share / 10, worst)


def _impossible(evidence: Evidence) -> Iterator[Finding]:
    if count := evidence.metrics.get("n_impossible"):
        detail = (
            f"For {counted(count, 'subject')} the model was certain, with a probability of exactly "
            "0 or 1, and wrong. That makes the log loss infinite. Keep predictions away from 0 "
            "and 1, for instance by recalibrating them."
        )
        headline = "Something happened that the model called impossible."
        yield Finding(PROBLEM, "impossible", headline, detail, 0.001)


def _numerical(evidence: Evidence) -> Iterator[Finding]:
    problems = evidence.records("check")
    kinds = {row["problem"] for row in problems}
    if separated := [row["term"] for row in problems if row["problem"] == "separation"]:
        kinds.discard("zero_cell")
        yield _separation(evidence, separated)
    for kind in (kind for kind in _NUMERICAL if kind in kinds):
        first, *others = (row for row in problems if row["problem"] == kind)
        names = list(dict.fromkeys(row["term"] for row in others if row["term"] != first["term"]))
        more = f"It also concerns {joined(names, 4)}." if names else ""
        detail = sentences(first["detail"], more)
        yield Finding(CAUTION, kind, _NUMERICAL[kind], detail, 0, first["term"])


def _separation(evidence: Evidence, coefficients: list[str]) -> Finding:
    row, is_full = evidence.metrics, evidence.is_fully_separated
    apart = evidence.numbers("patterns", "separated") == 1
    n, events = (evidence.numbers("patterns", name)[apart].sum() for name in ("n", "observed"))
    rate = np.clip(row["observed"] / row["n"], 1e-12, 1 - 1e-12)
    loglik = (events * np.log(rate) + (n - events) * np.log1p(-rate)) * evidence.subjects / row["n"]
    is_telling = is_full or loglik < _TELLING_SEPARATION
    # Beside those that run to infinity, others may merely be left with nothing to be fitted to.
    infinite = {
        r["term"] for r in evidence.records("coefficients") if r["estimate"] in (-np.inf, np.inf)
    }
    named = [term for term in coefficients if term != "Intercept"]
    named = [term for term in named if term in infinite] or named
    read = (part.columns for term in named for part in parts(term))
    names = list(dict.fromkeys(name for each in read for name in sorted(each)))
    levels = [
        f"{'all' if each['observed'] else 'none of the'} {amount(each['n'])} with "
        f"{each['column']} = {shown(each['value'] if each['level'] is None else each['level'])}"
        for each in evidence.records("effects")
        if each["column"] in names and each["n"] and not each["when"]
        if each["observed"] in (0, each["n"])
    ]
    who = f"all {counted(n, 'subject')}" if is_full else counted(n, "subject")
    detail = sentences(
        f"The model predicts the outcome of {who} with certainty, which leaves no finite "
        f"estimate for {joined(names, 4) or 'the intercept'}.",
        f"The event occurred in {joined(levels, 3)}." if levels else "",
        "Check that no term is a recoding of the outcome, or is recorded after it. If the pattern "
        "is real, use method='firth'."
        if is_telling
        else "Merge the sparse levels, or use method='firth'.",
    )
    severity, size = (PROBLEM, n / row["n"] / 10 + is_full) if is_telling else (CAUTION, 0)
    headline = "Some coefficients have no finite estimate."
    return Finding(severity, "separation", headline, detail, size, next(iter(names), None))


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
    # Leverage does not depend on the outcomes, so chance has nothing to say of it alone.
    if evidence.settings.cluster or evidence.settings.weights or not poor + influential:
        return counts
    chance_poor, chance_flagged = (amount(round(value)) for value in evidence.chance_flags)
    return (
        f"{counts} A well-specified model would give about {chance_flagged} flagged, {chance_poor} "
        "of them for poor fit."
    )


def _patterns(evidence: Evidence) -> Iterator[Finding]:
    if "patterns" in evidence.tables and (outliers := evidence.count("patterns", "outlier")):
        total = counted(evidence.metrics["n_patterns"], "covariate pattern")
        has, are, them = ("has an outcome", "is an outlier", "it")
        if outliers > 1:
            has, are, them = ("have outcomes", "are outliers", "them")
        detail = (
            f"Of {total}, {outliers:,} {has} that chance does not explain, even among so many. "
            f"Check the data behind {them}, and run sensitivity() for the fit without {them}."
        )
        headline = f"{counted(outliers, 'covariate pattern')} {are}."
        yield Finding(CAUTION, "outlier", headline, detail, chart="patterns")
