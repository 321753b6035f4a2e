"""The pattern diagnostics and their cut-offs, shared by the verbs that flag patterns."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
import scipy

from dfdx.core.assessment import Assessment
from dfdx.core.options import require_level
from dfdx.core.table import typed
from dfdx.errors import DfdxError, require_choice
from dfdx.frames.source import Schema, Table
from dfdx.glm.fits import Fits
from dfdx.kernels.arrays import Array, empty_columns, map_blocks
from dfdx.stats.influence import influence

Leverage: TypeAlias = Literal["pattern", "subject"]
_BLOCK = 1 << 16
DIAGNOSTICS: Schema = {
    **typed("float", "fitted pearson deviance leverage std_pearson std_deviance"),
    **typed("float", "delta_chisq delta_deviance delta_beta leverage_cutoff"),
    **typed("bool", "poor_fit influential high_leverage flagged separated"),
    "p_value": "float",
    "outlier": "bool",
}


class Cutoffs:
    def __init__(self, leverage: str, cutoffs: Mapping[str, float] | None, level: float) -> None:
        require_choice("leverage", leverage, ["pattern", "subject"])
        require_level(level)
        if not isinstance(cutoffs, Mapping | None):
            raise DfdxError("cutoffs= must be a mapping, such as {'delta_beta': 0.5}.")
        poor = math.ceil(scipy.special.chdtri(1, 1 - level))
        usual: dict[str, float] = {"delta_chisq": poor, "delta_deviance": poor, "delta_beta": 1}
        for name, value in (cutoffs or {}).items():
            require_choice("cutoffs", name, [*usual, "leverage"])
            if not isinstance(value, Real) or not value >= 0:
                raise DfdxError(
                    f"The cut-off for {name} must be a number of at least 0: {value!r}."
                )
        self.values = usual | dict(cutoffs or {})
        self.by_subject = leverage == "subject"
        self.alpha = 1 - level

    def of_leverage(self, fits: Fits, units: Array | None = None) -> Array:
        """For each pattern, 3k over its group's units: patterns, unless `units` counts others."""
        groups, active = fits.groups, np.isfinite(fits.eta)
        units = fits.counts.n if self.by_subject else units
        count = groups.sum(active) if units is None else groups.dot(active, units)
        return np.broadcast_to(groups.broadcast(self.leverage_among(fits, count)), groups.height)

    def leverage_among(self, fits: Fits, count: Array) -> Array:
        """For each group, given its units that are not separated."""
        usual = np.where(count > 0, 3 * fits.active_rank / count, np.nan)
        return np.broadcast_to(self.values.get("leverage", usual), len(count))

    def of_p_value(self, assessment: Assessment, units: Array | None = None) -> Array:
        """For each pattern."""
        groups = assessment.fits.groups
        count = groups.sizes if units is None else groups.sum(units)
        return np.broadcast_to(groups.broadcast(self.alpha_among(assessment, count)), groups.height)

    def alpha_among(self, assessment: Assessment, count: Array) -> Array:
        """Bonferroni's, for each group. NaN under weights, where no count is binomial."""
        is_weighted = assessment.counted.request.roles.weights is not None
        return count * np.nan if is_weighted else self.alpha / count

    def measure(
        self,
        n: Array,
        events: Array,
        eta: Array,
        subject_leverage: Array,
        cutoffs: tuple[Array, Array],
        weight: Array | None,
    ) -> Table:
        """`cutoffs` are each one's for the leverage, and for the p-value."""
        if len(n) <= _BLOCK:
            leverage = subject_leverage if self.by_subject else n * subject_leverage
            own = {"leverage": cutoffs[0], "p_value": cutoffs[1]}
            return influence(n, events, eta, leverage, {**self.values, **own}, weight)
        types = {"expected": "float", **DIAGNOSTICS}
        table: Table = dict(
            zip(types, empty_columns(list(map(str, types.values())), len(n)), strict=True)
        )

        def fill(at: slice) -> None:
            own = None if weight is None else weight[at]
            limits = cutoffs[0][at], cutoffs[1][at]
            part = self.measure(n[at], events[at], eta[at], subject_leverage[at], limits, own)
            for name, values in part.items():
                table[name][at] = values

        map_blocks(fill, len(n), _BLOCK)
        return table

    def apply(self, assessment: Assessment) -> Table:
        fits, weight = assessment.fits, None
        counts, alpha = fits.counts, self.of_p_value(assessment)
        if assessment.counted.request.cluster:  # a pattern's subjects may be dependent
            alpha = np.where(counts.n == 1, alpha, np.nan)
        cutoffs = self.of_leverage(fits), alpha
        if "w1" in assessment.grouped.sums:
            weight = np.sum(assessment.variance.squares, axis=0) / counts.n  # type: ignore[arg-type]
        return self.measure(
            counts.n, counts.events, fits.eta, fits.subject_leverage, cutoffs, weight
        )
