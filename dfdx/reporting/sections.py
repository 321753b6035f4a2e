"""The body of the report."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dfdx.core.verb import SHAPES
from dfdx.errors import counted
from dfdx.kernels.arrays import Array
from dfdx.reporting.evidence import Evidence, Row, by_column
from dfdx.reporting.layout import Cells, Figure, Parts, Section, grid, rows_of, shown
from dfdx.reporting.misfit import subject_of
from dfdx.reporting.of_formula import effects, influence
from dfdx.reporting.paper import event_words, sample
from dfdx.reporting.soundness import lost_rows
from dfdx.reporting.untested import untested
from dfdx.reporting.wording import (
    TEST_NAMES,
    amount,
    capitalised,
    figures,
    fixed,
    interval,
    p_alone,
    percent,
)


def sections(parts: Parts) -> list[Section]:
    makers = (
        _data,
        _performance,
        _calibration,
        _decisions,
        effects,
        _models,
        _on,
        _scan,
        influence,
        _limits,
    )
    return [section for make in makers for section in make(parts)]


def _data(parts: Parts) -> Iterator[Section]:
    settings = parts[0].settings
    text = [event_words(settings), sample(parts[0]) if len(parts) == 1 else ""]
    text.append(
        f"We left out {lost_rows(settings.lost)}."
        if settings.lost.rows
        else "No row was incomplete."
    )
    if settings.weights:
        text.append("The counts of subjects and events in this report are weighted.")
    cells: Cells = {
        "Subjects drawn": lambda r: amount(r.get("n_drawn")),
        "Total weight" if settings.weights else "Subjects": lambda r: amount(r["n"]),
        "Clusters": lambda r: amount(r.get("n_clusters")),
        "Events": lambda r: amount(r["observed"]),
        "Event rate": lambda r: percent(r["observed"] / r["n"]),
    }
    grids = grid("", rows_of(parts, "metrics"), cells) if len(parts) > 1 else []
    yield Section("Data", [" ".join(filter(None, text))], grids=grids)


def _performance(parts: Parts) -> Iterator[Section]:
    settings, corrected = parts[0].settings, any(part.corrected for part in parts)
    text = (
        "The AUC measures ranking, from 0.5 for chance to 1. The Brier score is the mean squared "
        "error, so lower is better."
    )
    if corrected:
        text += (
            " Apparent figures are on the rows that were fitted. Corrected ones estimate what new "
            "subjects would give."
        )
        names = {
            "auc": "AUC",
            "brier": "Brier score",
            "nagelkerke": "Nagelkerke's R²",
            "calibration_slope": "Calibration slope",
        }
        rows = [
            (part.caption, part.corrected[name])
            for part in parts
            for name in names
            if name in part.corrected
        ]

        def write(row: Row) -> Callable[[Any], str]:
            return figures if row["metric"] == "brier" else fixed

        cells: Cells = {
            "Measure ": lambda r: names[r["metric"]],
            "Apparent": lambda r: write(r)(r["apparent"]),
            f"Corrected ({settings.ci.strip()})": lambda r: interval(r, "corrected", write(r)),
        }
    else:
        text += (
            " These figures are apparent: new data may give less." if settings.is_apparent else ""
        )
        rows, new = rows_of(parts, "metrics"), not settings.is_apparent
        cells = {
            "AUC": lambda r: interval(r, "auc"),
            "Brier score": lambda r: interval(r, "brier", figures),
            "Observed / expected": lambda r: interval(r, "oe_ratio") if new else "",
            "Calibration slope": lambda r: interval(r, "calibration_slope") if new else "",
            "Intercept with that slope": lambda r: fixed(r["joint_intercept"]) if new else "",
        }
    caption = "" if corrected else f"With {settings.ci.replace('CI ', 'confidence intervals.')}"
    yield Section("Performance", [text], [Figure("roc")], grid(caption, rows, cells))


def _calibration(parts: Parts) -> Iterator[Section]:
    text = (
        "Whether events happen as often as predicted. In a test, a small p-value is evidence of "
        "misfit; a large one is not evidence of a good fit."
    )
    if parts[0].settings.is_apparent:
        text += (
            " On the rows that were fitted, the curve is pulled towards the diagonal, so only a "
            "bend in it says anything."
        )
    cells: Cells = {
        "Test ": lambda r: capitalised(TEST_NAMES[r["test"]]),
        "Statistic": lambda r: fixed(r["statistic"], 1 if r["df"] else 2),
        "df": lambda r: amount(r["df"]),
        "p": lambda r: p_alone(r["p_value"]),
    }
    rows = [(part.caption, row) for part in parts for row in part.tests]
    yield Section(
        "Calibration",
        [text],
        [Figure("smooth"), Figure("binned")],
        grid("Tests of fit.", rows, cells),
    )


def _decisions(parts: Parts) -> Iterator[Section]:
    def chosen(part: Evidence) -> Array:
        """A few thresholds, at which ever fewer subjects are alerts."""
        rate = part.numbers("thresholds", "alert_rate")
        shares = [0.75, 0.5, 0.25, 0.1, 0.05] if len(parts) == 1 else [0.5, 0.1]
        return (
            np.unique(np.abs(rate - np.array(shares)[:, None]).argmin(axis=1))
            if len(rate)
            else rate.astype(int)
        )

    if "thresholds" in parts[0].tables:
        text = (
            "Acting on the model is worth while at the thresholds where its net benefit is above "
            "both that of acting on everyone and zero. "
            "A threshold of 20% says that one event caught is worth four false alerts."
        )
        cells: Cells = {
            "Threshold": lambda r: f"{100 * r['threshold']:.4g}%",
            **{
                head: (lambda r, name=name: percent(r[name]))
                for head, name in {
                    "Alerts": "alert_rate",
                    "Sensitivity": "sensitivity",
                    "Specificity": "specificity",
                    "PPV": "ppv",
                }.items()
            },
            "Net benefit": lambda r: figures(r["net_benefit"], 2),
        }
        yield Section(
            "Decisions",
            [text],
            [Figure("thresholds")],
            grid("", rows_of(parts, "thresholds", chosen), cells),
        )


def _models(parts: Parts) -> Iterator[Section]:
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
        yield Section(
            "Models against each other", [text], [Figure("compare")], grid("", rows, cells)
        )


def _on(parts: Parts) -> Iterator[Section]:
    for name in parts[0].settings.on:
        table = parts[0].tables[by_column(name)]
        (own,) = (
            n
            for n in table.names
            if n not in {*(table.keys or []), *SHAPES["binned"].columns, "n_drawn"}
        )
        cells: Cells = {
            f"{name} ": lambda r, own=own: shown(r[own]),  # type: ignore[misc]
            "Subjects": lambda r: amount(r["n"]),
            "Events": lambda r: amount(r["observed"]),
            "Expected": lambda r: amount(r["expected"]),
            "Observed rate": lambda r: percent(r["observed_rate"], 3),
            "Predicted rate": lambda r: percent(r["expected_rate"], 3),
            "p": lambda r: p_alone(r["p_value"]),
            "Outside the band ": lambda r: (
                "" if not r["outside"] else "more events" if r["residual"] > 0 else "fewer events"
            ),
        }
        text = (
            "A bin of numbers is shown at its mean. The p-values are not adjusted for the number "
            "of bins."
        )
        grids = grid("", rows_of(parts, by_column(name)), cells)
        yield Section(f"By {name}", [text], [Figure(by_column(name), "calibration")], grids)


def _scan(parts: Parts) -> Iterator[Section]:
    rows = [(part.caption, row) for part in parts for row in part.scanned if row["flagged"]]
    if tested := {
        row["column"] for part in parts for row in part.scanned if row["p_value"] is not None
    }:
        roles = {
            "misfit": "misfit",
            "leak": "gives the outcome away",
            "cluster": "cluster",
            "drift": "change over time",
        }

        def of_segment(write: Callable[[Row], str]) -> Callable[[Row], str]:
            return lambda row: write(row) if row["role"] in ("misfit", "drift") else ""

        cells: Cells = {
            "Column ": subject_of,
            "Kind ": lambda r: (
                roles[r["role"]] if r["explained_by"] is None else f"follows {r['explained_by']}"
            ),
            "Share of deviance": lambda r: percent(r["gain"]),
            "Clearest where ": of_segment(lambda r: r["segment"]),
            "Events": of_segment(lambda r: amount(r["observed"])),
            "Expected": of_segment(lambda r: amount(r["expected_adjusted"])),
            "Adjusted p": lambda r: p_alone(r["p_adjusted"]),
        }
        text = f"The residuals were tested against {counted(len(tested), 'column')}"
        text += "." if parts[0].settings.formula else ", after recalibrating the model overall."
        text += "" if rows else " None was flagged."
        yield Section(
            "Other columns", [text], [Figure("scan")] if rows else [], grid("", rows, cells)
        )


def _limits(parts: Parts) -> Iterator[Section]:
    yield Section("Assumed or not tested", untested(parts))
