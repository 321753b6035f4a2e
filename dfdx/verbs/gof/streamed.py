"""The fit tests of a stream. Those that add columns to the model take two passes between them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.streamed import cluster_records
from dfdx.counts.lots import Lot
from dfdx.errors import DfdxError
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.fits import Fits, Placed
from dfdx.glm.newton import Counts
from dfdx.glm.streamed import stream_of
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.lockstep import together
from dfdx.kernels.logit import Binomial, expit
from dfdx.stats.fit_tests import AddedSums, shape_columns, shape_sums, shape_tests
from dfdx.stats.hosmer_lemeshow import hosmer_lemeshow
from dfdx.stats.variance import Variance
from dfdx.stats.verdicts import NOTHING_LEFT, Test
from dfdx.verbs.gof import binomial, sandwich

_OF_PATTERNS = ["pearson", "deviance", "osius_rojek"]
Columns = Callable[[Fit, Lot], Array]  # a row for each, over all the rows of the lot


def of_fit(assessment: Assessment, bins: int) -> dict[str, Test]:
    if not assessment.counted.request.is_binomial:
        parts = together(lambda g: _sandwich(assessment, bins, g), range(len(assessment.members)))
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    (tests, spare), link = together(lambda work: work(assessment), [_shapes, _link])
    tests |= hosmer_lemeshow(assessment.scores, bins, fitted=True) | {"link": link}
    note = "The test needs every distinct pattern, and this frame has too many to hold."
    tests = {name: test.void(spare < 1, NOTHING_LEFT) for name, test in tests.items()}
    return tests | dict.fromkeys(_OF_PATTERNS, Test.of(spare, spare).void(True, note))


def _joined(tests: Sequence[Test]) -> Test:
    return Test(*map(np.concatenate, zip(*tests, strict=True)))


def _residualised(
    whole: Fit, columns: Columns, work: Callable[[Fit, Lot, Array, Array], Sequence[Any]]
) -> list[Any]:
    """The sum of `work` on the columns, and on what the model leaves of them."""
    stream = stream_of(whole)
    (totals,) = stream.map(lambda fit, lot: [fit.cross(columns(fit, lot)[:, fit.active])])

    def sums(fit: Fit, lot: Lot) -> Sequence[Any]:
        own = columns(fit, lot)
        return work(fit, lot, own, fit.residualise(own[:, fit.active], totals))

    return stream.map(sums)


def _shapes(assessment: Assessment) -> tuple[dict[str, Test], Array]:
    """Also the rows that are not separated, less the coefficients."""
    fits = assessment.fits

    def sums(fit: Fit, _: Lot, columns: Array, unexplained: Array) -> list[Array]:
        counts, groups = fit.counts[fit.active], Groups.of_sizes([len(fit.state.eta)])
        terms = Binomial(fit.state.eta, counts.n, counts.events)
        return [groups.sizes, *shape_sums(groups, columns[:, fit.active], unexplained, terms)]

    parts = together(
        lambda group: _residualised(fits.alone(group), lambda fit, _: shape_columns(fit.eta), sums),
        range(len(fits.groups)),
    )
    rows, *found = map(np.concatenate, zip(*parts, strict=True))
    return shape_tests(*found), rows - fits.active_rank


def _link(assessment: Assessment) -> Test:
    fits = assessment.fits

    def refits(degree: int, wanted: Array) -> tuple[Fits, list[int]]:
        def refit(group: int) -> Fit | None:
            whole = fits.alone(group)
            centre, stream = whole.state.eta.mean(), stream_of(whole)
            seen = stream.fit

            def coder(lot: Lot) -> tuple[Design, Counts]:
                fit = lot.once(seen)
                counts = Counts(fit.counts.n, fit.counts.events, fit.eta)
                return binomial.link_model(fit.eta - centre, degree), counts

            def active(lot: Lot) -> Array:
                return np.flatnonzero(np.isfinite(lot.once(seen).eta))

            try:
                return stream.fit_other(coder, only=active if whole.is_separated else None)
            except DfdxError:
                return None

        members = np.flatnonzero(wanted).tolist()
        found = dict(zip(members, together(refit, members), strict=True))
        placed = [Placed(group, None, fit) for group, fit in found.items() if fit]
        return Fits(fits.groups, fits.counts, placed), [g for g, fit in found.items() if not fit]

    reach = fits.per_group(lambda fit: np.ptp(fit.state.eta) / 2 if len(fit.state.eta) else 0)
    return binomial.link_test(refits, reach, assessment.scores, fits.is_separated)


def _sandwich(assessment: Assessment, bins: int, group: int) -> dict[str, Test]:
    scores, whole, variance = assessment.scores, assessment.fits.alone(group), assessment.variance
    stream, cells, clustering = (
        stream_of(whole),
        assessment.grouped.tally,
        assessment.counted.clustering,
    )
    scale, subjects, typical = stream.lots.scale, variance.subjects[[group]], scores.typical_weights
    records_of = None if clustering is None else cluster_records(clustering, stream.lots.group)
    bin_ = sandwich.bin_numbers(scores, bins)
    count = bin_[scores.groups.lasts[group]] + 1
    (total,) = stream.map(lambda fit, _: [fit.counts.n[fit.active] @ fit.state.eta])
    centre = total / stream.subjects

    def added(fit: Fit, lot: Lot) -> dict[str, Array]:
        in_bins = bin_[lot.places_in(cells)] == np.arange(count)[:, None]
        return sandwich.added_columns(in_bins, fit.eta, centre)

    sizes = sandwich.added_columns(np.empty((count, 0)), np.empty(0), 0)
    parts = Groups.of_sizes([len(each) for each in sizes.values()])

    def sums(fit: Fit, lot: Lot, columns: Array, unexplained: Array) -> list[Array]:
        p, counts, unexplained = expit(fit.eta), fit.counts, fit.on_all_patterns(unexplained, 0.0)
        squares = weights = None
        if typical is not None:
            squares, weights = lot.squares * scale**2, typical[:, lot.places_in(cells)] * scale
        own = Variance(
            Groups.of_sizes([len(p)]),
            counts.events,
            counts.n - counts.events,
            subjects,
            squares,
            weights,
        )
        found: list[Array] = []
        for at in map(parts.items, range(len(parts))):
            *plain, spread = AddedSums.of(columns[at], unexplained[at], p, own)
            if records_of is not None:  # which is squared once all of each cluster is in
                spread = records_of(fit, lot).residual_totals(p, unexplained[at])
            found += [*plain, spread]
        return found

    found = _residualised(whole, lambda fit, lot: np.vstack(list(added(fit, lot).values())), sums)
    tests, width = {}, len(AddedSums._fields)
    units = subjects if clustering is None else variance.cluster_count[[group]]
    for place, name in enumerate(sizes):
        own = AddedSums(*found[place * width : (place + 1) * width])
        if clustering is not None:
            own = own._replace(spread=(own.spread @ own.spread.T)[None] + 0 * units)  # NaN if few
        tests[name] = own.test(units)
    return tests
