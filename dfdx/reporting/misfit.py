"""Findings of misfit: overall, across the range of risk, and along other columns."""

from collections.abc import Iterator

import numpy as np
import scipy

from dfdx.errors import counted
from dfdx.kernels.logit import logit
from dfdx.reporting.evidence import Evidence, Row, by_column
from dfdx.reporting.finding import Finding, Severity, judged
from dfdx.reporting.wording import (
    TEST_NAMES,
    amount,
    events,
    fixed,
    interval,
    joined,
    level_words,
    p_value,
    percent,
    ratio,
)
from dfdx.stats.inference import two_sided

MOST_LISTED = 5
_LEAST_GAIN = 0.0005
_OF_PEARSON = "pearson", "osius_rojek"


def _verb(residual: float) -> str:
    return "underpredicts" if residual > 0 else "overpredicts"


def misfit(evidence: Evidence) -> list[Finding]:
    if evidence.metrics["auc"] is None:  # with one outcome, nothing can be refitted
        return []
    overall = [] if evidence.settings.is_apparent else list(_line(evidence))
    columns = list(_columns(evidence))
    # A column that is missing from a fit, or a wrong line, would also make the tests reject.
    causes = [f for f in overall + columns if f.kind in ("shift", "slope", "misfit", "drift")]
    explained = any(f.kind != "misfit" or evidence.settings.is_apparent for f in causes)
    return overall + columns + ([] if explained else list(_shape(evidence)))


def _line(evidence: Evidence) -> Iterator[Finding]:
    """The calibration intercept and slope, each against its own standard error."""
    row, settings = evidence.metrics, evidence.settings
    y, p = (settings.spelt[name] for name in (settings.outcome, evidence.model))

    def departure(name: str, ideal: float) -> tuple[float, float, float]:
        """Its z, its p-value, and its size beyond chance."""
        estimate, se = row[name], row[f"{name}_se"]
        if estimate is None or not se or row[f"{name}_low"] <= ideal <= row[f"{name}_high"]:
            return 0.0, 1.0, 0.0
        z = (estimate - ideal) / se
        return (
            z,
            float(two_sided(z, row.get("n_clusters", np.inf) - 1)),
            se * max(z * z - 1, 0) ** 0.5,
        )

    z, chance, size = departure("calibration_slope", 1)
    pair = f"Fit {y} ~ logit({p}) on recent data to correct it"
    if z and row["calibration_slope_high"] > 0 and (row["auc_low"] or 1) > 0.5:
        rate, n = evidence.numbers("binned", "expected_rate"), evidence.numbers("binned", "n")
        eta, weight = logit(rate.clip(1e-9, 1 - 1e-9)), n * rate * (1 - rate)
        spread = np.average((eta - np.average(eta, weights=weight)) ** 2, weights=weight) ** 0.5
        severity, why = judged(evidence, "slope", chance, size * spread)
        low, high = row["joint_intercept"] + (row["calibration_slope"] - 1) * eta[[0, -1]]
        ends = (
            f"The model {_verb(low)} at low risk and {_verb(high)} at high risk. "
            if low * high < 0
            else ""
        )
        pair += (
            f": here that gives an intercept of {fixed(row['joint_intercept'])} with a slope of "
            f"{fixed(row['calibration_slope'])}."
        )
        slope = interval(row, "calibration_slope", lead=settings.ci)
        headline = f"The predictions are too {'extreme' if z < 0 else 'close to the average'}."
        detail = f"The calibration slope is {slope}, where 1 is ideal. {ends}{why}{pair}"
        yield Finding(severity, "slope", headline, detail, evidence.gain(z * z - 1), chart="smooth")
    else:
        pair = f"Fit {y} ~ offset(logit({p})) on recent data to correct it."

    z, chance, size = departure("calibration_intercept", 0)
    if z:
        severity, why = judged(evidence, "shift", chance, size)
        odds = {
            key: np.exp(row["calibration_intercept" + key[4:]])
            for key in ("odds", "odds_low", "odds_high")
        }
        detail = (
            f"There are {events(row['observed'])} against {amount(row['expected'])} expected. The "
            "odds are "
            f"{interval(odds, 'odds', ratio, settings.ci)} times those predicted. {why}{pair}"
        )
        gain = max(evidence.gain(z * z - 1), evidence.gain(size**2 * evidence.information))
        yield Finding(
            severity,
            "shift",
            f"The model {_verb(z)} overall.",
            detail,
            min(gain, 1),
            chart="smooth",
        )


def bins_outside(evidence: Evidence) -> str:
    outside, bins = evidence.count("binned", "outside"), len(evidence.rows["binned"])
    band, chance = level_words(evidence.settings.level), amount(round(bins * evidence.alpha, 6))
    return (
        f"{outside:,} of {counted(bins, 'bin')} fell outside the {band} band, "
        f"where chance would put up to {chance} on average"
    )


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
        "the data behind it, and see sensitivity for the fit without it."
    )
    headline = "One covariate pattern makes a fit test reject."
    return Finding(Severity.CAUTION, "outlier", headline, detail, chart="patterns")


def _shape(evidence: Evidence) -> Iterator[Finding]:
    """What the fit tests and the bins show, where nothing more definite was found."""
    settings, bins = evidence.settings, len(evidence.rows["binned"])
    outside = scipy.special.bdtrc(evidence.count("binned", "outside") - 1, bins, evidence.alpha)
    outside = 1.0 if settings.cluster else outside  # bins that share clusters move together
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
        headline = "The model does not fit across the range of risk."
        detail = (
            f"The {TEST_NAMES[best['test']]} test gives {p_value(best['p_value'])}, the smallest "
            "of "
            f"{len(evidence.tests)}. "
        )
    else:
        excess, headline = z @ z - bins, "Too many bins are outside the band."
        detail = f"Of the bins of predicted risk, {bins_outside(evidence)}. "
    (worst,) = evidence.records("binned", np.abs(z).argmax()[None])
    if worst["outside"]:
        detail += (
            "The clearest gap is where the predicted risk is about "
            f"{percent(worst['expected_rate'])}: "
            f"{events(worst['observed'])} against {amount(worst['expected'])} expected. "
        )
    size = (max(excess, 0) / evidence.information) ** 0.5
    severity, why = judged(evidence, "tests", 2 * min(tested, outside), size)
    if settings.formula:
        advice = "No single column explains it" + (
            "." if settings.pairs else ", so look for an interaction with pairs=True."
        )
    elif (evidence.metrics["auc_low"] or 1) <= 0.5:
        advice = "It is not shown to rank better than chance, so recalibration would gain little."
    else:
        y, p = (settings.spelt[name] for name in (settings.outcome, evidence.model))
        advice = f"A curve can correct it: fit {y} ~ rcs(logit({p}), 4) on other rows."
    headline = _bow(evidence) or headline
    yield Finding(
        severity,
        "shape",
        headline,
        detail + why + advice,
        min(evidence.gain(excess), 1),
        chart="binned",
    )


def subject_of(row: Row) -> str:
    return row["column"] if row["other"] is None else f"{row['column']} with {row['other']}"


def segment_counts(row: Row) -> str:
    """Of the comparison that was tested."""
    return f"{events(row['observed'])} against {amount(row['expected_adjusted'])} expected"


def leading(rows: list[Row]) -> list[Row]:
    """The flagged rows of `scan` that no other accounts for."""
    return [row for row in rows if row["flagged"] and row["explained_by"] is None]


def _columns(evidence: Evidence) -> Iterator[Finding]:
    rows, settings = leading(evidence.scanned), evidence.settings
    found = [row for row in rows if row["role"] in ("misfit", "drift")]
    for row in found[:MOST_LISTED]:
        yield _column(evidence, row)
    if rest := [subject_of(row) for row in found[MOST_LISTED:]]:
        detail = f"It also depends on {joined(rest)}. Fix the findings above first, and look again."
        yield Finding(Severity.CAUTION, "more", "The misfit depends on more columns.", detail)
    for row in rows:
        if row["role"] == "leak":
            advice = (
                "keep it out" if settings.formula else "make sure that the model does not use it"
            )
            detail = (
                f"It accounts for {percent(min(row['gain'], 1))} of what the model leaves "
                f"unexplained. Is it known when the prediction is made? If not, {advice}, and "
                "name it in exclude=."
            )
            headline = f"{row['column']} all but gives the outcome away."
            yield Finding(
                Severity.CAUTION,
                "leak",
                headline,
                detail,
                row["gain"],
                row["column"],
                by_column(row["column"]),
            )
        elif row["role"] == "cluster":
            detail = (
                "Only the tests of other columns allow for it here, so the other intervals are "
                f"too narrow. {row['suggestion'] or ''}"
            )
            yield Finding(
                Severity.CAUTION,
                "cluster",
                f"Rows are dependent within {row['column']}.",
                detail.strip(),
                0,
                row["column"],
            )
    if settings.found_cluster:
        names, count = joined(settings.cluster), counted(evidence.metrics["n_clusters"], "cluster")
        given = settings.cluster if len(settings.cluster) > 1 else names
        detail = (
            f"Rows with the same {names} are more alike than the model explains, so every interval "
            f"and test here allows for these {count}. Give cluster={given!r} in other analyses too."
        )
        headline = f"Rows are dependent within {names}."
        yield Finding(Severity.CAUTION, "cluster", headline, detail, 0, settings.cluster[-1])


def _column(evidence: Evidence, row: Row) -> Finding:
    settings, odds = evidence.settings, row["odds_ratio"]
    # A large segment pulls the average towards itself, so its size is taken against the rest.
    size = np.log(odds) / max(1 - row["n"] / evidence.metrics["n"], 0.5) if odds else np.inf
    # Pooled odds understate a shift where risks vary widely. The fall in deviance does not.
    size = max(abs(size), (row["gain"] / (evidence.gain(evidence.information) or np.inf)) ** 0.5)
    severity, why = judged(evidence, "scan", row["p_adjusted"], size)
    if severity == Severity.PROBLEM and row["gain"] < _LEAST_GAIN:
        severity, why = Severity.CAUTION, "It concerns too few subjects to matter much overall. "
    basis = " in the weighted data" if settings.weights else ""
    basis += "" if settings.formula else " once the model is recalibrated overall"
    times = f", which is {ratio(odds)} times the pooled odds" if odds and np.isfinite(odds) else ""
    detail = (
        f"Where {row['segment']}, there are {segment_counts(row)}{basis}{times} (adjusted "
        f"{p_value(row['p_adjusted'])}). {why}"
    )
    if kin := [subject_of(r) for r in evidence.scanned if r["explained_by"] == row["column"]]:
        detail += f"It also accounts for the misfit along {joined(kin)}. "
    name = subject_of(row)
    if row["role"] == "drift":
        headline = f"The fit changes over {name}."
        detail += "Find out what changed, and refit or recalibrate on recent data."
    else:
        headline = f"The misfit depends on {name}."
        detail += _remedy(evidence, row) if row["suggestion"] else ""
        if kin and name not in map(str, settings.formula.covariates if settings.formula else []):
            detail += f" If {name} is known only later, it hides real faults: name it in exclude=."
    chart = by_column(row["column"]) if row["other"] is None else None
    return Finding(
        severity, row["role"], headline, detail.strip(), min(row["gain"], 1), row["column"], chart
    )


def _remedy(evidence: Evidence, row: Row) -> str:
    settings, term, name = evidence.settings, row["suggestion"], row["column"]
    known = f"If {name} is" if row["other"] is None else "If both are"
    known += " known when the prediction is made,"
    if not (formula := settings.formula):
        y, p = (settings.spelt[each] for each in (settings.outcome, evidence.model))
        return f"{known} retrain with it, or recalibrate with {y} ~ logit({p}) + {term}."
    if not {name, row["other"] or name} <= set(map(str, formula.covariates)):
        return f"{known} add {term} to the formula."
    # A spline holds the straight line, so the two together would be aliased.
    for each in formula.terms:
        if f"rcs({each.name}, " in term or f"rcs(`{each.name}`, " in term:
            return f"Replace the term {each.name} with {term}."
    return f"Add {term} to the formula."
