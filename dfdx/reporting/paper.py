"""Methods and Results paragraphs for a paper. They hold no code."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from dfdx.errors import counted
from dfdx.reporting import terms
from dfdx.reporting.calibration import bins_outside
from dfdx.reporting.columns import leading, segment_counts, subject_of
from dfdx.reporting.evidence import Evidence, Row, Settings
from dfdx.reporting.ranking import auc_difference, auc_words
from dfdx.reporting.soundness import lost_rows, pattern_counts
from dfdx.reporting.wording import (
    TEST_NAMES,
    amount,
    events,
    figures,
    fixed,
    interval,
    joined,
    level_words,
    p_value,
    percent,
    ratio,
    shown,
)

_MOST_VARIABLES = 12  # that the text gives odds ratios for
_MOST_CONTRASTS = 3  # of one variable; of more, it gives the least and the greatest


def methods(parts: Sequence[Evidence], version: str) -> str:
    judged = [part for part in parts if not part.is_fully_separated]
    checks = _checks(judged) if judged else []
    return " ".join([*_design(parts), *checks, f"Analyses used dfdx {version}."])


def results(evidence: Evidence) -> str:
    lead = f"For {evidence.caption}: " if evidence.caption else ""
    fit = [] if evidence.is_fully_separated else _fit(evidence)
    return lead + " ".join([sample(evidence), *_performance(evidence), *fit])


def event_words(settings: Settings) -> str:
    if settings.event is None:
        return f"The outcome was the number of events in {settings.outcome}."
    return f"The outcome was {settings.outcome}, with “{settings.event}” as the event."


def _design(parts: Sequence[Evidence]) -> Iterator[str]:
    settings = parts[0].settings
    yield event_words(settings)
    if formula := settings.formula:
        method = "Firth's penalised likelihood" if settings.firth else "maximum likelihood"
        predictors = joined(list(terms.described(formula).values()), 40) or "a constant"
        offsets = [*terms.offsets(formula), *filter(None, [settings.offset])]
        offset = f", with an offset from {joined(offsets)}" if offsets else ""
        yield f"We fitted a logistic regression by {method} on {predictors}{offset}."
    else:
        whose = (
            "the model"
            if len(settings.models) == 1
            else f"{len(settings.models)} models ({joined(settings.models)})"
        )
        rows = ", on the data that were used to fit it" if settings.in_sample else ""
        yield f"We assessed the predicted probabilities of {whose}{rows}."
    if len(parts) > max(len(settings.models), 1):
        yield "Each group was analysed on its own."
    if settings.unassessed:
        yield f"No result could be obtained for {joined(list(settings.unassessed))}."
    if settings.lost.rows:
        yield f"We left out {lost_rows(settings)}."
    if settings.weights:
        yield (
            "Subjects were weighted by the inverse of their probability of being sampled, and "
            "counts of events are weighted."
        )
    if settings.cluster:
        why = (
            ", within which the residuals were found to be dependent"
            if settings.found_cluster
            else ""
        )
        yield f"All inference allowed for clustering by {joined(settings.cluster)}{why}."


def _checks(parts: Sequence[Evidence]) -> Iterator[str]:
    first = parts[0]
    settings, level = first.settings, level_words(first.settings.level)
    curve = "by a smooth curve, and " if any(part.has_curve for part in parts) else ""
    yield (
        "Discrimination was measured by the area under the ROC curve (AUC), and overall accuracy "
        f"by the Brier score. Calibration was examined {curve}by residuals in bins of predicted "
        f"risk against {level} bands."
    )
    if "thresholds" in first.tables:
        yield "Net benefit was calculated over a range of risk thresholds."
    if resamples := [row["resamples"] for part in parts for row in part.corrected.values()]:
        units = " of whole clusters" if settings.cluster else ""
        yield (
            f"Performance was corrected for optimism with {max(resamples):,} bootstrap "
            f"resamples{units}."
        )
    if first.records("anova"):
        test = "Wald" if settings.cluster or settings.weights else "likelihood-ratio"
        test = f"penalised {test}" if settings.firth and test != "Wald" else test
        yield f"Terms were tested by type II {test} tests."
    if "compare" in first.tables:
        yield "Models were compared on the same subjects by paired tests, DeLong's for the AUC."
    if tests := list(dict.fromkeys(TEST_NAMES[t["test"]] for part in parts for t in part.tests)):
        yield (
            f"Overall fit was checked with the {joined(tests)} test{'s' if len(tests) > 1 else ''}."
        )
    if settings.formula:
        yield _cutoffs(parts)
    if tested := {
        row["column"] for part in parts for row in part.scanned if row["p_value"] is not None
    }:
        pairs = "and on pairs of them" if settings.pairs else "one at a time and not in pairs"
        yield (
            f"Score tests, with Holm's adjustment, examined whether the residuals depended on "
            f"{counted(len(tested), 'recorded variable')}{f', {pairs}' if len(tested) > 1 else ''}."
        )


def _cutoffs(parts: Sequence[Evidence]) -> str:
    settings = parts[0].settings
    cutoffs, value = settings.cutoffs, parts[0].numbers("patterns", "leverage_cutoff")[0]
    leverage = f"three times the mean leverage{' of a subject' if settings.by_subject else ''}"
    if settings.by_subject:
        leverage = "three times the number of coefficients over the number of subjects"
    if "leverage" in cutoffs:
        leverage = f"{cutoffs['leverage']:g}"
    elif len(parts) == 1 and value < 1:
        leverage = f"{figures(value, 2)} ({leverage})"
    return (
        "A covariate pattern was flagged for poor fit if deleting it would change the Pearson "
        f"chi-square by more than {cutoffs['delta_chisq']:g} or the deviance by more than "
        f"{cutoffs['delta_deviance']:g}, for influence if the standardised change in coefficients "
        f"exceeded {cutoffs['delta_beta']:g}, and for high leverage if its leverage"
        f"{' per subject' if settings.by_subject else ''} exceeded {leverage}."
    )


def sample(evidence: Evidence) -> str:
    row, settings = evidence.metrics, evidence.settings
    clusters = f" in {counted(row['n_clusters'], 'cluster')}," if settings.cluster else ""
    unit, rate = (
        "observation" if settings.cluster else "subject",
        percent(row["observed"] / row["n"]),
    )
    if settings.weights:
        return (
            f"The sample of {counted(row['n_drawn'], unit)}{clusters[:-1]} had a total weight of "
            f"{amount(row['n'])}, and a weighted event rate of {rate}."
        )
    return (
        f"The data had {counted(row['n'], unit)}{clusters} and {events(row['observed'])} ({rate})."
    )


def _performance(evidence: Evidence) -> Iterator[str]:
    row, settings = evidence.metrics, evidence.settings
    for status, words in [
        ("separated", "Separation left no finite"),
        ("aliased", "Aliasing left no"),
    ]:
        if count := sum(each["status"] == status for each in evidence.records("coefficients")):
            yield f"{words} estimate for {counted(count, 'coefficient')}."
    if evidence.is_fully_separated:
        yield "The model separated the outcomes completely, so its performance is not reported."
        return
    if settings.formula:
        yield from _terms(evidence, terms.brief(settings.formula))
        yield from _odds_ratios(evidence)
    if row["auc"] is not None:
        yield auc_words(evidence, "was")
    if brier := evidence.corrected.get("brier"):
        slope = evidence.corrected.get("calibration_slope")
        more = f", and the calibration slope {fixed(slope['corrected'])}" if slope else ""
        yield f"After the same correction the Brier score was {figures(brier['corrected'])}{more}."
    else:
        yield (
            f"The {'apparent ' if settings.is_apparent else ''}Brier score was "
            f"{figures(row['brier'])}."
        )
    if difference := auc_difference(evidence, "was"):
        yield difference
    if not settings.is_apparent:
        yield (
            f"The model expected {events(row['expected'])}, for a ratio of observed to expected of "
            f"{interval(row, 'oe_ratio', lead=settings.ci)}."
        )
        if row["calibration_intercept"] is not None:
            intercept = interval(row, "calibration_intercept", lead=settings.ci)
            yield f"With the slope fixed at 1, the calibration intercept was {intercept}."
        if row["calibration_slope"] is not None:
            slope_words = interval(row, "calibration_slope", lead=settings.ci)
            yield (
                f"The calibration line had a slope of {slope_words} with an intercept of "
                f"{fixed(row['joint_intercept'])}."
            )


def _terms(evidence: Evidence, words: dict[str, str]) -> Iterator[str]:
    rows = [row for row in evidence.records("anova") if row["p_value"] is not None]
    if clear := [row for row in rows if row["p_value"] < evidence.alpha]:
        clear.sort(key=lambda row: row["p_value"])
        named = [f"{words[row['term']]} ({p_value(row['p_value'])})" for row in clear]
        yield f"The outcome was associated with {joined(named)}."
    elif rows:
        yield f"No term had a p-value below {evidence.alpha:.2g}."
    crossed = [row for row in rows if " × " in words[row["term"]] and row not in clear]
    if clear and crossed:
        named = [f"{words[row['term']]} ({p_value(row['p_value'])})" for row in crossed]
        yield f"There was no clear evidence for the interaction {joined(named, 3)}."
    if curved := [
        row
        for row in rows
        if row["nonlinear_p_value"] is not None and " × " not in words[row["term"]]
    ]:
        named = [f"{p_value(r['nonlinear_p_value'])} for {words[r['term']]}" for r in curved]
        yield f"Tests against a straight line gave {joined(named)}."


def _odds_ratios(evidence: Evidence) -> Iterator[str]:
    """Of each variable, in the formula's order: a number's upper quartile against its lower."""
    told, is_all = [], True
    for name, own in groupby(evidence.records("effects"), itemgetter("column")):
        rows = list(own)
        base = next((row for row in rows if row["reference"]), rows[0])
        others = [row for row in rows if not row["reference"]]
        if base["level"] is None:
            others = [row for row in others if row["value"] == others[-1]["value"]]
        known = [row for row in others if row["odds_ratio_low"] is not None]
        is_all &= len(known) == len(others)
        if len(known) > _MOST_CONTRASTS:
            least, most = (f(known, key=itemgetter("odds_ratio")) for f in (min, max))
            told.append(f"for {name}, from {_contrast(least, base)} to {_contrast(most, base)}")
        elif known:
            told.append(f"for {name}, {joined([_contrast(row, base) for row in known])}")
    if told:
        verb = "were" if is_all and len(told) <= _MOST_VARIABLES else "included"
        kind = "Adjusted odds ratios" if told[1:] else "Odds ratios"
        listed = "; ".join(told[:_MOST_VARIABLES])
        yield f"{kind}, with {evidence.settings.ci.strip()}s, {verb}: {listed}."


def _contrast(row: Row, base: Row) -> str:
    when = f" when {row['when']}" if row["when"] else ""
    return f"{interval(row, 'odds_ratio', ratio)} at {_value(row)} versus {_value(base)}{when}"


def _value(row: Row) -> str:
    return shown(row["value"] if row["level"] is None else row["level"])


def _fit(evidence: Evidence) -> Iterator[str]:
    if tests := [f"{TEST_NAMES[t['test']]} {p_value(t['p_value'])}" for t in evidence.tests]:
        yield f"The fit tests gave {joined(tests)}."
    if evidence.records("binned", slice(1))[0]["outside"] is not None:
        yield f"In the binned residuals, {bins_outside(evidence)}."
    if evidence.settings.formula:
        yield pattern_counts(evidence)
    found = [row for row in leading(evidence.scanned) if row["role"] in ("misfit", "drift")]
    if found:
        basis = "The" if evidence.settings.formula else "After overall recalibration, the"
        yield f"{basis} residuals depended on {joined(list(map(_dependence, found)), 5)}."
    elif any(row["p_value"] is not None and not row["flagged"] for row in evidence.scanned):
        other = "other " if leading(evidence.scanned) else ""
        yield f"The score tests did not detect misfit along any {other}variable."
    if leaks := [row["column"] for row in evidence.scanned if row["role"] == "leak"]:
        yield f"The data also held {joined(leaks)}, which largely determined the outcome."


def _dependence(row: Row) -> str:
    return (
        f"{subject_of(row)} (adjusted {p_value(row['p_adjusted'])}; {segment_counts(row)} where "
        f"{row['segment']})"
    )
