"""`python -m benchmarks [peers] [groups] ...` prints the speeds of those modules, or of all."""

import compileall
import importlib
import sys
import time
import warnings

import dfdx
from benchmarks import racing

RACES = ["peers", "groups", "clustered", "decisions", "validation", "effects"]  # share a table
PARTS = [*RACES, "breadth", "first_release", "memory", "streamed_fit", "streamed_scores"]

warnings.simplefilter("ignore")
# As an installer does, lest every process compile the source.
compileall.compile_dir(dfdx.__path__[0], quiet=1)
last, took = None, {}
for part in sys.argv[1:] or PARTS:
    if part in RACES and last not in RACES:
        racing.heading()
    start = time.perf_counter()
    importlib.import_module(f"benchmarks.{part}").main()
    last, took[part] = part, round(time.perf_counter() - start)
print(f"\nSeconds for each part: {took}", file=sys.stderr)
