"""`augment`: the user's rows, with their diagnostics."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal, Unpack

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.columns import ColumnLike
from dfdx.core.counted import Needs
from dfdx.core.flags import DIAGNOSTICS, Cutoffs, Leverage
from dfdx.core.held_out import HeldOutRows, hold_out
from dfdx.core.options import Options
from dfdx.core.request import Request
from dfdx.core.resampling import Folds, Population, require_seed
from dfdx.core.streamed import RowFits
from dfdx.core.table import RowPlan, Shape, prefixed
from dfdx.core.verb import formula_verb
from dfdx.counts.lots import Lot
from dfdx.errors import require_choice
from dfdx.frames.source import Annotator, Batch, Schema, Table
from dfdx.glm.fit import Fit
from dfdx.glm.streamed import stream_of
from dfdx.kernels.arrays import Array
from dfdx.kernels.computing import computing
from dfdx.reading.audit import Audit, merge_audits
from dfdx.reading.reader import Reader
from dfdx.reading.rows import Rows

COLUMNS: Schema = {
    "pattern": "int?",
    **{name: "bool?" if type_ == "bool" else type_ for name, type_ in DIAGNOSTICS.items()},
}


@formula_verb(Shape({**COLUMNS, "held_out": "float"}))
def augment(
    request: Request,
    *,
    unit: Literal["pattern", "row"] = "pattern",
    prefix: str = "dx_",
    folds: int | ColumnLike = None,
    seed: int = 0,
    leverage: Leverage = "pattern",
    cutoffs: Mapping[str, float] | None = None,
    level: float = 0.95,
    **_: Unpack[Options],
) -> RowPlan:
    """Add the diagnostics to the frame, to go from a flagged pattern back to its rows.

    Args:
        unit: "pattern" gives each row its pattern's values. "row" treats each row as a pattern
            of its own, as SAS does.
        prefix: Put before the name of each new column.
        folds: As in `validate`. Adds `held_out`, the prediction from the fit without the row's
            fold. A row of several subjects gets the mean of theirs.
        seed: For random folds.
        leverage: As in `patterns`.
        cutoffs: As in `patterns`.
        level: As in `patterns`.

    Returns:
        Every row and column of the frame, in order, and with the prefix `pattern` and the
            columns of `patterns` from `fitted` on. Rows left out of the fit have nulls. A Dask
            or Spark frame stays distributed.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> rows = df.logdx.augment("y ~ age + smoker + diabetes")
        >>> rows.nlargest(2, "dx_delta_beta")[["stay_id", "age", "smoker", "y", "dx_pattern"]]
             stay_id  age smoker  y  dx_pattern
        155      156   68    yes  0         156
        238      239   68    yes  0         156
    """
    require_choice("unit", unit, ["pattern", "row"])
    rules, split, seed = (
        Cutoffs(leverage, cutoffs, level),
        Folds.of(request, folds),
        require_seed(seed),
    )
    columns: Schema = {**COLUMNS, "held_out": "float"} if split.is_given else COLUMNS

    def prepare(assessment: Assessment) -> Annotator:
        reader, held_out = assessment.counted.reader, None
        if split.is_given:
            population = Population(assessment, request, split)
            found = list(hold_out(assessment, population, split, seed))
            reader = population.reader
            held_out = HeldOutRows(population, found, not request.columns.source.distributed)
        return _RowDiagnostics(assessment, reader, rules, unit, prefix, held_out)

    needs = split.needs(request) if split.is_given else Needs(patterns=True, streams=unit == "row")
    return RowPlan(prefixed(request.columns.source, columns, prefix), prepare, needs)


class _RowDiagnostics(Annotator):
    """It may go to workers, so it holds the patterns and no frame."""

    def __init__(
        self,
        assessment: Assessment,
        reader: Reader,
        rules: Cutoffs,
        unit: str,
        prefix: str,
        held_out: HeldOutRows | None,
    ) -> None:
        counted = assessment.counted
        self.is_clustered = bool(counted.request.cluster)
        self.find = (
            _of_stream(assessment, rules)
            if assessment.is_streamed
            else _of_patterns(assessment, rules, unit)
        )
        self.roles = reader.roles  # as the fit's reading has left them
        self.rules, self.unit, self.prefix, self.held_out = rules, unit, prefix, held_out
        if counted.source.distributed:  # its batches never meet again, to be added up
            reader.read_again()
        is_settled = counted.source.stable or counted.source.distributed
        self.fitted_to, self.seen = None if is_settled else reader.audit, Audit()

    @computing()
    def columns(self, batch: Batch) -> Table:
        rows, audit = self.roles.decode(batch, whole=self.fitted_to is None)
        if self.fitted_to:
            self.seen = merge_audits([self.seen, audit])
        found = self.find(rows)
        unfitted = np.isnan(found["eta" if self.unit == "row" else "pattern"])
        if self.unit == "row":
            copies = 1.0 if rows.copies is None else rows.copies
            n = np.ones(len(rows)) if rows.size is None else rows.size / copies
            events, weight = rows.events / copies, None
            if rows.weight is not None:
                weight = rows.weight / found["mean_weight"]
                n, events = n * weight, events * weight
            alpha = np.where(n > 1, np.nan, found["alpha"]) if self.is_clustered else found["alpha"]
            cutoffs = found["cutoff"], alpha
            found |= self.rules.measure(n, events, found["eta"], found["h"], cutoffs, weight)
        table: Table = {}
        names = list(COLUMNS)
        if self.held_out is not None:
            found["held_out"], names = self.held_out(rows), [*names, "held_out"]
        for name in names:
            values = np.where(unfitted, np.nan, found[name]) if unfitted.any() else found[name]
            if rows.kept is not None:
                values, known = np.full(batch.height, np.nan), values
                values[rows.kept] = known
            table[f"{self.prefix}{name}"] = values
        return table

    def finish(self) -> None:
        if self.fitted_to:
            self.seen.require_same_rows(self.fitted_to)


def _of_patterns(assessment: Assessment, rules: Cutoffs, unit: str) -> Callable[[Rows], Table]:
    fits, sums, tally = assessment.fits, assessment.grouped.sums, assessment.counted.tally
    values: Table = {"pattern": fits.groups.places()}
    if unit == "pattern":
        values |= rules.apply(assessment)
    else:
        units = sums.get("rows", sums["n"])
        cutoff = rules.of_leverage(fits, units)
        values["alpha"] = rules.of_p_value(assessment, units)
        values |= {"eta": fits.eta, "h": fits.subject_leverage, "cutoff": cutoff}
        if "w1" in sums:
            values["mean_weight"] = fits.groups.repeat(assessment.grouped.mean_weight)
    placed = {name: assessment.grouped.on_tally(array) for name, array in values.items()}

    def find(rows: Rows) -> Table:
        at = tally.locate(rows)
        return {name: each[at] for name, each in placed.items()}

    return find


def _of_stream(assessment: Assessment, rules: Cutoffs) -> Callable[[Rows], Table]:
    """The patterns were never numbered."""
    fits, by_subject, weight = assessment.fits, rules.by_subject, assessment.grouped.mean_weight

    def units(fit: Fit, lot: Lot) -> list[float]:
        rows = lot.sums.get("rows", lot.sums["n"])
        return [rows.sum(), (fit.counts.n if by_subject else rows)[fit.active].sum()]

    def count(group: int) -> list[float]:
        stream = stream_of(fit := fits.alone(group))
        if fit.is_separated:
            return stream.map(units)
        totals = stream.lots.groups.sums
        rows = totals.get("rows", totals["n"])[stream.lots.group]
        return [rows, stream.subjects if by_subject else rows]

    every, active = np.array(assessment.each(count, range(len(fits.groups)))).T
    own = np.array(
        [rules.alpha_among(assessment, every), rules.leverage_among(fits, active), weight]
    )
    names, row_fits = ["eta", "h", "alpha", "cutoff", "mean_weight"], RowFits.of(fits)

    def measures(fit: Fit, group: int) -> list[Array]:
        return [fit.eta, fit.on_all_patterns(fit.subject_leverage), *own[:, group]]

    def find(rows: Rows) -> Table:
        found = dict(zip(names, row_fits.values(rows, len(names), measures), strict=True))
        return {"pattern": np.full(len(rows), np.nan), **found}  # type: ignore[dict-item]

    return find
