"""Predictions from the fit without each fold."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from dfdx import limits
from dfdx.core.assessment import Assessment
from dfdx.core.counted import named
from dfdx.core.resampling import Folds, Population, Units
from dfdx.errors import DfdxError, warn
from dfdx.glm.refits import Refitter
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import expit
from dfdx.progress import tracked
from dfdx.reading.rows import Rows


class HeldOut(NamedTuple):
    """Of one group."""

    pieces: Units  # each the part of a record that lies in one fold
    pattern: Array  # of each piece
    eta: Array
    folds: int
    softened: int


def hold_out(
    assessment: Assessment, population: Population, folds: Folds, seed: int
) -> Iterator[HeldOut]:
    """A group with only one fold has no predictions."""
    lacking, softened, fitted = [], 0, 0
    for group in tracked(range(len(assessment.fits.groups)), "groups"):
        units = population.units(group)
        if (count := units.fold_count(folds)) > limits.FOLDS:
            raise DfdxError(
                f"folds={folds.column!r} has {count:,} values, past the limit of "
                f"{limits.FOLDS:,}. To keep each one's rows together, give it as cluster=, with "
                "folds=10."
            )
        if count < 2:
            lacking.append(group)
            yield HeldOut(units, units.cell % units.patterns, np.nan * units.mass, 0, 0)
            continue
        found = _of_group(Refitter(assessment.fits.alone(group), rough=False), units, folds, seed)
        softened, fitted = softened + found.softened, fitted + count
        yield found
    if not fitted and folds.column is not None:
        raise DfdxError(
            f"folds={folds.column!r} makes only one fold, which leaves nothing to fit. It needs "
            "two values or more within a group."
        )
    if lacking:
        by = assessment.counted.request.by
        where = f" in {named(assessment.keys, by, np.array(lacking))}" if by else ""
        warn(f"There is only one fold{where}, so nothing is held out.")
    if softened:
        warn_of_softened(softened, fitted, "fits without a fold")


def warn_of_softened(count: int, total: int, fits: str) -> None:
    warn(
        f"{count:,} of {total:,} {fits} were separated or lacked a level. One more subject, spread "
        "over the data, kept each finite, and the log loss and the calibration slope depend on "
        "that. Merge sparse levels, or use fewer terms."
    )


def _of_group(refit: Refitter, units: Units, folds: Folds, seed: int) -> HeldOut:
    dealt, count, whole = units.deal(folds, seed), units.fold_count(folds), units.copies[units.unit]
    size, parts, softened = min(units.batch, refit.most), [], 0
    for _ in tracked(range(0, count, size), "batches of folds"):
        held = np.array(list(islice(dealt, size)))
        eta, is_softened = refit(units.counts(whole - held))
        fold, record = held.nonzero()
        parts.append((record, held[fold, record], eta[fold, units.cell[record] % units.patterns]))
        softened += int(is_softened.sum())
    record, copies, eta = map(np.concatenate, zip(*parts, strict=True))
    return HeldOut(
        units.of_pieces(record, copies), units.cell[record] % units.patterns, eta, count, softened
    )


class HeldOutRows:
    """Gives rows their held-out predictions. It may go to workers, so it holds no frame.

    Subjects that nothing tells apart take their folds in the order that they come, and a row of
    several subjects gets the mean of their predictions.
    """

    def __init__(self, population: Population, found: list[HeldOut], in_order: bool) -> None:
        self.tally, self.in_order = population.tally, in_order
        key = np.concatenate([each.pieces.key for each in found])
        order = np.argsort(key, kind="stable")
        self.p = expit(np.concatenate([each.eta for each in found]))[order]
        subjects = np.concatenate([each.pieces.subjects for each in found])[order].round()
        self.bounds = Groups.of_sizes(subjects).bounds
        self.running = np.append(0, np.cumsum(np.nan_to_num(self.p) * subjects))
        self.keys = Groups.of_sizes(np.bincount(key[order], subjects, 2 * len(self.tally)))
        self.seen = np.zeros(len(self.keys))

    def __call__(self, rows: Rows) -> Array:
        size = np.ones(len(rows)) if rows.size is None else rows.size
        subjects = np.column_stack([rows.events, size - rows.events]).ravel().astype(float)
        key = (2 * self.tally.locate(rows)[:, None] + [0, 1]).ravel()
        at = np.flatnonzero(subjects)
        at = at[np.argsort(key[at], kind="stable")]
        key, subjects = key[at], subjects[at]
        here = np.bincount(key, subjects, len(self.keys))
        before, length = np.cumsum(subjects) - subjects - (np.cumsum(here) - here)[key], subjects
        if self.in_order:
            before += self.seen[key]
            self.seen += here
        else:  # a partition does not know of the others, so its rows span all the folds
            before, length = np.array([before, length]) * self.keys.sizes[key] / here[key]
        start = self.keys.starts[key] + before
        first = (np.searchsorted(self.bounds, start, "right") - 1).clip(0, len(self.p) - 1)
        p = self.p[first]
        if len(spans := np.flatnonzero(start + length > self.bounds[first + 1] + 1e-6)):
            low, high = (
                np.interp(x[spans], self.bounds, self.running) for x in (start, start + length)
            )
            p[spans] = (high - low) / length[spans]
        p[np.isnan(self.p[first]) | (self.keys.sizes[key] == 0)] = np.nan
        return np.bincount(at // 2, p * (subjects / size[at // 2]), len(rows))
