"""The body of the report."""

from collections.abc import Callable, Iterator

from dfdx.errors import counted
from dfdx.reporting import stability
from dfdx.reporting.columns import subject_of
from dfdx.reporting.decisions import decisions
from dfdx.reporting.evidence import Row, binned_on, by_column, has_ranges, over_column
from dfdx.reporting.layout import Cells, Figure, Parts, Section, grid, rows_of
from dfdx.reporting.of_formula import coefficients, effects, influence
from dfdx.reporting.paper import event_words, sample
from dfdx.reporting.performance import calibration, models, performance
from dfdx.reporting.soundness import lost_rows
from dfdx.reporting.untested import untested
from dfdx.reporting.wording import (
    amount,
    p_alone,
    percent,
    sentences,
    shown,
)


def sections(parts: Parts) -> list[Section]:
    # A fit that separates the outcomes completely is perfect on every measure, and says nothing.
    judged = [part for part in parts if not part.is_fully_separated]
    makers = [(_data, parts), *((make, judged) for make in (performance, calibration, decisions))]
    makers += [(effects, parts), (models, parts), (_on, parts), (_scan, parts), (influence, judged)]
    found = [section for make, own in makers if own for section in make(own)]
    return [*found, *coefficients(parts), Section("Assumed or not tested", untested(parts))]


def _data(parts: Parts) -> Iterator[Section]:
    settings = parts[0].settings
    text = [event_words(settings), sample(parts[0]) if len(parts) == 1 else ""]
    text.append(
        f"We left out {lost_rows(settings)}." if settings.lost.rows else "No row was incomplete."
    )
    if settings.lost.weightless:
        text.append(f"A weight of zero left out {counted(settings.lost.weightless, 'row')}.")
    if settings.weights:
        text.append("The counts of subjects and events in this report are weighted.")
    cells: Cells = {
        "Subjects drawn": lambda r: amount(r.get("n_drawn")),
        "Total weight" if settings.weights else settings.unit: lambda r: amount(r["n"]),
        "Clusters": lambda r: amount(r.get("n_clusters")),
        "Events": lambda r: amount(r["observed"]),
        "Event rate": lambda r: percent(r["observed"] / r["n"]),
    }
    grids = grid("", rows_of(parts, "metrics"), cells) if len(parts) > 1 else []
    yield Section("Data", [" ".join(filter(None, text))], grids=grids)


def _on(parts: Parts) -> Iterator[Section]:
    for name in parts[0].settings.on:
        table = parts[0].tables[by_column(name)]
        own = binned_on(table)
        cells: Cells = {
            f"{name} ": lambda r, own=own: shown(r[own]),  # type: ignore[misc]
            parts[0].settings.unit: lambda r: amount(r["n"]),
            "Events": lambda r: amount(r["observed"]),
            "Expected": lambda r: amount(r["expected"]),
            "Observed rate": lambda r: percent(r["observed_rate"], 3),
            "Predicted rate": lambda r: percent(r["expected_rate"], 3),
            "p": lambda r: p_alone(r["p_value"]),
            "Outside the band ": lambda r: (
                "" if not r["outside"] else "more events" if r["residual"] > 0 else "fewer events"
            ),
        }
        text = sentences(
            "A range of numbers is shown at its mean, and one of dates at its start."
            if has_ranges(table)
            else "",
            "The p-values are not adjusted for the number of rows in the table.",
        )
        grids = grid("", rows_of(parts, by_column(name)), cells)
        yield Section(f"By {name}", [text], [Figure(by_column(name), "calibration")], grids)
        if over_column(name) in parts[0].tables:
            yield stability.section(parts, name)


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
