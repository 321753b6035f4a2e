"""The object that `report` returns."""

import html
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dfdx.frames.tidy import Tidy
from dfdx.kernels.memo import memo
from dfdx.reporting import paper
from dfdx.reporting.evidence import Settings, split
from dfdx.reporting.findings import Finding, Weight, findings


class Report:
    """A model assessment, written out.

    Attributes:
        tables: The result of each verb, by its name.
        text: Methods and Results paragraphs for a paper.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, tables: Mapping[str, Any], keys: Mapping[str, Any], settings: Settings, title: str
    ) -> None:
        self.tables = dict(tables)
        self._tidy = {name: Tidy(table, keys[name]) for name, table in tables.items()}
        parts = split(self._tidy, settings)
        methods, results = paper.methods(parts), [paper.results(part) for part in parts]
        self.text = "\n\n".join(["Methods", methods, "Results", *results])
        unassessed = [
            (caption, [Finding(Weight.PROBLEM, "This group could not be assessed.", reason)])
            for caption, reason in settings.unassessed.items()
        ]
        self._values: dict[str, Any] = {
            "title": title,
            "subject": settings.formula
            or f"{settings.outcome} against {', '.join(settings.models)}",
            "findings": unassessed + [(part.caption, findings(part)) for part in parts],
            "methods": methods,
            "results": results,
        }

    @memo
    def html(self) -> str:
        """The whole page."""
        from dfdx.reporting.page import render

        return render(self._tidy, **self._values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, which opens offline."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles apart from the notebook's.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        lines = []
        for caption, found in self._values["findings"]:
            lines += [caption] * bool(caption)
            lines += [f"[{finding.weight.name.lower()}] {finding.headline}" for finding in found]
        return "\n".join(lines)
