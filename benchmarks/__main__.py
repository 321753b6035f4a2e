"""`python -m benchmarks [peers] [groups] ...` prints the speeds of those modules, or of all."""

import importlib
import sys
import warnings

PARTS = ["peers", "groups", "clustered", "decisions", "validation", "effects", "breadth", "memory"]

warnings.simplefilter("ignore")
for part in sys.argv[1:] or PARTS:
    importlib.import_module(f"benchmarks.{part}").main()
