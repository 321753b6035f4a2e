"""The grid, its splits and streaming give the bins that a full sort gives."""

from unittest.mock import Mock, patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.counts import condense
from dfdx.frames import lazy_frame
from dfdx.kernels.scratch import Scratch
from tests.helpers import read, same_table
from tests.switches import blocks_of
from tests.verbs.test_binned import SHAPES

OPTIONS = [{}, {"bins": 7}, {"bins": [0.001, 0.2, 0.5]}, {"bins": 5, "strategy": "uniform"}]


def test_every_route_gives_the_same_bins():
    splits, count_cells = set(), condense._count_cells  # noqa: SLF001

    def watched(reader, plan, cells):
        splits.add(len(cells.splits))
        return count_cells(reader, plan, cells)

    @settings(max_examples=2 * settings.default.max_examples)
    @given(
        st.sampled_from(list(SHAPES)),
        st.sampled_from(OPTIONS),
        st.sampled_from([{}, {"by": "g"}, {"freq": "f"}, {"on": "x", "by": "g"}]),
        st.booleans(),
        st.integers(0, 99),
    )
    def compare(shape, cuts, options, streams, seed):
        rng = np.random.default_rng(seed)
        p, x = SHAPES[shape](rng, 1500), (SHAPES[shape](rng, 1500) - 0.3 * (seed % 2)) * 7
        g, f = rng.geometric(0.7, 1500).clip(1, 4), rng.integers(0, 4, 1500)
        frame = pl.DataFrame({"y": rng.random(1500) < p, "p": p, "x": x, "g": g, "f": f})
        expected = read(frame.logdx.binned("y", "p", **cuts, **options))
        with blocks_of(400), pytest.MonkeyPatch.context() as monkey:
            for name, value in {
                "_SAMPLE": 128,
                "_MOST_FETCHED": 40,
                "_count_cells": watched,
            }.items():
                monkey.setattr(condense, name, value)
            if streams:
                monkey.setattr(condense, "_MOST_CELLS", 200)
                monkey.setattr(lazy_frame, "KEPT_VALUES", 0)
                monkey.setattr(lazy_frame, "BATCH_ROWS", 600)
            found = read(frame.lazy().logdx.binned("y", "p", **cuts, **options))
        same_table(found, expected)

    compare()
    assert {0, 1, 2} <= splits


@settings(max_examples=settings.default.max_examples // 2)
@given(st.sampled_from([{}, {"by": "g"}, {"sampling_weights": "w"}]), st.integers(0, 99))
def test_fetched_ties_that_are_tallied_give_the_same_bins(options, seed):
    rng = np.random.default_rng(seed)
    p = np.where(rng.random(3000) < 0.99, rng.choice([0.1, 0.3, 0.8], 3000), rng.random(3000))
    g, w = rng.integers(2, size=3000), rng.uniform(1, 3, 3000)
    frame = pl.DataFrame({"y": rng.random(3000) < p, "p": p, "g": g, "w": w})
    expected = read(frame.logdx.binned("y", "p", bins=9, **options))
    tallied = Mock(wraps=condense._tallied)  # noqa: SLF001
    switches = {"_SAMPLE": 1400, "_SPARE_SHARE": 99, "_is_discrete": lambda _: False}
    with blocks_of(400), patch.multiple(condense, _tallied=tallied, **switches):
        same_table(read(frame.logdx.binned("y", "p", bins=9, **options)), expected)
    assert tallied.called


@given(st.lists(st.integers(0, 7), max_size=5), st.booleans())
def test_a_block_within_one_slot_needs_no_lookups(cells, in_order):
    slots, cell = np.array([0, 0, 3, 1, 1, 1, 3, 2]), np.array(cells, int)
    cell = np.sort(cell) if in_order else np.append(cell, cell[:1])
    assert list(condense._slots_of(cell, slots, 3, Scratch())) == list(slots[cell])  # noqa: SLF001
