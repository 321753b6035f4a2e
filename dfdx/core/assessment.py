"""One model on all the groups: what a verb computes its table from."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from dfdx.core.counted import Counted
from dfdx.core.fitted import Fitted, fit_formula
from dfdx.core.streamed import RowFits, end_to_end, fit_streamed, streamed_meat
from dfdx.counts.grouped import Grouped
from dfdx.counts.scores import fitted_scores, given_scores
from dfdx.counts.summary import Summary, outline
from dfdx.counts.tally import Tally
from dfdx.errors import warn
from dfdx.formula.parse import Formula
from dfdx.frames.source import Batch
from dfdx.glm.fit import Fit
from dfdx.glm.fits import Fits
from dfdx.glm.sandwich import Sandwiches, sandwiches
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Label
from dfdx.kernels.lockstep import together
from dfdx.kernels.logit import expit
from dfdx.kernels.memo import memo
from dfdx.progress import tracked
from dfdx.reading.values import as_numbers, ranks
from dfdx.stats.inference import Estimates, information_criteria
from dfdx.stats.scores import Scores
from dfdx.stats.variance import Clusters, Variance

T = TypeVar("T")


@dataclass(frozen=True)
class Assessment:
    """Of a `formula`, or else of the column of probabilities `model`."""

    counted: Counted
    formula: Formula | None = None
    model: Label = None
    own_summary: Summary | None = None  # of some of the groups, or with finer cells
    whole: "Assessment | None" = None  # the streamed fit, whose fitted values that summary holds

    @property
    def summary(self) -> Summary | None:
        """It stands for the scores of a frame that is not in memory."""
        first = self.counted.outlines.get(self.model)
        return self.own_summary or (first and first.refined)

    def lots(self) -> Iterator["Assessment"]:
        """Of a few groups each, if a summary of them all would be too large to hold.

        Of a streamed fit, only these have `scores`.
        """
        first = self._outline if self.is_streamed else self.counted.outlines.get(self.model)
        whole = self if self.is_streamed else None
        if first is None or len(lots := first.lots()) == 1:
            yield replace(self, own_summary=first.refined, whole=whole) if first and whole else self
            return
        for members in tracked(lots, "lots of groups"):
            yield replace(self, own_summary=first.only(members).refined, whole=whole)

    @memo
    def _outline(self) -> Summary:
        counted = self.counted
        return outline(counted.reader, counted.request.by, [RowFits.of(self.fits)], False)[0]

    def beside(self, model: Label) -> "Assessment":
        """Of another column of scores, in the same groups."""
        some = self.own_summary and self.counted.outlines[model].only(self.members).refined
        return replace(self, model=model, own_summary=some)

    def resolved(self, find: Callable[[Scores], Array]) -> "Assessment":
        """With a single score in each of the items that `find` picks."""
        if self.summary is None or self.scores.spans is None:
            return self
        return replace(self, own_summary=self.summary.resolved(find))

    @memo
    def fitted(self) -> Fitted:
        assert self.formula is not None
        if self.whole is not None:
            return self.whole.fitted
        if (sample := self.counted.sample) is not None:
            return fit_streamed(self.counted, self.formula, sample)
        return fit_formula(self.counted, self.formula)

    @property
    def is_streamed(self) -> bool:
        """Then `grouped` and `fits` hold a weighted sample of the patterns, and the exact fit."""
        return self.counted.sample is not None

    @memo
    def gathered(self) -> "Assessment":
        """For a verb that needs every pattern."""
        return replace(self, counted=self.counted.gathered) if self.is_streamed else self

    @memo
    def fits(self) -> Fits:
        fitted = self.fitted
        if self.whole is None:
            return fitted.fits
        places = np.searchsorted(fitted.members, self.members).tolist()
        return end_to_end([fitted.fits.alone(place) for place in places])

    @property
    def grouped(self) -> Grouped:
        """The counts of the groups that have a result."""
        if self.summary:
            return self.summary.grouped
        return self.fitted.patterns if self.formula else self.counted.grouped

    @property
    def members(self) -> Array:
        """Their numbers among all the groups."""
        if self.summary:
            return self.summary.members
        return self.fitted.members if self.formula else np.arange(len(self.grouped.groups))

    @property
    def keys(self) -> Batch:
        return self.grouped.keys if self.formula or self.own_summary else self.counted.keys

    @property
    def p(self) -> Array:
        """The probability of each row of `grouped`."""
        if self.summary:
            return self.scores.p
        if self.formula:
            return expit(self.fits.eta)
        read = ranks if self.counted.request.ranks_only else as_numbers
        return read(self.grouped.columns([self.model])[self.model]).values

    def every_group(self) -> tuple[Tally, Array, dict[int, str]]:
        """All groups, with the rows that lack each column; the places there of those that have a
        result; and why each of the others has none.
        """
        every, place = self.counted.with_incomplete(self.counted.keys)
        lost = np.setdiff1d(np.arange(len(every)), place).tolist()
        reasons = dict.fromkeys(lost, "It has no complete row.")
        if not self.formula:
            return every, place, reasons
        reasons |= {int(place[group]): str(error) for group, error in self.fitted.failures.items()}
        return every, place[self.fitted.members], reasons

    @memo
    def scores(self) -> Scores:
        if self.summary:
            return self.summary.scores
        assert not self.is_streamed
        placed = not self.counted.request.is_binomial
        if not self.formula:
            return given_scores(self.grouped, self.p, placed, self.counted.request.ranks_only)
        return fitted_scores(self.grouped, self.fits.eta, placed)

    @memo
    def score_variance(self) -> Variance:
        """Its items are the `scores`."""
        scores = self.scores
        clusters = self._clusters(scores.place, np.ones(len(scores.groups)))
        counts = scores.events, scores.others, scores.subjects, scores.squares
        return Variance(scores.groups, *counts, scores.typical_weights, clusters)

    @memo
    def variance(self) -> Variance:
        """Its items are the rows of `grouped`, and its weights have a mean of 1, as in `fits`."""
        grouped, scale = self.grouped, 1 / self.grouped.mean_weight
        events, others, squares = grouped.weighted
        weights = None
        if squares is not None:
            each = grouped.groups.broadcast(scale)
            events, others, squares = events * each, others * each, squares * each**2
        if squares is not None and not self.is_streamed:
            weights = self.scores.typical_weights[:, self.scores.place] * each  # type: ignore[index]
        item = None if isinstance(grouped.rows, slice) else np.arange(grouped.groups.height)
        clusters = self._clusters(item, scale)
        return Variance(
            grouped.groups, events, others, grouped.subjects, squares, weights, clusters
        )

    def _clusters(self, item: Array | None, scale: Array) -> Clusters | None:
        if (clustering := self.counted.clustering) is None:
            return None
        # The items of a summary are the rows of its tally, which gives -1 for other groups' rows.
        item = None if item is None or self.summary else self.grouped.on_tally(item, -1)
        return clustering.of_items(self.grouped.tally, item, self.members, scale)

    @memo
    def sandwiches(self) -> Sandwiches | None:
        """None where the model's own covariance holds."""
        if self.counted.request.is_binomial:
            return None
        found = self.sandwiches_of(self.fits)
        if found.blind is not None and self.counted.is_first_warning("blind"):
            warn(
                "Some terms are estimated from a single cluster, as a factor of the clusters is. "
                "Clusters cannot show how those vary, so standard errors that depend on them are "
                "withheld. Merge such levels, or leave the term out."
            )
        return found

    def each(self, work: Callable[[Any], T], items: Sequence[Any], unit: str = "") -> list[T]:
        """`work` for each item. A stream's share their passes. Otherwise `unit` names progress."""
        if self.is_streamed:
            return together(work, items)
        return [work(item) for item in (tracked(items, unit) if unit else items)]

    def sandwiches_of(self, fits: Fits) -> Sandwiches:
        """Of any fits to the same rows."""
        if not self.is_streamed:
            return sandwiches(fits, self.variance)
        meat = streamed_meat(fits, self.variance, self.counted.clustering)
        return sandwiches(fits, self.variance, meat)

    def covariance(self, group: Any, root: Array) -> Array:
        """Of quantities in one group or a stack, whose covariance under the model is root root'."""
        if self.sandwiches is None:
            return root @ root.mT
        return self.sandwiches.covariance(group, root)

    @property
    def df(self) -> Array:
        """Of each group's t distribution: infinite under the model, NaN with too few clusters."""
        if self.counted.request.is_binomial:
            return np.full(len(self.grouped.groups), np.inf)
        return self.variance.df

    def criteria(self) -> dict[Hashable, Array]:
        """Under weights or clusters, the AIC counts each coefficient at its design effect (Pan
        2001; Lumley and Scott 2015), and there is no BIC.
        """
        fits, subjects = self.fits, self.grouped.subjects
        table = information_criteria(fits.loglik, fits.rank, subjects)
        if self.sandwiches is not None:
            meat, blind = self.sandwiches
            effects = np.einsum("gii->g", meat) + fits.rank - fits.active_rank
            effects += 0 if blind is None else (blind**2).sum(axis=(1, 2))
            table |= {"aic": 2 * (effects - fits.loglik), "bic": np.nan * subjects}
        return table

    @memo
    def estimates(self) -> Estimates:
        def se(fit: Fit, group: Any) -> Array:
            if self.sandwiches is None:
                return fit.se
            variance = np.einsum("...ii->...i", self.covariance(group, fit.estimate_root))
            return np.where(fit.status == "ok", np.sqrt(variance), np.nan)

        return Estimates(
            self.fits.coefficients,
            self.fits.per_coefficient(lambda fit, _: np.array(fit.design.names, object)),
            self.fits.per_coefficient(lambda fit, _: fit.estimate),
            self.fits.per_coefficient(se),
            self.fits.per_coefficient(lambda fit, _: fit.status),
            self.df,
        )


def assess(counted: Counted) -> list[Assessment]:
    """One for each formula or column of probabilities. Nothing is read yet."""
    request = counted.request
    return [Assessment(counted, formula) for formula in request.formulas] or [
        Assessment(counted, model=model) for model in request.models
    ]
