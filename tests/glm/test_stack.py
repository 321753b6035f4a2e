"""Groups that are fitted at once get what each would get from the careful solver alone."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dfdx.glm import stack
from dfdx.glm.design import Design
from dfdx.glm.fits import fit_groups
from dfdx.glm.newton import Counts
from dfdx.glm.solver import fit_counts
from dfdx.kernels.computing import computing
from dfdx.kernels.groups import Groups
from tests.helpers import close, expit


def drawn(sizes, seed, offset=False):
    rng, groups = np.random.default_rng(seed), Groups.of_sizes(sizes)
    x = rng.normal(size=(2, groups.height))
    x[0] += 1000
    x[1] = np.where(groups.index % 4 == 3, 0.1, x[1] > 0)  # aliased in every fourth group
    n = rng.integers(1, 4, groups.height)
    events = rng.binomial(n, expit(x[0] - 1000)).astype(float)
    return groups, x, Counts(n.astype(float), events, rng.normal(size=len(n)) if offset else None)


@given(
    st.lists(st.integers(1, 60), min_size=2, max_size=9),
    st.integers(0, 999),
    st.booleans(),
    st.sampled_from([8 * 30, 8 * 200, stack.STACK_VALUES]),
)
def test_both_routes_agree(sizes, seed, offset, capacity):
    groups, x, counts = drawn(sizes, seed, offset)
    extra = x[:1] ** 2 - 2000 * x[:1] + 1e6
    with computing(), patch.object(stack, "STACK_VALUES", capacity):
        fits, failures = fit_groups(Design.of(*x), counts, groups)
        assert not failures
        estimate, se = (
            fits.per_coefficient(lambda f, _, n=n: getattr(f, n)) for n in ("estimate", "se")
        )
        left = fits.residualise(extra)
        for group in range(len(sizes)):
            at, own = groups.items(group), fits.coefficients.items(group)
            fit = fit_counts(Design.of(*x[:, at]), counts[at])
            close([estimate[own], se[own]], [fit.estimate, fit.se], 1e-7)
            close(fits.alone(group).estimate, fit.estimate, 1e-7)
            close(fits.eta[at], fit.eta, 1e-7)
            close(fits.subject_leverage[at], fit.on_all_patterns(fit.subject_leverage), 1e-7)
            close([fits.loglik[group], fits.rank[group]], [fit.state.loglik, fit.full.rank])
            close(left[:, at][:, fit.active], fit.residualise(extra[:, at][:, fit.active]), 1e-7)


def test_only_the_degenerate_groups_take_the_careful_route():
    groups, x, counts = drawn([80, 90, 100, 110, 300, 85], 0)
    counts.events[groups.items(5)] = 0
    with computing():
        fits, _ = fit_groups(Design.of(*x), counts, groups)
    assert [each.members for each in fits.placed if isinstance(each.rows, slice)] == [3, 5]
    assert list(fits.is_separated) == [False] * 5 + [True]


def test_a_group_that_has_stopped_moving_is_not_spoilt_by_one_that_runs_away():
    block = stack.StackedBlock(np.array([[[1.0, 1, 1, 1]]] * 4), np.arange(1))
    events = np.array([[1.0, 0, 1, 0], *[[1, 1, 1, 0]] * 3])
    beta = np.array([[0.0], [-12], [-12], [-12]])  # the first starts at its maximum
    with computing():
        state, settled = stack.climb(
            block, Counts(np.ones((4, 4)), events, None), beta, beta * np.ones(4)
        )
    assert settled[0]
    close(state.beta[0], [0])
