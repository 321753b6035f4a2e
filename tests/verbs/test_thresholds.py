from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import dfdx
from tests.helpers import close, expit, quietly, run, same_table, simulate

CELLS = ["tp", "fp", "fn", "tn"]
RATES = {"sensitivity": "tp fn", "specificity": "tn fp", "ppv": "tp fp", "npv": "tn fn"}


@pytest.mark.parametrize("weights", [None, "x"])
def test_counts_match_scikit_learn(kind, weights):
    data = simulate(300).round({"p": 2}).assign(x=lambda d: d.x.abs())
    costs = {"fp": 1, "fn": 9, "tp": 0.5}
    table = run(kind, data, "thresholds", "y", "p", costs=costs, sampling_weights=weights)[::9]
    w = data[weights] if weights else None
    for row in table.itertuples():
        alert = data.p >= row.threshold
        counts = metrics.confusion_matrix(data.y, alert, sample_weight=w).ravel()
        close([row.tn, row.fp, row.fn, row.tp], counts)
        close(row.f1, metrics.f1_score(data.y, alert, sample_weight=w))
        close(row.alert_rate, np.average(alert, weights=w))
        close(row.cost, np.average([0, 1, 9, 0.5], weights=counts))


@pytest.mark.filterwarnings("ignore")
def test_net_benefit_matches_dcurves():
    dcurves, data = pytest.importorskip("dcurves"), simulate(400)
    table = data.logdx.thresholds("y", "p")
    theirs = dcurves.dca(data, "y", ["p"], thresholds=table.threshold.tolist())
    close(table.net_benefit, theirs.query("model == 'p'").net_benefit)
    close(table.net_benefit_all, theirs.query("model == 'all'").net_benefit)


def test_intervals_are_clopper_and_pearson_s_whatever_the_scale_of_the_weights():
    data = simulate(60).assign(w=7.3)
    for options in ({"sampling_weights": "w"}, {}):
        table = data.logdx.thresholds("y", "p", at=[0, 0.3, 0.7, 1], level=0.9, **options)
        counts = (table[CELLS] / (7.3 if options else 1)).round().astype(int)
        for name, cells in RATES.items():
            expected = [
                stats.binomtest(a, a + b).proportion_ci(0.9) if a + b else [np.nan] * 2
                for a, b in counts[cells.split()].to_numpy()
            ]
            close(table[[f"{name}_low", f"{name}_high"]], expected)


def test_clusters_shrink_the_sample_by_the_design_effect(kind):
    data = simulate(900).sort_values("x").assign(id=np.arange(900) // 30)
    table = run(kind, data, "thresholds", "y", "p", at=[0.3, 0.4, 0.5], cluster="id")

    def effect(name, threshold):
        event, alert = data.y == 1, data.p >= threshold
        cells = {"tp": event & alert, "fp": ~event & alert}
        cells |= {"fn": event & ~alert, "tn": ~event & ~alert}
        a, b = (cells[cell].groupby(data.id).sum() for cell in RATES[name].split())
        n, rate = (a + b).sum(), a.sum() / (a + b).sum()
        ratio = ((a - rate * (a + b)) ** 2).sum() * 30 / 29 / (n * rate * (1 - rate))
        return max(ratio, 1) * (stats.t.ppf(0.975, 29) / stats.norm.ppf(0.975)) ** 2

    medians = data.groupby("y").p.quantile(0.5, "higher")
    events, others = (max(effect(n, t) for t in medians) for n in ("sensitivity", "specificity"))
    for (_, row), name in product(table.iterrows(), RATES):
        (a, b), own = row[RATES[name].split()], effect(name, row.threshold)
        lump = max(own, events if name in ("sensitivity", "npv") else others)
        weight = (b * own + lump**2) / (b + lump)
        odds = stats.betaprime.ppf(0.025, a / own, (b + lump) / weight) * own / weight
        close(row[f"{name}_low"], odds / (1 + odds))


@pytest.mark.parametrize(("centre", "spread"), [(0, 2), (-3, 1), (-12, 1), (-9, 4), (6, 0.1)])
def test_default_thresholds_are_round_and_suit_the_scores(centre, spread):
    data = simulate(3000).assign(p=lambda d: expit(centre + spread * d.x))
    table = data.logdx.thresholds("y", "p")
    assert 60 <= len(table) <= 131
    assert table.threshold.between(0, 1, "neither").all()
    assert all(float(f"{t:.{3 if centre <= 0 else 6}g}") == t for t in table.threshold)
    assert table.alert_rate.nunique() > 40
    assert (table.threshold < data.p.mean()).sum() >= 5


def test_ranks_get_their_own_values_or_round_ones(kind):
    data = simulate(2000).assign(x=lambda d: (1e4 * d.x**3).where(d.index > 60, -np.inf))
    close(run(kind, data, "thresholds", "y", "k", ranks_only=True).threshold, range(5))
    table = run(kind, data, "thresholds", "y", "x", ranks_only=True)
    assert 80 < len(table) <= 100
    assert table.alert_rate[1:].diff().min() > -0.03  # after the tie at minus infinity
    close(table.tp, [data.y[data.x >= t].sum() for t in table.threshold])
    assert table[["net_benefit", "net_benefit_all"]].isna().all(axis=None)


def test_a_score_that_equals_the_threshold_but_for_rounding_is_an_alert(kind):
    data = pd.DataFrame({"y": [1] * 7 + [0] * 3, "p": np.float32(0.7)})
    for arguments in (["y", "p"], ["y ~ 1"]):
        close(run(kind, data, "thresholds", *arguments, at=[0.7, 0.7001]).alert_rate, [1, 0])


def test_counts_stand_for_rows(kind):
    data = simulate(200)
    copies = run(kind, data.loc[data.index.repeat(data.k)], "thresholds", "y", "p")
    same_table(run(kind, data, "thresholds", "y", "p", freq="k"), copies)


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=1, max_size=30))
def test_counts_add_up_and_benefit_is_at_most_the_event_rate(rows):
    data = pd.DataFrame(rows, columns=["y", "p"])
    with quietly():
        table = data.logdx.thresholds("y", "p")
    assert len(table)
    assert (table[CELLS].sum(axis=1) == len(data)).all()
    assert (table.net_benefit <= data.y.mean() + 1e-12).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": [10, 20]}, "percentages"),
        ({"at": []}, "one or more numbers"),
        ({"at": "0.1"}, "one or more numbers"),
        ({"at": [np.nan]}, "one or more numbers"),
        ({"costs": {"fp": 1}}, "costs= must be like"),
        ({"costs": {"fp": 1, "fn": "9"}}, "costs= must be like"),
        ({"costs": [1, 9]}, "costs= must be like"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dfdx.DfdxError, match=message):
        simulate(20).logdx.thresholds("y", "p", **options)
