"""How far a fit's likelihood, penalised or not, falls when some of its estimates are held.

Points are measured from the maximum, in coordinates where the information there is the identity.
Each search is a generator, which yields a point and is sent the likelihood at it. So many searches
share each pass over the design, and each reads as if it ran alone.
"""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.basis import Basis
from dfdx.glm.block import Block
from dfdx.glm.firth import adjusted_score, padded, penalised_loglik, updated
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts, evaluate, not_converged, solve
from dfdx.kernels.arrays import Array, blocks
from dfdx.kernels.lockstep import together
from dfdx.kernels.logit import Binomial
from dfdx.kernels.memo import memo

_SEARCHES_AT_ONCE = 64
_CACHED_VALUES = 1 << 15
_MOST_STEPS = 200
_SETTLED = 1e-10  # gain of a step, as a share of the fall if that is above 1
_NOISE = 1e-6  # the same, where the likelihood is too rough to show it
_ROUNDING = 1e-14  # of the likelihood, as a share of it
_NEAR = 1e-4  # standard errors from a limit, whence one Newton step leaves the square of that
_MANY_PATTERNS = 1 << 15  # for which Firth's penalty is so dear that searches are rehearsed
_BEYOND_FLOATS = 2000  # a fall, and 20 for each coefficient, that is far past a p-value of 1e-323


class Point(NamedTuple):
    at: Array
    fall: float
    score: Array
    curvature: Array  # only where it was asked for, or estimated by a search


class _Profile(NamedTuple):
    """The limit away from zero and the one towards it, each with a point near it; and zero."""

    far: tuple[float, Point]
    near: tuple[float, Point]
    null: Point


T = TypeVar("T")
Search: TypeAlias = Generator[tuple[Array, bool], Point, T]
_UNKNOWN = np.empty((0, 0))


@dataclass(frozen=True)
class Likelihood:
    """Of the patterns that are not separated."""

    fit: Fit

    def falls(self, hypotheses: Iterable[tuple[Array, Array]]) -> Array:
        """Each is some estimates, and the orthonormal axes along which they are held at zero."""
        searches = (self._fall(estimates, axes) for estimates, axes in hypotheses)
        return np.array([np.nan if fall is None else fall for fall in self._run(searches)])

    def profiles(self, axes: Array, zeros: Array, z: float) -> Array:
        """Rows of the two places on each unit axis where the profile has fallen by z²/2, and of
        its fall at each of `zeros`.
        """
        found = np.full((3, len(axes)), np.nan)
        for i, profile in enumerate(self._profiles(axes, zeros, z)):
            if profile is not None:
                (far, _), (near, _), null = profile
                found[:, i] = *((-far, near) if zeros[i] > 0 else (-near, far)), max(null.fall, 0)
        return found

    def _profiles(self, axes: Array, zeros: Array, z: float) -> list[_Profile | None]:
        fit = self.fit
        guides: Sequence[_Profile | None] = [None] * len(axes)
        if fit.penalised and fit.counts.stream is None and fit.design.height >= _MANY_PATTERNS:
            # With the leverages held, the penalty is only more counts, and the peak is the same.
            counts = padded(fit.counts, fit.counts.n * fit.subject_leverage)
            loglik = float(Binomial(fit.state.eta, counts.n, counts.events).loglik())
            plain = replace(
                fit, counts=counts, state=fit.state._replace(loglik=loglik), penalised=False
            )
            guides = Likelihood(plain)._profiles(axes, zeros, z)  # noqa: SLF001
        cases = zip(axes, zeros, guides, strict=True)
        return self._run(self._profile(axis, zero, z, guide) for axis, zero, guide in cases)

    def _fall(self, estimates: Array, axes: Array) -> Search[float]:
        peak = yield from self._climb(-estimates @ axes, np.eye(axes.shape[1]), _across(axes))
        return max(peak.fall, 0)

    def _profile(
        self, axis: Array, zero: float, z: float, guide: _Profile | None
    ) -> Search[_Profile]:
        """A `guide` is that of a likelihood very like this one, and says where to start."""
        free, towards = _across(axis[None]), axis if zero > 0 else -axis
        top, distance = Point(0 * axis, 0.0, 0 * axis, np.eye(len(axis))), abs(zero)
        far = yield from self._reach(-towards, free, z, top, guide and guide.far)
        near, edge = yield from self._reach(towards, free, z, top, guide and guide.near)
        if guide is None:
            null = yield from self._climb(zero * axis, top.curvature, free)
        elif (null := guide.null).fall < _BEYOND_FLOATS + 20 * len(axis):
            null = yield from self._climb(null.at, null.curvature, free)
        # Firth's likelihood may have several peaks. Where the test and the limit are on different
        # ones, each starts again from the other's, and so they agree.
        if distance < near and 2 * null.fall > z**2:
            again = yield from self._climb(
                edge.at * distance / (edge.at @ towards), top.curvature, free
            )
            null = min(null, again, key=lambda peak: peak.fall)
        elif distance > near and 2 * null.fall < z**2:
            near, _ = yield from self._reach(towards, free, z, null)
        return _Profile(far, (near, edge), null)

    def _reach(
        self,
        axis: Array,
        free: Array,
        z: float,
        inside: Point,
        guess: tuple[float, Point] | None = None,
    ) -> Search[tuple[float, Point]]:
        """Newton's method on the root of the fall, which is nearly straight, within a bracket."""
        (reach, last), outside = guess or (inside.at @ axis + z, inside), np.inf
        for _ in range(_MOST_STEPS):
            path = solve(last.curvature, axis)
            start = last.at + (reach - last.at @ axis) * path / (path @ axis)
            last = yield from self._climb(start, last.curvature, free)
            root, slope = np.sqrt(2 * max(last.fall, 0)), -last.score @ axis
            move = (z - root) * root / slope if slope > 0 and root > 0 else np.inf
            if abs(move) < _NEAR * min(z, reach):
                return float(reach + move), last
            inside, outside = (last, outside) if root < z else (inside, reach)
            if (
                outside - (least := inside.at @ axis) < 100 * _NEAR * reach
                and abs(move) > outside - least
            ):
                last, reach, outside = inside, outside, np.inf  # that was a lower peak: try anew
            elif least < reach + move < min(outside, 3 * reach):
                reach += move
            else:
                last, reach = inside, min((least + outside) / 2, 3 * reach)
        raise not_converged()

    def _climb(self, start: Array, curvature: Array, free: Array) -> Search[Point]:
        """Quasi-Newton steps along the `free` axes. The true curvature is dear, so it is asked for
        only once the estimate of it has misled a step.
        """
        point, is_misled = (yield start, False), False
        for _ in range(_MOST_STEPS):
            step = free @ solve(free.T @ curvature @ free, free.T @ point.score)
            gain = step @ point.score / 2
            least = _SETTLED * max(point.fall, 1) + _ROUNDING * abs(self._top)
            peak = Point(
                point.at + step, point.fall - gain, point.score - curvature @ step, curvature
            )
            if gain < least:
                return peak
            step = step * min(1, (1 + np.linalg.norm(point.at)) / np.linalg.norm(step))
            while not (new := (yield point.at + step, is_misled)).fall < point.fall:
                step, is_misled = step / 2, True
                if step @ point.score < least:  # what is left is lost in rounding
                    if gain < _NOISE * max(point.fall, 1):
                        return peak
                    raise not_converged()
            change, pushed = point.score - new.score, curvature @ step
            if is_misled:
                curvature = new.curvature
            else:  # where the likelihood is flat or convex, the curvature only shrinks
                is_concave = step @ change > 0.05 * (step @ pushed)
                curvature = updated(curvature, step, change if is_concave else 0.2 * pushed)
            # Firth's curvature is itself too large where it is flat, so there the steps know best.
            most = np.inf if self.fit.penalised and gain < 0.1 else 1.4
            point, is_misled = new, not 0.6 < (point.fall - new.fall) / gain < most
        raise not_converged()

    def _run(self, searches: Iterable[Search[T]]) -> list[T | None]:
        """What each finds, or None if it fails."""
        found: dict[int, T | None] = {}
        waiting = enumerate(searches)
        while live := dict(islice(waiting, _SEARCHES_AT_ONCE)):
            asked = {number: next(search) for number, search in live.items()}
            while asked:
                points = self._evaluate(list(asked.values()))
                for number, point in zip(list(asked), points, strict=True):
                    try:
                        asked[number] = live[number].send(point)
                    except (StopIteration, DfdxError) as end:
                        found[number] = getattr(end, "value", None)
                        del asked[number]
        return [found[number] for number in range(len(found))]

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
        basis, counts = self.fit.basis, self.fit.counts

        def at(place: int) -> tuple[float, Array, Array]:
            state = evaluate(basis, counts, betas[place])
            if (height := penalised_loglik(state)) == -np.inf:
                return height, np.nan * state.beta, state.information
            score, curvature = adjusted_score(basis, counts, state, exact[place])
            return height, score, curvature

        return list((together if counts.stream else map)(at, range(len(betas))))

    def _plain(self, betas: Array, exact: Sequence[bool]) -> list[tuple[float, Array, Array]]:
        fit, sums = self.fit, partial(_likelihoods, betas, exact)
        stream = fit.counts.stream
        found = stream.sum(sums) if stream else sums(fit.basis, fit.counts[fit.active])
        return list(zip(found[0], found[1], found[2:], strict=True))


def _likelihoods(betas: Array, exact: Sequence[bool], basis: Basis, counts: Counts) -> list[Array]:
    """The log-likelihood at each, their scores, and then the information of each `exact` one."""

    def work(block: Block, at: slice) -> list[Array]:
        part, etas = counts[at], block.times(betas.T)
        if part.offset is not None:
            etas += part.offset
        logliks, grams = np.empty(len(betas)), []
        for some in blocks(len(betas), max(_CACHED_VALUES // max(etas.shape[1], 1), 1)):
            terms = Binomial(etas[some], part.n, part.events)
            logliks[some] = terms.loglik()
            etas[some] = terms.residual
            wanted = zip(terms.variance, exact[some], strict=True)
            grams += [block.gram(weights) if e else _UNKNOWN for weights, e in wanted]
        return [logliks, block.totals(etas).T, *grams]

    return basis.sum(work)


def _across(axes: Array) -> Array:
    """A column for each axis at right angles to these rows."""
    return np.linalg.qr(axes.T, mode="complete")[0][:, len(axes) :]
