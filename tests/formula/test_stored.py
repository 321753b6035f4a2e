"""A formula and what it learnt are plain data, with no rows, and safe to load."""

import datetime
import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest

from dfdx import DfdxError
from dfdx.formula.cohorts import learn
from dfdx.formula.parse import Formula, parse_formula
from dfdx.formula.spec import DesignSpec
from tests.formula.test_cohorts import columns_of, matrix
from tests.helpers import simulate

DATA = simulate(3000).assign(
    gaps=lambda d: d.x.where(d.k > 0),
    text=lambda d: d.k.astype(str).where(d.k > 0),
    day=lambda d: pd.Timestamp("2024-01-30") + pd.to_timedelta(d.k, "D"),
    rank=lambda d: pd.Categorical(d.g, ["c", "a", "b"], ordered=True),
    name=lambda d: d.g + d.index.astype(str),
)
CONTEXT = {
    "knots": np.array([-0.5, 0.5]),
    "dose": {"a": 1, "b": 2.5, "c": 9},
    "cutoff": np.float64(0.3),
    "math": math,
    "soften": np.tanh,
    "unused": DATA,
}
KNOWN = [
    "x * g + rank + C(k, ref=2) + offset(logit(p))",
    "rcs(logit(p), 4) + ns(x, 3) + poly(k, 2) + center(x):h + standardize(k)",
    "bs(x, knots=knots) + cr(p, df=3, constraints='center') + cc(k, df=3)",
    "I(gaps.isna()) + bs(gaps.fillna(-0.25), df=4) + I(text.fillna('2').astype(float))",
    "C(text.fillna('(missing)'), contr.sum) + C(g, Treatment('b')) + I(rank > 'a')",
    "I((x - x.mean()) / np.std(x)) + gaps.fillna(median(gaps)) + I(x > cutoff) + g.map(dose)",
    "I(p ** (1 / 3) / 10**2 + log(2) * knots[0]) + round(x, 1) + g %in% c('a', 'b')",
    "cut(x, c(-Inf, 0, Inf)) + C(day.dt.month) + day + I(day > pd.Timestamp('2024-02-01'))",
    "name.str.startswith('a') + np.where(x > 0, k, 0)",
]
OWN = ["soften(x) + I(x * math.pi)", "C(name.str[0]) + x.pow(2)"]


def fitted(terms):
    formula = parse_formula(f"y ~ {terms}", list(DATA), [], CONTEXT)
    (cohort,), _ = learn(formula, columns_of(DATA), np.ones(len(DATA)), np.array([0, len(DATA)]))
    return formula, cohort


def through_json(part):
    return json.loads(json.dumps(part.to_data()))


def assert_same(formula, spec, cohort):
    design, offset = spec.design(formula, columns_of(DATA[:50]), 50)
    assert design.names == cohort.design.names
    np.testing.assert_array_equal(matrix(design), matrix(cohort.design)[:50])
    assert offset is cohort.offset is None or (offset == cohort.offset[:50]).all()


@pytest.mark.parametrize("terms", KNOWN + OWN)
def test_a_round_trip_codes_rows_to_the_bit(terms):
    formula, cohort = fitted(terms)
    pickled = pickle.dumps((formula, cohort.spec(0)))
    assert len(pickled) < 3000
    assert_same(*pickle.loads(pickled), cohort)
    loaded = Formula.from_data(through_json(formula), trust=terms in OWN, context=CONTEXT)
    assert (loaded.covariates, loaded.handles_missing) == (
        formula.covariates,
        formula.handles_missing,
    )
    assert_same(loaded, DesignSpec.from_data(through_json(cohort.spec(0))), cohort)


def test_the_data_is_as_in_version_1():
    formula = {
        "text": "y ~ C(day) + center(x) + offset(cutoff * k)",
        "outcome": "y",
        "terms": [[], ["C(day)"], ["center(x)"]],
        "offsets": ["offset(cutoff * k)"],
        "factors": {
            "C(day)": {"code": "C(_column0)", "columns": ["day"]},
            "center(x)": {"code": "center(_column0)", "columns": ["x"]},
            "offset(cutoff * k)": {"code": "as_numeric(cutoff * _column0)", "columns": ["k"]},
        },
        "context": {"cutoff": {"value": 0.3}},
    }
    spec = {
        "types": [
            {"column": "day", "kind": "time", "tick": "M8[s]"},
            {"column": "x", "kind": "number"},
            {"column": "k", "kind": "number"},
        ],
        "levels": {"C(day)": [datetime.date(2024, 1, 30), datetime.date(2024, 2, 1)]},
        "states": {"center(x)": {"center(_column0)": {"center": 2.0, "scale": 1.0}}},
        "sparse": False,
    }
    new = pd.DataFrame({"day": pd.to_datetime(["2024-02-01"]), "x": [7.0], "k": [10]})
    loaded = Formula.from_data(formula, trust=False, context=None), DesignSpec.from_data(spec)
    design, offset = loaded[1].design(loaded[0], columns_of(new), 1)
    assert (matrix(design).tolist(), offset.tolist()) == ([[1, 1, 5]], [3])
    assert [part.to_data() for part in loaded] == [formula, spec]


def test_a_function_must_be_trusted_and_given_again():
    data = through_json(fitted("soften(x)")[0])
    with pytest.raises(DfdxError, match="trust=True"):
        Formula.from_data(data, trust=False, context=CONTEXT)
    with pytest.raises(DfdxError, match=r"context=\{'soften'"):
        Formula.from_data(data, trust=True, context=None)


def edited(code, context=None):
    data = through_json(fitted("x")[0])
    data["factors"]["x"] = {"code": code.replace("X", "_column0"), "columns": ["g"]}
    return data | {"context": context or {}}


@pytest.mark.parametrize(
    "code",
    [
        "__import__('math')",
        "X.__class__",
        "X.to_csv('out')",
        "np.load(X)",
        "np.lib.log(X)",
        "eval(X)",
        "X.map(print)",
        "X.map(lambda v: v)",
        "[v for v in X]",
        "f'{X}'",
        "(a := X)",
        "I(*X)",
        "C(X, **{})",
        "np.log(X, out=X)",
        "X + 9**9**9",
        "X + (10**20 + 2 - 10**20) ** 10**9",
        "X + (1 << 10**9)",
        "X + 'a' * 10**9",
        "X.isin([0] * 10**9)",
        "X.isin(items * 10**9)",
        "X + np.square(10**30)",
        "X.astype('U999999999')",
        "round(X, -10**9)",
    ],
)
def test_other_code_needs_trust(code):
    with pytest.raises(DfdxError, match="trust=True"):
        Formula.from_data(edited(code, {"items": {"value": [0]}}), trust=False, context=None)


@pytest.mark.parametrize(
    ("code", "state"),
    [
        ("X * 10**9", None),
        ("'%999999999d' % X", None),
        ("np.power(X.map({'a': 10**30}), 10**9)", None),
        ("(X * 10**9).max()", {"row_wise": True}),
        ("poly(X.str.len())", {"degree": 10**9}),
        ("bs(X.str.len())", {"knots": [], "degree": 1999}),
    ],
)
def test_an_edited_file_cannot_exhaust_memory(code, state):
    formula = Formula.from_data(edited(code), trust=False, context=None)
    states = {"x": {formula.expressions["x"].code: state}}
    types = [{"column": "g", "kind": "text"}]
    spec = DesignSpec.from_data({"types": types, "levels": {}, "states": states, "sparse": False})
    with pytest.raises(DfdxError), np.errstate(all="ignore"):
        spec.design(formula, columns_of(DATA[:9]), 9)


@pytest.mark.parametrize("change", [{"terms": [["z"]]}, {"factors": None}, edited("X +")])
def test_damaged_data_is_refused(change):
    with pytest.raises(DfdxError, match="may have been edited"):
        Formula.from_data(edited("X") | change, trust=False, context=None)
