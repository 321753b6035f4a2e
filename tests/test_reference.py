"""Agreement with R on public data, which is read in place and is not part of the project."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import close, close_p, make, quietly, read, run

ROOT = Path(os.environ.get("DFDX_REFERENCE", Path(__file__).parents[2] / "shared" / "reference"))
pytestmark = pytest.mark.skipif(
    not ROOT.is_dir(), reason="R's reference values are absent; set DFDX_REFERENCE to their folder"
)


class Case:
    def __init__(self, name):
        self.folder = ROOT / name
        self.spec = json.loads((self.folder / "case.json").read_text())
        self.expected = json.loads((self.folder / "expected.json").read_text())

    def table(self, name):
        return pd.read_csv(self.folder / f"{name}.csv")

    @property
    def data(self):
        return pd.read_csv(ROOT / self.spec["data"])

    def run(self, kind, verb, **more):
        if self.spec["kind"] == "scored":
            return run(kind, self.table("scored"), verb, "y", "p", **more)
        given = self.spec["options"]
        options = {"trials": given["trials"], "freq": given["weights"], "offset": given["offset"]}
        with quietly():
            formula, event = self.spec["formula"], self.spec["event"]
            return run(kind, self.data, verb, formula, event=event, **options, **more)

    def patterns(self):
        """R's patterns in our order, which is that of the covariates."""
        table = self.table("patterns")
        return table, list(table.columns[1 : table.columns.get_loc("n")])


def cases(file, absent=None):
    names = sorted(path.parent.name for path in ROOT.glob(f"*/{file}"))
    names = [name for name in names if not absent or not (ROOT / name / absent).exists()]
    return pytest.mark.parametrize("case", [Case(name) for name in names], ids=names)


def matched_patterns(case, kind):
    ours = case.run(kind, "patterns")
    theirs, keys = case.patterns()
    both = ours.merge(theirs, on=keys, suffixes=("", "_r"), validate="1:1")
    assert len(both) == len(ours) == len(theirs) == case.expected["n_patterns"]
    return both


@cases("patterns.csv")
def test_patterns(case, kind):
    both = matched_patterns(case, kind)
    compared = [name for name in both if name.endswith("_r") and name != "pattern_r"]
    assert len(compared) >= 4
    for name in compared:
        close(both[name[:-2]], both[name], 1e-7)


@cases("patterns.csv")
def test_coefficients(case, kind):
    ours, theirs = case.run(kind, "coefficients"), pd.DataFrame(case.expected["coefficients"])
    assert list(ours.term) == list(theirs.term)
    assert list(ours.term[ours.status == "aliased"]) == case.expected["aliased"]
    directions = ours.term.map(case.expected["separation"]["directions"]).fillna("finite")
    assert list(ours.status == "separated") == list(directions != "finite")
    limits = directions.map({"+inf": np.inf, "-inf": -np.inf})
    close(ours.estimate, theirs.estimate.astype(float).fillna(limits), 1e-7)
    close(ours.se, theirs.se, 1e-7)


@cases("patterns.csv", absent="binned.csv")
def test_separated_cases(case, kind):
    firth, theirs = case.run(kind, "coefficients", method="firth"), case.expected["firth"]
    close(firth[["estimate", "se"]], [[row["estimate"], row["se"]] for row in theirs], 1e-6)
    found = case.run(kind, "check").query("problem == 'separation'")
    assert set(found.value) == {case.expected["separation"]["n_separated_subjects"]}
    assert found.detail.iloc[0].lower().startswith(case.expected["separation"]["verdict"])
    close(case.run(kind, "metrics").loglik, [case.expected["loglik"]], 1e-7)
    assert case.run(kind, "gof").p_value.isna().all()


@cases("binned.csv")
def test_binned(case, kind):
    ours, theirs = case.run(kind, "binned", bins=10), case.table("binned")
    close(ours[theirs.columns], theirs, 1e-7)


@cases("dfbeta.csv")
def test_vif(case, kind):
    ours = case.run(kind, "vif").dropna()
    if not case.expected["gvif"]:  # R gives none for a lone term, which nothing can inflate
        fitted = len(case.expected["coefficients"]) - len(case.expected["aliased"])
        close(ours[["df", "gvif", "gvif_adjusted"]], [[fitted - 1, 1, 1]])
        return
    theirs = pd.DataFrame(case.expected["gvif"])
    assert list(ours.term) == list(theirs.term)
    close(ours[["df", "gvif", "gvif_adjusted"]], theirs[["df", "gvif", "gvif_adjusted"]], 1e-7)


@cases("dfbeta.csv")
def test_dfbeta(case, kind):
    ours = case.run(kind, "dfbeta").pivot(index="pattern", columns="term", values="dfbeta")
    theirs = case.table("dfbeta").set_index("pattern").loc[matched_patterns(case, kind).pattern_r]
    close(ours[theirs.columns], theirs, 1e-6)


@cases("observations.csv")
def test_rows_as_their_own_patterns(case, kind):
    ours, theirs = case.run(kind, "augment", unit="row"), case.table("observations")
    names = [name for name in theirs if f"dx_{name}" in ours and name != "pattern"]
    assert len(names) == 7
    close(ours.loc[theirs.row, [f"dx_{name}" for name in names]], theirs[names], 1e-6)
    assert ours.dx_fitted.notna().sum() == len(theirs)


@cases("binned.csv")
def test_fit_tests(case, kind):
    ours = case.run(kind, "gof").set_index("test").rename({"stukel": "stukel_score"})
    shared = ours.index.intersection(case.expected["tests"])
    assert len(shared) == (2 if case.spec["kind"] == "scored" else 7)
    for name in shared:
        row, theirs = ours.loc[name], case.expected["tests"][name]
        close([row.statistic, row.df], [theirs["statistic"], theirs["df"]], 1e-6)
        if pd.isna(row.note):
            close_p(row.p_value, theirs["p"], 1e-6)
        else:
            assert np.isnan(row.p_value)
            assert name in ("pearson", "deviance", "hosmer_lemeshow", "osius_rojek")


@cases("binned.csv")
def test_metrics(case, kind):
    ours, expected = case.run(kind, "metrics").iloc[0], case.expected
    theirs = {"n": expected["n_subjects"], "observed": expected["n_events"], **expected["scores"]}
    # R's interval is DeLong's Wald interval, so it is the standard error that must agree.
    reach = 1.959963984540054 * ours.auc_se
    close(
        [ours.auc - reach, min(ours.auc + reach, 1)],
        [theirs.pop("auc_lower"), theirs.pop("auc_upper")],
        1e-6,
    )
    if case.spec["kind"] == "scored":
        line, corp = expected["calibration"], expected["corp"]["brier"]
        names = ["intercept", "intercept_se", "slope", "slope_se"]
        theirs |= {f"calibration_{name}": line[name] for name in names}
        theirs |= {"oe_ratio": line["oe_ratio"], "miscalibration": corp["mcb"]}
        theirs |= {"discrimination": corp["dsc"], "uncertainty": corp["unc"]}
    else:
        theirs |= {n: expected[n] for n in ["n_patterns", "n_parameters", "loglik", "aic", "bic"]}
    close(ours[list(theirs)], list(theirs.values()), 1e-6)


@cases("isotonic.csv")
def test_isotonic_curve(case, kind):
    ours, theirs = case.run(kind, "reliability"), case.table("isotonic")
    close(ours.calibrated.iloc[np.searchsorted(ours.upper, theirs.p)], theirs.isotonic, 1e-6)


def test_the_lecture_on_glow(kind):
    model = make(kind, Case("glow_seed").data).logdx.fit("fracture ~ priorfrac * age_c")
    table = read(model.patterns())
    assert len(table) == 71
    close(table.leverage.sum(), 4)
    lecture = read(model.patterns(leverage="subject"))
    assert (lecture.flagged.sum(), lecture.high_leverage.sum()) == (15, 11)
    close(lecture.query("delta_chisq > 4").delta_chisq, [4.413937], 2e-7)
    close(lecture.query("delta_deviance > 4").delta_deviance, [4.841217, 5.31354, 4.325664], 2e-7)
    close(lecture.delta_beta.max(), 0.08926472, 1e-8)
    assert round(read(model.gof()).set_index("test").statistic["hosmer_lemeshow"], 3) == 6.778
    assert round(read(model.metrics()).auc[0], 4) == 0.6819


def test_scan_finds_the_curve_in_the_burn_data():
    data = pd.read_csv(ROOT / "data" / "burn1000.csv")
    table = data.logdx.scan("death ~ age + tbsa + race + inh_inj + flame + gender", event="Dead")
    assert "rcs(tbsa, 4)" in list(table.suggestion)


def test_the_report_on_glow():
    data, formula = Case("glow_seed").data, "fracture ~ priorfrac * age_c"
    for leverage, flagged, high in [("pattern", 4, 0), ("subject", 15, 11)]:
        text = data.logdx.report(formula, leverage=leverage).text
        assert "from an apparent 0.68" in text
        assert (
            f"{flagged} were flagged: 4 for poor fit, 0 for influence and {high} for high" in text
        )


def test_the_external_validation_of_adnex(kind):
    """Van Calster et al., arXiv:2412.10288."""
    data = pd.read_csv(ROOT / "data" / "adnex.txt", sep=None, engine="python")
    row = run(kind, data, "metrics", "Outcome1", "pmalwo").iloc[0]
    paper = {"auc": 0.911385, "average_precision": 0.895251, "oe_ratio": 1.228075}
    paper |= {"calibration_intercept": 0.809578, "calibration_slope": 0.933824}
    paper |= {"brier": 0.132565, "scaled_brier": 0.469289}
    assert row[list(paper)].round(6).to_dict() == paper
    assert row[["ici", "e90"]].round(4).tolist() == [0.0916, 0.2194]


def inference_case(name):
    found = json.loads((ROOT / "inference" / f"{name}.json").read_text())
    case = found["case"]
    formula = f"{case['outcome']} ~ {case['rhs']}"
    return pd.read_csv(ROOT / case["data"]), formula, found["expected"]


def test_optimism_as_in_rms():
    data, formula, expected = inference_case("lowbwt_optimism")
    ours = data.logdx.validate(formula, resamples=4000).set_index("metric")
    for theirs in expected["metrics"]:
        row = ours.loc[theirs["metric"]]
        close(row.apparent, theirs["apparent"], 1e-7)
        # Each side has a resampling error of about 0.001, and 0.005 for the slope.
        assert abs(row.corrected - theirs["corrected"]) < (
            0.01 if theirs["apparent"] == 1 else 0.002
        )


def test_held_out_sites(kind):
    data, formula, expected = inference_case("glow_held_out")
    rows = run(kind, data, "augment", formula, folds="site_id")
    close(rows.dx_held_out[:10], expected["first_ten"])
    close(run(kind, data, "validate", formula, folds="site_id").corrected[1], expected["brier"])
