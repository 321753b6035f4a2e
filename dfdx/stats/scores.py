"""Events and non-events at each distinct probability: what most statistics start from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups, Window
from dfdx.kernels.memo import memo
from dfdx.kernels.quantiles import Quantiles
from dfdx.stats.sampling import cell_weights

_WEIGHT_BINS = 10
# Fitted log-odds this close are equal but for rounding, and must not fall in different bins.
TIED_LOG_ODDS = 1e-11
CERTAIN = np.array([[0.0], [1.0]])


class Spans(NamedTuple):
    """Where the subjects lie, in items that each stand for a narrow range of scores."""

    low: Array
    high: Array
    mean: Array  # of the events and of the non-events, less `low`
    sd: Array

    @property
    def nodes(self) -> Array:
        """Two scores, less `low`, for each outcome. They have its mean and its variance."""
        return np.array([self.mean - self.sd, self.mean + self.sd])


@dataclass(frozen=True)
class Scores:
    """`p` rises in each group. Under sampling weights, `events` and `others` are weighted."""

    groups: Groups
    p: Array
    events: Array
    others: Array
    subjects: Array  # of each group, as drawn
    squares: Array | None = None  # Σw² of events, and of others
    place: Any = None  # under weights or clusters, the score of each row that was counted
    spans: Spans | None = None  # if the items are ranges, of which `p` is then the mean

    def at(self, items: Array | slice, groups: Groups, subjects: Array) -> "Scores":
        squares = None if self.squares is None else self.squares[:, items]
        counts = self.events[items], self.others[items]
        spans = self.spans and Spans(*(part[..., items] for part in self.spans))
        return Scores(groups, self.p[items], *counts, subjects, squares, spans=spans)

    @property
    def low(self) -> Array:
        """The least score of each item."""
        return self.p if self.spans is None else self.spans.low

    @property
    def high(self) -> Array:
        return self.p if self.spans is None else self.spans.high

    def mean_loss(self, loss: Callable[[Array], Array]) -> Array:
        """Of each item's events, and of its non-events. `loss` gives a row for each outcome."""
        if self.spans is None:
            return loss(self.p)
        return np.einsum("oioj->oj", loss(self.low + self.spans.nodes)) / 2

    def only(self, members: Array) -> "Scores":
        groups, items = self.groups.only(members)
        return self.at(items, groups, self.subjects[members])

    @memo
    def is_single(self) -> bool:
        """Whether each score is that of one subject, with no weight."""
        return self.squares is None and self.groups.height == self.subjects.sum()

    @memo
    def certain(self) -> Array:
        """The events and the non-events of each group, each at p = 0 and at p = 1."""
        ends = np.array([self.groups.starts, self.groups.lasts]).clip(0, len(self.p) - 1)
        return np.array([self.events[ends], self.others[ends]], float) * (self.p[ends] == CERTAIN)

    @property
    def impossible(self) -> Array:
        """Events at p = 0 and non-events at p = 1."""
        return self.certain[0, 0] + self.certain[1, 1]

    def within(self, window: Window) -> tuple[Array, Array, Array]:
        """The probabilities, events and non-events there, as floats."""
        events, others = (
            a[window.at].astype(float, copy=False) for a in (self.events, self.others)
        )
        return self.p[window.at], events, others

    def totals(self, starts: Array) -> Array:
        """A row each for the subjects, events and expected events from each start to the next."""

        def work(window: Window) -> list[Array]:
            p, events, others = self.within(window)
            n = events + others
            return [window.sum(n), window.sum(events), window.dot(n, p)]

        return Groups(np.append(starts, len(self.p))).totals(work)

    def straddling(self, group: Array, cuts: Array) -> Array:
        """The items that have scores both below a cut of their group and not below it."""
        at = np.minimum(self.groups.search(self.high, group, cuts), self.groups.lasts[group])
        return at[(self.low[at] < cuts) & (cuts <= self.high[at])]

    def quantile_cuts(self, bins: int | Array) -> Array:
        """The last item below each cut."""
        mass = None if self.is_single else self.events + self.others
        return Quantiles(bins).positions(mass, self.groups.starts, self.subjects)

    def quantile_starts(self, bins: int | Array) -> Array:
        """Where each quantile bin begins."""
        starts, after_cuts = self.groups.starts, self.quantile_cuts(bins) + 1
        found = np.sort(np.concatenate([starts, after_cuts[after_cuts < len(self.p)]]))
        return found[np.diff(found, prepend=-1) > 0]

    @memo
    def typical_weights(self) -> Array | None:
        """Of an event and of a non-event at each score, from those of like risk."""
        if self.squares is None:
            return None
        starts = self.quantile_starts(_WEIGHT_BINS)
        cell, group = Groups(np.append(starts, len(self.p))).index, self.groups.among(starts).index
        totals = np.array([self.events, self.others])
        return cell_weights(cell, group, self.p, totals, self.squares)[:, cell]

    @memo
    def alternations(self) -> Array:
        """How often the outcome changes as p rises. A score that has both outcomes is a change.

        A polynomial in the log-odds has one finite fit just if this is above its degree.
        """
        has_event = self.events > 0
        mixed, groups = has_event & (self.others > 0), self.groups
        if mixed.any():
            # Such a change turns the sense of the scores after it.
            pure = np.flatnonzero(~mixed)
            has_event, groups = (
                (has_event ^ np.logical_xor.accumulate(mixed))[pure],
                groups.among(pure),
            )
        changes = np.append(False, has_event[1:] != has_event[:-1])[: groups.height]
        changes[groups.starts[groups.sizes > 0]] = False
        return self.groups.sum(mixed) + groups.sum(changes)
