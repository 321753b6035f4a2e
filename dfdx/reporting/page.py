"""The report as one HTML page. Charts are inline SVG, so it runs no script and loads nothing."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np
import vl_convert
from markupsafe import Markup

from dfdx.charts import draw
from dfdx.charts.influence import PANELS
from dfdx.core.verb import SHAPES
from dfdx.frames.tidy import Tidy
from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.column import Label

_CHARTS = [
    *((name, None) for name in ("coefficients", "roc", "reliability", "binned", "scan")),
    *(("patterns", kind) for kind in PANELS),
]
_POINTS = 1_200
_MOST_ROWS = 60
_TOP_ROWS = 12


class Grid(NamedTuple):
    caption: str
    head: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]


class Section(NamedTuple):
    title: str
    lead: str
    charts: Sequence[Markup] = ()
    grids: Sequence[Grid] = ()


def render(tables: Mapping[str, Tidy], **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dfdx.reporting", "."), autoescape=True, trim_blocks=True
    )
    return environment.get_template("page.html").render(sections=_sections(tables), **values)


def _sections(tables: Mapping[str, Tidy]) -> list[Section]:
    def grid(name: str, columns: str, rows: Array | None = None, caption: str = "") -> list[Grid]:
        table = tables[name]
        shown = [
            *(table.keys or []),
            *(c for c in columns.split() if c in table.names),
        ]
        return _grid(table, shown, np.arange(len(table)) if rows is None else rows, caption)

    # On threads, so that one chart is built while another is rendered.
    wanted = [(name, kind) for name, kind in _CHARTS if name in tables]
    drawn = in_threads(lambda which: _svg(tables[which[0]], *which), wanted)

    def charts(name: str) -> list[Markup]:
        return [svg for (table, _), svg in zip(wanted, drawn, strict=True) if table == name]

    sections = []
    if "check" in tables:
        lead = "Separation, empty cells, aliasing and collinearity make estimates mislead."
        lead += " None was found." * (not len(tables["check"]))
        problems = grid("check", "problem term detail")
        columns = "term estimate se p_value odds_ratio odds_ratio_low odds_ratio_high status"
        sections += [
            Section("Numerical problems", lead, (), problems),
            Section("Coefficients", "", charts("coefficients"), grid("coefficients", columns)),
        ]
    calibration = "observed expected oe_ratio brier miscalibration ece log_loss "
    calibration += "calibration_intercept calibration_slope"
    outside = np.flatnonzero(tables["binned"].flags("outside"))
    sections += [
        Section(
            "Fit tests",
            "A small p-value is evidence of misfit. A large one is not evidence of a good fit.",
            grids=grid("gof", "test statistic df p_value note"),
        ),
        Section(
            "Discrimination",
            "How well the model ranks events above non-events.",
            charts("roc"),
            grid(
                "metrics",
                "n n_drawn n_clusters auc auc_low auc_high ks tjur mcfadden nagelkerke aic",
            ),
        ),
        Section(
            "Calibration",
            "Whether events happen as often as predicted.",
            charts("reliability"),
            grid("metrics", calibration),
        ),
        Section(
            "Binned residuals",
            "Look for a broad shape. A few bins fall outside the band by chance.",
            charts("binned"),
            grid(
                "binned",
                "lower upper n observed expected p_value",
                outside,
                "Bins outside the band",
            ),
        ),
    ]
    if "patterns" in tables:
        lead = "Check the data behind a flagged pattern. A flag alone is no reason to delete it."
        sections.append(
            Section("Influence", lead, charts("patterns"), _flagged_patterns(tables["patterns"]))
        )
    columns = "column other p_adjusted flagged segment observed expected suggestion"
    lead = "Whether the residuals depend on each column, and what to try if they do."
    scan = tables["scan"]
    untested = np.isnan(scan.numbers("p_value"))
    notable = np.flatnonzero((scan.numbers("p_value") < 0.05) | scan.flags("flagged"))
    grids = grid("scan", columns, notable, "Those with p < 0.05 before adjustment")
    grids += grid("scan", "column other segment", np.flatnonzero(untested), "Not tested")
    return [*sections, Section("Scan", lead, charts("scan"), grids)]


def _flagged_patterns(table: Tidy) -> list[Grid]:
    flagged = np.flatnonzero(table.flags("flagged"))
    order = np.argsort(
        -np.nan_to_num(table.numbers("delta_beta")[flagged]).round(12), kind="stable"
    )
    keys = table.keys or []
    covariates = [n for n in table.names if n not in {*keys, *SHAPES["patterns"].columns}]
    columns = [*keys, "pattern", *covariates[:6], "n", "observed", "expected", *PANELS]
    return _grid(
        table, columns, flagged[order], "Flagged patterns, most influential first", _TOP_ROWS
    )


def _grid(
    table: Tidy, names: Sequence[Label], rows: Array, caption: str, most: int = _MOST_ROWS
) -> list[Grid]:
    if len(rows) > most:
        caption = f"{caption or 'Rows'}: the first {most} of {len(rows):,}"
    columns = {name: table.labels(name, rows[:most]) for name in names}
    columns = {name: c for name, c in columns.items() if any(value is not None for value in c)}
    cells = list(zip(*([_cell(value) for value in c] for c in columns.values()), strict=True))
    numeric = [table.kind(name) == "number" for name in columns]
    return [Grid(caption, list(map(str, columns)), numeric, cells)] if cells else []


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return "" if value is None else str(value)


def _svg(table: Tidy, name: str, kind: str | None) -> Markup:
    """Vega escapes the text in it. Its ids must differ from those of the page's other charts."""
    spec = draw(table, kind, points=_POINTS).to_dict(validate=False)
    svg = vl_convert.vegalite_to_svg(spec, config={"aria": False}, allowed_base_urls=[])
    svg = re.sub(r'(<[^<>]*? (?:id="|[\w-]+="url\(#))', rf"\1{name}-{kind}-", svg)
    return Markup(svg)
