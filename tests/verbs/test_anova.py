import importlib

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from tests.core.test_dependence import sandwich, visits
from tests.helpers import close, close_p, quietly, run, same_table, simulate
from tests.oracles import best_loglik, glm


@pytest.fixture(params=["refitting", "climbing"])
def route(request, monkeypatch):
    if request.param == "climbing":
        monkeypatch.setattr(importlib.import_module("dfdx.verbs.anova"), "_MANY_PATTERNS", 0)


def ratio(data, small, large, **options):
    small, large = (glm(f"y ~ {terms}", data, **options) for terms in (small, large))
    return small.df_resid - large.df_resid, 2 * (large.llf - small.llf)


def test_each_term_is_added_to_those_that_do_not_contain_it(route):
    data = simulate(500).assign(o=lambda d: d.p / 3)
    table = data.logdx.anova("y ~ poly(x, 3) * h + g", offset="o")
    curve = "(x + I(x ** 2) + I(x ** 3))"
    pairs = [("h + g", f"{curve} + h + g"), (f"{curve} + g", f"{curve} + h + g")]
    pairs += [(small, f"{curve} * h + g") for small in (f"{curve} * h", f"{curve} + h + g")]
    close(table[["df", "statistic"]], [ratio(data, *pair, offset=data.o) for pair in pairs])
    close_p(table.p_value, chi2.sf(table.statistic, table.df))
    lines = [("x + h + g", pairs[0][1]), (f"{curve} + x * h + g", pairs[3][1])]
    found = table.set_index("term").filter(like="nonlinear").dropna()
    assert list(found.index) == ["poly(x, 3)", "poly(x, 3):h"]
    close(found.iloc[:, :2], [ratio(data, *pair, offset=data.o) for pair in lines])


@pytest.mark.parametrize("options", [{}, {"method": "firth"}, {"cluster": "id"}])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("g * h + x", "x + C(h, ref='v') * C(g, contr.sum)"),
        ("g:h + g:x + h:x", "x:C(h, contr.sum) + x:g + C(h, contr.sum):g"),
        ("g + g:h + x:h", "h:x + h:C(g, ref='c') + C(g, contr.helmert)"),
        ("x + twin + g * h + b", "b + C(h, contr.sum) * C(g, ref='b') + twin + x"),
    ],
)
def test_no_change_with_coding_or_order(one, other, options, route):
    data = visits(400).assign(twin=lambda d: 3 - d.x, b=lambda d: d.g == "b")
    data = data.query("g != 'a' or h != 'u'")

    def table(terms):
        found = data.logdx.anova(f"y ~ {terms}", **options)
        names = found.term.str.replace(r"C\((\w)[^)]*\)", r"\1", regex=True).str.split(":")
        return found.assign(term=names.map(sorted).str.join(":")).sort_values("term")

    same_table(table(one), table(other), 1e-6)
    assert table(one).p_value.notna().equals(table(one).df > 0)


def test_an_interaction_without_main_effects_and_aliased_terms(route):
    data = simulate(400).assign(twin=lambda d: 2 * d.k)
    table = data.logdx.anova("y ~ k + twin + g:h + g:x")
    assert list(table.df) == [0, 0, 5, 3]
    close(table.statistic[2], ratio(data, "k + g:x", "k + g:h + g:x")[1])
    close(
        data.logdx.anova("y ~ 0 + x").statistic, 2 * (glm("y ~ 0 + x", data).llf + 400 * np.log(2))
    )
    assert data.logdx.anova("y ~ 1").empty


def test_the_line_is_in_the_argument_of_the_spline():
    data = simulate(400)
    table = data.logdx.anova("y ~ ns(center(log(p)), 3) + cc(k, df=3, constraints='center')")
    rest = " + cc(k, df=3, constraints='center')"
    nested = data.logdx.compare(f"y ~ log(p){rest}", f"y ~ ns(log(p), 3){rest}")
    close(table.nonlinear_statistic, [nested.lr_statistic[1], np.nan])  # a cycle holds no line


def test_under_separation_it_is_the_limit():
    data = pd.DataFrame({"g": ["a", "b"], "y": [3, 0], "n": [10, 6]})
    with quietly():
        table = data.logdx.anova("y ~ g", trials="n")
    apart, pooled = 3 * np.log(0.3) + 7 * np.log(0.7), 3 * np.log(3 / 16) + 13 * np.log(13 / 16)
    close(table.statistic, 2 * (apart - pooled))


def test_firth_keeps_the_penalty_of_the_larger_model():
    data = simulate(60).assign(y=lambda d: d.y * (d.g != "c"))
    x = np.column_stack([np.ones(60), data.x, data.g == "b", data.g == "c"])
    top, *rest = (best_loglik(x, data.y, held, True) for held in ({}, {1: 0}, {2: 0, 3: 0}))
    close(data.logdx.anova("y ~ x + g", method="firth").statistic, 2 * (top - np.array(rest)), 1e-6)


def test_wald_tests_keep_the_hypotheses(kind):
    data, options = visits(), {"cluster": "id", "sampling_weights": "w"}
    table = run(kind, data, "anova", "y ~ g * rcs(x, 3)", **options)
    spline = data.logdx.compare("y ~ g + x", "y ~ g + rcs(x, 3)", **options).iloc[1]
    close(table.iloc[1, -2:], spline[["lr_statistic", "lr_p_value"]])
    beta, covariance = sandwich("y ~ g + x", data, data.id, "w")
    found = run(kind, data, "anova", "y ~ g * x", **options).statistic[0]
    close(found, beta[1:3] @ np.linalg.solve(covariance[1:3, 1:3], beta[1:3]), 1e-7)


def test_wald_withholds_only_the_separated_term():
    data = visits().assign(y=lambda d: d.y * (d.g != "c"))
    with quietly():
        model = data.logdx.fit("y ~ g + x", cluster="id")
    close(model.anova()[["df", "p_value"]], [[2, np.nan], [1, model.coefficients().p_value[3]]])
