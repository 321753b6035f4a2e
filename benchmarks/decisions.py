"""`thresholds` and `drift` beside other libraries, once their answers agree."""

from functools import partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import dfdx
from benchmarks import data
from benchmarks.racing import race

ROWS = 1_000_000
AT = (np.arange(1, 100) / 100).tolist()
INPUTS = [f"x{i}" for i in range(9)]


def rapidstats_confusion(strategy, frame):
    from rapidstats.metrics import confusion_matrix_at_thresholds

    wanted = ["tp", "fp", "fn", "tn", "tpr", "tnr", "precision", "npv", "fbeta"]
    y, p = frame["y"].cast(pl.Boolean), frame["p"]
    return partial(confusion_matrix_at_thresholds, y, p, AT, wanted, strategy=strategy)


def same_alerts(ours, theirs):
    found = theirs.filter(metric="tp").sort("threshold")["value"]
    assert_allclose(ours["tp"][: len(found)], found)


def thresholds():
    ours = partial(dfdx.thresholds, y="y", p="p", at=AT)
    peers = {f"rapidstats, {s}": partial(rapidstats_confusion, s) for s in ("loop", "cum_sum")}
    race("`thresholds`, 1M rows, 99 thresholds", data.scores(ROWS), ours, peers, 4, same_alerts)


def polars_ds_psi(frame):
    import polars_ds

    def work():
        parts = frame.partition_by("month", as_dict=True)
        psi = [polars_ds.psi(name, parts[0,][name]).alias(name) for name in ["p", *INPUTS]]
        return pl.concat([parts[m,].lazy().select(psi) for m in range(12)]).collect()

    return work


def same_psi(ours, theirs):
    assert_allclose(ours.filter(measure="psi")["value"], theirs.to_numpy().ravel(), atol=1e-4)


def drift():
    rng = np.random.default_rng(0)
    month = rng.integers(12, size=ROWS)
    columns = {name: rng.normal(month / 20) for name in INPUTS}
    frame = data.scores(ROWS).with_columns(month=month, **columns)
    for y, words in ((None, "PSI"), ("y", "PSI and performance")):
        ours = partial(dfdx.drift, y=y, p="p", columns=INPUTS)
        name = f"`drift`, 1M rows, 12 periods, 10 columns: {words}"
        race(name, frame, ours, {"polars-ds, PSI": polars_ds_psi}, 2, same_psi)


def main():
    thresholds()
    drift()
