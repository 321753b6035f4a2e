"""Does your logistic regression, or any model's probabilities, fit? Where does it fail, and why?

Importing dfdx registers `.logdx` on pandas, polars and Dask frames. Each verb is also a function:
`df.logdx.binned("y", "p")` is `dfdx.binned(df, "y", "p")`.
"""

from dfdx import accessor, datasets
from dfdx.core.model import Model, load
from dfdx.errors import DfdxError, DfdxWarning
from dfdx.reporting.document import Report
from dfdx.verbs.anova import anova as anova
from dfdx.verbs.augment import augment as augment
from dfdx.verbs.binned import binned as binned
from dfdx.verbs.check import check as check
from dfdx.verbs.coefficients import coefficients as coefficients
from dfdx.verbs.compare import compare as compare
from dfdx.verbs.dfbeta import dfbeta as dfbeta
from dfdx.verbs.drift import drift as drift
from dfdx.verbs.effects import effects as effects
from dfdx.verbs.fit import fit as fit
from dfdx.verbs.gof import gof as gof
from dfdx.verbs.metrics import metrics as metrics
from dfdx.verbs.patterns import patterns as patterns
from dfdx.verbs.plot import plot as plot
from dfdx.verbs.reliability import reliability as reliability
from dfdx.verbs.report import report as report
from dfdx.verbs.roc import roc as roc
from dfdx.verbs.scan import scan as scan
from dfdx.verbs.sensitivity import sensitivity as sensitivity
from dfdx.verbs.thresholds import thresholds as thresholds
from dfdx.verbs.validate import validate as validate
from dfdx.verbs.vif import vif as vif

__version__ = "0.2.0"
__all__ = ["DfdxError", "DfdxWarning", "Model", "Report", "datasets", "load"]
__all__ += accessor.VERBS

accessor.register()
