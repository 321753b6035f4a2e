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
from dfdx.kernels.arrays import Array, map_blocks
from dfdx.stats.influence import influence

Leverage: TypeAlias = Literal["pattern", "subject"]
_BLOCK = 1 << 16
DIAGNOSTICS: Schema = {
    **typed("float", "fitted pearson deviance leverage std_pearson std_deviance"),
    **typed("float", "delta_chisq delta_deviance delta_beta leverage_cutoff"),
    **typed("bool", "poor_fit influential high_leverage flagged separated"),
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

    def of_leverage(self, fits: Fits, units: Array | None = None) -> Array:
        """For each pattern, 3k over its group's units: patterns, unless `units` counts others."""
        groups, active = fits.groups, np.isfinite(fits.eta)
        units = fits.counts.n if self.by_subject else units
        count = groups.sum(active) if units is None else groups.dot(active, units)
        usual = np.where(count > 0, 3 * fits.active_rank / count, np.nan)
        return np.broadcast_to(self.values.get("leverage", groups.broadcast(usual)), groups.height)

    def measure(
        self,
        n: Array,
        events: Array,
        eta: Array,
        subject_leverage: Array,
        cutoff: Array,
        weight: Array | None,
    ) -> Table:
        if len(n) <= _BLOCK:
            leverage = subject_leverage if self.by_subject else n * subject_leverage
            return influence(n, events, eta, leverage, {**self.values, "leverage": cutoff}, weight)
        types = {"expected": "float", **DIAGNOSTICS}
        table: Table = {name: np.empty(len(n), str(type_)) for name, type_ in types.items()}

        def fill(at: slice) -> None:
            own = None if weight is None else weight[at]
            part = self.measure(n[at], events[at], eta[at], subject_leverage[at], cutoff[at], own)
            for name, values in part.items():
                table[name][at] = values

        map_blocks(fill, len(n), _BLOCK)
        return table

    def apply(self, assessment: Assessment) -> Table:
        fits, weight = assessment.fits, None
        counts, cutoff = fits.counts, self.of_leverage(fits)
        if "w1" in assessment.grouped.sums:
            weight = np.sum(assessment.variance.squares, axis=0) / counts.n  # type: ignore[arg-type]
        return self.measure(
            counts.n, counts.events, fits.eta, fits.subject_leverage, cutoff, weight
        )
