"""Each operation on groups equals a loop over them, empty groups and block edges included."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dfdx.kernels import arrays
from dfdx.kernels.grid import searcher
from dfdx.kernels.groups import Groups
from tests.helpers import close

SIZES = st.lists(st.integers(0, 9), min_size=1, max_size=8)


def drawn(sizes):
    values = np.random.default_rng(len(sizes)).normal(size=sum(sizes)).round(1)
    return Groups.of_sizes(sizes), values, np.split(values, np.cumsum(sizes)[:-1])


@given(SIZES)
def test_reductions(sizes):
    groups, values, parts = drawn(sizes)
    close(groups.sum(values), [part.sum() for part in parts])
    close(groups.sum(values > 0), [(part > 0).sum() for part in parts])
    close(groups.max(values), [part.max(initial=-np.inf) for part in parts])
    close(groups.dot(values, values), [part @ part for part in parts])
    close(groups.cumsum(values), np.concatenate([part.cumsum() for part in parts]))
    assert list(groups.places()) == [place for size in sizes for place in range(size)]


@given(SIZES, st.integers(1, 12))
def test_totals_do_not_depend_on_the_block(sizes, block):
    groups, values, parts = drawn(sizes)
    scale = np.arange(len(sizes)) + 1.0
    with patch.object(arrays, "BLOCK", block):
        (totals,) = groups.totals(lambda w: [w.sum(values[w.at] * w.of_groups(scale))])
    close(totals, scale * [part.sum() for part in parts])


@given(SIZES)
def test_selections_runs_and_searches(sizes):
    groups, values, parts = drawn(sizes)
    assert list(groups.among(np.flatnonzero(values > 0)).sizes) == [(p > 0).sum() for p in parts]
    chosen, items = groups.only(np.arange(0, len(sizes), 2))
    close(chosen.sum(values[items]), [part.sum() for part in parts[::2]])
    rising = np.concatenate([np.sort(part) for part in parts])
    runs = groups.among(groups.runs(rising[1:] != rising[:-1]))
    assert list(runs.sizes) == [len(set(part)) for part in parts]
    found = groups.search(rising, np.arange(len(sizes)), np.zeros(len(sizes)))
    assert list(found - groups.starts) == [(part < 0).sum() for part in parts]


@given(st.lists(st.sampled_from([-1e9, -2, 0, 1e-9, 0.3, 0.31, 7, 1e12]), min_size=1, unique=True))
def test_the_quick_search_is_numpy_s(ends):
    ends = np.append(np.sort(ends), np.inf)
    values = np.concatenate([ends, np.nextafter(ends, -np.inf), ends[:-1] + 0.004])
    with np.errstate(all="ignore"):
        assert list(searcher(ends)(values)) == list(np.searchsorted(ends, values))


@given(st.lists(st.sampled_from([0, 1, 5, 2**40, 2**62])))
def test_keys_sort_packed_or_not(keys):
    ordered, order = arrays.sorted_keys(np.array(keys, np.int64))
    assert list(ordered) == [keys[i] for i in order] == sorted(keys)
