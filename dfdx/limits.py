"""Sizes past which dfdx refuses rather than hang or exhaust memory. See docs/limits.md."""

DESIGN_COLUMNS = 2_000
PROFILE_COLUMNS = 200
SPLINE_DEGREE = 30
BINS = 100_000
PERIODS = 10_000
FACETS = 60
REFITS = 1_000
RESAMPLES = 100_000
FOLDS = 10_000
SCAN_PAIRS = 5_000
DFBETA_ROWS = 50_000_000
EFFECT_ROWS = 20_000
# Ranks are computed as bin × subjects, which must fit a 64-bit integer.
SUBJECTS = 10**13
# A formula term that dfdx does not know must be evaluated on one row for each subject.
EXPANDED_SUBJECTS = 20_000_000
# Edges of a separating cone that a model keeps, beyond one for each of its dimensions.
SEPARATION_EDGES = 100
# Patterns times their columns, past which a fit to a stream makes a pass for each step.
PATTERN_VALUES = 24_000_000
# With more groups than this, it holds the patterns however many they are.
STREAMED_GROUPS = 1_000
# Distinct patterns, times their columns, that workers may send to the driver.
DRIVER_VALUES = 50_000_000
