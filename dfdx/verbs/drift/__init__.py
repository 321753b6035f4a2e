"""`drift`: the scores, the inputs and the performance of each period, against a baseline."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar, Unpack

import numpy as np

from dfdx import accessor
from dfdx.charts import periods as charts
from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnLike, ColumnsLike
from dfdx.core.counted import Counted, Needs
from dfdx.core.options import Options
from dfdx.core.request import Request, open_request
from dfdx.core.signature import public
from dfdx.core.table import Plan, Result, Shape, free_names, typed, with_keys
from dfdx.core.verb import SHAPES
from dfdx.errors import DfdxError, warn
from dfdx.frames.source import Like, Table
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.memo import memo
from dfdx.reading.levels import question_numbers_as_text
from dfdx.verbs.drift.performance import MEASURES, performance
from dfdx.verbs.drift.periods import Periods, read_periods
from dfdx.verbs.drift.stability import stability

F = TypeVar("F")
_COLUMNS = typed("text", "measure column") | typed("int", "n")
_COLUMNS |= typed("float", "baseline value change p_value")
SHAPES["drift"] = Shape(_COLUMNS, "measure column", charts.CHART)


@accessor.bind
@public
def drift(
    frame: F,
    y: ColumnLike = None,
    p: ColumnsLike = None,
    *,
    over: ColumnLike = None,
    baseline: Any = None,
    columns: ColumnsLike = None,
    ranks_only: bool = False,
    **options: Unpack[Options],
) -> F:
    """Have the scores, the inputs or the model's performance changed since the baseline?

    The population stability index (PSI) is on the baseline's deciles or levels, with missing as
    one more. By custom, 0.1 is a shift to watch and 0.25 a large one.

    Args:
        y: The outcome column, or None. Rows whose outcome is not known yet count only for PSI.
        over: The column of periods, by default "month". Each distinct value is one.
        baseline: A value of `over`, or a list of them. By default each group's first, which
            for text such as "Jan" or "train" is unclear, and is refused.
        columns: Inputs that also get a PSI.
        ranks_only: Whether p is any number, or an ordered category, that rises with risk.
            `oe_ratio` and `brier` are then left out.

    Returns:
        A row for each period and measure: the `over` column, `measure` ("psi", "auc", "oe_ratio"
            or "brier"), `column`, `n`, `baseline` (the measure there), `value`, `change`, and
            `p_value`, which is null for a period of the baseline.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> table = df.logdx.drift("y", "p", over="site", baseline="North", columns="age")
        >>> table.query("site == 'East'").iloc[:, 1:].round(3)
            measure column    n  baseline  value  change  p_value
        5       psi      p  943     0.000  0.041   0.041    0.014
        6       psi    age  943     0.000  0.012   0.012    0.724
        7       auc      p  943     0.697  0.693  -0.003    0.900
        8  oe_ratio      p  943     1.092  1.539   0.447    0.000
        9     brier      p  943     0.141  0.193   0.052    0.000
    """
    if p is None:
        raise DfdxError(
            "drift takes an outcome or None, the scores, and the periods, as in drift('y', 'p', "
            "over='month'). For a formula, fit it to the baseline and predict the other rows."
        )
    scored = open_request(frame, y, p, options, ranks_only, needs_outcome=False)
    period = scored.columns.one("month" if over is None else over, "over=")
    inputs = [n for n in scored.columns.several(columns, "columns=") if n not in scored.models]
    if period in scored.by:
        raise DfdxError(f"{period!r} gives the periods, so leave it out of by=.")
    request, plan = drift_plan(scored, period, inputs, baseline)
    return plan.deliver(request)


def drift_plan(
    scored: Request, period: Label, inputs: list[Label], baseline: Any
) -> tuple[Request, Plan]:
    """The plan, and the request that it reads."""
    free = free_names([*scored.by, period], with_keys(replace(scored, by=()), _COLUMNS))[period]
    current: list[_Drift] = []

    def compute(assessment: Assessment) -> Result:
        # All the models share one reading, and a lazy frame gets a new one at each collect.
        if not current or current[0].counted is not assessment.counted:
            current[:] = [_Drift(assessment.counted, scored, period, inputs, baseline)]
        return current[0].result(assessment.model, free)

    plan = Plan({free: Like(period), **_COLUMNS}, compute)
    return _without_outcome(scored, period, inputs), plan


def _without_outcome(scored: Request, over: Label, inputs: list[Label]) -> Request:
    """For all the rows that have a period, whether or not they have an outcome or a score."""
    roles = scored.roles
    decoders = {name: roles.required[name] for name in scored.models}
    optional = dict.fromkeys([*inputs, *scored.by, roles.outcome]) | decoders
    optional.pop(None, None)
    required = dict.fromkeys([over, *scored.cluster])
    required |= decoders if scored.missing == "raise" else {}
    roles = replace(roles, outcome=None, required=required, optional=optional)
    return replace(scored, roles=roles)


class _Drift:
    """One reading of the frame."""

    def __init__(
        self, counted: Counted, scored: Request, over: Label, inputs: list[Label], baseline: Any
    ) -> None:
        self.counted, self.scored, self.over, self.inputs = counted, scored, over, inputs
        kind = counted.source.kind
        levelled = [name for name in inputs if kind(name) in ("text", "category")]
        levelled += [m for m in scored.models if scored.ranks_only and kind(m) == "category"]
        self.periods: Periods = read_periods(
            counted, over, scored.roles.outcome, levelled, baseline
        )
        for name in set(inputs) & set(levelled):
            counted.review_levels([column := self.periods.levels[name].columns[name]])
            question_numbers_as_text(column, "to a categorical for levels")
        self.psi = stability(counted, self.periods, [*scored.models, *inputs])

    @memo
    def known(self) -> Counted:
        """The rows that have an outcome and every score, with each period as a group."""
        scored = self.scored
        roles = replace(scored.roles, required={self.over: None, **scored.roles.required})
        request = replace(scored, roles=roles, by=[*scored.by, self.over], missing="drop")
        known = Counted(request, Needs(quiet=True), self.counted.reader.source)
        if known.keys.height and (audit := known.reader.audit):
            for name in scored.models:
                if lacking := audit.missing.get(name):
                    warn(f"{name!r} is missing in {lacking:,} rows, which count only for psi.")
        return known

    def result(self, model: Label, free: Label) -> Result:
        periods, names = self.periods, [model, *self.inputs]
        sizes = {"n": periods.tally.sums["n"], "n_drawn": periods.tally.sums["drawn"]}
        tables: list[Table] = [
            sizes | {"baseline": 0 * value, "value": value, "p_value": p_value}
            for value, p_value in (self.psi[name] for name in names)
        ]
        measures = ["auc"] if self.scored.ranks_only else list(MEASURES)
        if self.scored.roles.outcome is None:
            measures = []
        elif periods.tally.sums["known"].any():
            known = Assessment(self.known, model=model)
            tables += performance(known, periods, measures, self.counted.clustering)
        else:
            nothing = {name: (0 if name in sizes else np.nan) * sizes["n"] for name in tables[0]}
            tables += [nothing] * len(measures)

        def each_period(values: list[str]) -> Array:
            return np.tile(np.array(values, object), len(periods.tally))

        table = {name: np.column_stack([t[name] for t in tables]).ravel() for name in tables[0]}
        period = np.repeat(np.arange(len(periods.tally)), len(tables))
        table["p_value"][periods.is_baseline[period]] = np.nan
        # A baseline of one period is summed twice, in different orders.
        is_same = np.isclose(table["value"], table["baseline"], rtol=1e-12, atol=0)
        table |= {
            free: periods.tally.keys.pick(self.over, period),
            "measure": each_period(["psi"] * len(names) + measures),
            "column": each_period([str(name) for name in names + [model] * len(measures)]),
            "change": np.where(is_same, 0, table["value"] - table["baseline"]),
        }
        return Result(table, Groups(periods.groups.bounds * len(tables)), periods.keys)
