"""Verbs on many groups of unequal size, beside polars-ds."""

from functools import partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import dfdx
from benchmarks import data
from benchmarks.racing import race


def polars_ds_auc(frame):
    import polars_ds

    return partial(frame.group_by("group").agg, polars_ds.query_roc_auc("y", "p").alias("theirs"))


def same_auc(ours, theirs):
    both = ours.join(theirs, on="group").drop_nulls("auc")
    assert_allclose(both["auc"], both["theirs"])


def polars_ds_fit(frame):
    import polars_ds

    fit = polars_ds.logistic_reg("x0", "x1", "x2", "x3", target="y", tol=1e-7, max_iter=200)
    return partial(frame.group_by("group").agg, fit.alias("beta"))


def same_fit(ours, theirs):
    slopes = np.reshape(theirs.sort("group")["beta"].to_list(), (-1, 5))[:, :4]
    gaps = ours["estimate"].to_numpy().reshape(-1, 5)[:, 1:] - slopes
    assert np.nanquantile(np.abs(gaps), 0.99) < 1e-3


def main():
    ours = partial(dfdx.metrics, y="y", p="p", by="group")
    for rows, groups, must in [(1_000_000, 10_000, 4), (10_000_000, 100, 1)]:
        frame = data.grouped(rows, groups).select("group", "p", pl.col("y").cast(pl.UInt32))
        name = f"`metrics`, {rows // 10**6}M rows, {groups:,} groups"
        race(name, frame, ours, {"polars-ds": polars_ds_auc}, must, same_auc)

    name, frame = "`coefficients`, 1M rows by 4, 5,000 groups", data.grouped(1_000_000, 5_000)
    ours = partial(dfdx.coefficients, formula=data.FOUR, by="group")
    race(name, frame, ours, {"polars-ds": polars_ds_fit}, 2, same_fit)
