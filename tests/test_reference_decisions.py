"""`thresholds` and `compare` against published values, on public data that is read in place."""

import json

import pandas as pd

from tests.helpers import close, close_p, run
from tests.test_reference import ROOT, pytestmark  # noqa: F401


def test_the_threshold_of_van_calster_and_others(kind):
    data = pd.read_csv(ROOT / "data" / "adnex.txt", sep=None, engine="python")
    row = run(kind, data[["Outcome1", "pmalwo"]], "thresholds", "Outcome1", "pmalwo", at=0.1)
    close(
        row[["sensitivity", "specificity", "ppv", "npv", "f1", "net_benefit"]],
        [[0.953917, 0.643478, 0.716263, 0.936709, 0.818182, 0.442704]],
        1e-6,
    )


def test_delong_s_paired_test(kind):
    spec = json.loads((ROOT / "inference" / "asah_paired.json").read_text())
    case, expected = spec["case"], spec["expected"]
    data, columns = pd.read_csv(ROOT / case["data"]), (case["outcome"], case["scores"])
    table = run(kind, data, "compare", *columns, event=case["event"], ranks_only=True)
    close(table.auc, expected["auc"])
    close_p(table.auc_p_value[1], expected["p_value"])
