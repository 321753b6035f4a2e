"""Time a piece of work in a process of its own, which no earlier work has warmed.

The process reads its frame from a file, since making the data would warm the allocator too. Work
goes there by pickle, so it is a function of a module or a `partial` of one. A peer imports its
library inside that function, so that other processes do not load it.
"""

import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

KINDS = ["pandas", "polars", "lazy"]
_LONG = 1.5  # seconds, past which a call of dfdx is not repeated
_BUDGET = 0.3  # seconds of repeats


class Timing(NamedTuple):
    first: float  # seconds, with whatever the call imports
    best: float
    answer: Any


class Call(NamedTuple):
    """A call of dfdx, from the frame to the finished result."""

    verb: Any  # a function of the frame
    kind: str = "polars"
    before: Any = None  # makes the verb's argument from the frame, and is not timed

    def __call__(self, frame):
        frame = {"pandas": frame.to_pandas, "polars": frame.clone, "lazy": frame.lazy}[self.kind]()
        given = self.before(frame) if self.before else frame
        return lambda: collected(self.verb(given))


def collected(result):
    return result.collect() if isinstance(result, pl.LazyFrame) else result


@contextmanager
def stored(frame):
    """The frame as a file for `timed`."""
    with tempfile.TemporaryDirectory() as folder:
        frame.write_ipc(path := Path(folder) / "frame.arrow")
        yield path


def timed(prepare, path, answer=False, library=""):
    """`prepare` takes the frame and returns the work to time. `library` holds another dfdx."""
    return timed_in_turn([prepare], path, answer, library)[0]


def timed_in_turn(prepares, path, answer=False, library=""):
    """All in one process. That is only for frames too small for the allocator to matter."""
    job = path.with_suffix(".pickle")
    job.write_bytes(pickle.dumps((prepares, answer)))
    code = f"import sys; sys.path.insert(0, {library!r}); import benchmarks.fresh as f; f.serve()"
    subprocess.run([sys.executable, "-Wignore", "-c", code, path, job], check=True)
    return pickle.loads(job.read_bytes())


def serve():
    path, job = map(Path, sys.argv[1:])
    prepares, wants_answer = pickle.loads(job.read_bytes())
    with path.open("rb") as file:  # a path would be mapped, and read during the first call
        frame = pl.read_ipc(file).rechunk()
    job.write_bytes(pickle.dumps([_time(prepare, frame, wants_answer) for prepare in prepares]))


def _time(prepare, frame, wants_answer):
    # A peer always gets a second run, since its first may compile code.
    work, least, times = prepare(frame), 1 if isinstance(prepare, Call) else 2, []
    while len(times) < least or (times[-1] < _LONG and _repeats(times[1:])):
        answer = None  # frees the last one
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return Timing(times[0], min(times), answer if wants_answer else None)


def _repeats(times):
    if len(times) < 4 and sum(times) < 2 * _BUDGET:
        return True
    return len(times) < 30 and sum(times) < _BUDGET
