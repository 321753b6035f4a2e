"""The sections on how well the models rank and how close their probabilities are."""

from collections.abc import Callable, Iterator
from typing import Any

from dfdx.reporting.evidence import Row
from dfdx.reporting.layout import Cells, Figure, Grid, Parts, Section, grid, rows_of, turned
from dfdx.reporting.wording import (
    TEST_NAMES,
    amount,
    capitalised,
    figures,
    fixed,
    interval,
    p_alone,
    sentences,
)

_CORRECTED = {
    "auc": "AUC",
    "brier": "Brier score",
    "nagelkerke": "Nagelkerke's R²",
    "calibration_slope": "Calibration slope",
}
_MOST_ABREAST = 3  # models or groups that each get a column


def performance(parts: Parts) -> Iterator[Section]:
    text = (
        "The AUC measures ranking, from 0.5 for chance to 1. The Brier score is the mean squared "
        "error, so lower is better."
    )
    if any(part.corrected for part in parts):
        grids = _corrected(parts)
        more = (
            "Apparent figures, and the curve, are on the rows that were fitted. Corrected ones "
            "estimate what new subjects would give."
        )
    else:
        grids = _as_measured(parts)
        more = "Ideally the ratio and the slope are 1, and both intercepts are 0."
        if parts[0].settings.is_apparent:
            more = "These figures are apparent: new data may give less."
    yield Section("Performance", [sentences(text, more)], [Figure("roc")], grids)


def _corrected(parts: Parts) -> list[Grid]:
    def write(row: Row) -> Callable[[Any], str]:
        return figures if row["metric"] == "brier" else fixed

    cells: Cells = {
        "Measure ": lambda r: _CORRECTED[r["metric"]],
        "Apparent": lambda r: write(r)(r["apparent"]),
        f"Corrected ({parts[0].settings.ci.strip()})": lambda r: interval(r, "corrected", write(r)),
    }
    rows = [(p.caption, p.corrected[n]) for p in parts for n in _CORRECTED if n in p.corrected]
    return grid("", rows, cells)


def _as_measured(parts: Parts) -> list[Grid]:
    settings, is_few = parts[0].settings, len(parts) <= _MOST_ABREAST
    cells: dict[str, Callable[[Row], str]] = {"AUC": lambda r: interval(r, "auc")}
    if is_few:
        cells["Gini coefficient"] = lambda r: fixed(r["gini"])
        cells["Kolmogorov-Smirnov distance"] = lambda r: fixed(r["ks"])
    cells["Brier score"] = lambda r: interval(r, "brier", figures)
    if not settings.is_apparent:
        cells["Observed / expected"] = lambda r: interval(r, "oe_ratio")
        if is_few:
            cells["Intercept, at a slope of 1"] = lambda r: interval(r, "calibration_intercept")
        cells["Calibration slope"] = lambda r: interval(r, "calibration_slope")
        cells["Intercept, with that slope"] = lambda r: fixed(r["joint_intercept"])
    caption = f"With {settings.ci.replace('CI ', 'confidence intervals.')}"
    grids = grid(caption, rows_of(parts, "metrics"), cells)
    return [turned(each, "Measure", "Estimate") for each in grids] if is_few else grids


def calibration(parts: Parts) -> Iterator[Section]:
    settings, has_curve = parts[0].settings, any(part.has_curve for part in parts)
    rows = [(part.caption, row) for part in parts for row in part.tests]
    text = sentences(
        "Whether events happen as often as predicted.",
        "In a test, a small p-value is evidence of misfit; a large one is not evidence of a good "
        "fit."
        if rows
        else "",
        "On the rows that were fitted, the curve is pulled towards the diagonal, so only a bend in "
        "it says anything."
        if settings.is_apparent and has_curve
        else "",
    )
    cells: Cells = {
        "Test ": lambda r: capitalised(TEST_NAMES[r["test"]]),
        "Statistic": lambda r: fixed(r["statistic"], 1 if r["df"] else 2),
        "df": lambda r: amount(r["df"]),
        "p": lambda r: p_alone(r["p_value"]),
    }
    caption = "Tests of fit" + (", allowing for the clusters." if settings.cluster else ".")
    charts = [Figure("smooth"), Figure("binned")] if has_curve else [Figure("binned")]
    yield Section("Calibration", [text], charts, grid(caption, rows, cells))


def models(parts: Parts) -> Iterator[Section]:
    if rows := [(part.caption, row) for part in parts if (row := part.comparison)]:
        cells: Cells = {
            "AUC": lambda r: fixed(r["auc"], 3),
            "Difference in AUC": lambda r: interval(r, "auc_diff", lambda v: fixed(v, 3)),
            "p for AUC": lambda r: p_alone(r["auc_p_value"]),
            "Brier score": lambda r: figures(r["brier"]),
            "Difference in Brier score": lambda r: interval(
                r, "brier_diff", lambda v: figures(v, 2)
            ),
            "p for Brier score": lambda r: p_alone(r["brier_p_value"]),
        }
        text = (
            f"Each model less {parts[0].settings.models[0]}, on the same subjects. A higher AUC "
            "and a lower Brier score are better."
        )
        grids = grid("", rows, cells)
        yield Section("Models against each other", [text], [Figure("compare")], grids)
