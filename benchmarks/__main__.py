"""`python -m benchmarks [peers] [groups] [breadth] [memory]` prints the tables of speed."""

import importlib
import sys
import warnings

warnings.simplefilter("ignore")
for part in sys.argv[1:] or ["peers", "groups", "breadth", "memory"]:
    importlib.import_module(f"benchmarks.{part}").main()
