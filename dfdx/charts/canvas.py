"""From a tidy table to a chart's data: groups become facets, and models become colours.

Only dfdx's own names are used as fields, since Vega reads dots and brackets in a name as a path.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfdx import limits
from dfdx.charts import style
from dfdx.charts.style import alt
from dfdx.errors import DfdxError, listing
from dfdx.frames.tidy import Tidy
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.numbering import members, number_rows

Records = list[dict[str, Any]]
MOST_POINTS = 5_000
_LEAST_PER_SERIES = 250
# Altair's HTML page does not escape "<", so it travels as a private character and Vega restores it.
_LESS_THAN = "\ue03c"


@dataclass
class Canvas:
    table: Tidy
    keys: Sequence[Label]  # the `by` columns, and `model`
    most_points: int
    colours_models: bool
    others: Sequence[Label]  # the rest of the user's columns
    on: Label  # of `binned`, or the periods of `drift`
    x: str  # what to plot patterns against
    prefix: str | None  # of `augment`
    facets: bool = True

    def __post_init__(self) -> None:
        table, keys = self.table, self.keys
        self.has_models = self.colours_models and "model" in keys
        self.by = [name for name in keys if not (self.has_models and name == "model")]
        self.group, examples = number_rows([table.column(name) for name in self.by], len(table))
        if self.facets and len(examples) > limits.FACETS:
            raise DfdxError(
                f"{listing(self.by)} makes {len(examples):,} groups, past the limit of "
                f"{limits.FACETS} panels in a chart. Filter the table first."
            )
        self.groups = len(examples)
        self.series = number_rows(
            [table.column(name) for name in sorted(keys, key=lambda n: n == "model")], len(table)
        ).codes
        self._escaped: set[str] = set()

    def thin(self, rows: Array, *views: tuple[Array, Array], apart: Array | None = None) -> Array:
        """One row for each spot that these (x, y) views would draw, and all their extremes.

        Rows that differ in `apart` never stand in for each other.
        """
        series = self.series[rows].astype(np.int64)
        most = max(self.most_points, _LEAST_PER_SERIES * (series.max(initial=0) + 1))
        if len(rows) <= most:
            return rows
        series = series if apart is None else 2 * series + apart[rows]
        scaled = [[_unit_range(values[rows]) for values in view] for view in views]
        extremes = [
            own[[values[own].argmin(), values[own].argmax()]]
            for own in members(series)
            for view in scaled
            for values in view
            if len(own)
        ]
        candidates = [np.arange(len(rows))] * len(views)
        cells = 300.0
        while True:
            for i, (x, y) in enumerate(scaled):
                at = candidates[i]
                spot = (
                    series[at] * 301**2
                    + (x[at] * cells).astype(int) * 301
                    + (y[at] * cells).astype(int)
                )
                candidates[i] = at[_one_of_each(spot)]
            chosen = np.unique(np.concatenate([*extremes, *candidates]))
            if len(chosen) <= most or cells < 10:
                return rows[chosen]
            cells *= min(0.85, (most / len(chosen)) ** 0.25)

    def data(self, rows: Array, fields: Mapping[str, Any]) -> Records:
        """`fields` are arrays over the whole table, or lists over `rows`."""
        columns = {
            name: _json_numbers(values[rows]) if isinstance(values, np.ndarray) else values
            for name, values in fields.items()
        }
        if self.by:
            columns["group"] = self.table.captions(self.by, rows)
            columns["group_order"] = self.group[rows].tolist()
        if self.has_models:
            columns["model"] = self.words("model", rows)
            columns["model_order"] = rows.tolist()
        for name, values in columns.items():
            if any(isinstance(value, str) and "<" in value for value in values):
                columns[name] = [value and value.replace("<", _LESS_THAN) for value in values]
                self._escaped.add(name)
        records = zip(*columns.values(), strict=True)
        return [dict(zip(columns, record, strict=True)) for record in records]

    def words(self, name: Label, rows: Array) -> list[str]:
        return ["(missing)" if v is None else str(v) for v in self.table.labels(name, rows)]

    def rank(self, name: Label) -> Array:
        """Each row's place among the sorted values of a column."""
        return number_rows([self.table.column(name)], len(self.table)).codes

    def numbers(self, *names: str) -> dict[str, Array]:
        return {name: self.table.numbers(name) for name in names}

    def colour(self) -> Any:
        if not self.has_models:
            return alt.value(style.BLUE)
        scale, sort = alt.Scale(range=style.PALETTE), style.in_order("model")
        return alt.Color("model:N", scale=scale, sort=sort, legend=style.legend())

    def compose(
        self, layers: Sequence[Any], width: int = 460, height: Any = 290, wide: bool = False
    ) -> Any:
        """Facets are small and side by side, unless they must stay `wide`. A square stays one."""
        if self.groups > 1 and width == height:
            width = height = min(width, 220)
        elif self.groups > 1:
            width = width if wide else min(width, 260)
            height = min(height, 190) if isinstance(height, int) else height
        chart: Any = alt.layer(*layers).properties(width=width, height=height)
        if self.by:
            header = alt.Header(labelFontSize=12, labelLimit=width, title=None)
            facet = alt.Facet("group:N", sort=style.in_order("group"), header=header)
            chart = chart.facet(
                facet, data={"values": []}, columns=1 if wide else min(self.groups, 3) or 1
            )
        chart.data = alt.Undefined
        return chart

    def finish(self, chart: Any, data: Records, title: alt.TitleParams) -> Any:
        restored = {
            name: f"datum.{name} && replace(datum.{name}, regexp('{_LESS_THAN}', 'g'), '<')"
            for name in sorted(self._escaped)
        }
        chart = chart.properties(title=title)
        chart = chart.transform_calculate(**restored) if restored else chart
        chart.data = alt.InlineData(values=[])
        chart.data.values = data  # set afterwards, to spare checking every row against the schema
        return chart


def _one_of_each(spot: Array) -> Array:
    if spot.max() > 8 * len(spot):
        return np.unique(spot, return_index=True)[1]
    example = np.full(spot.max() + 1, -1)
    example[spot] = np.arange(len(spot))
    return example[example >= 0]


def _unit_range(values: Array) -> Array:
    values = np.nan_to_num(values, nan=0.0)
    low, high = values.min(), values.max()
    return (values - low) / (high - low) if high > low else np.zeros(len(values))


def _json_numbers(values: Array) -> list[Any]:
    return [value if np.isfinite(value) else None for value in values.tolist()]


def pinned(values: Array) -> Array:
    """Infinite values moved just beyond the finite ones, where they would otherwise vanish."""
    if not np.isinf(values).any():
        return values
    finite = np.abs(values[np.isfinite(values)])
    edge = 1.1 * finite.max() if len(finite) and finite.max() else 1.0
    return np.where(np.isinf(values), np.sign(values) * edge, values)
