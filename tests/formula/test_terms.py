"""What users of R, patsy and Stata type is the model that they meant, or is refused."""

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import assume, given
from hypothesis import strategies as st

from dfdx import DfdxError, DfdxWarning, load
from dfdx.formula.parse import parse_formula
from tests.helpers import close, make, read, run, same_table, simulate

DATA = simulate(400).assign(
    age=lambda d: (50 + 8 * d.x).round().astype(int),
    flag=lambda d: (d.h == "u").astype(int),
    b=lambda d: d.h == "u",
    old=lambda d: d.age > 52,
    gaps=lambda d: d.x.where(d.k > 0),
)
DATA = DATA.assign(**{"age.yrs": DATA.age, "class": DATA.g, "my age": DATA.age, "pd": DATA.p})
age, x, k, g, flag, p = (DATA[name] for name in ("age", "x", "k", "g", "flag", "p"))


def levels(values):
    return [values == level for level in sorted(set(values))[1:]]


MEANT = {
    "age + I(age^2)": [age, age**2],
    "I(2*age^2 + age) + {k^3}": [2 * age**2 + age, k**3],
    "age + age**2": [age, age**2],
    "age^2 + age^-1": [age**2, 1 / age],
    "(age - 50)^2 + log(age)^2": [(age - 50) ** 2, np.log(age) ** 2],
    "(age - 50):flag": [(age - 50) * flag],
    "(age - 1)**2": [(age - 1) ** 2],
    "(age > 55) + k/10": [age > 55, k],
    "1/age + g == 'a'": [1 / age, g == "a"],
    "(age > 50 & g != 'a') * x": [(age > 50) & (g != "a"), x, x * ((age > 50) & (g != "a"))],
    "I(flag & k > 1) + I(x < -1 | x > 1)": [(flag == 1) & (k > 1), x.abs() > 1],
    "I(!flag):x + I(45 < age < 55)": [(1 - flag) * x, age.between(46, 54)],
    "I((x > 0) + (k > 1))": [1 * (x > 0) + 1 * (k > 1)],
    "I(b ^ old) + I(k & 2 == 2):x": [DATA.b != DATA.old, k.isin([2, 3]) * x],
    "g %in% c('a', 'c') + I(k not in [1, 2]) + I(age %% 2)": [g != "b", ~k.isin([1, 2]), age % 2],
    "factor(k) + as.factor(flag)": [*levels(k), flag],
    "factor(k, levels=c(0, 1, 2, 3, 4), labels=c('l', 'l', 'm', 'h', 'h'))": [k == 2, k > 2],
    "sqrt(age) + log1p(k) + log(age, 2)": [age**0.5, np.log(1 + k), np.log2(age)],
    "logit(p) + exp10(x)": [np.log(p / (1 - p)), 10**x],
    "logit(pd) + pd.clip(0.3, 0.6)": [np.log(p / (1 - p)), p.clip(0.3, 0.6)],
    "cut(age, c(-Inf, 45, 55, Inf))": [age > 45, age > 55],
    "cut(x, quantile(x, c(0, 0.5, 1)), include.lowest=TRUE)": [x > x.median()],
    "pd.cut(age, [0, 45, 55, 99], right=False)": [age >= 45, age >= 55],
    "ifelse(g == 'a', x, 0) + pmax(age - 50, 0)": [x * (g == "a"), (age - 50).clip(lower=0)],
    "ifelse(is.na(gaps), 0, gaps) + is.na(gaps)": [DATA.gaps.fillna(0), k == 0],
    "poly(age, 2, raw=TRUE) + I((x - mean(x)) / sd(x))": [age, age**2, x],
    "log(age.yrs) + age.yrs.clip(45, 55) + C(class)": [np.log(age), age.clip(45, 55), *levels(g)],
    "my age + log (age)": [age, np.log(age)],
    "c.age##c.age + i.k": [age, age**2, *levels(k)],
    "flag##c.x + c.age#c.age": [flag, x, flag * x, age**2],
    "hashed(g, levels=64)": levels(g),
    "I(age / np.sqrt(age @ age)):flag + x.pow(2)": [age * flag, x**2],
    "center(gaps.fillna(0)).pow(2)": [(DATA.gaps.fillna(0) - DATA.gaps.fillna(0).mean()) ** 2],
}


@pytest.mark.parametrize("terms", MEANT)
def test_the_model_is_the_one_that_was_meant(terms):
    design = np.column_stack([np.ones(len(DATA)), *MEANT[terms]]).astype(float)
    expected = sm.GLM(DATA.y, design, sm.families.Binomial()).fit(tol=1e-12).fittedvalues
    model = DATA.logdx.fit(f"y ~ {terms}")
    assert list(model.coefficients().status) == ["ok"] * design.shape[1]
    close(model.predict(DATA[:7]).dx_fitted, expected[:7], 1e-7)


def test_a_scaled_term_says_so():
    plain, scaled = (DATA.logdx.coefficients(f"y ~ {term}") for term in ("k", "10:k"))
    assert scaled.term[1] == "I(10 * k)"
    close(10 * scaled.estimate[1], plain.estimate[1])


@pytest.mark.parametrize("code", ["age @ age", "np.matmul(age, age)"])
def test_a_sum_over_rows_counts_every_subject(code):
    table = DATA.logdx.fit(f"y ~ I(age / np.sqrt({code}))").coefficients()
    close(table.estimate[1], DATA.logdx.coefficients("y ~ age").estimate[1] * np.sqrt(age @ age))


@pytest.mark.parametrize(
    ("term", "names"),
    [
        ("relevel(g, 'b')", "ac"),
        ("relevel(factor(g), ref='c')", "ab"),
        ("C(g, 'b')", "ac"),
        ("C(g, ref='b')", "ac"),
        ("relevel(as.factor(k), ref='2')", "0134"),
        ("ib3.k", "0124"),
    ],
)
def test_choosing_the_baseline(kind, term, names):
    table = run(kind, DATA, "coefficients", f"y ~ {term}")
    assert [name[-2] for name in table.term[1:]] == list(names)
    rate = DATA.y[~(g.isin(list(names)) | k.astype(str).isin(list(names)))].mean()
    close(table.estimate[0], np.log(rate / (1 - rate)))


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ flag/.", ["flag", "flag:x", "flag:class", "flag:died.30d"]),
        ("y ~ . - `class` - Q('died.30d')", ["flag", "x"]),
        ("Q('died.30d') ~ . - y", ["flag", "x", "class"]),
        ("factor(`died.30d`) ~ x", ["x"]),
    ],
)
def test_the_dot_and_quoted_names(formula, terms):
    data = DATA[["y", "flag", "x"]].assign(**{"class": k, "died.30d": 1 * DATA.old[::-1].values})
    assert list(data.logdx.coefficients(formula).term[1:]) == terms


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - Age", "Did you mean 'age'"),
        ("y ~ x - age", r"removes nothing.*I\(a - b\)"),
        ("y ~ . - C(g)", "removes nothing"),
        ("y ~ k/age^2", r"write I\(k/age\^2\)"),
        ("y ~ age*age", r"I\(age \*\* 2\)"),
        ("y ~ (age)**2", "mixes arithmetic"),
        ("y ~ (k - 1):x", "mixes arithmetic"),
        ("y ~ x + 2", "mixes arithmetic"),
        ("y ~ x + (1 | g)", "cluster='g'"),
        ("y ~ x + (1 + x || g)", "cluster='g'"),
        ("(g == 'a') ~ x", "'g ~ ...' with event='a'"),
        ("cbind(y, k) ~ x", "events ~ ...' with trials="),
        ("y ~ age x", "Join terms with +"),
        ("y ~ log(age", "not in pairs"),
        ("y ~ log(Age.yrs)", "Did you mean 'age.yrs'"),
        ("y ~ C(g, ref='z')", "none of its levels, which are 'a', 'b', 'c'"),
        ("y ~ C(g, Treatment('z'))", "levels are 'a', 'b', 'c'"),
        ("y ~ C(g, base='a')", r"its form is C\(x, contrasts, levels, ref"),
        ("y ~ ns(x, degree=2)", r"its form is ns\(x, df, knots"),
        ("y ~ np.log(age, k)", r"log\(x, 2\)"),
        ("y ~ max(age, 50)", "pmax"),
        ("y ~ s(age)", r"rcs\(x, 4\)"),
        ("y ~ Log(age)", r"Did you mean log\(\)"),
        ("y ~ x:offset(p)", "a term of its own"),
        ("y ~ cut(age, c(45, 55))", "outside its breaks"),
        ("y ~ I(g * 2)", "'g' holds text"),
        ("y ~ I(x * weights)", "cannot be matched to the rows"),
        ("y ~ own(g)", "encodes a factor of its own"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_way_to_say_it(formula, message):
    context = {"weights": list(range(400)), "own": formulaic.transforms.TRANSFORMS["C"]}
    with pytest.raises(DfdxError, match=message):
        DATA.logdx.coefficients(formula, context=context)


@pytest.mark.parametrize("power", [2, 9])
def test_too_many_interactions_are_counted_as_terms(power):
    data = pd.DataFrame(np.eye(71)).add_prefix("v")
    with pytest.raises(DfdxError, match="interactions make 2,485 terms"):
        data.logdx.coefficients(f"v0 ~ ({' + '.join(data.columns[1:])})**{power}")


def test_a_group_in_which_a_term_is_undefined_is_named(kind):
    data = DATA.assign(age=age.mask((g == "b") & (k == 0), 0))
    with pytest.warns(DfdxWarning, match=r"\('b'\).*np.log\(age\) is undefined"):
        table = run(kind, data, "coefficients", "y ~ np.log(age)", by="g")
    assert set(table.dropna(subset="estimate").g) == {"a", "c"}


@pytest.mark.parametrize(
    "function",
    [
        lambda v: v / v.max(),
        lambda v: v.clip(upper=v.quantile(0.99)),
        lambda v: v.rank(),
        lambda v: v.clip(upper=v.mean() + 9 * v.std()),  # which only the new rows show
    ],
)
def test_own_code_that_looks_across_rows_does_not_predict(function):
    model = DATA.logdx.fit("y ~ f(x)", context={"f": function})
    with pytest.raises(DfdxError, match="depends on the other rows"):
        model.predict(DATA.assign(x=x.mask(x.index == 0, 1e6)))


def test_own_code_that_works_row_by_row_predicts(kind):
    context = {"f": lambda v: np.tanh(v) + 1}
    model = DATA.logdx.fit("y ~ f(center(x)) + g.map(lambda v: v in 'ab')", context=context)
    for rows in (1, 30):
        close(read(model.predict(DATA[:rows])).dx_fitted, model.augment().dx_fitted[:rows])


def _combine(parts):
    pairs = st.tuples(parts, st.sampled_from(["+", "-", "*", ":", "/", "%in%"]), parts)
    return pairs.map(" ".join) | parts.map("({})".format) | parts.map("({} + e) ** 2".format)


@given(
    st.sampled_from(["", "0 + ", "-1 + "]),
    st.recursive(st.sampled_from([*"abcd", "log(a)", "`f g`"]), _combine, max_leaves=6),
)
def test_the_algebra_is_formulaic_s(start, terms):
    try:
        ours = parse_formula(f"y ~ {start}{terms}", [*"yabcde", "f g"], [], None)
        theirs = formulaic.Formula(f"y ~ {start}{terms}").rhs
    except (DfdxError, TypeError):  # formulaic cannot nest within no terms
        assume(False)
    expected = [tuple(f.expr for f in term.factors if f.expr != "1") for term in theirs]
    assert [term.factors for term in ours.terms] == expected


class TestOffset:
    def test_it_has_no_coefficient(self, kind):
        shift = np.log(p / (1 - p)) + 0.1 * k + flag
        fit = sm.GLM(DATA.y, sm.add_constant(x), sm.families.Binomial(), offset=shift).fit(
            tol=1e-13
        )
        formula = "y ~ offset(logit(p)) + x + offset(0.1 * k)"
        model = make(kind, DATA).logdx.fit(formula, offset="flag")
        close(read(model.coefficients()).estimate, fit.params, 1e-7)
        close(read(model.predict(make(kind, DATA[:9]))).dx_fitted, fit.fittedvalues[:9], 1e-7)

    def test_in_groups_and_beside_the_dot(self):
        data = DATA[["y", "p", "x", "g", "h"]].query("g != 'a' or h == 'u'")
        same_table(
            data.logdx.coefficients("y ~ . + offset(p)", by="h"),
            data.logdx.coefficients("y ~ x + g", by="h", offset="p"),
        )

    def test_alone_it_recalibrates_in_the_large(self):
        close(DATA.logdx.augment("y ~ offset(logit(p))").dx_fitted.sum(), DATA.y.sum())


@pytest.mark.parametrize("term", ["cut(x, 4)", "pd.cut(x, bins=4, right=False)"])
def test_equal_intervals_are_those_of_the_fitted_range(term, tmp_path):
    data = simulate(2000).query("abs(x) < 2")
    data.logdx.fit(f"y ~ {term}", by="h").save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    for _, rows in data.groupby("h"):
        rates = rows.y.groupby(pd.cut(rows.x, 4, labels=False)).transform("mean")
        close(model.predict(rows[:5]).dx_fitted, rates[:5])
        beyond = rows[:2].assign(x=[-99, 99])
        close(model.predict(beyond).dx_fitted, rates[[rows.x.idxmin(), rows.x.idxmax()]])


def test_a_function_may_have_its_r_package_in_front():
    data = simulate(200).assign(**{"rms::k": lambda d: d.k})
    typed = data.logdx.coefficients("y ~ splines::ns(x, df=2) + `rms::k`")
    assert list(typed.term[1:]) == ["ns(x, df=2)[1]", "ns(x, df=2)[2]", "rms::k"]
    assert list(typed.estimate) == list(data.logdx.coefficients("y ~ ns(x, df=2) + k").estimate)


@pytest.mark.parametrize(("scale", "message"), [(1e-170, "too small"), (1e170, "infinite")])
def test_a_column_whose_square_is_past_a_float_s_range_is_refused(scale, message):
    with pytest.raises(DfdxError, match=message):
        DATA.assign(x=x * scale).logdx.coefficients("y ~ x")
