"""The report as one HTML page, with inline SVG and no script, or as Markdown."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import vl_convert
from markupsafe import Markup

from dfdx.charts import draw
from dfdx.frames.tidy import Tidy
from dfdx.kernels.arrays import in_threads
from dfdx.reporting.findings import Listed
from dfdx.reporting.layout import Figure, Section

_POINTS = 1_000
_MOST_FINDING_CHARTS = 12
_MARKDOWN = re.compile(
    r"[\\`*\[\]|&$#]|<(?![ \d])|^>|(?<! )~|~(?! )|(?<![^\W_])_|_(?![^\W_])|^[-+=]"
    r"|(?<=^\d)[.)](?= )|(?<=\w):(?=//)|(?<=www)\."
)


def _template(name: str, **options: Any) -> jinja2.Template:
    loader = jinja2.PackageLoader("dfdx.reporting", ".")
    return jinja2.Environment(loader=loader, trim_blocks=True, **options).get_template(name)


def as_markdown(**values: Any) -> str:
    """Without the charts. Users' text is escaped, so that it stays text."""

    def escaped(value: object) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", " ".join(str(value).split()))

    return _template("page.md.jinja", finalize=escaped, keep_trailing_newline=True).render(**values)


def as_html(
    tables: Mapping[str, Tidy], listed: Sequence[Listed], sections: Sequence[Section], **values: Any
) -> str:
    beside: dict[tuple[int, int], Figure] = {}
    for i, (_, findings, part) in enumerate(listed):
        for j, finding in enumerate(findings):
            kind = "delta_chisq" if finding.chart == "patterns" else None
            kind = "calibration" if finding.kind == "leak" else kind
            figure = Figure(str(finding.chart), kind, part)
            is_repeat = any(
                other.table == figure.table and other.part is part for other in beside.values()
            )
            if finding.chart in tables and not is_repeat and len(beside) < _MOST_FINDING_CHARTS:
                beside[i, j] = figure
    places: dict[Any, Figure] = {("finding", *place): figure for place, figure in beside.items()}
    for i, section in enumerate(sections):
        places |= {("section", i, j): f for j, f in enumerate(section.figures) if f.table in tables}
    # On threads, so that one chart is built while another is rendered.
    drawn = in_threads(lambda item: _svg(tables, *item), list(enumerate(places.values())))
    charts = dict(zip(places, drawn, strict=True))
    page = _template("page.html", autoescape=True)
    # Those findings count against the recalibrated model, while their charts show it as it is.
    raw = {
        place
        for place in beside
        if listed[place[0]].findings[place[1]].kind == "misfit"
        if any(finding.kind in ("shift", "slope") for finding in listed[place[0]].findings)
    }
    return page.render(raw=raw, listed=listed, sections=sections, charts=charts, **values)


def _svg(tables: Mapping[str, Tidy], number: int, figure: Figure) -> Markup:
    """Vega escapes the text in it. Its ids must differ from those of the page's other charts."""
    table = tables[figure.table]
    table = table if figure.part is None else table.only(figure.part.rows[figure.table])
    if not len(table):
        return Markup()
    spec = draw(table, figure.kind, points=_POINTS).to_dict(validate=False)
    svg = vl_convert.vegalite_to_svg(spec, config={"aria": False}, allowed_base_urls=[])
    return Markup(re.sub(r'(<[^<>]*? (?:id="|[\w-]+="url\(#))', rf"\1chart{number}-", svg))
