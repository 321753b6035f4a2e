"""Independent sources of expected values."""

import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import logit  # noqa: F401  (formulas find their functions here)


def glm(formula, data, **options):
    model = smf.glm(formula, data, family=sm.families.Binomial(), **options)
    return model.fit(model.fit(tol=1e-13).params)
