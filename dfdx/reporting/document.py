"""The object that `report` returns."""

import datetime as dt
import html
import os
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from dfdx.errors import DfdxError
from dfdx.kernels.memo import memo
from dfdx.reporting import paper
from dfdx.reporting.evidence import Evidence
from dfdx.reporting.findings import Listed, verdict
from dfdx.reporting.sections import sections
from dfdx.reporting.wording import joined


class Report:
    """A model assessment, written out.

    Attributes:
        findings: A frame with a row for each finding, largest first: the `by` columns and `model`
            if any, `severity` ("problem", "caution" or "note"), `kind`, `column`, `headline` and
            `detail`.
        tables: The result of each verb, by its name.
        text: Methods and Results paragraphs for a paper.
    """

    def __init__(
        self,
        tables: Mapping[str, Any],
        findings: Any,
        parts: Sequence[Evidence],
        listed: Sequence[Listed],
        title: str,
    ) -> None:
        self.tables, self.findings, self._parts = dict(tables), findings, parts
        settings, release = parts[0].settings, version("dfdx")
        methods, results = paper.methods(parts, release), [paper.results(part) for part in parts]
        self.text = "\n\n".join(["Methods", methods, "Results", *results])
        scored = f"{settings.outcome} against {joined(settings.models)}"
        self._values: dict[str, Any] = {
            "title": title,
            "subject": settings.formula.text if settings.formula else scored,
            "verdict": verdict(listed),
            "listed": listed,
            "methods": methods,
            "results": results,
            "date": dt.date.today().isoformat(),
            "version": release,
        }

    @memo
    @np.errstate(all="ignore")
    def html(self) -> str:
        """The whole page."""
        from dfdx.reporting.page import as_html

        return as_html(self._parts[0].tables, sections=sections(self._parts), **self._values)

    @memo
    @np.errstate(all="ignore")
    def markdown(self) -> str:
        """The same, without the charts."""
        from dfdx.reporting.page import as_markdown

        return as_markdown(sections=sections(self._parts), **self._values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a page that opens offline (`.html`), or Markdown (`.md`), by the suffix."""
        suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else None
        if suffix not in (".html", ".htm", ".md"):
            raise DfdxError(
                f"A report is saved as .html or .md, and {str(path)!r} is neither. For a PDF, "
                "print the .html from a browser."
            )
        Path(path).write_text(self.markdown if suffix == ".md" else self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles apart from the notebook's. Links must stay inside it.
        style, page = (
            "width: 100%; height: 720px; border: 0",
            self.html.replace('<a href="#', '<a href="about:srcdoc#'),
        )
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'

    def __repr__(self) -> str:
        lines = []
        for caption, found, _ in self._values["listed"]:
            lines += [caption] if caption else []
            lines += [f"[{finding.severity.name.lower()}] {finding.headline}" for finding in found]
        return "\n".join(lines)
