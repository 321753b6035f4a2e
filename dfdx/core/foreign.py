"""A statsmodels result that stands for its formula."""

from typing import Any, NamedTuple

import numpy as np

from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array


class ForeignFit(NamedTuple):
    """What the refit must reproduce. The log-likelihood has no binomial coefficients."""

    formula: str
    loglik: float
    subjects: float
    uses: list[str]  # the options that it would need

    def require_same(self, loglik: Array, subjects: Array) -> None:
        if np.isclose(loglik[0], self.loglik, rtol=1e-5, atol=1e-3):
            return
        if not np.isclose(subjects[0], self.subjects):
            cause = (
                f"it was fitted to {self.subjects:,.0f} subjects, and this frame gives "
                f"{subjects[0]:,.0f}. Use the same rows"
            )
        elif loglik[0] > self.loglik:
            cause = "it is penalised or did not converge, or its rows or its terms are others"
        else:
            cause = "its rows or its terms are others"
        needs = f" It needs {' and '.join(self.uses)} here too." if self.uses else ""
        raise DfdxError(
            f"Refitting {self.formula!r} gives a log-likelihood of {loglik[0]:,.3f}, where the "
            f"statsmodels result has {self.loglik:,.3f}: {cause}.{needs} To assess its own "
            "predictions, give the outcome and then the result as p."
        )


def foreign_fit(given: Any) -> ForeignFit | None:
    """None unless `given` is a statsmodels result."""
    if not type(given).__module__.startswith("statsmodels.") or not hasattr(given, "params"):
        return None
    model, as_p = given.model, "Give the outcome and then the result as p."
    family = getattr(model, "family", None)
    kinds = (
        type(model).__name__,
        type(family).__name__,
        type(getattr(family, "link", None)).__name__,
    )
    if kinds[0] != "Logit" and (kinds[:2] != ("GLM", "Binomial") or kinds[2].lower() != "logit"):
        raise DfdxError(f"dfdx fits only a plain logistic regression, and this is not one. {as_p}")
    if not isinstance(formula := getattr(model, "formula", None), str):
        raise DfdxError(f"This statsmodels result was not fitted with a formula. {as_p}")
    weights = {
        "trials=": getattr(model, "n_trials", 1),
        "freq=": getattr(model, "freq_weights", 1),
        "sampling_weights= or trials=": getattr(model, "var_weights", 1),
    }
    n = np.prod(np.broadcast_arrays(model.endog, *weights.values())[1:], axis=0)
    p = np.clip(given.predict(), 1e-300, 1 - 1e-16)
    loglik = n @ (model.endog * np.log(p) + (1 - model.endog) * np.log1p(-p))
    uses = [name for name, values in weights.items() if np.any(values != 1)]
    uses += ["offset="] if np.any(getattr(model, "offset", None)) else []
    return ForeignFit(formula, float(loglik), float(n.sum()), uses)
