"""How many times as fast as release 0.1.0 each of its verbs is, from polars frames."""

import compileall
import subprocess
import tempfile
from functools import partial

import dfdx
from benchmarks import data
from benchmarks.fresh import Call, stored, timed_in_turn
from benchmarks.racing import ratio

COMMIT = "582ad17"
OF_SCORES = "binned metrics gof roc reliability scan".split()
OF_FORMULAS = "coefficients patterns augment dfbeta vif check gof metrics".split()
IN_GROUPS = ["`gof(y, p)`", "`reliability(y, p)`", "`patterns(formula)`"]


def by_name(verb, arguments, options, frame):
    """Looked up in whichever dfdx the process has."""
    return getattr(dfdx, verb)(frame, *arguments, **options)


def main():
    cases = {f"`{verb}(y, p)`": partial(by_name, verb, ["y", "p"]) for verb in OF_SCORES}
    cases |= {f"`{verb}(formula)`": partial(by_name, verb, [data.FOUR]) for verb in OF_FORMULAS}
    data.heading("Against 0.1.0", "500 rows (1x)", "1M rows (1x)", "In 10,000 groups (8x)")
    with (
        tempfile.TemporaryDirectory() as old,
        stored(data.grouped(500, 1)) as small,
        stored(data.grouped(1_000_000, 10_000)) as large,
    ):
        archive = subprocess.check_output(["git", "archive", COMMIT, "dfdx"])
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        compileall.compile_dir(old, quiet=1)

        def gains(chosen, path, must, **options):
            calls = [Call(partial(case, options)) for case in chosen]
            before, now = (timed_in_turn(calls, path, library=each) for each in (old, ""))
            return [ratio(a.best / b.best, must) for a, b in zip(before, now, strict=True)]

        for (name, case), few in zip(cases.items(), gains(cases.values(), small, 1), strict=True):
            grouped = gains([case], large, 8, by="group") if name in IN_GROUPS else [""]
            data.row(name, few, *gains([case], large, 1), *grouped)
