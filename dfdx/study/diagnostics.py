"""The pattern diagnostics and their cut-offs, shared by the verbs that flag patterns."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
import scipy

from dfdx.errors import DfdxError, require_choice
from dfdx.frames.source import Schema, Table
from dfdx.glm.fit import Fit
from dfdx.kernels.arrays import Array, map_blocks
from dfdx.stats.influence import influence
from dfdx.study.options import require_level
from dfdx.study.output import floats

_BLOCK = 1 << 16
_NUMBERS = (
    "fitted pearson deviance leverage std_pearson std_deviance "
    "delta_chisq delta_deviance delta_beta leverage_cutoff"
)
_FLAGS = "poor_fit influential high_leverage flagged separated"
DIAGNOSTICS: Schema = {
    **floats(_NUMBERS),
    **dict.fromkeys(_FLAGS.split(), "bool"),
}


class Rules:
    def __init__(self, leverage: str, cutoffs: Mapping[str, float] | None, level: float) -> None:
        require_choice("leverage", leverage, ["pattern", "subject"])
        require_level(level)
        if not isinstance(cutoffs, Mapping | None):
            raise DfdxError("cutoffs= must be a mapping, such as {'delta_beta': 0.5}.")
        for name, value in (cutoffs or {}).items():
            require_choice(
                "cutoffs", name, ["delta_chisq", "delta_deviance", "delta_beta", "leverage"]
            )
            if not isinstance(value, Real) or not value >= 0:
                raise DfdxError(
                    f"The cut-off for {name} must be a number of at least 0: {value!r}."
                )
        poor = math.ceil(scipy.special.chdtri(1, 1 - level))
        self.cutoffs = {
            "delta_chisq": poor,
            "delta_deviance": poor,
            "delta_beta": 1,
            **(cutoffs or {}),
        }
        self.by_subject = leverage == "subject"

    def leverage_cutoff(self, fit: Fit, units: Array | None = None) -> float:
        """3k over the number of units: the patterns, unless `units` counts others in each."""
        n = fit.counts.n[fit.active]
        count = n.sum() if self.by_subject else len(n) if units is None else units[fit.active].sum()
        return self.cutoffs.get("leverage", 3 * fit.basis.rank / count if count else np.nan)

    def measure(
        self, n: Array, events: Array, eta: Array, subject_leverage: Array, cutoff: Array | float
    ) -> Table:
        if len(n) <= _BLOCK:
            leverage = subject_leverage if self.by_subject else n * subject_leverage
            return influence(n, events, eta, leverage, {**self.cutoffs, "leverage": cutoff})
        types = {"expected": "float", **DIAGNOSTICS}
        table: Table = {name: np.empty(len(n), str(type_)) for name, type_ in types.items()}

        def fill(at: slice) -> None:
            limit = cutoff[at] if isinstance(cutoff, np.ndarray) else cutoff
            part = self.measure(n[at], events[at], eta[at], subject_leverage[at], limit)
            for name, values in part.items():
                table[name][at] = values

        map_blocks(fill, len(n), _BLOCK)
        return table

    def apply(self, fit: Fit) -> Table:
        leverage, cutoff = fit.on_all_patterns(fit.subject_leverage), self.leverage_cutoff(fit)
        return self.measure(fit.counts.n, fit.counts.events, fit.eta, leverage, cutoff)
