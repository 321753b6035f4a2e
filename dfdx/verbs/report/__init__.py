"""`report`: the whole assessment as one page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any, NamedTuple, Unpack

from dfdx import accessor
from dfdx.core.assessment import Assessment, assess
from dfdx.core.columns import ColumnLike, ColumnsLike
from dfdx.core.counted import Counted, Needs
from dfdx.core.flags import Cutoffs, Leverage
from dfdx.core.model import add_method
from dfdx.core.options import Options
from dfdx.core.request import Request, open_request
from dfdx.core.signature import checked, own_options, public
from dfdx.core.table import Plan
from dfdx.frames.computed import Computed
from dfdx.kernels.column import Label
from dfdx.kernels.computing import computing
from dfdx.reading.outcome import event_as_written
from dfdx.reporting.document import Report
from dfdx.reporting.evidence import Lost, Settings, by_column, split
from dfdx.reporting.findings import list_findings
from dfdx.verbs.anova import anova
from dfdx.verbs.binned import binned
from dfdx.verbs.check import check
from dfdx.verbs.coefficients import coefficients
from dfdx.verbs.compare import scores
from dfdx.verbs.effects import effects
from dfdx.verbs.gof import gof
from dfdx.verbs.metrics import metrics
from dfdx.verbs.patterns import patterns
from dfdx.verbs.reliability import reliability
from dfdx.verbs.report.tables import Tables, clustered, validation
from dfdx.verbs.roc import roc
from dfdx.verbs.scan import scan
from dfdx.verbs.scan.writer import quoted
from dfdx.verbs.thresholds import thresholds


@accessor.bind
@public
def report(
    frame: object,
    y: ColumnLike,
    p: ColumnsLike = None,
    *,
    title: str = "Model assessment",
    on: ColumnsLike = None,
    bins: int | None = None,
    columns: ColumnsLike = None,
    exclude: ColumnsLike = None,
    pairs: bool = False,
    in_sample: bool = False,
    leverage: Leverage = "pattern",
    cutoffs: Mapping[str, float] | None = None,
    level: float = 0.95,
    **options: Unpack[Options],
) -> Report:
    """Run every check on one fit, and write up what they show, largest first.

    Unless `cluster=` is given, it looks for a column within which rows are dependent, allows for
    it throughout, and says so; `cluster=[]` turns that off.

    Args:
        title: The page's heading.
        on: Columns that each get a table and a chart, such as grade and month. With scores, one
            of up to 60 dates or periods, or named like one, also gets the table of `drift`.
        bins: As in `binned`, for the bins of predicted risk.
        columns: As in `scan`.
        exclude: As in `scan`.
        pairs: As in `scan`.
        in_sample: As in `gof`.
        leverage: As in `patterns`.
        cutoffs: As in `patterns`.
        level: The confidence level throughout.

    Returns:
        A `Report`, with `save(path)`, `findings`, `text` and `tables`. It shows in a notebook, and
            prints as its findings.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> print(df.logdx.report("y", "p"))
        [problem] The model does not capture the effect of bmi.
        [problem] The model does not capture the effect of site.
        [problem] The model does not capture the effect of treatment.
        [problem] The model underpredicts overall.
        [caution] The predictions are too close to the average, perhaps by chance.
        [note] The AUC is 0.70 (95% CI 0.68 to 0.72).
    """
    job = _Job(title, on, bins, columns, exclude, pairs, in_sample, leverage, cutoffs, level)
    return job.deliver(open_request(frame, y, p, options))


class _Job(NamedTuple):
    title: str
    on: ColumnsLike
    bins: int | None
    columns: ColumnsLike
    exclude: ColumnsLike
    pairs: bool
    in_sample: bool
    leverage: Leverage
    cutoffs: Mapping[str, float] | None
    level: float

    def plans(self, request: Request, on: Sequence[Label]) -> dict[str, Plan]:
        level, plans = self.level, {}
        if request.formulas:
            flags = {"leverage": self.leverage, "cutoffs": self.cutoffs}
            plans = {
                "check": check.plan(request),
                "coefficients": coefficients.plan(request, level=level),
                "patterns": patterns.plan(request, level=level, **flags),  # type: ignore[arg-type]
                "effects": effects.plan(request, level=level),
                "anova": anova.plan(request),
                "validate": validation(request, level),
            }
        elif len(request.models) > 1:
            plans["compare"] = scores.plan(request, level)
        searched = {"columns": self.columns, "exclude": self.exclude, "pairs": self.pairs}
        return plans | {
            "gof": gof.plan(request, in_sample=self.in_sample),
            "metrics": metrics.plan(request, level=level),
            "roc": roc.plan(request),
            "reliability": reliability.plan(request, level=level),
            "smooth": reliability.plan(request, smooth=True, level=level),
            "thresholds": thresholds.plan(request, level=level),
            "binned": binned.plan(request, bins=self.bins, level=level),
            "scan": scan.plan(request, level=level, **searched),  # type: ignore[arg-type]
            **{by_column(name): binned.plan(request, on=name, level=level) for name in on},
        }

    def deliver(self, request: Request, known: Sequence[Assessment] | None = None) -> Report:
        on = request.columns.several(self.on, "on=")
        excluded = request.columns.several(self.exclude, "exclude=")
        rules, plans = Cutoffs(self.leverage, self.cutoffs, self.level), self.plans(request, on)
        names = list(plans["scan"].needs.columns)
        needs = Needs(bool(request.formulas), dict.fromkeys([*names, *on]))
        with computing():
            tables = Tables(request, known or assess(Counted(request, needs)))
            tables.add("scan", plans["scan"])
            if cluster := tables.cluster(names):
                request = clustered(request, cluster)
                quiet = needs._replace(quiet=True)  # the first reading has given its warnings
                plans = self.plans(request, on)
                tables = Tables(request, assess(Counted(request, quiet)))
            for name, plan in plans.items():
                tables.add(name, plan)
            tables.add_stability(on)
            settings = self.settings(tables, rules, bool(cluster), on, excluded)
            parts = split(tables.tidy, settings)
            listed = list_findings(parts, settings)
            tables.add_charted(listed, names, self.level)
            parts = split(tables.tidy, settings)
            listed = list_findings(parts, settings)
            return Report(tables.frames, tables.findings(listed), parts, listed, self.title)

    def settings(
        self,
        tables: Tables,
        rules: Cutoffs,
        found_cluster: bool,
        on: Sequence[Label],
        excluded: Sequence[Label],
    ) -> Settings:
        request, audit = tables.request, tables.assessments[0].counted.reader.audit
        assert audit is not None
        roles, missing = request.roles, {str(name): n for name, n in audit.missing.items() if n}
        named = roles.outcome, *request.models
        counting = {"trials": roles.trials, "freq": roles.freq, "sampling_weights": roles.weights}
        return Settings(
            outcome=str(roles.outcome),
            event=event_as_written(roles.event, audit.outcomes) if roles.trials is None else None,
            formula=request.formulas[0] if request.formulas else None,
            models=list(map(str, request.models)),
            spelt={str(name): quoted(name) for name in named if not isinstance(name, Computed)},
            counting=[
                f"{option}={str(name)!r}" for option, name in counting.items() if name is not None
            ],
            offset=None if request.offset is None else str(request.offset),
            level=self.level,
            cutoffs=rules.values,
            by_subject=rules.by_subject,
            firth=request.method == "firth",
            weights=None if roles.weights is None else str(roles.weights),
            cluster=list(map(str, request.cluster)),
            found_cluster=found_cluster,
            pairs=self.pairs,
            in_sample=self.in_sample,
            on=list(map(str, on)),
            excluded=list(map(str, excluded)),
            lost=Lost(
                audit.totals["incomplete"],
                audit.totals["rows"],
                missing,
                audit.totals["weightless"],
            ),
            unassessed=tables.unassessed(),
            knots=tables.knots(),
            unavailable=tables.unavailable,
        )


def _as_method() -> None:
    """`Model.report` takes the same options, less those that `fit` settled."""
    own = [each for each in own_options(report) if each.name in _Job._fields]

    def planner(_: Request, **options: Any) -> _Job:
        return _Job(**{each.name: each.default for each in own} | options)

    add_method(
        checked(planner, report, [Parameter("request", Parameter.POSITIONAL_ONLY), *own]), True
    )


_as_method()
