"""From probabilities in any order to the counts at each distinct one."""

import numpy as np
import polars as pl

from dfdx.counts.grouped import Grouped
from dfdx.kernels.arrays import BLOCK, Array, extremes, in_threads, map_blocks
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import expit
from dfdx.kernels.ordering import sorting
from dfdx.stats.scores import TIED_LOG_ODDS, Scores


def given_scores(grouped: Grouped, p: Array, placed: bool, signed: bool = False) -> Scores:
    """If `placed`, they also know the score of each row of `grouped`. If `signed`, p may be < 0."""
    p, sums = p.astype(float, copy=False), grouped.sums
    n = sums["n"][:1] if sums["n"].strides == (0,) else sums["n"]
    has_negatives = signed and extremes(p)[0] < 0
    if not placed and not has_negatives and "w1" not in sums and extremes(n)[1] == 1:
        return _of_single_subjects(grouped.groups, p, sums["events"])
    order = sorting(grouped.groups.index, p)
    p = p[order]
    return _in_order(grouped, order, p, p[1:] != p[:-1], placed)


def fitted_scores(grouped: Grouped, eta: Array, placed: bool) -> Scores:
    order = sorting(grouped.groups.index, eta)
    eta = eta[order]
    p = expit(eta)
    return _in_order(grouped, order, p, (np.diff(eta) > TIED_LOG_ODDS) & (p[1:] > p[:-1]), placed)


def _in_order(grouped: Grouped, order: Array, p: Array, is_new: Array, placed: bool) -> Scores:
    starts, place = grouped.groups.runs(is_new), None
    tied = len(starts) < len(order)

    def totals(term: Array) -> Array:
        ordered = term[..., order].astype(float, copy=False)
        return np.add.reduceat(ordered, starts, axis=-1) if tied else ordered

    events, others, squares = grouped.weighted
    if placed:
        place = np.empty(len(order), np.intp)
        place[order] = Groups(np.append(starts, len(order))).index if tied else starts
    counts = totals(events), totals(others), grouped.subjects
    squares = None if squares is None else totals(squares)
    return Scores(grouped.groups.among(starts), p[starts] if tied else p, *counts, squares, place)


def _of_single_subjects(groups: Groups, p: Array, events: Array) -> Scores:
    """A float that is not negative sorts as its bits do, which leaves room for the outcome."""
    packed = np.empty(len(p), np.uint64)

    def pack(at: slice) -> None:
        np.left_shift(p[at].view(np.uint64), 1, out=packed[at])  # drops the sign of -0.0 too
        packed[at] |= events[at].astype(bool, copy=False)

    map_blocks(pack, len(p))
    ordered = sorted_in_groups(groups, packed)
    outcome = np.empty(len(p), np.int8)

    def unpack(at: slice) -> None:
        np.bitwise_and(ordered[at].astype(np.int8), 1, out=outcome[at])
        np.right_shift(ordered[at], 1, out=packed[at])

    map_blocks(unpack, len(p))
    values, subjects = packed.view(float), groups.sizes.astype(float)
    is_new = values[1:] != values[:-1]
    if is_new.all():
        return Scores(groups, values, outcome, 1 - outcome, subjects)
    starts = groups.runs(is_new)
    events = np.add.reduceat(outcome, starts, dtype=float)
    others = np.diff(starts, append=len(p)) - events
    return Scores(groups.among(starts), values[starts], events, others, subjects)


def sorted_in_groups(groups: Groups, values: Array) -> Array:
    """It may sort `values` in place."""
    if len(groups) == 1 and len(values) > BLOCK:
        # numpy's sort is quicker on some processors, and several times slower on others.
        return pl.Series(values).sort().to_numpy()
    parts = [
        values[a:b] for a, b in zip(groups.starts.tolist(), groups.bounds[1:].tolist(), strict=True)
    ]
    if len(values) > 5_000 * len(groups):  # short sorts would only fight for the interpreter
        in_threads(np.ndarray.sort, parts)
    else:
        for part in parts:
            part.sort()
    return values
