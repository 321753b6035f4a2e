"""The tables for one group and model, and what a statistician would work out from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdx.frames.tidy import Tidy
from dfdx.kernels.arrays import Array, spread_sample
from dfdx.kernels.logit import logit
from dfdx.kernels.memo import memo
from dfdx.kernels.numbering import members, number_rows
from dfdx.stats.inference import critical_z
from dfdx.stats.influence import pattern_residuals


class Settings(NamedTuple):
    """What the tables do not show of how they were made."""

    outcome: str
    formula: str | None
    models: list[str]
    level: float
    cutoffs: Mapping[str, float]
    by_subject: bool
    firth: bool
    weighted: bool
    cluster: list[str]
    pairs: bool
    in_sample: bool
    left_out: str | None
    unassessed: Mapping[str, str]  # the caption of each group that has no result, and the reason


class Trend(NamedTuple):
    z: float
    words: str


@dataclass
class Evidence:
    caption: str
    tables: Mapping[str, Tidy]
    rows: Mapping[str, Array]
    settings: Settings

    def numbers(self, table: str, name: str) -> Array:
        return self.tables[table].numbers(name)[self.rows[table]]

    def count(self, table: str, flag: str) -> int:
        return int((self.numbers(table, flag) == 1).sum())

    def records(self, table: str) -> list[dict[Any, Any]]:
        if table not in self.tables:
            return []
        tidy = self.tables[table]
        columns = [tidy.labels(name, self.rows[table]) for name in tidy.names]
        return [dict(zip(tidy.names, row, strict=True)) for row in zip(*columns, strict=True)]

    @memo
    def metrics(self) -> dict[Any, Any]:
        return self.records("metrics")[0]

    @memo
    def tests(self) -> list[dict[Any, Any]]:
        """Those that gave a p-value, but for the one that asks whether the misfit is large."""
        rows = self.records("gof")
        return [
            r for r in rows if r["p_value"] is not None and r["test"] != "hosmer_lemeshow_large"
        ]

    @property
    def alpha(self) -> float:
        return 1 - self.settings.level

    @property
    def bins(self) -> int:
        return len(self.rows["binned"])

    @property
    def _bins_can_speak(self) -> bool:
        """Bins that share clusters move together, so their pattern needs a test to back it."""
        rejected = any(test["p_value"] * len(self.tests) < self.alpha for test in self.tests)
        return rejected or not self.settings.cluster

    @property
    def too_many_outside(self) -> bool:
        outside = self.count("binned", "outside")
        return self._bins_can_speak and bool(
            scipy.special.bdtrc(outside - 1, self.bins, self.alpha) < self.alpha
        )

    @memo
    def odds_error(self) -> float:
        """By what share the predicted odds are typically off, beyond what chance explains."""
        n, rate, residual, se = (
            self.numbers("binned", name) for name in ("n", "expected_rate", "residual", "se")
        )
        if np.isinf(self.numbers("binned", "z")).any():
            return np.inf
        variance = rate * (1 - rate)
        excess = np.nansum(n * (residual**2 - se**2) / variance) / (n @ variance)
        return float(np.expm1(np.sqrt(max(excess, 0))))

    @memo
    def trend(self) -> Trend | None:
        """The clearest broad shape in the bins: a shift, a tilt or a bow."""
        z = self.numbers("binned", "z")
        noise = (self.numbers("binned", "se") * self.numbers("binned", "n"))[np.isfinite(z)]
        z = z[np.isfinite(z)]
        if not len(z) or not self._bins_can_speak:
            return None
        needed, found = critical_z(self.settings.level), []
        if abs(shift := float(z @ noise / np.linalg.norm(noise))) > needed:
            found.append(Trend(abs(shift), f"{_verb(shift)} overall"))
        if len(z) >= 3:
            place, third = np.linspace(-1, 1, len(z)), round(len(z) / 3)
            low, middle, high = (part.sum() for part in np.split(z, [third, len(z) - third]))
            tilt, bow = (
                float(z @ s / np.linalg.norm(s)) for s in (place, place**2 - np.mean(place**2))
            )
            if abs(tilt) > needed and low * tilt < 0 < high * tilt:
                found.append(
                    Trend(abs(tilt), f"{_verb(low)} at low risk, {_verb(high)} at high risk")
                )
            if abs(bow) > needed + 0.5 and min(low * bow, high * bow, -middle * bow) > 0:
                words = f"{_verb(bow)} at both low and high risk, {_verb(middle)} in between"
                found.append(Trend(abs(bow), words))
        return max(found, default=None)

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
            for name in (
                "n_drawn" if self.settings.weighted else "n",
                "fitted",
                "leverage",
                "high_leverage",
            )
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


def _verb(residual: float) -> str:
    return "underpredicts" if residual > 0 else "overpredicts"


def split(tables: Mapping[str, Tidy], settings: Settings) -> list[Evidence]:
    """The evidence for each row of `metrics`."""
    rows_by_caption: dict[str, dict[str, Array]] = {}
    for name, table in tables.items():
        keys = table.keys or []
        codes, examples = number_rows([table.column(key) for key in keys], len(table))
        groups = members(codes) if len(table) else []
        # Each table renames the `by` columns that clash with its own, so only values are compared.
        values = [repr([table.labels(key, row[None]) for key in keys]) for row in examples]
        rows_by_caption[name] = dict(zip(values, groups, strict=True))
    metrics, found = tables["metrics"], []
    for key, row in sorted(rows_by_caption["metrics"].items(), key=lambda item: item[1][0]):
        rows = {name: each.get(key, np.empty(0, int)) for name, each in rows_by_caption.items()}
        found.append(Evidence(metrics.captions(metrics.keys or [], row)[0], tables, rows, settings))
    return found
