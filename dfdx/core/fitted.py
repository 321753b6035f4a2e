"""One formula, fitted in every group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dfdx.core.counted import Counted, named
from dfdx.counts.grouped import Grouped
from dfdx.errors import DfdxError, listing, warn
from dfdx.formula.cohorts import Cohort, learn
from dfdx.formula.parse import Formula
from dfdx.glm.fits import Fits, Placed, fit_groups
from dfdx.glm.newton import Counts
from dfdx.kernels.arrays import Array
from dfdx.kernels.column import Column, Label
from dfdx.kernels.groups import Groups
from dfdx.progress import tracked
from dfdx.reading.levels import question_numbers_as_text, refuse_stray_labels
from dfdx.reading.values import as_numbers


@dataclass(frozen=True)
class Fitted:
    """`patterns` and `fits` leave out the groups that could not be fitted."""

    patterns: Grouped
    fits: Fits
    members: Array  # the number of each among all the groups, as `cohorts` and `failures` give it
    cohorts: Sequence[Cohort]
    failures: Mapping[int, DfdxError]


def fit_formula(counted: Counted, formula: Formula) -> Fitted:
    request, grouped, columns = counted.request, counted.grouped, counted.tally.columns
    review_covariates(formula, columns)
    groups, n, events = grouped.groups, grouped.sums["n"], grouped.sums["events"]
    if request.roles.weights is not None:  # scaled to add up to the subjects drawn
        events, others = (w / groups.broadcast(grouped.mean_weight) for w in grouped.weighted[:2])
        n = events + others
    cohorts, failures = learn(formula, grouped.columns(formula.covariates), n, groups.bounds)
    counts = Counts(n, events.astype(float, copy=False), _offset(grouped, request.offset, cohorts))

    found: list[tuple[Placed, Array, Groups]] = []
    for cohort in tracked(cohorts, "fits"):
        own = Groups.of_sizes(groups.sizes[cohort.members])
        fits, failed = fit_groups(cohort.design, counts[cohort.rows], own, request.method)
        found += [(placed, cohort.members, own) for placed in fits.placed]
        failures |= {int(cohort.members[group]): error for group, error in failed.items()}
    failures = dict(sorted(failures.items()))
    if len(failures) == len(groups):
        raise failures[0]
    members = np.delete(np.arange(len(groups)), list(failures))
    (kept, rows), number = groups.only(members), np.zeros(len(groups), int)
    number[members] = np.arange(len(members))
    placed = [each.moved(number[among], own, kept) for each, among, own in found]
    fitted = Fitted(
        grouped.only(members), Fits(kept, counts[rows], placed), members, cohorts, failures
    )
    review_fit(counted, formula, fitted, grouped, columns)
    return fitted


def review_covariates(formula: Formula, columns: Mapping[Label, Column]) -> None:
    for expression in formula.expressions.values():
        if (name := expression.bare_column) is not None:
            refuse_stray_labels(columns[name])
            question_numbers_as_text(columns[name], f"write C({name}) for levels")


def review_fit(
    counted: Counted,
    formula: Formula,
    fitted: Fitted,
    grouped: Grouped,
    columns: Mapping[Label, Column],
) -> None:
    request = counted.request
    for own_formula, foreign in zip(request.formulas, request.foreign, strict=False):
        if foreign and own_formula is formula and not request.by and request.method == "mle":
            scale = grouped.mean_weight
            foreign.require_same(fitted.fits.loglik * scale, grouped.subjects * scale)
    counted.review_levels(columns[name] for name in formula.covariates)
    if not counted.needs.quiet:
        _warn(grouped, fitted)


def _offset(grouped: Grouped, column: object, cohorts: Sequence[Cohort]) -> Array | None:
    """The column `offset=`, plus the formula's own."""
    total = None
    if column is not None:
        total = as_numbers(grouped.columns([column])[column]).values.astype(float)
    for cohort in cohorts:
        if cohort.offset is not None:
            total = np.zeros(grouped.groups.height) if total is None else total
            total[cohort.rows] += cohort.offset
    return total


def _warn(grouped: Grouped, fitted: Fitted) -> None:
    by = grouped.by
    for error in list(fitted.failures.values())[:1]:
        groups = named(grouped.keys, by, np.array(list(fitted.failures)))
        warn(f"No fit, and so no result, for {groups}. {error}")
    terms = dict.fromkeys(
        fit.design.names[column]
        for *_, fit in fitted.fits.placed
        if fit.is_separated
        for column in np.flatnonzero(fit.status == "separated").tolist()
    )
    if terms:
        separated = np.flatnonzero(fitted.fits.is_separated)
        where = f" in {named(fitted.patterns.keys, by, separated)}" if by else ""
        warn(
            f"Separation{where}: {listing(terms)} {'has' if len(terms) == 1 else 'have'} no "
            "finite estimate, and the result is the limit of the fit. Merge sparse levels, "
            "drop the term, or use method='firth'."
        )
