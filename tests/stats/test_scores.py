from itertools import product

import numpy as np
from scipy.optimize import linprog

from dfdx.kernels.groups import Groups
from dfdx.stats.scores import Scores


def has_one_finite_fit(counts, degree):
    """No polynomial but zero is at least 0 at every event and at most 0 at every non-event."""
    powers = np.vander(np.arange(len(counts)), degree + 1)
    signed = np.array([s * row for row, c in zip(powers, counts, strict=True) for s in c])
    best = linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1))
    return len(counts) > degree and best.fun > -1e-7


def test_alternations_say_which_polynomials_have_a_finite_fit():
    cases = [c for size in range(5) for c in product([(1,), (-1,), (1, -1)], repeat=size)]
    events, others = (np.array([s in c for case in cases for c in case], float) for s in (1, -1))
    groups = Groups.of_sizes(list(map(len, cases)))
    scores = Scores(groups, groups.places() / 9, events, others, groups.sum(events + others))
    assert scores.alternations[0] == 0
    for case, found in zip(cases[1:], scores.alternations[1:], strict=True):
        assert [found > d for d in range(3)] == [has_one_finite_fit(case, d) for d in range(3)], (
            case
        )
