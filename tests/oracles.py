"""Independent sources of expected values."""

import statsmodels.api as sm
import statsmodels.formula.api as smf


def glm(formula, data, **options):
    model = smf.glm(formula, data, family=sm.families.Binomial(), **options)
    return model.fit(model.fit(tol=1e-13).params)
