"""The sections that only a formula has."""

from collections.abc import Iterator

import numpy as np

from dfdx.charts.term_names import readings
from dfdx.core.verb import SHAPES
from dfdx.kernels.arrays import Array
from dfdx.reporting import terms
from dfdx.reporting.evidence import Evidence, Row
from dfdx.reporting.layout import Cells, Figure, Parts, Section, grid, rows_of
from dfdx.reporting.soundness import pattern_counts
from dfdx.reporting.wording import (
    amount,
    figures,
    fixed,
    interval,
    joined,
    p_alone,
    ratio,
    sentences,
    shown,
)

_TOP_ROWS, _MOST_COVARIATES = 8, 6
_FLAGS = {
    "outlier": "being an outlier",
    "poor_fit": "poor fit",
    "influential": "influence",
    "high_leverage": "leverage",
}


def effects(parts: Parts) -> Iterator[Section]:
    settings = parts[0].settings
    if rows := rows_of(parts, "effects"):

        def is_reference(row: Row) -> bool:
            return bool(row["reference"])

        cells: Cells = {
            "Variable ": lambda r: r["column"],
            "Value ": lambda r: shown(r["value"] if r["level"] is None else r["level"]),
            "When ": lambda r: r["when"] or "",
            parts[0].settings.unit: lambda r: "" if r["n"] is None else amount(r["n"]),
            "Events": lambda r: "" if r["observed"] is None else amount(r["observed"]),
            "Crude odds ratio": lambda r: (
                "reference" if is_reference(r) else ratio(r["crude_odds_ratio"])
            ),
            f"Adjusted odds ratio ({settings.ci.strip()})": lambda r: (
                "reference" if is_reference(r) else interval(r, "odds_ratio", ratio)
            ),
            "p": lambda r: "" if is_reference(r) else p_alone(r["p_value"]),
        }
        text = sentences(
            "How the odds differ with each variable, with the others held fixed. A number is shown "
            "at its quartiles, against the lowest.",
            "An odds ratio of 0 or ∞, or none at all, comes from separation."
            if any(part.count("patterns", "separated") for part in parts)
            else "",
        )
        # A variable is named on its first row only, as in a paper.
        names = [(caption, row["column"]) for caption, row in rows]
        for (_, row), name, before in zip(rows, names, [None, *names], strict=False):
            row["column"] = "" if name == before else row["column"]
        yield Section("Effects", [text], [Figure("effects")], grid("", rows, cells))
    if settings.formula and (rows := rows_of(parts, "anova")):
        words = terms.brief(settings.formula)
        cells = {
            "Term ": lambda r: words[r["term"]],
            "df": lambda r: amount(r["df"]),
            "χ²": lambda r: fixed(r["statistic"], 1),
            "p": lambda r: p_alone(r["p_value"]),
            "p against a straight line": lambda r: p_alone(r["nonlinear_p_value"]),
        }
        text = (
            "Each term is tested with all the others in the model, but for the interactions that "
            "contain it."
        )
        yield Section("Tests of terms", [text], grids=grid("", rows, cells))


def coefficients(parts: Parts) -> Iterator[Section]:
    if not (rows := rows_of(parts, "coefficients")):
        return
    words = readings([row["term"] for _, row in rows])
    cells: Cells = {
        "Term ": lambda r: words[r["term"]][0],
        "Coefficient": lambda r: figures(r["estimate"], 4),
        "Standard error": lambda r: figures(r["se"]),
        "Note ": lambda r: "" if r["status"] == "ok" else r["status"],
    }
    text = ["The model itself, on the scale of the log-odds. The effects are easier to read."]
    text += [
        f"The knots of {term} are at {joined(list(map(shown, knots)), 20)}."
        for term, knots in parts[0].settings.knots.items()
    ]
    yield Section("Coefficients", [" ".join(text)], grids=grid("", rows, cells))


def influence(parts: Parts) -> Iterator[Section]:
    def chosen(part: Evidence) -> Array:
        flagged = np.flatnonzero(
            part.numbers("patterns", "flagged") + part.numbers("patterns", "outlier")
        )
        pull = np.nan_to_num(part.numbers("patterns", "delta_beta")[flagged]).round(12)
        order = np.lexsort([-pull, -part.numbers("patterns", "outlier")[flagged]])
        return flagged[order[: max(_TOP_ROWS // len(parts), 2)]]

    if table := parts[0].tables.get("patterns"):
        own = {*(table.keys or []), *SHAPES["patterns"].columns, "n_drawn"}
        covariates = [name for name in table.names if name not in own]
        more = [f"{len(rest)} more"] if (rest := covariates[_MOST_COVARIATES:]) else []
        covariates = covariates[:_MOST_COVARIATES]
        cells: Cells = {
            "Pattern": lambda r: r["pattern"],
            "Covariates ": lambda r: ", ".join([f"{n}: {shown(r[n])}" for n in covariates] + more),
            parts[0].settings.unit: lambda r: amount(r["n"]),
            "Events": lambda r: amount(r["observed"]),
            "Expected": lambda r: figures(r["expected"], 2) if r["expected"] > 0.001 else "<0.001",
            "Change in coefficients": lambda r: fixed(r["delta_beta"]),
            "Flagged for ": lambda r: ", ".join(words for n, words in _FLAGS.items() if r[n]),
        }
        text = [pattern_counts(parts[0])] if len(parts) == 1 else []
        if any(part.count("patterns", "flagged") for part in parts):
            text.append("Check the data behind them. A flag alone is no reason to delete a row.")
        grids = grid(
            "Outliers, then the most influential of the flagged patterns.",
            rows_of(parts, "patterns", chosen),
            cells,
        )
        kinds = ["delta_chisq", "delta_beta"]
        yield Section(
            "Influence", [" ".join(text)], [Figure("patterns", kind) for kind in kinds], grids
        )
