"""The result of a test in each group. A p-value that would not hold its level is withheld."""

from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.stats.inference import two_sided

NOTHING_LEFT = "The model leaves nothing for this test to examine."
FEW_CLUSTERS = "There are too few clusters to estimate a variance from."
FEW_EVENTS = "Too few events or non-events are expected for the reference distribution to hold."


class Test(NamedTuple):
    statistic: Array
    df: Array
    p_value: Array
    note: Array  # None, or why there is no p-value

    @staticmethod
    def of(statistic: Array, p_value: Array, df: Array | float = np.nan) -> "Test":
        return Test(statistic, df + np.zeros(len(statistic)), p_value, np.full(len(p_value), None))

    def withheld(self, where: Array | bool, note: str) -> "Test":
        notes = self.note.copy()
        notes[where] = note
        return self._replace(p_value=np.where(where, np.nan, self.p_value), note=notes)

    def void(self, where: Array | bool, note: str) -> "Test":
        """Without a statistic either."""
        statistic, df = (np.where(where, np.nan, part) for part in self[:2])
        return self._replace(statistic=statistic, df=df).withheld(where, note)


def chi_square(statistic: Array, df: Array, without_df: str = NOTHING_LEFT) -> Test:
    p_value = scipy.special.chdtrc(df, statistic)
    return Test.of(statistic, p_value, np.maximum(df, 0)).withheld(df < 1, without_df)


def normal(deviation: Array, variance: Array, without_variance: str = NOTHING_LEFT) -> Test:
    z = deviation / np.sqrt(variance)
    return Test.of(z, two_sided(z)).void(~(variance > 0), without_variance)
