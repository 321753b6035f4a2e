"""From probabilities in any order to the counts at each distinct one."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from dfdx.counts.points import sorting
from dfdx.kernels.arrays import BLOCK, Array, extremes, in_threads, map_blocks
from dfdx.kernels.column import Label
from dfdx.kernels.groups import Groups
from dfdx.kernels.logit import expit
from dfdx.stats.scores import Scores

# Fitted log-odds this close are equal but for rounding, and must not fall in different bins.
_TIED_LOG_ODDS = 1e-11


def given_scores(groups: Groups, p: Array, sums: Mapping[Label, Array]) -> Scores:
    p, n, events = p.astype(float, copy=False), sums["n"], sums["events"]
    if "w1" not in sums and extremes(n[:1] if n.strides == (0,) else n)[1] == 1:
        return _of_single_subjects(groups, p, events)
    names = ["w1", "w0", "ww1", "ww0"]
    terms = [sums[name] for name in names] if "w1" in sums else [events, n - events]
    order = sorting(groups.index, p)
    p = p[order]
    starts = groups.runs(p[1:] != p[:-1])
    totals = _run_totals(terms, order, starts)
    squares = totals[2:] if "w1" in sums else None
    return Scores(groups.among(starts), p[starts], totals[0], totals[1], groups.sum(n), squares)


def fitted_scores(groups: Groups, eta: Array, n: Array, events: Array) -> Scores:
    order = sorting(groups.index, eta)
    eta = eta[order]
    p = expit(eta)
    starts = groups.runs((np.diff(eta) > _TIED_LOG_ODDS) & (p[1:] > p[:-1]))
    totals = _run_totals([events, n - events], order, starts)
    return Scores(groups.among(starts), p[starts], totals[0], totals[1], groups.sum(n))


def _run_totals(terms: list[Array], order: Array, starts: Array) -> Array:
    ordered = np.array([term[order] for term in terms], float)
    return ordered if len(starts) == len(order) else np.add.reduceat(ordered, starts, axis=1)


def _of_single_subjects(groups: Groups, p: Array, events: Array) -> Scores:
    """A float that is not negative sorts as its bits do, which leaves room for the outcome."""
    packed = np.empty(len(p), np.uint64)

    def pack(at: slice) -> None:
        np.left_shift(p[at].view(np.uint64), 1, out=packed[at])  # drops the sign of -0.0 too
        packed[at] |= events[at].astype(bool, copy=False)

    map_blocks(pack, len(p))
    ordered = _sorted_in_groups(groups, packed)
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


def _sorted_in_groups(groups: Groups, values: Array) -> Array:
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
