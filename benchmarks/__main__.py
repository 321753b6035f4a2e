"""`python -m benchmarks [peers] [groups] [decisions] [breadth] [memory]` prints speeds."""

import importlib
import sys
import warnings

warnings.simplefilter("ignore")
for part in sys.argv[1:] or ["peers", "groups", "decisions", "breadth", "memory"]:
    importlib.import_module(f"benchmarks.{part}").main()
