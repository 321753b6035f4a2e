"""Simulated data to try dfdx on. No row describes a real person."""

from typing import Literal, overload

import numpy as np
import pandas as pd
import polars as pl

from dfdx.errors import require_choice


@overload
def clinic(
    rows: int = ..., *, seed: int = ..., library: Literal["pandas"] = ...
) -> pd.DataFrame: ...
@overload
def clinic(rows: int = ..., *, seed: int = ..., library: Literal["polars"]) -> pl.DataFrame: ...
def clinic(
    rows: int = 6000, *, seed: int = 0, library: str = "pandas"
) -> pd.DataFrame | pl.DataFrame:
    """Simulated hospital stays: a readmission `y`, and the risk `p` that a model gave it.

    The model behind `p` is linear in `age`, `bmi`, `smoker`, `diabetes` and `treatment`. Three
    faults are planted in it:

    - Risk is U-shaped in `bmi`, not linear.
    - The `site` East has 2.2 times the odds.
    - One odd pattern, `diabetes` with the `treatment` surgery, has 7 times the odds.

    `stay_id`, `month` and `pulse` have no effect.

    Args:
        rows: The number of stays.
        seed: The same seed gives the same rows.
        library: "pandas" or "polars".

    Examples:
        >>> import dfdx
        >>> dfdx.datasets.clinic().shape
        (6000, 11)
    """
    require_choice("library", library, ["pandas", "polars"])
    rng = np.random.default_rng(seed)
    site = rng.choice(
        ["Central", "East", "North", "South", "West"], rows, p=[0.3, 0.15, 0.2, 0.2, 0.15]
    )
    month = np.datetime64("2025-01") + rng.integers(12, size=rows)
    age = rng.normal(62, 12, rows).clip(25, 95).round().astype(np.int64)
    bmi = rng.normal(27, 4.5, rows).clip(15, 45).round(1)
    smoker = rng.random(rows) < 0.25
    diabetes = rng.random(rows) < 0.18
    treatment = rng.choice(["drugs", "observation", "surgery"], rows, p=[0.5, 0.38, 0.12])
    surgery = treatment == "surgery"

    predicted = -1.9 + 0.045 * (age - 62) + 0.03 * (bmi - 27) + 0.6 * smoker + 0.6 * diabetes
    predicted += 0.5 * surgery - 0.3 * (treatment == "observation")
    faults = 0.35 * (((bmi - 27) / 4.5) ** 2 - 1.45)
    faults += np.log(2.2) * (site == "East") + np.log(7) * (diabetes & surgery)
    columns = {
        "stay_id": np.arange(1, rows + 1),
        "site": site,
        "month": month.astype("datetime64[us]"),
        "age": age,
        "bmi": bmi,
        "smoker": np.where(smoker, "yes", "no"),
        "diabetes": diabetes,
        "treatment": treatment,
        "pulse": rng.normal(76, 11, rows).round().astype(np.int64),
        "y": (rng.logistic(size=rows) < predicted + faults).astype(np.int64),
        "p": 1 / (1 + np.exp(-predicted)),
    }
    return pd.DataFrame(columns) if library == "pandas" else pl.DataFrame(columns)
