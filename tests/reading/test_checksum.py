from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from dfdx.frames.polars_frame import as_batch
from dfdx.reading import checksum


def total(frame):
    return checksum.checksum(list(as_batch(frame).columns(frame.columns).values()), frame.height)


@given(st.integers(0, 999), st.sampled_from([1, 20, 256, 10**5]), st.integers(1, 299))
def test_batches_add_up_however_their_levels_are_joined(seed, most, cut):
    rng = np.random.default_rng(seed)
    text = {
        f"t{k}": [f"v{i}" if i else None for i in rng.integers(k, size=300)] for k in (3, 5, 90)
    }
    frame = pl.DataFrame(text, dict.fromkeys(text, pl.String)).with_columns(x=rng.normal(size=300))
    whole, shuffled = total(frame), frame[rng.permutation(300)]
    with patch.multiple(checksum, _MOST_JOINED=most, _BLOCK=64):
        assert total(shuffled[:cut]) + total(shuffled[cut:]) == whole
        for name in frame.columns:
            assert total(frame.with_columns(shuffled[name])) != whole


def test_the_hashes_of_a_lattice_are_distinct_and_even():
    frame = pl.DataFrame(np.indices([6] * 6).reshape(6, -1).T * 1.0)
    frame = frame.with_columns(pl.nth(0, 1).cast(pl.String))
    hashes = checksum.row_hashes(list(as_batch(frame).columns(frame.columns).values()), 6**6)
    assert len(set(hashes)) > 6**6 - 5
    assert np.abs(np.bincount(hashes >> 28) / 6**6 * 16 - 1).max() < 0.08
