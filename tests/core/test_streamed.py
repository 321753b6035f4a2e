"""A fit that holds only a sample of the patterns gives what the fit in memory does."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfdx
from dfdx import limits
from dfdx.counts import summary
from tests.frames.test_lazy import watched
from tests.helpers import close, make, quietly, read, same_table, simulate
from tests.switches import streamed_fits

FORMULAS = [
    "y ~ x + g",
    "y ~ rcs(x, 4) * h + ns(z, 3) + poly(p, 2) + scale(w)",
    "y ~ bs(z, df=4) + rcs(logit(p), 3) + center(x):g",
    "y ~ x + ns(spike, 2) + rcs(k, 3)",
    "y ~ x + C(rare) + cut(z, [0, 1, 2, 999]) + I(w > 1) + cut(x * w, 2)",
    "y ~ x + barren",
    "y ~ z + leak",
    "y ~ x + I(2 * x) + nearly",
    "y ~ x + offset(log(z)) + gappy.fillna(0) + gappy.isna()",
]
OPTIONS = {
    "by": "h",
    "trials": "trials",
    "freq": "k",
    "offset": "p",
    "sampling_weights": "w",
    "cluster": "site",
    "method": "firth",
}
CALLS = [
    ("coefficients", {}),
    ("vif", {}),
    ("anova", {}),
    ("effects", {"risks": True}),
    ("augment", {"unit": "row"}),
    ("compare", {}),
    ("metrics", {}),
    ("gof", {}),
    ("binned", {}),
    ("binned", {"on": "z"}),
    ("roc", {}),
    ("reliability", {}),
    ("thresholds", {}),
]
UNKNOWN = ["n_patterns", "dx_pattern"]


def awkward(rows, seed=0):
    """Simulated, with what a sample would miss: rare levels, and rare breaks of a rule."""
    rng, data = np.random.default_rng(seed), simulate(rows, seed)
    few = data.index.isin([*data.index[data.y == 0][:4], *data.index[data.y == 1][-4:]])
    z, chance = rng.lognormal(0, 0.7, rows), rng.random((4, rows))
    return data.assign(
        z=z,
        w=rng.lognormal(0, 0.5, rows),
        site=rng.integers(30, size=rows),
        trials=data.y + rng.integers(1, 3, rows),
        spike=z * (chance[0] < 0.3),
        rare=np.where(few, 1.5, data.k % 3),
        barren=data.g.where((chance[1] > 0.05) | (data.y == 1), "none"),
        leak=z * data.y * (chance[2] < 0.2),
        nearly=2 * data.x + few * rng.normal(size=rows),
        gappy=data.p.where(chance[3] > 0.2),
    )


def table(frame, verb, formula, **options):
    """Less what needs every distinct pattern."""
    if verb == "compare":
        formula = [formula.partition("~")[0] + "~ 1", formula]
    with quietly():
        found = read(getattr(dfdx, verb)(frame, formula, **options))
    if verb == "gof":
        found = found[~found.test.isin(["pearson", "deviance", "osius_rojek"])]
    return found.drop(columns=UNKNOWN, errors="ignore")


def require_equal(data, verb, formula, tolerance=1e-6, sizes=(), **options):
    frame = make("polars", data)
    with streamed_fits(*sizes):
        streamed = table(frame.lazy(), verb, formula, **options)
    same_table(streamed, table(frame, verb, formula, **options), tolerance)


@pytest.mark.parametrize(("verb", "own"), CALLS)
@settings(max_examples=max(settings().max_examples // 20, 3))
@given(
    formula=st.sampled_from(FORMULAS),
    options=st.sets(st.sampled_from(list(OPTIONS)), max_size=3),
    seed=st.integers(0, 99),
    order=st.sampled_from(["y", "x", "g", "site"]),
    batch=st.integers(300, 900),
)
def test_a_streamed_fit_equals_the_fit_in_memory(verb, own, formula, options, seed, order, batch):
    data = awkward(800, seed).sort_values(order)
    options = {name: OPTIONS[name] for name in options}
    require_equal(data, verb, formula, sizes=(1500, batch), **options, **own)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_streamed_model_learns_saves_and_predicts_alike(formula, tmp_path):
    frame = make("polars", awkward(800))
    with quietly(), streamed_fits(1500, 500):
        whole, model = dfdx.fit(frame, formula), dfdx.fit(frame.lazy(), formula)
        assert repr(model).endswith("800 subjects>")
        model.save(tmp_path / "model.json")
    for each in (model, dfdx.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        same_table(*(read(m.predict(frame, interval=True)) for m in (each, whole)), 1e-7)
    same_table(read(model.covariance()), read(whole.covariance()), 1e-7)
    close(read(model.knots()).knot, read(whole.knots()).knot, 1e-14)


def test_a_table_of_patterns_gathers_them_after_all():
    frame = make("polars", awkward(300))
    with streamed_fits():
        model = dfdx.fit(frame.lazy(), "y ~ x + g")
        same_table(read(model.patterns()), read(dfdx.patterns(frame, "y ~ x + g")))
        assert "300 subjects>" in repr(model)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + barren"])
def test_profile_limits(formula):
    require_equal(awkward(300), "coefficients", formula, sizes=(400, 300), interval="profile")


@pytest.mark.parametrize("outcome", ["x > 0.3", "x + z > 1", "(x > 0.3) & (g != 'a')"])
def test_separation_that_a_sample_leaves_loose(outcome):
    data = awkward(1000).eval(f"y = {outcome}")
    frame, formula = make("polars", data), "y ~ x + z + g"
    with pytest.warns(dfdx.DfdxWarning, match="Separation"), streamed_fits(400, 400):
        model = dfdx.fit(frame.lazy(), formula)
    same_table(read(model.coefficients()), table(frame, "coefficients", formula))
    assert model.predict(frame)["dx_fitted"].to_list() == data.y.tolist()


def test_one_row_that_breaks_a_separation_is_found():
    data = awkward(1000).eval("y = x > 0")
    data.loc[(data.x - 0.2).abs().idxmin(), "y"] = False
    assert set(table(data, "coefficients", "y ~ x").status) == {"ok"}
    require_equal(data, "coefficients", "y ~ x", sizes=(200, 400))


@pytest.mark.parametrize("formula", ["y ~ I(x - x.mean())", "y ~ cr(x, df=3) - 1"])
def test_a_term_that_needs_all_rows_at_once_holds_the_patterns(formula):
    require_equal(awkward(300), "coefficients", formula)


def test_too_many_groups_hold_the_patterns(monkeypatch):
    monkeypatch.setattr(limits, "STREAMED_GROUPS", 2)
    with streamed_fits():
        for data in (awkward(400), awkward(400).sort_values("g")):
            assert "400 patterns" in repr(dfdx.fit(make("lazy", data), "y ~ x", by="g"))


def test_a_group_fails_alone_for_a_row_outside_the_sample():
    data = awkward(900)
    data.loc[data.index[data.g == "b"][150], "x"] = 0.25
    formula = "y ~ log(abs(x - 0.25))"
    with pytest.warns(dfdx.DfdxWarning, match="'b'.*undefined .* some rows"), streamed_fits():
        found = read(dfdx.coefficients(make("lazy", data), formula, by="g"))
    same_table(found, table(data, "coefficients", formula, by="g"))


def test_rows_that_change_between_passes_are_an_error():
    frames = [make("polars", simulate(400))] * 3 + [make("polars", simulate(400, 1))]
    with streamed_fits(), pytest.raises(dfdx.DfdxError, match="different rows"):
        dfdx.coefficients(watched(frames)[0], "y ~ x", by="h").collect()


def test_the_route_depends_on_the_distinct_patterns_and_not_on_their_order():
    frame = pl.DataFrame({"x": np.arange(900) % 100, "y": np.arange(900) % 7 < 3})
    for rows in (frame, frame.sort("x")):
        with streamed_fits(300, 50):
            assert "100 patterns" in repr(dfdx.fit(rows.lazy(), "y ~ x"))
        with streamed_fits(297, 50):
            assert "patterns" not in repr(dfdx.fit(rows.lazy(), "y ~ x"))


def test_curves_of_dates_and_of_numbers_that_are_also_cut():
    data = awkward(800)
    data["day"] = np.datetime64("2024-01-01") + (data.w * 1e7).astype("m8[s]")
    data["day"] = data.day.astype("M8[us]")
    formula, chosen = "y ~ day * h + z + cut(z, [0, 1, 999])", {"h": ["v", "u"]}
    require_equal(data, "effects", formula, curve=True, values=chosen)


def test_what_needs_every_pattern_is_null_with_a_reason():
    with streamed_fits():
        model = dfdx.fit(make("lazy", awkward(300)), "y ~ x")
        tests, metrics = read(model.gof()).set_index("test"), read(model.metrics())
        rows = read(model.augment(unit="row"))
    of_patterns = tests.loc[["pearson", "deviance", "osius_rojek"]]
    assert of_patterns.statistic.isna().all()
    assert of_patterns.note.str.contains("every distinct pattern").all()
    assert metrics.n_patterns.isna().all()
    assert rows.dx_pattern.isna().all()


def test_nesting_is_judged_on_all_the_rows():
    """The two columns differ only in rows that the sample lacks."""
    frame, formulas = make("polars", awkward(2000)), ["y ~ nearly", "y ~ x + z", "y ~ x + z + g"]
    with streamed_fits(200, 700):
        found = read(dfdx.compare(frame.lazy(), formulas))
    assert found.lr_df.isna().tolist() == [True, True, False]
    same_table(found, read(dfdx.compare(frame, formulas)))


@pytest.mark.parametrize("verb", ["metrics", "gof", "compare"])
def test_fitted_values_that_are_summarised_a_few_groups_at_a_time(verb, monkeypatch):
    for name, size in {"EXACT_SCORES": 50, "FIRST_CELLS": 40, "LOT_CELLS": 300}.items():
        monkeypatch.setattr(summary, name, size)
    data = awkward(900)
    data.loc[data.g == "a", "z"] *= -1  # so that this group has no fit
    require_equal(data, verb, "y ~ x + log(z)", sizes=(900, 500), by="g", cluster="site")
