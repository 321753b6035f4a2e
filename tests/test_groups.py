"""`by=` equals filtering each group, for every verb, whatever the other groups are like."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfdx
from tests.helpers import make, quietly, read, same_table, simulate

GROUPS = {
    "usual": lambda d: d,
    "like it": lambda d: d[3:],
    "one row": lambda d: d[:1],
    "no events": lambda d: d.assign(y=0),
    "only events": lambda d: d[:9].assign(y=1),
    "separated": lambda d: d.assign(y=(d.x > 0) * 1),
    "an empty cell": lambda d: d.assign(y=d.y * (d.g != "b")),
    "aliased": lambda d: d.assign(x=(d.g == "b") * 2.0),
    "constant": lambda d: d.assign(x=3.0, p=0.3),
    "no baseline": lambda d: d[d.g != "a"],
    "one level": lambda d: d.assign(g="c"),
    "certain": lambda d: d.assign(p=d.p.where(d.k > 1, d.y)),
    "impossible": lambda d: d.assign(p=d.p.round()),
    "far off": lambda d: d.assign(x=1e6 + 1e3 * d.x),
    "incomplete": lambda d: d.assign(x=np.nan, p=np.nan),
    "large": lambda d: simulate(900).round(2),
}
F = "y ~ x + g"
SCORES = ["binned", "gof", "metrics", "roc", "reliability", "scan", "thresholds"]
FITS = "patterns coefficients vif dfbeta check sensitivity augment predict".split()
CALLS = [(verb, ["y", "p"], {}) for verb in SCORES] + [(verb, [F], {}) for verb in SCORES + FITS]
CALLS += [("compare", [["y ~ x", F]], {}), ("augment", [F], {"unit": "row"})]
CALLS += [("binned", [F], {"on": "k"}), ("coefficients", ["y ~ center(x) * h"], {})]
CALLS += [("metrics", ["y", ["p", "q"]], {}), ("reliability", ["y", "p"], {"smooth": True})]
CALLS += [("effects", ["y ~ x * g + k"], {}), ("anova", ["y ~ x * g + poly(k, 2)"], {})]
CALLS += [("drift", ["y", "p"], {"over": "k", "columns": ["x", "g"]})]
CALLS += [("compare", ["y", ["p", "q"]], {})]
CALLS += [("validate", [F], {"resamples": 4}), ("augment", [F], {"folds": 3})]
OPTIONS = [{}, {"trials": "size"}, {"freq": "size"}, {"offset": "o"}, {"method": "firth"}]


def answer(frame, verb, arguments, options):
    with quietly():
        if verb != "predict":
            return read(getattr(dfdx, verb)(frame, *arguments, **options))
        model = dfdx.fit(frame, *arguments, **options)
        return read(model.predict(frame))


@pytest.mark.parametrize(("verb", "arguments", "own"), CALLS)
@settings(max_examples=settings.default.max_examples // 8)
@given(st.integers(0, 2**32))
def test_by_equals_filtering_each_group(verb, arguments, own, seed):
    rng = np.random.default_rng([seed, CALLS.index((verb, arguments, own))])
    names = ["usual", "like it", *rng.choice(list(GROUPS)[2:], 4, replace=False)]
    parts = [GROUPS[name](simulate(60, rng).round(2)).assign(site=name) for name in names]
    data = pd.concat(parts).sample(frac=1, random_state=0, ignore_index=True)
    data = data.assign(size=data.k % 3 + 1, o=data.k / 4, q=data.p / 2)
    options = own | OPTIONS[rng.integers(3 if len(arguments) == 2 else 5)]
    options |= {"scan": {"columns": ["k", "h"]}, "sensitivity": {"max_refits": 1}}.get(verb, {})
    frame = make(rng.choice(["pandas", "polars", "lazy"]), data)
    table = answer(frame, verb, arguments, options | {"by": "site"})
    assert verb in ("augment", "predict") or table.site.is_monotonic_increasing
    for name, group in data.groupby("site"):
        found = table[table.site == name].drop(columns="site")
        if name == "incomplete" and verb != "drift":  # for which a missing score is a bin
            assert verb in ("check", "augment", "predict") or found.empty
            assert found.filter(like="dx_").isna().all(axis=None)
        else:
            alone = answer(make("polars", group.drop(columns="site")), verb, arguments, options)
            same_table(found, alone, 1e-6)
