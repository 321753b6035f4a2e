"""When intervals come from the profile likelihood, and those of every group's coefficients."""

import numpy as np

from dfdx import limits
from dfdx.core.assessment import Assessment
from dfdx.errors import DfdxError, listing, warn
from dfdx.glm.profile import profile_coefficients
from dfdx.kernels.arrays import Array

SAVED_LEVEL = 0.95  # of the limits that a model keeps, since others would need its rows


def profiles_by_default(assessment: Assessment) -> bool:
    """Firth's method is for data on which the likelihood is far from Wald's parabola."""
    request = assessment.counted.request
    if request.method != "firth" or not request.is_binomial:
        return False
    if (reason := _too_wide(assessment)) and assessment.counted.is_first_warning("profile"):
        warn(f"{reason} So these are Wald intervals, which can mislead for a sparse level.")
    return not reason


def profiles(assessment: Assessment, level: float) -> Array:
    """Rows of lower limits, upper limits and p-values."""
    if reason := _too_wide(assessment):
        raise DfdxError(f"{reason} Use interval='wald', or fewer terms.")
    fits = assessment.fits
    groups = range(len(fits.groups))
    found = np.hstack(
        assessment.each(lambda g: profile_coefficients(fits.alone(g), level), groups, "profiles")
    )
    _, term, _, _, status, _ = assessment.estimates
    if (lost := np.isnan(found).any(axis=0) & (status != "aliased")).any():
        warn(
            f"The likelihood is too flat to profile {listing(dict.fromkeys(term[lost]))}, whose "
            "limits are null. Look for extreme values in the covariates, or use fewer terms."
        )
    return found


def _too_wide(assessment: Assessment) -> str:
    if (width := int(assessment.fits.rank.max())) <= limits.PROFILE_COLUMNS:
        return ""
    return (
        f"The model has {width:,} coefficients, past the limit of {limits.PROFILE_COLUMNS} for "
        "the profile likelihood."
    )
