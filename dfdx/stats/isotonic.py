"""The isotonic regression of the outcome on the probabilities."""

import numpy as np
import scipy

from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Groups, Window
from dfdx.stats.scores import Scores


def isotonic_steps(scores: Scores) -> tuple[Array, Array, Array]:
    """The first score, the size and the events of each step."""

    def work(window: Window) -> Array:
        # A step can begin only where the rate rises.
        if scores.is_single:
            rate = scores.events[window.at]
            rises = window.runs(rate[1:] > rate[:-1])
            ends = np.append(rises[1:], len(rate))
            events = np.diff(np.cumsum(rate, dtype=np.int32)[ends - 1], prepend=0)
            runs = np.array([rises + window.at.start, ends - rises, events], float)
        else:
            _, events, others = scores.within(window)
            rate = events / (size := events + others)
            rises = window.runs(rate[1:] > rate[:-1])
            runs = _joined(rises + window.at.start, size, events, rises)
        return _pool(window.among(rises), *runs)

    # Pooling within windows first changes nothing: violators may be pooled in any order.
    steps = np.concatenate(in_threads(work, scores.groups.windows()), axis=1)
    starts, size, events = _pool(scores.groups.among(steps[0]), *steps)
    rate = (events / size).round(13)
    first = scores.groups.among(starts).runs(rate[1:] != rate[:-1])
    starts, size, events = _joined(starts[first], size, events, first)
    return starts.astype(int), size, events


def _joined(starts: Array, size: Array, events: Array, first: Array) -> Array:
    return np.array([starts, np.add.reduceat(size, first), np.add.reduceat(events, first)])


def _pool(groups: Groups, starts: Array, size: Array, events: Array) -> Array:
    """Pool adjacent violators. Each group is lifted above the one before, so one call does all."""
    lifted = events / size + groups.broadcast(2.0 * np.arange(len(groups)))
    first = scipy.optimize.isotonic_regression(lifted, weights=size).blocks[:-1]
    return _joined(starts[first], size, events, first)


def isotonic_rows(events: Array, size: Array) -> Array:
    """The isotonic fit to each row."""
    lift = 2.0 * np.arange(len(events))[:, None]
    fit = scipy.optimize.isotonic_regression((events / size + lift).ravel(), weights=size.ravel())
    return fit.x.reshape(events.shape) - lift


def isotonic_columns(events: Array, size: Array) -> Array:
    """The isotonic fit along the first axis, as max over a ≤ i of min over b ≥ i of the rate from
    a to b. Its work is quadratic, but for many short series it is far quicker than pooling.
    """
    events_to, size_to = (np.zeros((len(a) + 1, *a.shape[1:]), np.float32) for a in (events, size))
    for i in range(len(events)):
        np.add(events_to[i], events[i], out=events_to[i + 1])
    np.cumsum(size, axis=0, out=size_to[1:])
    least = np.full(events.shape, np.inf, np.float32)
    rates, fit = np.empty_like(least), np.empty_like(least)
    for end in range(len(events), 0, -1):
        np.subtract(events_to[end], events_to[:end], out=rates[:end])
        rates[:end] /= size_to[end] - size_to[:end]
        np.minimum(least[:end], rates[:end], out=least[:end]).max(axis=0, out=fit[end - 1])
    return fit
