"""One formula, fitted in every group of a stream that has too many patterns to hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfdx.core.clusters import Clustering
from dfdx.core.counted import Counted
from dfdx.core.fitted import Fitted, review_covariates, review_fit
from dfdx.counts.grouped import Grouped
from dfdx.counts.lots import Lot, Lots, Split
from dfdx.counts.sample import Sample
from dfdx.counts.tally import Tally
from dfdx.errors import DfdxError
from dfdx.formula.cohorts import Cohort
from dfdx.formula.conform import BadTermError
from dfdx.formula.parse import Formula
from dfdx.formula.streamed import FormulaCoder, Learner
from dfdx.glm.fit import Fit
from dfdx.glm.fits import Fits, Placed
from dfdx.glm.newton import Counts
from dfdx.glm.sandwich import cluster_scores, squared_scores
from dfdx.glm.streamed import Portable, fit_stream, stream_of
from dfdx.kernels.arrays import Array
from dfdx.kernels.computing import computing
from dfdx.kernels.groups import Groups
from dfdx.kernels.lockstep import together
from dfdx.kernels.logit import expit
from dfdx.kernels.numbering import members
from dfdx.reading.rows import Rows
from dfdx.stats.scores import TIED_LOG_ODDS
from dfdx.stats.variance import Records, Variance

_TIED_BITS = int(-np.log2(TIED_LOG_ODDS))


@dataclass(frozen=True)
class _Cores(Grouped):
    """The patterns that are held, with the exact totals of all the rows."""

    totals: Grouped

    @property
    def subjects(self) -> Array:
        return self.totals.subjects

    @property
    def mean_weight(self) -> Array:
        return self.totals.mean_weight


@dataclass(frozen=True)
class StreamedFitted(Fitted):
    learners: Sequence[Learner]  # of the groups that have a fit

    def coder(self, group: int) -> FormulaCoder:
        coder = stream_of(self.fits.alone(group)).fit.coder
        assert isinstance(coder, FormulaCoder)
        return coder


def fit_streamed(counted: Counted, formula: Formula, sample: Sample) -> StreamedFitted:
    request, rows = counted.request, sample.weighted()
    review_covariates(formula, rows.columns)
    every = Grouped.of(sample.totals, request.by)
    places = members(sample.totals.match(rows.keys.take(request.by, np.arange(len(rows)))))
    cores = [rows] if len(places) == 1 else [rows.at(at) for at in places]
    sure = sample.rows.sums["n"] * (sample.chance == 1)
    learners = [
        Learner(Lots(counted.reader, sample.totals, group, sure[at].sum() == every.subjects[group]))
        for group, at in enumerate(places)
    ]
    cohorts: dict[int, Cohort] = {}
    failures: dict[int, DfdxError] = {}

    def fit(group: int) -> Fit | None:
        lots = learners[group].lots

        def coder_for(core: Lot) -> FormulaCoder:
            cohorts[group] = learners[group].cohort(formula, core)
            return FormulaCoder(formula, cohorts[group].spec(0), request.offset, lots.scale)

        try:
            return fit_stream(lots, cores[group], coder_for, request.method)
        except BadTermError:
            raise
        except DfdxError as error:
            failures[group] = error
            return None

    found = {group: each for group, each in enumerate(together(fit, range(len(cores)))) if each}
    if not found:
        raise failures[0]
    kept, fits = np.array(list(found)), end_to_end(list(found.values()))
    tally = Tally.joined([stream_of(each).core for each in found.values()])
    fitted = StreamedFitted(
        _Cores(tally, request.by, fits.groups, slice(None), every.only(kept)),
        fits,
        kept,
        [replace(cohorts[group], rows=fits.groups.items(i)) for i, group in enumerate(found)],
        dict(sorted(failures.items())),
        [learners[group] for group in found],
    )
    review_fit(counted, formula, fitted, every, rows.columns)
    return fitted


def end_to_end(fits: Sequence[Fit]) -> Fits:
    groups = Groups.of_sizes([fit.design.height for fit in fits])
    n, events, offsets = zip(
        *((f.counts.n, f.counts.events, f.counts.offset) for f in fits), strict=True
    )
    offset = None if offsets[0] is None else np.concatenate(offsets)
    counts = Counts(np.concatenate(n), np.concatenate(events), offset)
    return Fits(groups, counts, [Placed(g, groups.items(g), fit) for g, fit in enumerate(fits)])


def cluster_records(clustering: Clustering, group: int) -> Callable[[Fit, Lot], Records]:
    """A lot of this group, with the group's own numbers for its clusters."""
    tally, own = clustering.clusters.tally, clustering.clusters.groups.items(group)

    def records(fit: Fit, lot: Lot) -> Records:
        cluster = lot.places_in(tally) - own.start
        return Records(slice(None), cluster, own.stop - own.start, fit.counts.n, fit.counts.events)

    return records


def streamed_meat(fits: Fits, variance: Variance, clustering: Clustering | None) -> Array:
    """One pass for all the groups."""

    def of_group(group: int) -> Array:
        stream, root = stream_of(fits.alone(group)), fits.alone(group).working_root
        root = np.pad(root, [(0, 0), (0, int(fits.active_rank.max()) - len(root))])
        if clustering is None:
            (meat,) = stream.map(lambda fit, lot: [squared_scores(fit, lot.squares)])
            shrink = variance.subjects[group] / variance.df[group] * stream.lots.scale**2
            return (root.T @ meat @ root * shrink)[None]
        records_of = cluster_records(clustering, stream.lots.group)

        def scores(fit: Fit, lot: Lot) -> list[Array]:
            records = records_of(fit, lot)
            residuals = records.residuals(expit(fit.eta))
            return [cluster_scores(fit.basis.on(fit.design), residuals, records)]

        return root.T @ stream.map(scores)[0]

    parts = together(of_group, range(len(fits.groups)))
    return np.vstack(parts) if clustering is None else variance.between_clusters(np.hstack(parts))


@dataclass(frozen=True)
class RowFits:
    """The fits of all groups, to be seen on any batch. It may go to a cluster."""

    groups: Tally
    has_trials: bool
    fits: Mapping[int, Portable]

    @staticmethod
    def of(fits: Fits) -> "RowFits":
        streams = [stream_of(each.fit) for each in fits.placed]
        lots, own = streams[0].lots, {stream.lots.group: stream.fit for stream in streams}
        return RowFits(lots.groups, lots.reader.roles.trials is not None, own)

    def values(self, rows: Rows, count: int, work: Callable[[Fit, int], Sequence[Any]]) -> Array:
        """`work` is also given the fit's number. NaN in a group that has no fit."""
        split, found = (
            Split(rows, self.groups, self.has_trials),
            np.full((count, len(rows)), np.nan),
        )
        for number, (group, fit) in enumerate(self.fits.items()):
            if (lot := split.lot(group)) is not None and lot.origin is not None:
                for into, values in zip(found, work(fit(lot), number), strict=True):
                    into[lot.origin[1]] = values
        return found

    def __call__(self, rows: Rows) -> Array:
        """Fitted values. They are rounded, so that equal rows tie whichever batch they are in."""
        with computing():
            (eta,) = self.values(rows, 1, lambda fit, _: [fit.eta])
            return expit(np.ldexp(np.rint(np.ldexp(eta, _TIED_BITS)), -_TIED_BITS))
