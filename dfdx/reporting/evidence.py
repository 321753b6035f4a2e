"""The tables for one group and model, and what a statistician would work out from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dfdx.formula.parse import Formula
from dfdx.frames.tidy import Tidy
from dfdx.kernels.arrays import Array, spread_sample
from dfdx.kernels.column import Label
from dfdx.kernels.logit import logit
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import members, number_rows
from dfdx.reporting.wording import joined, level_words
from dfdx.stats.influence import pattern_residuals

Row: TypeAlias = dict[Any, Any]
_WIDEST = 8.0  # interval of a corrected measure that is still worth telling


class Lost(NamedTuple):
    """The rows of one group that were left out."""

    rows: int
    of: int
    by_column: Mapping[str, int]
    weightless: int  # further rows, whose weight is zero


class Settings(NamedTuple):
    """What the tables do not show of how they were made."""

    outcome: str
    event: str | None  # None if the outcome counts events
    formula: Formula | None
    models: list[str]
    spelt: Mapping[str, str]  # the outcome and models that are columns, as a formula names them
    counting: list[str]  # the options that any other call on these rows needs, as they are typed
    offset: str | None
    level: float
    cutoffs: Mapping[str, float]
    by_subject: bool
    firth: bool
    weights: str | None
    cluster: list[str]
    found_cluster: bool  # whether dfdx chose it
    pairs: bool
    in_sample: bool
    on: list[str]
    excluded: list[str]
    lost: Lost
    unassessed: Mapping[str, str]  # the caption of each group that has no result, and the reason
    knots: Mapping[str, list[float]]  # of each spline, if there is one group
    unavailable: Mapping[str, str]  # each table that could not be made, and the reason

    @property
    def is_apparent(self) -> bool:
        """Whether the probabilities were fitted to these very rows."""
        return self.formula is not None or self.in_sample

    @property
    def unit(self) -> str:
        """What a count is of, as a table's header."""
        return "Observations" if self.cluster else "Subjects"

    @property
    def ci(self) -> str:
        return f"{level_words(self.level)} CI "


def by_column(name: object) -> str:
    """The name of the table of `binned` on a column."""
    return f"binned on {name}"


def binned_on(table: Tidy) -> Label:
    """The name of the user's column, which follows `bin` in a table of `binned`."""
    return table.names[list(table.names).index("bin") + 1]


def has_ranges(table: Tidy) -> bool:
    """Whether a bin of that column holds several values."""
    upper = table.numbers("upper")
    if np.isnan(upper).all():
        return False
    values = table.numbers(binned_on(table))
    return bool((upper - values > 1e-9 * (np.nanmax(upper) - np.nanmin(values))).any())


def over_column(name: object) -> str:
    """The name of the table of `drift` over a column."""
    return f"drift over {name}"


@dataclass
class Evidence:
    caption: str
    tables: Mapping[str, Tidy]
    rows: Mapping[str, Array]
    settings: Settings
    peers: int  # the groups and models of the report, among which false alarms are shared out

    def numbers(self, table: str, name: str) -> Array:
        return self.tables[table].numbers(name)[self.rows[table]]

    def count(self, table: str, flag: str) -> int:
        return int((self.numbers(table, flag) == 1).sum())

    def records(self, table: str, chosen: Array | slice = slice(None)) -> list[Row]:
        if table not in self.rows:
            return []
        tidy = self.tables[table]
        columns = [tidy.labels(name, self.rows[table][chosen]) for name in tidy.names]
        return [dict(zip(tidy.names, row, strict=True)) for row in zip(*columns, strict=True)]

    @memo
    def metrics(self) -> Row:
        return self.records("metrics")[0]

    @memo
    def corrected(self) -> dict[str, Row]:
        """By metric, with the limits of `corrected` under their usual names."""
        return {
            row["metric"]: row
            | {"corrected_low": row["conf_low"], "corrected_high": row["conf_high"]}
            for row in self.records("validate")
            if row["corrected"] is not None
            # The slope of a model with no signal is a ratio of two noises.
            if row["conf_low"] is None or row["conf_high"] - row["conf_low"] < _WIDEST
        }

    @memo
    def tests(self) -> list[Row]:
        """Those that gave a p-value, but for the one that asks whether the misfit is large."""
        if self.metrics.get("n_parameters", 0) >= self.metrics.get("n_patterns", np.inf):
            return []  # a saturated model fits every pattern by construction
        rows = [row for row in self.records("gof") if row["p_value"] is not None]
        return [row for row in rows if row["test"] != "hosmer_lemeshow_large"]

    @memo
    def scanned(self) -> list[Row]:
        return self.records("scan")

    @property
    def comparison(self) -> Row | None:
        """Of this model with the first. `compare` has the rows of `metrics`, in their order."""
        if "compare" not in self.tables:
            return None
        (row,) = replace(self, rows={"compare": self.rows["metrics"]}).records("compare")
        return row

    @property
    def model(self) -> str:
        return str(
            self.metrics.get("model") if len(self.settings.models) > 1 else self.settings.models[0]
        )

    def recalibration(self, form: str, more: str = "") -> str:
        """A formula in the outcome, whose `form` has {} for the probabilities."""
        y, p = (self.settings.spelt.get(name) for name in (self.settings.outcome, self.model))
        made = ["the outcome as a column y"] if y is None else []
        made += ["the scores as a column p"] if p is None else []
        made += self.settings.counting
        note = f" (with {joined(made)})" if made else ""
        return f"{y or 'y'} ~ {form.format(p or 'p')}{more}{note}"

    @property
    def is_constant(self) -> bool:
        return len(self.rows["roc"]) <= 2

    @property
    def has_curve(self) -> bool:
        """Whether a smooth calibration curve could be fitted."""
        return "smooth" in self.rows and not np.isnan(self.numbers("smooth", "calibrated")).all()

    @property
    def is_fully_separated(self) -> bool:
        return "patterns" in self.tables and bool(
            (self.numbers("patterns", "separated") == 1).all()
        )

    @property
    def alpha(self) -> float:
        return 1 - self.settings.level

    @property
    def subjects(self) -> float:
        return float(self.metrics["n_drawn" if self.settings.weights else "n"])

    @memo
    def information(self) -> float:
        """Σp(1 - p) over the subjects drawn, as the bins show it."""
        n, rate = (self.numbers("binned", name) for name in ("n", "expected_rate"))
        return max(float(n @ (rate * (1 - rate)) * self.subjects / n.sum()), 1e-9)

    def gain(self, chi_square: float) -> float:
        """The share of the deviance that so much of a statistic stands for, as in `scan`."""
        log_loss = self.metrics["log_loss"]
        return max(chi_square, 0) / (2 * self.subjects * log_loss) if log_loss else 0.0

    @memo
    def chance_flags(self) -> tuple[float, float]:
        """Patterns that a well-specified model would have of poor fit, and flagged in any way.

        Outcomes are drawn from the fitted probabilities. Refitting would shrink each residual's
        variance by 1 - h, and leaves the leverages much as they are.
        """
        usable = np.flatnonzero(~np.isnan(self.numbers("patterns", "delta_chisq")))
        sample = usable[spread_sample(len(usable), 100_000)]
        n, p, h, high = (
            self.numbers("patterns", name)[sample]
            for name in ("n", "fitted", "leverage", "high_leverage")
        )
        draws = int(np.clip(200_000 // max(len(n), 1), 1, 2000))
        events = np.random.default_rng(0).binomial(n.astype(np.int64), p.round(10), (draws, len(n)))
        _, pearson, deviance = pattern_residuals(n, events, logit(p))
        shrink = (1 - n * h) / (1 - h) if self.settings.by_subject else 1.0
        cutoffs, chi_square = self.settings.cutoffs, pearson**2 * shrink
        poor = (chi_square > cutoffs["delta_chisq"]) | (
            deviance**2 * shrink > cutoffs["delta_deviance"]
        )
        by_outcome = poor | (chi_square * h / (1 - h) > cutoffs["delta_beta"])
        scale = len(usable) / max(len(n), 1) / draws
        others = (by_outcome & (high != 1)).sum() * scale
        return poor.sum() * scale, others + self.count("patterns", "high_leverage")


def rows_by_key(table: Tidy) -> dict[str, Array]:
    """Each table renames the `by` columns that clash with its own, so only values are compared."""
    keys = table.keys or []
    codes, examples = number_rows([table.column(key) for key in keys], len(table))
    values = [repr([table.labels(key, row[None]) for key in keys]) for row in examples]
    return dict(zip(values, members(codes) if len(table) else [], strict=True))


def split(tables: Mapping[str, Tidy], settings: Settings) -> list[Evidence]:
    """The evidence for each row of `metrics`."""
    rows_of = {name: rows_by_key(table) for name, table in tables.items()}
    metrics, found = tables["metrics"], []
    for key, row in sorted(rows_of["metrics"].items(), key=lambda item: item[1][0]):
        rows = {name: each.get(key, np.empty(0, int)) for name, each in rows_of.items()}
        caption = metrics.captions(metrics.keys or [], row)[0]
        found.append(Evidence(caption, tables, rows, settings, len(metrics)))
    return found
