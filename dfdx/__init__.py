"""Does your logistic regression, or any model's probabilities, fit? Where does it fail, and why?

Importing dfdx registers `.logdx` on pandas, polars and Dask frames. Each verb is also a function:
`df.logdx.binned("y", "p")` is `dfdx.binned(df, "y", "p")`.
"""

from dfdx import accessor, datasets
from dfdx.errors import DfdxError, DfdxWarning
from dfdx.reporting.document import Report
from dfdx.verbs.augment import augment
from dfdx.verbs.binned import binned
from dfdx.verbs.check import check
from dfdx.verbs.coefficients import coefficients
from dfdx.verbs.compare import compare
from dfdx.verbs.dfbeta import dfbeta
from dfdx.verbs.fit import Model, fit
from dfdx.verbs.gof import gof
from dfdx.verbs.metrics import metrics
from dfdx.verbs.patterns import patterns
from dfdx.verbs.plot import plot
from dfdx.verbs.reliability import reliability
from dfdx.verbs.report import report
from dfdx.verbs.roc import roc
from dfdx.verbs.scan import scan
from dfdx.verbs.sensitivity import sensitivity
from dfdx.verbs.vif import vif

__version__ = "0.1.0"
__all__ = [
    "DfdxError",
    "DfdxWarning",
    "Model",
    "Report",
    "augment",
    "binned",
    "check",
    "coefficients",
    "compare",
    "datasets",
    "dfbeta",
    "fit",
    "gof",
    "metrics",
    "patterns",
    "plot",
    "reliability",
    "report",
    "roc",
    "scan",
    "sensitivity",
    "vif",
]

accessor.register(globals()[name] for name in __all__ if name.islower() and name != "datasets")
