"""How far a fit's likelihood, penalised or not, falls when some of its estimates are held.

Points are measured from the maximum, in coordinates where the information there is the identity.
Each search is a generator, which yields a point and is sent the likelihood at it. So many searches
share each pass over the design, and each reads as if it ran alone.
"""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.block import Block
from dfdx.glm.firth import adjusted_score, penalised_loglik, updated
from dfdx.glm.fit import Fit
from dfdx.glm.newton import evaluate, not_converged, solve
from dfdx.kernels.arrays import Array, blocks
from dfdx.kernels.logit import Binomial
from dfdx.kernels.memo import memo

_SEARCHES_AT_ONCE = 64
_CACHED_VALUES = 1 << 15
_MOST_STEPS, _MOST_HALVINGS = 200, 40
_SETTLED = 1e-10  # gain of a step, as a share of the fall if that is above 1
_ROUNDING = 1e-14  # of the likelihood, as a share of it
_NEAR = 1e-4  # standard errors from a limit, whence one Newton step leaves the square of that


class Point(NamedTuple):
    at: Array
    fall: float
    score: Array
    curvature: Array  # only where it was asked for, or estimated by a search


T = TypeVar("T")
Search: TypeAlias = Generator[tuple[Array, bool], Point, T]
_UNKNOWN = np.empty((0, 0))


@dataclass(frozen=True)
class Likelihood:
    """Of the patterns that are not separated."""

    fit: Fit

    def falls(self, hypotheses: Iterable[tuple[Array, Array]]) -> Array:
        """Each is some estimates, and the orthonormal axes along which they are held at zero."""
        return self._run(self._fall(estimates, axes) for estimates, axes in hypotheses)

    def reaches(self, axes: Iterable[Array], z: float) -> Array:
        """How far along each unit axis the profile has fallen by z²/2."""
        return self._run(self._reach(axis, z) for axis in axes)

    def _fall(self, estimates: Array, axes: Array) -> Search[float]:
        peak = yield from self._climb(-estimates @ axes, np.eye(axes.shape[1]), _across(axes))
        return max(peak.fall, 0)

    def _reach(self, axis: Array, z: float) -> Search[float]:
        """Newton's method on the root of the fall, which is nearly straight, within a bracket."""
        free, curvature = _across(axis[None]), np.eye(len(axis))
        inside, outside, reach, start = 0.0, np.inf, z, z * axis
        for _ in range(_MOST_STEPS):
            peak = yield from self._climb(start, curvature, free)
            root, slope = np.sqrt(2 * max(peak.fall, 0)), -peak.score @ axis
            move = (z - root) * root / slope if slope > 0 and root > 0 else np.inf
            if abs(move) < _NEAR * min(z, reach):
                return float(reach + move)
            inside, outside = (reach, outside) if root < z else (inside, reach)
            if not inside < reach + move < min(outside, 3 * reach):
                move = min((inside + outside) / 2, 3 * reach) - reach
            curvature, path = peak.curvature, solve(peak.curvature, axis)
            reach, start = reach + move, peak.at + move * path / (path @ axis)
        raise not_converged()

    def _climb(self, start: Array, curvature: Array, free: Array) -> Search[Point]:
        """Quasi-Newton steps along the `free` axes. The true curvature is dear, so it is asked for
        only once the estimate of it has misled a step.
        """
        point, is_misled = (yield start, False), False
        rounding = _ROUNDING * abs(self._top)
        for _ in range(_MOST_STEPS):
            step = free @ solve(free.T @ curvature @ free, free.T @ point.score)
            if (gain := step @ point.score / 2) < _SETTLED * max(point.fall, 1) + rounding:
                score = point.score - curvature @ step
                return Point(point.at + step, point.fall - gain, score, curvature)
            step = step * min(1, (1 + np.linalg.norm(point.at)) / np.linalg.norm(step))
            for _ in range(_MOST_HALVINGS):
                new = yield point.at + step, is_misled
                if new.fall <= point.fall + 10 * rounding:
                    break
                step, is_misled = step / 2, True
            else:
                break
            change = point.score - new.score
            if is_misled:
                curvature = new.curvature
            elif step @ change > 0:
                curvature = updated(curvature, step, change)
            point, is_misled = new, not 0.6 < (point.fall - new.fall) / gain < 1.4
        raise not_converged()

    def _run(self, searches: Iterable[Search[float]]) -> Array:
        """What each finds, or NaN if it fails."""
        found: dict[int, float] = {}
        waiting = enumerate(searches)
        while live := dict(islice(waiting, _SEARCHES_AT_ONCE)):
            asked = {number: next(search) for number, search in live.items()}
            while asked:
                points = self._evaluate(list(asked.values()))
                for number, point in zip(list(asked), points, strict=True):
                    try:
                        asked[number] = live[number].send(point)
                    except (StopIteration, DfdxError) as end:
                        found[number] = getattr(end, "value", np.nan)
                        del asked[number]
        return np.array([found[number] for number in range(len(found))])

    @memo
    def _top(self) -> float:
        return penalised_loglik(self.fit.state) if self.fit.penalised else self.fit.state.loglik

    def _evaluate(self, asked: Sequence[tuple[Array, bool]]) -> list[Point]:
        root = self.fit.working_root
        betas = self.fit.state.beta + np.array([at for at, _ in asked]) @ root.T
        exact = [is_exact for _, is_exact in asked]
        found = (self._penalised if self.fit.penalised else self._plain)(betas, exact)
        return [
            Point(
                at, self._top - height, score @ root, root.T @ bend @ root if wanted else _UNKNOWN
            )
            for (at, wanted), (height, score, bend) in zip(asked, found, strict=True)
        ]

    def _penalised(self, betas: Array, exact: Sequence[bool]) -> list[tuple[float, Array, Array]]:
        basis, counts, found = self.fit.basis, self.fit.counts, []
        for beta, is_exact in zip(betas, exact, strict=True):
            state = evaluate(basis, counts, beta)
            if (height := penalised_loglik(state)) == -np.inf:
                found.append((height, np.nan * beta, state.information))
            else:
                score, curvature = adjusted_score(basis, counts, state, is_exact)
                found.append((height, score, curvature))
        return found

    def _plain(self, betas: Array, exact: Sequence[bool]) -> list[tuple[float, Array, Array]]:
        counts = self.fit.counts[self.fit.active]

        def work(block: Block, at: slice) -> list[Array]:
            part, etas = counts[at], block.times(betas.T)
            if part.offset is not None:
                etas += part.offset
            logliks, grams = np.empty(len(betas)), []
            for some in blocks(len(betas), max(_CACHED_VALUES // etas.shape[1], 1)):
                terms = Binomial(etas[some], part.n, part.events)
                logliks[some] = terms.loglik()
                etas[some] = terms.residual
                wanted = zip(terms.variance, exact[some], strict=True)
                grams += [block.gram(weights) if e else _UNKNOWN for weights, e in wanted]
            return [logliks, block.totals(etas).T, *grams]

        logliks, scores, *grams = self.fit.basis.sum(work)
        return list(zip(logliks, scores, grams, strict=True))


def _across(axes: Array) -> Array:
    """A column for each axis at right angles to these rows."""
    return np.linalg.qr(axes.T, mode="complete")[0][:, len(axes) :]
