"""The fits of all groups, read as arrays that hold the groups end to end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dfdx.errors import DfdxError
from dfdx.glm.basis import Basis
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.newton import Counts, State
from dfdx.glm.solver import fit_counts
from dfdx.glm.stack import StackedBasis, fit_stack, stacks
from dfdx.kernels.arrays import Array, in_threads
from dfdx.kernels.groups import Groups
from dfdx.kernels.memo import memo
from dfdx.progress import tracked


class Placed(NamedTuple):
    """The fit of one group or of a stack, with the positions of its groups and its patterns."""

    members: Any  # a number, or for a stack an array
    rows: Any  # a slice, or for a stack an array with a row for each group
    fit: Fit

    def moved(self, members: Array, groups: Groups, to: Groups) -> "Placed":
        """In a layout `to`, where group g of `groups` has the number `members[g]`."""
        new = members[self.members]
        if isinstance(self.rows, slice):
            return Placed(int(new), to.items(new), self.fit)
        shift = to.starts[new] - groups.starts[self.members]
        return Placed(new, self.rows + shift[:, None], self.fit)


@dataclass(frozen=True)
class Fits:
    """Whatever belongs to a group that has no fit is NaN."""

    groups: Groups
    counts: Counts
    placed: Sequence[Placed]

    def _collect(
        self, size: int, work: Callable[[Placed], tuple[Any, Any]], threads: bool = False
    ) -> Array:
        """`work` gives positions along the last axis of the result, and the values to put there."""
        if not self.placed:
            return np.full(size, np.nan)
        at, first = work(self.placed[0])
        if isinstance(at, slice) and at.stop - at.start == size:
            return first
        first = np.asarray(first)
        leading = first.shape[: first.ndim - (1 if isinstance(at, slice) else np.ndim(at))]
        result = np.full((*leading, size), np.nan, object if first.dtype.kind in "OU" else float)
        result[..., at] = first

        def fill(each: Placed) -> None:
            at, values = work(each)
            result[..., at] = values

        if threads:
            in_threads(fill, self.placed[1:])
        else:
            for each in self.placed[1:]:
                fill(each)
        return result

    def per_pattern(self, work: Callable[[Fit, Any], Array]) -> Array:
        """`work` is also given the positions of the fit's patterns."""
        return self._collect(self.groups.height, lambda p: (p.rows, work(p.fit, p.rows)), True)

    def per_group(self, work: Callable[[Fit], Any]) -> Array:
        return self._collect(len(self.groups), lambda each: (each.members, work(each.fit)))

    @memo
    def coefficients(self) -> Groups:
        return Groups.of_sizes(np.nan_to_num(self.per_group(lambda fit: fit.design.width)))

    def per_coefficient(self, work: Callable[[Fit, Any], Any]) -> Array:
        """`work` is also given the numbers of the fit's groups."""

        def located(each: Placed) -> tuple[Array, Any]:
            first = self.coefficients.starts[each.members, None]
            at = first + np.arange(each.fit.design.width)
            return at, np.broadcast_to(work(each.fit, each.members), at.shape)

        return self._collect(self.coefficients.height, located)

    @memo
    def eta(self) -> Array:
        return self.per_pattern(lambda fit, _: fit.eta)

    @memo
    def subject_leverage(self) -> Array:
        return self.per_pattern(lambda fit, _: fit.on_all_patterns(fit.subject_leverage))

    @memo
    def loglik(self) -> Array:
        return self.per_group(lambda fit: fit.state.loglik)

    @memo
    def rank(self) -> Array:
        """Coefficients that are not aliased."""
        return self.per_group(lambda fit: fit.full.rank)

    @memo
    def active_rank(self) -> Array:
        """The rank of the patterns that are not separated."""
        return self.per_group(lambda fit: fit.basis.rank)

    @memo
    def is_separated(self) -> Array:
        return self.per_group(lambda fit: fit.is_separated) == 1

    def residualise(self, columns: Array) -> Array:
        """Each row of `columns`, less its regression on the design with the fit's weights."""
        return self.per_pattern(
            lambda fit, rows: fit.on_all_patterns(fit.residualise(columns[:, rows][:, fit.active]))
        )

    @memo
    def _owners(self) -> dict[int, tuple[Placed, int]]:
        return {
            group: (each, place)
            for each in self.placed
            for place, group in enumerate(np.atleast_1d(each.members).tolist())
        }

    def alone(self, group: int) -> Fit:
        """One group's fit, for work that is done a group at a time."""
        (_, rows, fit), place = self._owners[group]
        if not isinstance(stacked := fit.basis, StackedBasis):
            return fit
        size = int(self.groups.sizes[group])
        design = stacked.design.take(place * rows.shape[1] + np.arange(size))
        basis = Basis(design, 0 * stacked.norms, stacked.recipes, stacked.kept, stacked.norms)
        basis = replace(basis, centre=stacked.centre[place])
        gram, move = basis.gram(), np.eye(design.width)
        beta, eta, loglik, score, information = (np.asarray(v)[place] for v in fit.state[:5])
        if (ones := design.intercept) is not None:
            # A stack is centred on one subject's values, which a saved model must not hold.
            mean = gram[ones] / size - move[ones]
            move[ones] -= mean
            basis = replace(basis, centre=basis.centre + mean)
            beta, score = beta + np.eye(design.width)[ones] * (mean @ beta), score @ move
        basis.norms = np.sqrt(gram.diagonal())
        state = State(beta, eta[:size], loglik, score, move.T @ information @ move)
        return Fit(self.counts[self.groups.items(group)], basis, basis, slice(None), state)


def fit_groups(
    design: Design, counts: Counts, groups: Groups, method: str = "mle", wanted: Array | None = None
) -> tuple[Fits, dict[int, DfdxError]]:
    """Fit each group, or those `wanted`, on its own. Also says why each failure failed."""
    left = groups.sizes > 0 if wanted is None else wanted.copy()
    placed, failures = [], {}
    if len(groups) > 1 and method == "mle":
        numbers = np.flatnonzero(left)
        sets = [numbers[at] for at in stacks(design, groups.sizes[numbers])]
        found = in_threads(
            lambda at: fit_stack(design, counts, groups.starts[at], groups.sizes[at]), sets
        )
        for members, (plain, rows, fit) in zip(sets, found, strict=True):
            if fit is not None:
                placed.append(Placed(members[plain], rows, fit))
                left[members[plain]] = False
    for group in tracked(np.flatnonzero(left).tolist(), "fits"):
        at = groups.items(group)
        own = design if len(groups) == 1 else design.take(np.arange(at.start, at.stop)).gathered()
        try:
            placed.append(Placed(group, at, fit_counts(own, counts[at], method)))
        except DfdxError as error:
            failures[group] = error
    return Fits(groups, counts, placed), failures
