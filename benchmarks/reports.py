"""Is the report true on real data? `python -m benchmarks.reports [--part 0 --of 4]`.

The cases are those of `benchmarks.advice`.
"""

import argparse
import re
import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import dfdx
from benchmarks import advice
from benchmarks.advice import Y
from benchmarks.sweep import data_sets

_COUNTS = re.compile(r"[Tt]here (?:is|are) ([\d,]+) events? against ([\d,.]+)?")
_ODDS = re.compile(r"(?:odds ratio of|The odds are) (\d[\d.]*\d)")
_TRIALS = 400  # for each row, so that gaps of a few percent are beyond chance
_UGLY = re.compile(
    r"\d\.?\d*e[-+]\d|\bnan\b|(?<![-+.])\binf\b|(?<!\. )\bNone\b|−0\.00(?!\d)| 1 events"
)
BREACHES = {
    "raw exception",
    "a count is wrong",
    "a direction is wrong",
    "a size is wrong",
    "ugly",
    "a leak is advised",
}


def _report(case):
    return dfdx.report(case.data, *case.arguments)


def sentences_agree(case):
    report, y = _report(case), case.data[Y].to_numpy()
    yield "reports"
    if (found := _UGLY.search(report.markdown)) and found[0] not in case.data:
        yield "ugly", report.markdown[max(found.start() - 60, 0) : found.end() + 20]
    for row in report.findings.itertuples():
        yield f"{row.severity}: {row.kind}"
        yield from _words_agree(report, row)
        if row.kind == "shift":
            readings = [np.ones(len(y), bool)]
            if ("underpredicts" in row.headline) != (y.sum() > case.p.sum()):
                yield "a direction is wrong", row.headline
        elif row.kind in ("misfit", "drift", "leak"):
            segment = re.match(r"Where (.*?), (there|[\d,]+ of) ", row.detail)[1]
            readings = [advice.members(case.data, row.column, segment, s) for s in (0, 1e-7, 1e-6)]
        else:
            continue
        told = re.search(r", ([\d,]+) of [\d,]+ had", row.detail) or _COUNTS.search(row.detail)
        if _number(told[1]) not in [y[np.asarray(inside)].sum() for inside in readings]:
            yield "a count is wrong", row.detail


def _number(text):
    return float(text.replace(",", "").rstrip("."))


def _words_agree(report, row):
    """The words of direction and of size, against the tables and the sentence's own numbers."""
    metrics, odds = report.tables["metrics"].iloc[0], _ODDS.search(row.detail)
    if row.kind == "slope" and ("extreme" in row.headline) != (metrics.calibration_slope < 1):
        yield "a direction is wrong", row.headline
    if odds and (counts := _COUNTS.search(row.detail))[2]:
        gap = _number(counts[1]) - _number(counts[2])
        if (_number(odds[1]) - 1) * gap < 0:
            yield "a direction is wrong", row.detail
    claims = []
    if "small" in row.detail and "real but" in row.detail:
        yield "gaps called small"
        claims += [row.severity == "caution", not odds or 0.9 <= _number(odds[1]) <= 1.1]
    if share := re.search(r"would remove ([\d.]+)% of the deviance", row.detail):
        scanned = report.tables["scan"]
        gain = scanned.gain[(scanned.column == row.column) & (scanned.role == row.kind)].iloc[0]
        claims.append(np.isclose(float(share[1]), 100 * gain, rtol=0.05))
    if "little or no better" in row.headline:
        claims.append(float(re.search(r"AUC is ([\d.]+\d)", row.detail)[1]) < 0.6)
    if "all but perfectly" in row.headline:
        claims.append(metrics.auc > 0.995)
    if "the same risk" in row.headline:
        claims.append(np.isclose(metrics.auc, 0.5))
    if not all(claims):
        yield "a size is wrong", f"{row.headline} {row.detail}"


def small_gaps_are_called_small(case):
    """Small gaps are beyond chance only in large data, so each row gets many trials."""
    rng, found = case.rng("size"), advice.planted(case)
    term = 0 if found is None else found[2].clip(-2, 2)
    chance = expit(logit(case.p) + rng.uniform(-0.15, 0.15) + rng.uniform(0, 0.1) * term)
    data = case.data.assign(**{Y: rng.binomial(_TRIALS, chance)}, trials_=_TRIALS)
    report = dfdx.report(data, *case.arguments, trials="trials_")
    for row in report.findings.itertuples():
        yield from _words_agree(report, row)


def recodings_leak(case):
    found = _report(case.with_columns(flipped_=1 - case.data[Y])).findings
    if ((found.column == "flipped_") & (found.kind != "leak")).any():
        yield "a leak is advised", "flipped_"


def right_models_pass(case):
    """A fit that is separated, or a score that is constant, has that fault whatever is redrawn."""
    problems = set(_report(advice.redrawn(case)).findings.query("severity == 'problem'").kind)
    is_faulty = np.ptp(case.p) == 0 or np.isin(case.p, [0, 1]).any()
    label = "separated or constant models" if is_faulty else "right models"
    yield label
    yield from (f"{label} with a problem: {kind}" for kind in problems)
    if problems:
        yield f"{label} with any problem"


def faults_come_first(case):
    if (found := advice.planted(case)) is None:
        return
    case, column, term = found
    table = dfdx.compare(case.data.assign(term_=term), [case.base, f"{case.base} + term_"])
    if table.lr_p_value[1] < 1e-4:
        yield "clear faults"
        first = _report(case).findings.iloc[0]
        if pd.notna(first.column) and first.column == column:
            yield "clear faults ranked first"
        elif first.column in case.data and advice.are_one(
            case.data[column], case.data[first.column]
        ):
            yield from ("clear faults ranked first", "clear faults behind their own recoding")
        else:
            yield "clear faults not first", f"{column}; first is {first.headline}"


CHECKS = [
    sentences_agree,
    recodings_leak,
    small_gaps_are_called_small,
    right_models_pass,
    faults_come_first,
]


def holds(counts):
    return (
        not any(counts[label] for label in BREACHES)
        and counts["right models with any problem"] <= 0.05 * counts["right models"]
        and counts["clear faults ranked first"] >= 0.9 * counts["clear faults"]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", type=int, default=0, help="which share of the data sets")
    parser.add_argument("--of", type=int, default=1, help="how many shares")
    parser.add_argument("--seed", type=int, default=0, help="draws other columns")
    given = parser.parse_args()
    counts = advice.sweep(data_sets(given.part, given.of), given.seed, checks=CHECKS)
    for label in sorted(counts.keys() | BREACHES):
        print(f"{counts[label]:>7,}  {label}")
    sys.exit(not holds(counts))
