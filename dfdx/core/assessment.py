"""One model on all the groups: what a verb computes its table from."""

from dataclasses import dataclass

import numpy as np

from dfdx.core.counted import Counted
from dfdx.core.fitted import Fitted, fit_formula
from dfdx.counts.grouped import Grouped
from dfdx.counts.scores import fitted_scores, given_scores
from dfdx.counts.tally import Tally
from dfdx.formula.parse import Formula
from dfdx.frames.source import Batch
from dfdx.glm.fits import Fits
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.logit import expit
from dfdx.kernels.memo import memo
from dfdx.reading.values import as_numbers
from dfdx.stats.inference import Estimates
from dfdx.stats.scores import Scores


@dataclass(frozen=True)
class Assessment:
    """Of a `formula`, or else of the column of probabilities `model`."""

    counted: Counted
    formula: Formula | None = None
    model: Label = None

    @memo
    def fitted(self) -> Fitted:
        assert self.formula is not None
        return fit_formula(self.counted, self.formula)

    @property
    def fits(self) -> Fits:
        return self.fitted.fits

    @property
    def grouped(self) -> Grouped:
        """The counts of the groups that have a result."""
        return self.fitted.patterns if self.formula else self.counted.grouped

    @property
    def keys(self) -> Batch:
        return self.grouped.keys

    @property
    def p(self) -> Array:
        """The probability of each row of `grouped`."""
        if self.formula:
            return expit(self.fits.eta)
        return as_numbers(self.grouped.columns([self.model])[self.model]).values

    def every_group(self) -> tuple[Tally, Array, dict[int, str]]:
        """All groups, with the rows that lack each column; the places there of those that have a
        result; and why each of the others has none.
        """
        every, place = self.counted.with_incomplete(self.counted.grouped.keys)
        lost = np.setdiff1d(np.arange(len(every)), place).tolist()
        reasons = dict.fromkeys(lost, "It has no complete row.")
        if not self.formula:
            return every, place, reasons
        reasons |= {int(place[group]): str(error) for group, error in self.fitted.failures.items()}
        return every, place[self.fitted.members], reasons

    @memo
    def scores(self) -> Scores:
        if not self.formula:
            return given_scores(self.grouped.groups, self.p, self.grouped.sums)
        fits = self.fits
        return fitted_scores(fits.groups, fits.eta, fits.counts.n, fits.counts.events)

    @memo
    def estimates(self) -> Estimates:
        return Estimates(
            self.fits.coefficients,
            self.fits.per_coefficient(lambda fit: np.array(fit.design.names, object)),
            self.fits.per_coefficient(lambda fit: fit.estimate),
            self.fits.per_coefficient(lambda fit: fit.se),
            self.fits.per_coefficient(lambda fit: fit.status),
        )


def assess(counted: Counted) -> list[Assessment]:
    """One for each formula or column of probabilities. Nothing is read yet."""
    request = counted.request
    return [Assessment(counted, formula) for formula in request.formulas] or [
        Assessment(counted, model=model) for model in request.models
    ]
