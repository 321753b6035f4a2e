"""The verbs' tables for a report, from one reading of the frame and one fit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfdx import limits
from dfdx.core.assessment import Assessment, assess
from dfdx.core.counted import Counted, Needs, group_labels
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, owned, typed, with_keys
from dfdx.errors import DfdxError
from dfdx.frames.labels import is_in_sequence
from dfdx.frames.source import Table
from dfdx.frames.tidy import Tidy, caption
from dfdx.kernels.column import Label
from dfdx.reporting.evidence import binned_on, by_column, has_ranges, over_column
from dfdx.reporting.findings import Listed
from dfdx.verbs.binned import binned
from dfdx.verbs.drift import drift_plan
from dfdx.verbs.scan.dependence import find_cluster
from dfdx.verbs.scan.segments import is_of_periods
from dfdx.verbs.validate import validate

_FINDINGS = typed("text", "severity kind column headline detail")
_OPTIONAL = {"effects", "anova", "validate", "smooth", "thresholds", "compare"}
_MOST_PERIODS = 60
_MOST_CHARTED, _FEWEST_BINS, _MOST_BINS = 8, 8, 20
# Optimism and its noise both shrink as the data grow, so large fits need fewer resamples.
_REFITTED_CELLS, _FEWEST_RESAMPLES, _MOST_RESAMPLES = 100_000_000, 10, 200


def validation(request: Request, level: float) -> Plan:
    def compute(assessment: Assessment) -> Result:
        fits = assessment.fits
        cells = max(float(fits.groups.sizes @ fits.rank), 1)
        count = int(np.clip(_REFITTED_CELLS // cells, _FEWEST_RESAMPLES, _MOST_RESAMPLES))
        return validate.plan(request, resamples=count, level=level).compute(assessment)

    return replace(validate.plan(request, level=level), compute=compute)


def clustered(request: Request, names: Sequence[Label]) -> Request:
    roles = replace(request.roles, required={**dict.fromkeys(names), **request.roles.required})
    return replace(request, roles=roles, cluster=names, seeks_cluster=False)


class Tables:
    def __init__(self, request: Request, assessments: Sequence[Assessment]) -> None:
        self.request, self.assessments = request, assessments
        self.frames: dict[str, Any] = {}
        self.tidy: dict[str, Tidy] = {}
        self.unavailable: dict[str, str] = {}
        if (groups := assessments[0].counted.keys.height) > limits.FACETS:
            raise DfdxError(
                f"by= makes {groups:,} groups, past the limit of {limits.FACETS}. "
                "Filter the frame, or use metrics and binned, which have no such limit."
            )

    def add(
        self, name: str, plan: Plan, is_optional: bool = False, own: Request | None = None
    ) -> None:
        """If an optional table is refused, the report says why and goes on.

        A table with its `own` request reads the frame anew.
        """
        request = own or self.request
        schema = plan.schema(request)
        assessments = assess(Counted(own, Needs(quiet=True))) if own else self.assessments
        if name in self.frames:
            return
        try:
            table = plan.table(request, assessments)
        except DfdxError as error:
            if not is_optional and name not in _OPTIONAL:
                raise
            self.unavailable[name] = str(error)
            return
        self.frames[name] = request.columns.source.build(schema, owned(table))
        is_by_model = request.lists_models and name != "compare"
        keys = list(schema)[: len(request.by) + is_by_model]
        self.tidy[name] = Tidy(self.frames[name], keys)

    def cluster(self, names: Sequence[Label]) -> list[Label]:
        """The columns to allow for throughout, if `scan` found dependence."""
        found = self.tidy["scan"]
        roles = found.labels("role", np.arange(len(found)))
        if not self.request.seeks_cluster or "cluster" not in roles:
            return []
        each = (find_cluster(a, self.request.columns.source, names) for a in self.assessments)
        return next(filter(None, each), [])

    def add_charted(self, listed: Sequence[Listed], names: Sequence[Label], level: float) -> None:
        """The residuals along the columns of the largest findings."""
        columns = {by_column(name): name for name in names}
        charts = dict.fromkeys(
            f.chart for each in listed for f in each.findings if f.chart in columns
        )
        fewest = min(each.evidence.subjects for each in listed if each.evidence)
        bins = int(np.clip(fewest**0.5 / 2, _FEWEST_BINS, _MOST_BINS))
        for chart in list(map(str, charts))[:_MOST_CHARTED]:
            name = columns[chart]
            is_cut = self.request.columns.source.kind(name) in ("number", "time")
            plan = binned.plan(self.request, on=name, bins=bins if is_cut else None, level=level)
            self.add(chart, plan, True)

    def add_stability(self, names: Sequence[Label]) -> None:
        """The drift of scores over those of these columns that hold a few periods."""
        for name in names if self.request.models else []:
            bins = self.tidy[by_column(name)]
            if has_ranges(bins) or not 1 <= bins.numbers("bin").max() < _MOST_PERIODS:
                continue
            periods = bins.column(binned_on(bins))
            if not is_of_periods(periods):
                continue
            if is_in_sequence(periods):
                own, plan = drift_plan(self.request, name, [], None)
                self.add(over_column(name), plan, True, own)
            else:
                self.unavailable[over_column(name)] = (
                    "Its periods are text that does not sort by time. Make them dates, or an "
                    "ordered category."
                )

    def knots(self) -> dict[str, list[float]]:
        first, found = self.assessments[0], defaultdict(list)
        if first.formula and len(first.grouped.groups) == 1:
            for term, knot in first.fitted.cohorts[0].spec(0).knots():
                found[term].append(knot)
        return found

    def unassessed(self) -> dict[str, str]:
        """The caption of each group that has no result, and the reason."""
        every, _, reasons = self.assessments[0].every_group()
        by, rows = self.request.by, np.array(sorted(reasons), int)
        keys = group_labels(every.keys, by, rows)
        return {caption(by, key): reasons[row] for key, row in zip(keys, rows, strict=True)}

    def findings(self, listed: Sequence[Listed]) -> Any:
        """A finding about the whole frame has no group and no model."""
        request, (every, places, reasons) = self.request, self.assessments[0].every_group()
        lost = dict(zip(self.unassessed(), sorted(reasons), strict=True))
        models, rows = list(map(str, request.models)) or [""], []
        for label, found, part in listed:
            group, model = lost.get(label, -1), None
            if part is not None:
                group, at = divmod(int(part.rows["metrics"][0]), len(models))
                group, model = places[group], models[at]
            rows += [
                (group, model, f.severity.name.lower(), f.kind, f.column, f.headline, f.detail)
                for f in found
            ]
        groups, *texts = zip(*rows, strict=True)
        table: Table = {
            n: np.array(v, object) for n, v in zip(["model", *_FINDINGS], texts, strict=True)
        }
        if not request.lists_models:
            del table["model"]
        schema = with_keys(request, _FINDINGS)
        for free, name in zip(schema, request.by, strict=False):
            table[free] = every.keys.pick(name, np.array(groups))
        return request.columns.source.build(schema, table)
