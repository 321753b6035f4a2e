import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import logit

import dfdx
from dfdx import limits
from tests.helpers import close, close_p, expit, run, simulate

MODEL = "y ~ x + k + g"


def planted(effect, rows=6000, **columns):
    data = simulate(rows).assign(**columns)
    chance = expit(logit(data.p) + effect(data))
    return data.assign(y=np.random.default_rng(7).random(rows) < chance)


def noise(data):
    return np.random.default_rng(8).normal(size=len(data))


def test_finds_the_faults_in_the_bundled_data(kind):
    data = dfdx.datasets.clinic()
    formula = "y ~ age + bmi + smoker + diabetes + treatment"
    table = run(kind, data.drop(columns="p"), "scan", formula, pairs=True).query("flagged")
    assert set(table.suggestion) == {"rcs(bmi, 5)", "site", "diabetes:treatment"}
    assert {"site = East", "diabetes = True and treatment = surgery"} < set(table.segment)
    assert not data.logdx.scan(" + ".join([formula, *table.suggestion]), pairs=True).flagged.any()
    east = run(kind, data, "scan", "y", "p").set_index("column").loc["site"]
    rows = data[data.site == "East"]
    close(east[["n", "observed", "expected"]], [len(rows), rows.y.sum(), rows.p.sum()])
    assert (east.suggestion, east.odds_ratio > 1) == ("site", True)


def test_a_factor_gets_rao_s_score_statistic(kind):
    data = simulate(900)
    dummies = pd.get_dummies(data.g, drop_first=True).to_numpy(float)
    for arguments, formula in [(["y ~ x"], "y ~ x"), (["y", "p"], "y ~ logit(p)")]:
        fit = smf.glm(formula, data, family=sm.families.Binomial()).fit(tol=1e-13)
        row = run(kind, data, "scan", *arguments, columns="g").iloc[0]
        close(
            [row.statistic, row.df], [np.ravel(fit.score_test(exog_extra=dummies)[0])[0], 2], 1e-7
        )


@pytest.mark.parametrize(
    ("columns", "effect", "segment"),
    [
        ({"z": noise}, lambda d: 0.4 * d.z, "z ."),
        ({"z": noise}, lambda d: 0.8 * np.sin(3 * d.z), "z "),
        ({"z": lambda d: d.index % 7}, lambda d: 1.0 * (d.z == 3), "z = 3"),
        (
            {"z": lambda d: np.where(d.index % 9, noise(d), np.nan)},
            lambda d: d.z.isna(),
            "z is missing",
        ),
        (
            {"z": lambda d: np.where(d.index % 9, noise(d), np.nan)},
            lambda d: 0.4 * d.z.fillna(0) ** 2,
            "z .",
        ),
        ({"z": lambda d: d.h.where(d.index % 9 > 0)}, lambda d: d.z.isna(), "z is missing"),
        ({"z": lambda d: (d.index % 60).astype(str)}, lambda d: 2.0 * (d.z == "17"), "z = 17"),
        ({"z": lambda d: noise(d).round(2).astype(str)}, lambda d: 0.4 * d.z.astype(float), "z ."),
        ({"z": lambda d: d.index % 50 == 0}, lambda d: 1.5 * d.z, "z = True"),
    ],
)
@pytest.mark.parametrize("name", ["z", "my z"])
def test_the_suggestion_can_be_pasted_and_clears_the_flag(columns, effect, segment, name):
    data = planted(effect, **columns).drop(columns="p").rename(columns={"z": name})
    top = data.logdx.scan(MODEL).iloc[0]
    assert (top.column, top.flagged) == (name, True)
    assert pd.Series([top.segment]).str.contains(segment).all()
    model = data.logdx.fit(f"{MODEL} + {top.suggestion}")
    assert model.metrics().n[0] == len(data)
    assert not model.scan().flagged.any()


def test_a_pair_is_tested_beyond_its_two_columns():
    additive = planted(lambda d: 1.5 * d.z + 2.0 * (d.h == "u"), 20_000, z=noise)
    table = additive.logdx.scan(MODEL, columns=["z", "h"], pairs=True)
    assert list(table.flagged) == [True, True, False]
    assert pd.isna(table.suggestion[2])
    product = planted(lambda d: 0.5 * d.z * (d.h == "u"), z=noise)
    assert "z*h" in list(product.logdx.scan(MODEL, columns=["z", "h"], pairs=True).suggestion)


def test_a_model_that_is_off_everywhere_accuses_no_column():
    data = simulate(20_000).assign(p=lambda d: expit(0.5 * logit(d.p) + 1))
    assert not data.logdx.scan("y", "p", pairs=True).flagged.any()


def test_down_sampling_at_different_rates_accuses_no_column():
    data = planted(lambda d: 0.5 * (d.h == "u") - 2, 60_000, z=noise)
    data["w"] = np.where(data.y, 1, np.where(data.z > 0, 3, 12))
    kept = data[np.random.default_rng(9).random(len(data)) < 1 / data.w]
    table = kept.logdx.scan("y", "p", sampling_weights="w", columns=["z", "h"])
    assert list(table.column[table.flagged]) == ["h"]


def test_findings_rank_even_when_p_values_underflow():
    data = planted(lambda d: 1.5 * (d.h == "u") + 1.3 * d.z, 60_000, z=noise)
    table = data.logdx.scan(MODEL, columns=["h", "z"])
    assert (list(table.column), list(table.p_value)) == (["z", "h"], [0, 0])


def test_what_was_skipped_can_be_seen(kind):
    data = simulate(300).assign(
        row=range(300),
        customer_id=lambda d: d.row * 977,
        remark=lambda d: d.row.map("remark {}".format),
        flat=1,
        ratio=lambda d: 1 / d.k,
        tags=[[1]] * 300,
        blank=np.nan,
    )
    table = run(kind, data, "scan", MODEL).set_index("column")
    reasons = {"row": "id", "customer_id": "id", "remark": "free text", "flat": "constant"}
    reasons |= {"ratio": "infinite", "tags": "compound", "g": "already", "blank": "empty"}
    assert (
        set(table.index[-len(reasons) :]) == set(table.index[table.p_value.isna()]) == set(reasons)
    )
    assert all(word in table.segment[name] for name, word in reasons.items())
    tested = table.dropna(subset="p_value")
    close_p(tested.p_adjusted, sm.stats.multipletests(tested.p_value, method="holm")[1])


def test_refusals(monkeypatch):
    with pytest.raises(dfdx.DfdxError, match="outcome"):
        simulate(9).logdx.scan(MODEL, columns="y")
    monkeypatch.setattr(limits, "SCAN_PAIRS", 5)
    with pytest.raises(dfdx.DfdxError, match="10 pairs"):
        simulate(9).logdx.scan(MODEL, pairs=True)
