"""The sums that describe a bin."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfdx.counts.tally import Sums
from dfdx.kernels.arrays import Array
from dfdx.kernels.scratch import Scratch


class ScoredRows(NamedTuple):
    """Rows with a probability each."""

    p: Array
    events: Array
    size: Array | None = None
    weight: Array | None = None
    on: Array | None = None  # what to bin on, if not p

    def at(self, rows: Array | slice) -> "ScoredRows":
        fields: list[Any] = [None if field is None else field[rows] for field in self]
        return ScoredRows(*fields)

    @staticmethod
    def joined(parts: Sequence["ScoredRows"]) -> "ScoredRows":
        fields: list[Any] = [
            None if f[0] is None else np.concatenate(f) for f in zip(*parts, strict=True)
        ]
        return ScoredRows(*fields)

    @property
    def unconverted(self) -> Array:
        return self.p if self.on is None else self.on

    @property
    def value(self) -> Array:
        return self.unconverted.astype(float, copy=False)

    @property
    def mass(self) -> Array | None:
        """How many of the population each row stands for; None if always one."""
        if self.weight is None or self.size is None:
            return self.size if self.weight is None else self.weight
        return self.size * self.weight

    def moments(self, scratch: Scratch | None = None) -> Sums:
        """With v = p (1 - p): Σp, Σv and Σvp fix the first three cumulants of the event count."""
        p, mass = self.p.astype(float, copy=False), self.mass
        room = partial(scratch or Scratch(), size=len(p))
        expected = p if mass is None else np.multiply(mass, p, out=room("expected"))
        variance = np.subtract(1, p, out=room("variance"))
        variance *= expected
        sums = {
            "n": mass,
            "events": self.events if self.weight is None else self.events * self.weight,
            "expected": expected,
            "variance": variance,
            "variance_p": np.multiply(variance, p, out=room("variance_p")),
        }
        if self.on is not None:
            sums["on"] = self.value if mass is None else mass * self.value
        if self.weight is not None:
            others = (1.0 if self.size is None else self.size) - self.events
            sums["drawn"] = self.size
            sums["ww1"], sums["ww0"] = self.events * self.weight**2, others * self.weight**2
            sums["w0"] = others * self.weight
        return dict(sums.items())
