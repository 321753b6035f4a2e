"""Findings along other columns: misfit, drift, leaks and clusters."""

from collections.abc import Iterator

import numpy as np

from dfdx.errors import counted
from dfdx.reporting.evidence import Evidence, Row, by_column
from dfdx.reporting.finding import Finding, Severity, is_doubtful, judged
from dfdx.reporting.wording import amount, events, joined, p_value, percent, ratio, sentences

MOST_LISTED, _CHARTED_LEAKS = 5, 2
FIND_CHANGE = "Find out what changed, and refit or recalibrate on recent data."
_LEAST_GAIN = 0.0005
_NEARLY_AS_GOOD = 0.75  # the share of a column's gain at which a plainer one is offered too


def subject_of(row: Row) -> str:
    return row["column"] if row["other"] is None else f"{row['column']} with {row['other']}"


def segment_counts(row: Row) -> str:
    """Of the comparison that was tested."""
    return f"{events(row['observed'])} against {amount(row['expected_adjusted'])} expected"


def leading(rows: list[Row]) -> list[Row]:
    """The flagged rows of `scan` that no other accounts for.

    Drift gives way only to other drift, since a column that stands in for it is no remedy.
    """
    times = {row["column"] for row in rows if row["role"] == "drift"}
    return [
        row
        for row in rows
        if row["flagged"]
        and (
            row["explained_by"] is None
            or (row["role"] == "drift" and row["explained_by"] not in times)
        )
    ]


def columns(evidence: Evidence) -> Iterator[Finding]:
    rows, settings = leading(evidence.scanned), evidence.settings
    found = [row for row in rows if row["role"] in ("misfit", "drift")]
    yield from (_misfit(evidence, row) for row in found[:MOST_LISTED])
    if rest := [subject_of(row) for row in found[MOST_LISTED:]]:
        detail = f"They are {joined(rest)}." if rest[1:] else f"It is {rest[0]}."
        detail += " Fix the findings above first, and look again."
        pairs = " or pairs" if any(row["other"] for row in found[MOST_LISTED:]) else ""
        headline = f"The residuals depend on {counted(len(rest), 'more column')}{pairs}."
        yield Finding(Severity.CAUTION, "more", headline, detail)
    leaks = [_leak(evidence, row) for row in rows if row["role"] == "leak"]
    yield from leaks[:_CHARTED_LEAKS]
    yield from (leak._replace(chart=None) for leak in leaks[_CHARTED_LEAKS:])
    for row in (row for row in rows if row["role"] == "cluster"):
        detail = sentences(
            "Only the tests of other columns allow for it here, so the other intervals are too "
            "narrow.",
            row["suggestion"],
        )
        headline = f"Rows are dependent within {row['column']}."
        yield Finding(Severity.CAUTION, "cluster", headline, detail, 0, row["column"])
    if settings.found_cluster:
        names, count = joined(settings.cluster), counted(evidence.metrics["n_clusters"], "cluster")
        given = settings.cluster if len(settings.cluster) > 1 else names
        detail = (
            f"Rows with the same {names} are more alike than the model explains, so every interval "
            f"and test here allows for these {count}. Give cluster={given!r} in other analyses too."
        )
        headline = f"Rows are dependent within {names}."
        yield Finding(Severity.CAUTION, "cluster", headline, detail, 0, settings.cluster[-1])


def _leak(evidence: Evidence, row: Row) -> Finding:
    name, whole = row["column"], evidence.metrics
    others, theirs = whole["n"] - row["n"], max(whole["observed"] - row["observed"], 0)
    advice = "keep it out" if evidence.settings.formula else "make sure that the model lacks it"
    detail = sentences(
        f"Where {row['segment']}, {amount(row['observed'])} of {amount(row['n'])} had the event, "
        f"against {amount(theirs)} of {amount(others)} elsewhere.",
        "Its other values settle the rest." if row["gain"] >= 1 and 0 < theirs < others else "",
        f"Is {name} known when the prediction is made? If not, {advice}, and name it in exclude=.",
    )
    headline = f"{name} {'gives' if row['gain'] >= 1 else 'all but gives'} the outcome away."
    return Finding(Severity.CAUTION, "leak", headline, detail, row["gain"], name, by_column(name))


def _misfit(evidence: Evidence, row: Row) -> Finding:
    odds, name = row["odds_ratio"], subject_of(row)
    # A large segment pulls the average towards itself, so its size is taken against the rest.
    size = np.log(odds) / max(1 - row["n"] / evidence.metrics["n"], 0.5) if odds else np.inf
    # Pooled odds understate a shift where risks vary widely. The fall in deviance does not.
    size = max(abs(size), (row["gain"] / (evidence.gain(evidence.information) or np.inf)) ** 0.5)
    severity, why = judged(evidence, "scan", row["p_adjusted"], size)
    if severity == Severity.PROBLEM and row["gain"] < _LEAST_GAIN:
        severity, why = Severity.CAUTION, "It concerns too few subjects to matter much overall."
    kin = [other for other in evidence.scanned if other["explained_by"] == row["column"]]
    more = f", and most of the misfit along {joined(list(map(subject_of, kin)), 4)}" if kin else ""
    cause = name if row["other"] is None else "the interaction"
    detail = sentences(
        _segment(evidence, row),
        f"Correcting for {cause} would remove {percent(row['gain'])} of the deviance (adjusted "
        f"{p_value(row['p_adjusted'])}){more}.",
        why,
        _remedy(evidence, row, kin),
    )
    headline = _headline(evidence, row, is_doubtful(why))
    chart = by_column(row["column"]) if row["other"] is None else None
    return Finding(severity, row["role"], headline, detail, row["gain"], row["column"], chart)


def _is_own(evidence: Evidence, row: Row) -> bool:
    formula = evidence.settings.formula
    names = {row["column"], row["other"] or row["column"]}
    return formula is not None and names <= set(map(str, formula.covariates))


def _headline(evidence: Evidence, row: Row, in_doubt: bool) -> str:
    name = subject_of(row)
    if row["role"] == "drift":
        return f"The fit {'may change' if in_doubt else 'changes'} over {name}."
    misses = "may miss" if in_doubt else "misses"
    if row["other"] is not None:
        return f"The model {misses} an interaction of {name}."
    if _is_own(evidence, row):
        return f"The model {'may have' if in_doubt else 'has'} the wrong shape for {name}."
    if evidence.settings.formula:
        return f"The model {misses} an effect of {name}."
    return f"The model {'may' if in_doubt else 'does'} not capture the effect of {name}."


def _segment(evidence: Evidence, row: Row) -> str:
    settings, odds, whole = evidence.settings, row["odds_ratio"], evidence.metrics
    basis = " in the weighted data" if settings.weights else ""
    if row["other"] is not None:
        basis += " once each column's own effect is allowed for"
    elif not settings.formula:
        basis += " once the model is recalibrated overall"
    times = f", an odds ratio of {ratio(odds)}" if odds and np.isfinite(odds) else ""
    verb = "is" if row["observed"] == 1 else "are"
    text = f"Where {row['segment']}, there {verb} {segment_counts(row)}{basis}{times}."
    observed, expected = (whole[name] - row[name] for name in ("observed", "expected"))
    own, rest = (
        abs(np.log((count + 0.5) / (usual + 0.5)))
        for count, usual in ((row["observed"], row["expected"]), (observed, expected))
    )
    if settings.formula or row["other"] is not None or own > rest / 2:
        return text
    return (
        f"{text} As it stands the model expects {amount(row['expected'])} there, and is further "
        f"off elsewhere, with {events(observed)} against {amount(expected)}."
    )


def _remedy(evidence: Evidence, row: Row, kin: list[Row]) -> str:
    if row["role"] == "drift":
        rival = row["explained_by"]
        return sentences(
            rival and f"The data cannot tell this from an effect of {rival}.", FIND_CHANGE
        )
    term, name, formula = row["suggestion"], row["column"], evidence.settings.formula
    if term is None:
        return "No simple term corrects it, so look for its cause in the data."
    has_one_outcome = row["observed"] in (0, row["n"]) and not evidence.settings.firth
    firth = "That segment has one outcome only, so the fit may need method='firth'."
    if formula and _is_own(evidence, row):
        # A spline holds the straight line, so the two together would be aliased.
        lines = [t.name for t in formula.terms if f"rcs({t.name}, " in term.replace("`", "")]
        action = f"Replace the term {lines[0]} with {term}." if lines else f"Add {term}."
        return sentences(action, firth if has_one_outcome else "")
    action = f"add {term} to the formula"
    if not formula:
        action = f"fit {evidence.recalibration('logit({})', f' + {term}')}, or retrain"
    known = f"{name} is" if row["other"] is None else "both are"
    plainer = [
        other["suggestion"]
        for other in kin
        if other["role"] == "misfit" and other["gain"] >= _NEARLY_AS_GOOD * row["gain"]
        if other["suggestion"] and 2 * len(other["suggestion"]) < len(term)
    ]
    return sentences(
        f"If {known} known when the prediction is made, {action}; if not, name it in exclude=.",
        f"The plainer term {plainer[0]} does nearly as well." if plainer else "",
        firth if has_one_outcome else "",
    )
