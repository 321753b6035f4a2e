"""Is the report true on real data? `python -m benchmarks.reports [--part 0 --of 4]`.

The cases are those of `benchmarks.advice`.
"""

import argparse
import re
import sys

import numpy as np
import pandas as pd

import dfdx
from benchmarks import advice
from benchmarks.advice import Y
from benchmarks.sweep import data_sets

_COUNTS = re.compile(r"[Tt]here are ([\d,]+) events? against")
_UGLY = re.compile(
    r"\d\.?\d*e[-+]\d|\bnan\b|(?<![-+.])\binf\b|(?<!\. )\bNone\b|−0\.00(?!\d)| 1 events"
)
BREACHES = {
    "raw exception",
    "a count is wrong",
    "a direction is wrong",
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
        if row.kind == "shift":
            readings = [np.ones(len(y), bool)]
            if ("underpredicts" in row.headline) != (y.sum() > case.p.sum()):
                yield "a direction is wrong", row.headline
        elif row.kind in ("misfit", "drift"):
            segment = re.match(r"Where (.*?), there ", row.detail)[1]
            readings = [advice.members(case.data, row.column, segment, s) for s in (0, 1e-7, 1e-6)]
        else:
            continue
        told = int(_COUNTS.search(row.detail)[1].replace(",", ""))
        if told not in [y[np.asarray(inside)].sum() for inside in readings]:
            yield "a count is wrong", row.detail


def recodings_leak(case):
    found = _report(case.with_columns(flipped_=1 - case.data[Y])).findings
    if ((found.column == "flipped_") & (found.kind != "leak")).any():
        yield "a leak is advised", "flipped_"


def right_models_pass(case):
    """A right model can still rank badly, overfit or separate, so those are counted apart."""
    problems = set(_report(advice.redrawn(case)).findings.query("severity == 'problem'").kind)
    yield "right models"
    if misfits := problems & {"misfit", "drift", "shift", "slope", "shape"}:
        yield "right models with a misfit", str(misfits)
    yield from (f"right models with a problem: {kind}" for kind in problems)
    if problems:
        yield "right models with any problem"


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
        else:
            yield "clear faults not first", f"{column}; first is {first.headline}"


CHECKS = [sentences_agree, recodings_leak, right_models_pass, faults_come_first]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", type=int, default=0, help="which share of the data sets")
    parser.add_argument("--of", type=int, default=1, help="how many shares")
    given = parser.parse_args()
    counts = advice.sweep(data_sets(given.part, given.of), checks=CHECKS)
    for label in sorted(counts.keys() | BREACHES):
        print(f"{counts[label]:>7,}  {label}")
    sys.exit(any(counts[label] for label in BREACHES))
