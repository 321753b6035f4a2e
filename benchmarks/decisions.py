"""`thresholds` and `drift` beside other libraries, once their answers agree."""

from functools import partial

import numpy as np
import polars as pl
import polars_ds
import rapidstats
from numpy.testing import assert_allclose

import dfdx
from benchmarks import data
from benchmarks.peers import race

ROWS = 1_000_000


def thresholds():
    frame, at = data.scores(ROWS), (np.arange(1, 100) / 100).tolist()
    ours = partial(dfdx.thresholds, y="y", p="p", at=at)
    confusion = partial(
        rapidstats.metrics.confusion_matrix_at_thresholds,
        frame["y"].cast(pl.Boolean),
        frame["p"],
        at,
        ["tp", "fp", "fn", "tn", "tpr", "tnr", "precision", "npv", "fbeta"],
    )
    theirs = confusion().filter(metric="tp").sort("threshold")["value"]
    assert_allclose(ours(frame)["tp"][: len(theirs)], theirs)
    peers = {f"rapidstats, {s}": partial(confusion, strategy=s) for s in ("loop", "cum_sum")}
    race("`thresholds`, 1M rows, 99 thresholds", frame, ours, peers, 4)


def drift():
    rng, inputs = np.random.default_rng(0), [f"x{i}" for i in range(9)]
    month = rng.integers(12, size=ROWS)
    columns = {name: rng.normal(month / 20) for name in inputs}
    frame = data.scores(ROWS).with_columns(month=month, **columns)

    def theirs():
        parts = frame.partition_by("month", as_dict=True)
        baseline = parts[0,]
        psi = [polars_ds.psi(name, baseline[name]).alias(name) for name in ["p", *inputs]]
        return pl.concat([parts[m,].lazy().select(psi) for m in range(12)]).collect()

    for y, words in ((None, "PSI"), ("y", "PSI and performance")):
        ours = partial(dfdx.drift, y=y, p="p", columns=inputs)
        psi = ours(frame).filter(measure="psi")["value"]
        assert_allclose(psi, theirs().to_numpy().ravel(), atol=1e-4)
        name = f"`drift`, 1M rows, 12 periods, 10 columns: {words}"
        race(name, frame, ours, {"polars-ds, PSI": theirs}, 2)


def main():
    data.heading("Work", "Peer", "Peer, ms", "dfdx, ms", "pandas", "polars", "lazy", "Must")
    thresholds()
    drift()
