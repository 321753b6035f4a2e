"""What the tables show, in plain words and most important first."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from dfdx.errors import counted
from dfdx.reporting.evidence import Evidence
from dfdx.reporting.wording import TEST_NAMES, amount, joined, p_value, percent

# Odds that are off by less than this share seldom change a decision.
MATTERS = 0.1
_MOST_LISTED = 5


class Weight(IntEnum):
    PROBLEM = 0
    CAUTION = 1
    NOTE = 2


class Finding(NamedTuple):
    weight: Weight
    headline: str
    detail: str


def findings(evidence: Evidence) -> list[Finding]:
    misfit = [*_scan(evidence), *_calibration(evidence), *_tests(evidence)]
    found = [*_numerical(evidence), *misfit]
    if all(finding.weight == Weight.NOTE for finding in misfit):
        detail = "Faults too small for this sample, or in columns that it lacks, remain possible."
        found.insert(0, Finding(Weight.NOTE, "These checks found no clear misfit.", detail))
    found += [*_patterns(evidence), *_discrimination(evidence)]
    return sorted(found, key=lambda finding: finding.weight)


def _numerical(evidence: Evidence) -> Iterator[Finding]:
    headlines = {
        "separation": (Weight.PROBLEM, "Some coefficients have no finite estimate."),
        "aliased": (Weight.CAUTION, "Some terms repeat others."),
        "zero_cell": (Weight.CAUTION, "Some levels have only one outcome."),
        "collinearity": (Weight.CAUTION, "Some terms are strongly collinear."),
        "few_events": (Weight.CAUTION, "There are few events for a model of this size."),
        "similar_levels": (Weight.CAUTION, "Some levels may be spellings of one another."),
    }
    problems = evidence.records("check")
    for kind, (weight, headline) in headlines.items():
        if details := [row["detail"] for row in problems if row["problem"] == kind]:
            more = f" See {len(details) - 1:,} more under numerical problems." * (len(details) > 1)
            yield Finding(weight, headline, details[0] + more)
    if left_out := evidence.settings.left_out:
        yield Finding(Weight.CAUTION, "Some rows are incomplete.", f"In all, left out {left_out}.")


def scan_subject(row: dict[Any, Any]) -> str:
    return row["column"] if row["other"] is None else f"{row['column']} with {row['other']}"


def scan_counts(row: dict[Any, Any]) -> str:
    return f"{amount(row['observed'])} events against {amount(row['expected'])} expected"


def _small_gap(segment: dict[Any, Any], whole: dict[Any, Any]) -> bool:
    """Whether observed over expected odds in the segment are close to those elsewhere."""
    inside, total = (
        np.array([r["n"], r["observed"], r["expected"]], float) for r in (segment, whole)
    )
    here, elsewhere = (o * (n - e) / (e * (n - o)) for n, o, e in (inside, total - inside))
    return bool(abs(np.log(here / elsewhere)) < np.log1p(MATTERS))


def _scan(evidence: Evidence) -> Iterator[Finding]:
    rows = [row for row in evidence.records("scan") if row["p_value"] is not None]
    flagged = [row for row in rows if row["flagged"]]
    for row in flagged[:_MOST_LISTED]:
        small = _small_gap(row, evidence.metrics)
        advice = row["suggestion"]
        advice = f"Try adding {advice} to the formula." if evidence.settings.formula else advice
        size = "The gap is real but small: under 10% in the odds. " * small
        yield Finding(
            Weight.CAUTION if small else Weight.PROBLEM,
            f"The misfit depends on {scan_subject(row)}.",
            f"Where {row['segment']}, there are {scan_counts(row)} "
            f"(adjusted {p_value(row['p_adjusted'])}). {size}{advice}",
        )
    if rest := [scan_subject(row) for row in flagged[_MOST_LISTED:]]:
        detail = f"{joined(rest)}. Related columns are often flagged for one cause."
        yield Finding(Weight.CAUTION, "More columns are flagged.", detail)
    if rows and not flagged:
        detail = f"The scan made {counted(len(rows), 'test')} and flagged none."
        yield Finding(Weight.NOTE, "No column clearly explains the residuals.", detail)


def bins_outside(evidence: Evidence) -> str:
    outside, bins = evidence.count("binned", "outside"), evidence.bins
    level, chance = percent(evidence.settings.level), amount(round(bins * evidence.alpha, 6))
    return (
        f"{outside:,} of {counted(bins, 'bin')} fell outside the {level} band, "
        f"where chance would put up to {chance} on average"
    )


def misfit_size(evidence: Evidence) -> str:
    points = 100 * evidence.metrics["ece"]
    gap = f"observed and predicted rates differ by {points:.2g} percentage points on average"
    if evidence.odds_error < MATTERS:
        return (
            f"Across the range of risk the misfit is statistically significant but small: {gap}, "
            "which may not matter in practice."
        )
    return f"The misfit is large enough to matter: {gap}."


def _weight(evidence: Evidence) -> Weight:
    return Weight.CAUTION if evidence.odds_error < MATTERS else Weight.PROBLEM


def _calibration(evidence: Evidence) -> Iterator[Finding]:
    detail = f"In the binned residuals, {bins_outside(evidence)}."
    trend, many = evidence.trend, evidence.too_many_outside
    if trend and not many and trend.z < 3:
        detail += " The pattern is only suggestive: chance or the choice of bins could produce it."
        yield Finding(Weight.CAUTION, f"The bins hint that the model {trend.words}.", detail)
    elif trend or many:
        headline = f"The model {trend.words}." if trend else "Too many bins are outside the band."
        yield Finding(_weight(evidence), headline, f"{detail} {misfit_size(evidence)}")
    else:
        yield Finding(Weight.NOTE, "The bins show no trend across the range of risk.", detail)


def _tests(evidence: Evidence) -> Iterator[Finding]:
    tests = evidence.tests
    rejecting = [test for test in tests if test["p_value"] < evidence.alpha]
    named = joined([f"{TEST_NAMES[t['test']]} ({p_value(t['p_value'])})" for t in rejecting])
    headline = f"{len(rejecting)} of {counted(len(tests), 'fit test')} "
    headline += f"{'rejects' if len(rejecting) == 1 else 'reject'} the model."
    if not tests:
        yield Finding(Weight.NOTE, "No fit test applies here.", "The table of tests says why.")
    elif not rejecting:
        detail = f"The smallest of {len(tests)} has {p_value(min(t['p_value'] for t in tests))}."
        yield Finding(Weight.NOTE, "No fit test rejects the model.", detail)
    elif min(test["p_value"] for test in tests) * len(tests) > evidence.alpha:
        yield Finding(
            Weight.CAUTION,
            headline,
            f"Namely {named}. None would, after allowing for their number.",
        )
    else:
        yield Finding(_weight(evidence), headline, f"Namely {named}. {misfit_size(evidence)}")


def pattern_counts(evidence: Evidence) -> str:
    poor, influential, high, flagged = (
        evidence.count("patterns", flag)
        for flag in ("poor_fit", "influential", "high_leverage", "flagged")
    )
    chance_poor, chance_flagged = (amount(round(value)) for value in evidence.chance_flags)
    return (
        f"Of {counted(evidence.metrics['n_patterns'], 'covariate pattern')}, {flagged:,} "
        f"{'was' if flagged == 1 else 'were'} flagged: {poor:,} for poor fit, {influential:,} for "
        f"influence and {high:,} for high leverage. A well-specified model would give about "
        f"{chance_flagged} flagged, {chance_poor} of them for poor fit."
    )


def _patterns(evidence: Evidence) -> Iterator[Finding]:
    if "patterns" not in evidence.tables:
        return
    chance = evidence.chance_flags[0]
    if evidence.count("patterns", "poor_fit") > chance + 3 * chance**0.5 + 1:
        weight, headline = Weight.CAUTION, "More patterns fit poorly than chance explains."
    elif evidence.count("patterns", "influential"):
        weight, headline = Weight.CAUTION, "Some patterns steer the coefficients."
    else:
        weight, headline = Weight.NOTE, "Flagged patterns are no more common than chance suggests."
    advice = " Check their data, and see sensitivity for the fit without them."
    yield Finding(weight, headline, pattern_counts(evidence) + advice * (weight < Weight.NOTE))


def auc_words(evidence: Evidence) -> str:
    auc, low, high = (evidence.metrics[name] for name in ("auc", "auc_low", "auc_high"))
    level = percent(evidence.settings.level)
    return f"{auc:.2f}" + ("" if low is None else f" ({level} CI {low:.2f} to {high:.2f})")


def _discrimination(evidence: Evidence) -> Iterator[Finding]:
    auc, high = evidence.metrics["auc"], evidence.metrics["auc_high"]
    if auc is None:
        yield Finding(Weight.PROBLEM, "Only one outcome occurs.", "Ranking cannot be assessed.")
    elif high is not None and high < 0.5:
        detail = f"The AUC is {auc_words(evidence)}. Is p the probability of the other outcome?"
        yield Finding(Weight.PROBLEM, "The model ranks backwards.", detail)
    else:
        detail = f"An event has a higher predicted risk than a non-event in {auc:.0%} of pairs."
        own_rows = evidence.settings.formula or evidence.settings.in_sample
        detail += " That is on the rows that were fitted, so new data may give less." * bool(
            own_rows
        )
        yield Finding(Weight.NOTE, f"The AUC is {auc_words(evidence)}.", detail)
