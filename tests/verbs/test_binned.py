import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve

import dfdx
from dfdx.counts import condense
from dfdx.frames import lazy_frame
from tests.helpers import close, close_p, expit, make, read, run, same_table, simulate


def blocks(p, n, events):
    """Rows in blocks of constant p, with the events first."""
    y = np.concatenate([np.arange(size) < count for size, count in zip(n, events, strict=True)])
    return {"y": y.astype(int), "p": np.repeat(p, n)}


def by_hand(value, p, y, bins):
    cuts = np.unique(np.sort(value)[[k * (len(p) - 1) // bins for k in range(1, bins)]])
    rows = pd.DataFrame({"value": value, "y": y, "p": p, "v": p * (1 - p)})
    grouped = rows.groupby(np.searchsorted(cuts, value))
    return grouped.agg(
        n=("y", "size"),
        observed=("y", "sum"),
        expected=("p", "sum"),
        variance=("v", "sum"),
        upper=("value", "max"),
    )


def agrees_by_hand(table, value, p, y, bins):
    truth = by_hand(value, p, y, bins)
    assert list(table.n) == list(truth.n)
    assert list(table.observed) == list(truth.observed)
    assert list(table.upper) == list(truth.upper)
    assert list(table.lower) == [value.min(), *truth.upper[:-1]]
    np.testing.assert_allclose(table.expected, truth.expected, rtol=1e-10)
    np.testing.assert_allclose((table.se * table.n) ** 2, truth.variance, rtol=1e-10)


class TestWorkedExamples:
    def test_four_bins_of_constant_risk(self, kind):
        data = blocks([0.1, 0.3, 0.5, 0.7], [20] * 4, [1, 7, 8, 16])
        table = run(kind, data, "binned", "y", "p", bins=4)
        close(table.residual, [-0.05, 0.05, -0.1, 0.1])
        close(table.se, [0.0671, 0.1025, 0.1118, 0.1025], 5e-5)
        close(table.z, [-0.745, 0.488, -0.894, 0.976], 5e-4)
        close([table.observed.sum(), table.expected.sum()], [32, 32])
        assert not table.outside.any()

    def test_gradual_trend(self, kind):
        data = blocks([0.1, 0.25, 0.4, 0.55, 0.7], [25] * 5, [0, 4, 9, 16, 21])
        table = run(kind, data, "binned", "y", "p", bins=5)
        close(table.residual, [-0.1, -0.09, -0.04, 0.09, 0.14])
        close(table.se, [0.06, 0.0866, 0.098, 0.0995, 0.0917], 5e-5)
        close(table.z, [-1.667, -1.039, -0.408, 0.905, 1.528], 5e-4)

    @pytest.mark.parametrize(
        ("data", "expected"),
        [
            (
                {"p": [0.1, 0.2, 0.3, 0.6, 0.8], "y": [0, 1, 0, 1, 1]},
                {"expected": 2, "residual": 0.2, "count_residual": 1, "se": 0.1855, "z": 1.0783},
            ),
            (blocks([0.3], [20], [7]), {"residual": 0.05, "expected": 6, "count_residual": 1}),
            (blocks([0.2], [10], [3]), {"observed_rate": 0.3, "residual": 0.1}),
            (
                {"p": [0.1, 0.3, 0.5, 0.7], "y": [0, 0, 1, 1]},
                {"expected_rate": 0.4, "observed_rate": 0.5, "residual": 0.1, "se": 0.2179},
            ),
            (blocks([0.25], [40], [14]), {"residual": 0.1, "se": 0.0685, "z": 1.4606}),
            (blocks([0.4], [12], [5]), {"residual": 0.0167, "count_residual": 0.2}),
        ],
    )
    def test_single_bins(self, kind, data, expected):
        table = run(kind, data, "binned", "y", "p", bins=1)
        close(table[list(expected)], [list(expected.values())], 5e-5)


class TestCuts:
    def test_ties_never_split(self, kind):
        data = blocks([0.1, 0.3, 0.6], [60, 30, 10], [6, 9, 6])
        table = run(kind, data, "binned", "y", "p", bins=10)
        assert list(table.n) == [60, 30, 10]
        close(table.residual, 0)
        close(run(kind, data, "gof", "y", "p").statistic[0], 0)

    def test_rank_rule(self, kind):
        data = {"p": np.linspace(0.1, 0.9, 11), "y": np.arange(11) % 2}
        assert list(run(kind, data, "binned", "y", "p", bins=3).n) == [4, 3, 4]

    @pytest.mark.parametrize(("rows", "bins"), [(1, 1), (99, 9), (100, 10), (12_000, 100)])
    def test_default_number(self, rows, bins):
        assert list(simulate(rows).logdx.binned("y", "p").bin) == list(range(bins))

    def test_given_edges_keep_every_row(self, kind):
        data = {"p": [0.01, 0.05, 0.2, 0.2, 0.25, 0.9], "y": [0, 0, 1, 0, 1, 1]}
        table = run(kind, data, "binned", "y", "p", bins=[0.1, 0.2, 0.3, 0.5])
        close(table[["lower", "upper"]], [[0.01, 0.1], [0.1, 0.2], [0.2, 0.3], [0.5, 0.9]])
        assert (list(table.n), list(table.bin)) == ([2, 2, 1, 1], [0, 1, 2, 3])

    def test_lowest_edge_opens_the_first_bin(self, kind):
        data = {"p": [0.0, 0.01, 0.01, 0.5], "y": [0, 0, 0, 1]}
        table = run(kind, data, "binned", "y", "p", bins=[0, 0.1, 1])
        close(table[["lower", "n", "expected_rate"]], [[0, 3, 0.02 / 3], [0.1, 1, 0.5]])
        assert list(run(kind, data, "binned", "y", "p", bins=[0.0]).n) == [1, 3]

    def test_float32_on_an_edge(self, kind):
        data = {"p": np.array([0.05, 0.1, 0.15], np.float32), "y": [0, 0, 1]}
        assert list(run(kind, data, "binned", "y", "p", bins=[0, 0.1, 0.2]).n) == [2, 1]

    @pytest.mark.parametrize("rows", [300, 80_000])
    def test_uniform_matches_scikit_learn(self, kind, rows):
        data = simulate(rows)
        table = run(kind, data, "binned", "y", "p", bins=7, strategy="uniform")
        close(
            [table.observed_rate, table.expected_rate], calibration_curve(data.y, data.p, n_bins=7)
        )

    @pytest.mark.parametrize("rows", [300, 80_000])
    def test_uniform_on_a_column_spans_each_group(self, rows):
        data = simulate(rows)
        table = data.logdx.binned("y", "p", on="x", bins=4, strategy="uniform", by="h")
        for name, group in data.groupby("h"):
            assert list(table[table.h == name].n) == list(np.histogram(group.x, 4)[0])

    def test_formula_equals_its_fitted_values(self, kind):
        data = simulate(500)
        scored = data.logdx.augment("y ~ x + g", by="h")
        for options in [
            {},
            {"bins": [0.2, 0.5]},
            {"strategy": "uniform"},
            {"on": "k"},
            {"on": "g"},
        ]:
            table = run(kind, data, "binned", "y ~ x + g", by="h", **options)
            same_table(table, scored.logdx.binned("y", "dx_fitted", by="h", **options))

    def test_fitted_values_equal_but_for_rounding_share_a_bin(self):
        data = {"x": [0.1, 0.7, 1.3], "y": [3, 6, 9], "n": [10, 20, 30]}
        assert list(run("pandas", data, "binned", "y ~ x", trials="n").n) == [60]


SHAPES = {
    "spread": lambda rng, n: rng.random(n),
    "near zero": lambda rng, n: expit(rng.normal(-9, 3, n)),
    "near both ends": lambda rng, n: expit(rng.normal(0, 25, n)),
    "tied": lambda rng, n: rng.random(n).round(2),
    "half zeros": lambda rng, n: rng.random(n) * (rng.random(n) < 0.5),
    "sorted": lambda rng, n: np.sort(rng.random(n)),
    "clusters": lambda rng, n: rng.choice([0.2, 0.7], n) + 1e-9 * rng.random(n),
    "constant": lambda rng, n: np.full(n, 0.3),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bins", [10, 700])
def test_large_inputs_bin_exactly(shape, bins):
    rng = np.random.default_rng(1)
    p = SHAPES[shape](rng, 300_000)
    y, group = rng.random(len(p)) < p, rng.integers(0, 3, len(p))
    frame = pl.DataFrame({"y": y, "p": p, "group": group})
    agrees_by_hand(read(frame.logdx.binned("y", "p", bins=bins)), p, p, y, bins)
    table, at = read(frame.logdx.binned("y", "p", bins=bins, by="group")), group == 1
    agrees_by_hand(table[table.group == 1], p[at], p[at], y[at], bins)


@pytest.mark.parametrize("streams", [False, True])
def test_large_weighted_rows_on_a_signed_column(streams, monkeypatch):
    if streams:
        monkeypatch.setattr(lazy_frame, "KEPT_VALUES", 0)
        monkeypatch.setattr(lazy_frame, "BATCH_ROWS", 7_000)
    data = simulate(60_000).assign(f=lambda d: d.k % 3, x=lambda d: d.x**5)
    table = run("lazy", data, "binned", "y", "p", on="x", bins=30, freq="f")
    rows = data.loc[data.index.repeat(data.f)]
    agrees_by_hand(table, rows.x.to_numpy(), rows.p.to_numpy(), rows.y.to_numpy(), 30)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bins", [40, [0.001, 0.2, 0.2000000005, 0.5]])
def test_streams_split_crowded_cells_and_stay_exact(shape, bins, monkeypatch):
    rng = np.random.default_rng(2)
    p = SHAPES[shape](rng, 50_000)
    frame = pl.DataFrame({"y": rng.random(len(p)) < p, "p": p, "g": rng.integers(0, 4, len(p))})
    in_memory = read(frame.logdx.binned("y", "p", bins=bins, by="g"))
    monkeypatch.setattr(lazy_frame, "KEPT_VALUES", 0)
    monkeypatch.setattr(lazy_frame, "BATCH_ROWS", 9_000)
    monkeypatch.setattr(condense, "_MOST_CELLS", 1_000)
    monkeypatch.setattr(condense, "_MOST_FETCHED", 300)
    same_table(read(frame.lazy().logdx.binned("y", "p", bins=bins, by="g")), in_memory)


class TestBand:
    @pytest.mark.parametrize("p", [0.001, 0.03, 0.5, 0.97])
    @pytest.mark.parametrize("n", [1, 7, 200])
    def test_constant_p_is_the_binomial(self, n, p):
        events = np.arange(n + 1)
        data = pd.DataFrame({"y": events, "n": n, "p": p, "case": events})
        table = data.logdx.binned("y", "p", trials="n", by="case", level=0.9)
        law = stats.binom(n, p)
        p_value = np.minimum(2 * np.minimum(law.cdf(events), law.sf(events - 1)), 1)
        np.testing.assert_allclose(table.p_value, p_value, rtol=1e-7, atol=1e-280)
        assert list(table.outside) == list(p_value < 0.1)

    @pytest.mark.parametrize("seed", range(60))
    def test_holds_its_level_where_p_varies(self, seed):
        """The exact chance of falling outside, from the Poisson-binomial distribution."""
        rng = np.random.default_rng(seed)
        n = int(rng.choice([5, 65, 300]))
        p = [
            rng.beta(*10 ** rng.uniform(-1.5, 1, 2), n),
            expit(rng.normal(rng.uniform(-8, 2), rng.uniform(0, 5), n)),
            np.where(np.arange(n) % 2, 1 - seed / 3000, seed / 3000),
        ][seed % 3]
        chance = np.ones(1)
        for each in p:
            chance = np.convolve(chance, [1 - each, each])
        case = np.repeat(np.arange(n + 1), n)
        data = {"case": case, "p": np.tile(p, n + 1), "y": np.tile(np.arange(n), n + 1) < case}
        table = pd.DataFrame(data).logdx.binned("y", "p", bins=1, by="case")
        assert chance @ table.outside <= 0.0505
        assert list(table.outside) == list(table.p_value < 0.05)

    def test_tends_to_the_normal_band(self):
        data = pd.DataFrame({"y": [300_000], "n": [10**6], "p": [0.3]})
        exact, normal = (
            data.logdx.binned("y", "p", trials="n", band=b) for b in ("exact", "normal")
        )
        close(normal.band_high / normal.se, [1.959963985])
        close([exact.band_high / normal.band_high, exact.band_low / normal.band_low], 1, 2e-3)

    def test_rare_events(self, kind):
        none = run(kind, blocks([0.0015], [50], [0]), "binned", "y", "p").iloc[0]
        assert none.se > 0
        assert not none.outside
        one = run(kind, blocks([0.001], [100], [1]), "binned", "y", "p").iloc[0]
        assert (round(one.z, 2), one.outside) == (2.85, False)

    @pytest.mark.parametrize("band", ["exact", "normal"])
    def test_certainties(self, kind, band):
        data = {"p": [0.0, 0.0, 1.0, 1.0], "y": [0, 1, 0, 1], "case": [0, 1, 2, 3]}
        table = run(kind, data, "binned", "y", "p", by="case", band=band)
        close(table.z, [np.nan, np.inf, -np.inf, np.nan])
        close(table.residual, [0, 1, -1, 0])
        assert list(table.outside) == [False, True, True, False]


class TestOn:
    def test_levels(self, kind):
        data = simulate(300)
        table = run(kind, data, "binned", "y", "p", on="g")
        assert list(table.columns[:3]) == ["bin", "g", "lower"]
        assert list(table.g) == ["a", "b", "c"]
        close(table[["observed", "expected"]], data.groupby("g")[["y", "p"]].sum())
        assert table.lower.isna().all()

    def test_numbers(self, kind):
        data = simulate(300)
        table = run(kind, data, "binned", "y", "p", on="x", bins=3)
        close(table.x, np.sort(data.x).reshape(3, -1).mean(axis=1))

    def test_dates_with_edges(self, kind):
        days = [dt.date(2024, 1, day) for day in (1, 3, 10, 20, 30)]
        data = {"day": days, "y": [0, 1, 0, 1, 1], "p": [0.5] * 5}
        edges = [dt.date(2024, 1, 1), dt.date(2024, 1, 5), dt.date(2024, 1, 31)]
        table = run(kind, data, "binned", "y", "p", on="day", bins=edges)
        assert [pd.Timestamp(day).day for day in [*table.day, *table.upper]] == [2, 20, 5, 31]

    def test_several_models_share_a_table(self, kind):
        data = simulate(200).assign(q=lambda d: d.p / 2)
        table = run(kind, data, "binned", "y", ["q", "p"], by="h", on="g")
        assert list(table.columns[:4]) == ["h", "model", "bin", "g"]
        assert list(table.model) == (["q"] * 3 + ["p"] * 3) * 2
        alone = run(kind, data, "binned", "y", "p", by="h", on="g")
        same_table(table[table.model == "p"].drop(columns="model"), alone)


class TestSamplingWeights:
    @staticmethod
    def sample(rows=4000):
        data = simulate(rows, intercept=-2.5)
        kept = data[(data.y == 1) | (data.index % 5 == 0)]
        return kept.assign(w=np.where(kept.y == 1, 1.0, 5.0))

    @pytest.mark.parametrize("verb", ["binned", "metrics", "reliability", "roc", "scan"])
    @pytest.mark.parametrize("rows", [4000, 200_000])
    def test_scale_changes_no_rate(self, verb, rows):
        data = self.sample(rows)
        first, second = (
            run("polars", data.assign(w=data.w * scale), verb, "y", "p", sampling_weights="w")
            for scale in (1, 0.37)
        )
        counts = ["n", "observed", "expected", "expected_adjusted", "count_residual"]
        same_table(*(t.drop(columns=counts, errors="ignore") for t in (first, second)), 1e-7)

    @pytest.mark.parametrize("verb", ["binned", "metrics", "reliability", "roc", "scan"])
    def test_weights_of_one_change_nothing(self, verb):
        data = simulate(900)
        weighted = run("pandas", data.assign(w=1), verb, "y", "p", sampling_weights="w")
        if verb != "roc":
            close(weighted.pop("n_drawn"), weighted.n)
        same_table(weighted, run("pandas", data, verb, "y", "p"))

    def test_constant_p_is_the_binomial_of_the_sample(self):
        data = pd.DataFrame(blocks([0.01], [80], [14])).assign(w=lambda d: 10 - 9 * d.y)
        row = data.logdx.binned("y", "p", sampling_weights="w").iloc[0]
        close(row.observed_rate, 14 / (14 + 660))
        close_p(row.p_value, 2 * stats.binom(80, 0.01 / (0.01 + 0.099)).sf(13))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 0}, "at least 1"),
        ({"bins": 2.5}, "whole number"),
        ({"bins": 10**6}, "limit of 100,000"),
        ({"bins": [0.5, 0.2]}, "rising list"),
        ({"bins": ["low", "high"]}, "rising list"),
        ({"bins": [0, 10, 100]}, "percentages"),
        ({"bins": [0, 1], "on": "g"}, "a bin for each level"),
        ({"strategy": "equal"}, "'quantile', 'uniform'"),
        ({"band": "wide"}, "'exact', 'normal'"),
        ({"level": 95}, "between 0 and 1"),
        ({"offset": "x"}, "need a formula"),
        ({"missing": "keep"}, "'drop', 'raise'"),
    ],
)
def test_bad_options_fail_at_the_call(kind, options, message):
    with pytest.raises(dfdx.DfdxError, match=message):
        make(kind, simulate(10)).logdx.binned("y", "p", **options)
