"""Methods and Results paragraphs for a paper."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dfdx.errors import counted
from dfdx.reporting.evidence import Evidence
from dfdx.reporting.findings import (
    auc_words,
    bins_outside,
    pattern_counts,
    scan_counts,
    scan_subject,
)
from dfdx.reporting.wording import TEST_NAMES, amount, joined, p_value, percent


def methods(parts: Sequence[Evidence]) -> str:
    return " ".join(_methods(parts))


def results(evidence: Evidence) -> str:
    lead = f"For {evidence.caption}: " if evidence.caption else ""
    return lead + " ".join(_results(evidence))


def _methods(parts: Sequence[Evidence]) -> Iterator[str]:
    settings = parts[0].settings
    level = percent(settings.level)
    weights = ", with sampling weights" if settings.weighted else ""
    if settings.formula:
        method = "Firth's penalised likelihood" if settings.firth else "maximum likelihood"
        yield f"We fitted the logistic regression {settings.formula} by {method}{weights}."
    else:
        yield (
            f"We assessed the predicted probabilities {joined(settings.models)} against the "
            f"outcome {settings.outcome}{weights}."
        )
    if settings.cluster:
        yield f"All inference allowed for clustering by {joined(settings.cluster)}."
    if len(parts) > max(len(settings.models), 1):
        yield "Each group was analysed on its own."
    if settings.unassessed:
        yield f"No result could be obtained for {joined(list(settings.unassessed))}."
    if settings.left_out:
        yield f"We left out {settings.left_out}."
    yield (
        f"Discrimination was measured by the area under the ROC curve (AUC), with a {level} "
        f"score interval. Calibration was examined by residuals in quantile bins of predicted "
        f"risk, against {level} binomial bands, and by an isotonic calibration curve."
    )
    if tests := list(dict.fromkeys(TEST_NAMES[t["test"]] for part in parts for t in part.tests)):
        yield f"Overall fit was checked with the {joined(tests)} test{'s' * (len(tests) > 1)}."
    if settings.formula:
        yield _cutoffs(parts)
    yield (
        f"Score tests, with Holm's adjustment, examined whether the residuals depended on any "
        f"recorded variable{' or pair of variables' * settings.pairs}."
    )


def _cutoffs(parts: Sequence[Evidence]) -> str:
    settings = parts[0].settings
    cutoffs, values = settings.cutoffs, parts[0].numbers("patterns", "leverage_cutoff")
    unit = "subjects" if settings.by_subject else "patterns"
    leverage = f"three times the number of coefficients over the number of {unit}"
    if "leverage" in cutoffs:
        leverage = f"{cutoffs['leverage']:g}"
    elif len(parts) == 1 and not np.isnan(values[0]):
        leverage = f"{values[0]:.3g} ({leverage})"
    return (
        "A covariate pattern was flagged for poor fit if deleting it would change the Pearson "
        f"chi-square by more than {cutoffs['delta_chisq']:g} or the deviance by more than "
        f"{cutoffs['delta_deviance']:g}, for influence if the standardised change in coefficients "
        f"exceeded {cutoffs['delta_beta']:g}, and for high leverage if its leverage"
        f"{' per subject' * settings.by_subject} exceeded {leverage}."
    )


def _results(evidence: Evidence) -> Iterator[str]:
    row, settings = evidence.metrics, evidence.settings
    counts = f"{counted(row['n'], 'subject')} and {counted(row['observed'], 'event')}"
    expected = "" if settings.formula else f", against {amount(row['expected'])} expected"
    clusters = f" in {counted(row['n_clusters'], 'cluster')}" if settings.cluster else ""
    if settings.weighted:
        drawn = counted(row["n_drawn"], "subject")
        yield f"The sample of {drawn}{clusters} stood for {counts}{expected}."
    else:
        yield f"The data had {counts}{clusters}{expected}."
    for status, words in [
        ("separated", "Separation left no finite"),
        ("aliased", "Aliasing left no"),
    ]:
        if terms := [r["term"] for r in evidence.records("coefficients") if r["status"] == status]:
            yield f"{words} estimate for {joined(terms)}."
    auc = "undefined" if row["auc"] is None else auc_words(evidence)
    yield f"The AUC was {auc} and the Brier score {row['brier']:.3g}."
    if row.get("calibration_slope") is not None:
        yield (
            f"The calibration intercept was {row['calibration_intercept']:.2f} and the slope "
            f"{row['calibration_slope']:.2f}."
        )
    if tests := [f"{TEST_NAMES[t['test']]} {p_value(t['p_value'])}" for t in evidence.tests]:
        yield f"The fit tests gave {joined(tests)}."
    yield f"In the binned residuals, {bins_outside(evidence)}."
    if evidence.trend:
        yield f"Their pattern suggests that the model {evidence.trend.words}."
    if settings.formula:
        yield pattern_counts(evidence)
    scanned = [row for row in evidence.records("scan") if row["p_value"] is not None]
    if flagged := [_dependence(row) for row in scanned if row["flagged"]]:
        yield f"The residuals depended on {joined(flagged, 5)}."
    elif scanned:
        yield f"The score tests ({len(scanned):,} in all) detected no dependence of the residuals."


def _dependence(row: dict[Any, Any]) -> str:
    worst = f"{scan_counts(row)} where {row['segment']}"
    return f"{scan_subject(row)} (adjusted {p_value(row['p_adjusted'])}; {worst})"
