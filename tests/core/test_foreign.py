"""A statsmodels result stands for its formula, if refitting gives its likelihood."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from dfdx import DfdxError
from tests.helpers import close, run, simulate
from tests.oracles import glm

DATA = simulate(300).assign(f=lambda d: 1 + d.k)


def test_it_is_refitted(kind):
    formula = "y ~ C(g, Treatment('b')) + center(x) + I(k ** 2)"
    for result in (smf.logit(formula, DATA).fit(disp=0), glm(formula, DATA)):
        close(run(kind, DATA, "coefficients", result).estimate, result.params, 1e-6)
        close(run(kind, DATA, "metrics", result).aic, result.aic)
    small = glm("y ~ k", DATA, freq_weights=DATA.f, offset=DATA.p)
    close(run(kind, DATA, "coefficients", small, freq="f", offset="p").se, small.bse)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: glm("y ~ x", DATA[:200]), "fitted to 200 subjects, and this frame gives 300"),
        (lambda: glm("y ~ x", DATA, offset=DATA.k), "needs offset="),
        (lambda: glm("y ~ x", DATA, freq_weights=DATA.f), "needs freq="),
        (lambda: glm("y ~ x", DATA.assign(x=np.exp(DATA.x))), "rows or its terms are others"),
        (lambda: smf.logit("y ~ x", DATA).fit_regularized(alpha=9, disp=0), "penalised"),
        (lambda: smf.probit("y ~ x", DATA).fit(disp=0), "plain logistic.*as p"),
        (lambda: sm.Logit(DATA.y, DATA.x).fit(disp=0), "not fitted with a formula"),
    ],
)
def test_another_fit_is_refused_with_the_reason(fit, message):
    with pytest.raises(DfdxError, match=message):
        DATA.logdx.coefficients(fit())
