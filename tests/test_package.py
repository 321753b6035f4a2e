"""The shape of the package: its imports, its accessor, its types and its glossary."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dfdx
from dfdx import accessor
from dfdx.core.verb import SHAPES
from tests.helpers import CALLS, KINDS, close, make, quietly, run, simulate

ROOT = Path(__file__).parents[1]
BASE = ["errors", "limits", "progress", "datasets", "accessor"]
STAGES = [*BASE, "kernels", "stats", "frames", "reading", "counts", "glm", "formula", "core"]
STAGES += ["charts", "reporting", "verbs"]
VERBS = dfdx.accessor.VERBS


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way_through_the_stages():
    for path in (ROOT / "dfdx").rglob("*.py"):
        stage = path.relative_to(ROOT / "dfdx").parts[0].removesuffix(".py")
        for name in imports(path) if stage != "__init__" else ():
            library, *parts = name.split(".")
            if library == "dfdx":
                assert STAGES.index(parts[0]) <= STAGES.index(stage), f"{path} imports {name}"
                if stage in ("kernels", "stats"):
                    assert parts[0] in ("kernels", stage), f"{path} imports {name}"
            assert not any(part.startswith("_") for part in parts), f"{path} imports {name}"
            if stage in ("stats", "charts", "reporting"):
                assert library not in ("pandas", "polars"), f"{path} imports {name}"


def test_heavy_libraries_load_on_first_use():
    heavy = (
        "altair formulaic scipy.special scipy.linalg jinja2 vl_convert tqdm dask pyspark".split()
    )
    code = f"import sys, dfdx; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"


@pytest.mark.parametrize("name", VERBS)
def test_a_method_is_its_function_bound(kind, name):
    function, method = getattr(dfdx, name), getattr(make(kind, simulate(3)).logdx, name)
    parameters = list(inspect.signature(function).parameters)
    assert list(inspect.signature(method).parameters) == parameters[1:]
    assert method.__doc__ == function.__doc__
    assert all(f"{parameter}:" in function.__doc__ for parameter in parameters)


def test_completes_in_ipython():
    pytest.importorskip("IPython")
    code = """
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.completer import provisionalcompleter
shell = InteractiveShell.instance()
shell.run_cell("import dfdx; a = dfdx.datasets.clinic(9); b = dfdx.datasets.clinic(9, library='polars'); c = b.lazy()")
with provisionalcompleter():
    for line in [name + end for name in "abc" for end in (".logd", ".logdx.bin")]:
        print(*[c.text.split(".")[-1] for c in shell.Completer.completions(line, len(line))])
"""  # noqa: E501
    assert (
        subprocess.check_output([sys.executable, "-c", code]).split() == [b"logdx", b"binned"] * 3
    )


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_verb_has_the_caller_s_frame_type(checker, tmp_path):
    pytest.importorskip(checker)
    program = tmp_path / "program.py"
    program.write_text("""
from typing import assert_type
import pandas as pd, polars as pl, dfdx

def use(a: pd.DataFrame, b: pl.DataFrame, c: pl.LazyFrame) -> None:
    assert_type(dfdx.binned(a, "y", "p", bins=10), pd.DataFrame)
    assert_type(dfdx.binned(b, "y", "p", by=["g"]), pl.DataFrame)
    assert_type(dfdx.patterns(c, "y ~ x"), pl.LazyFrame)
    assert_type(dfdx.augment(c, "y ~ x"), pl.LazyFrame)
    assert_type(dfdx.fit(b, "y ~ x").predict(a), pd.DataFrame)
    assert_type(dfdx.fit(b, "y ~ x").vif(), pl.DataFrame)
    dfdx.binned(a, "y", "p", band="wide")
""")
    python = ["--pythonpath", sys.executable] if checker == "pyright" else []
    command = [sys.executable, "-m", checker, *python, str(program)]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert set(re.findall(r"program\.py:(\d+)", output)) == {"12"}, output


def test_the_glossary_matches_the_real_schemas():
    listed = {}
    for line in (ROOT / "docs" / "glossary.md").read_text(encoding="utf-8").splitlines():
        if line.startswith("| `"):
            names, verbs, _ = line.strip("| ").split(" | ", 2)
            for verb in verbs.split(", "):
                listed.setdefault(verb, set()).update(re.findall(r"`(\w+)`", names))
    data, real = simulate(99), {}
    for verb, arguments, options in [*CALLS, ("metrics", ["y ~ k"], {})]:
        options = options | {"sampling_weights": "p"}
        with quietly():
            columns = getattr(dfdx, verb)(data, *arguments, **options).columns.difference(
                data.columns
            )
        real.setdefault(verb, set()).update(name.removeprefix("dx_") for name in columns)
    real["binned"].remove("model")
    assert listed == real


def test_the_quick_start(tmp_path):
    script = ROOT / "examples" / "quickstart.py"
    printed = subprocess.check_output(
        [sys.executable, "-W", "error", script], cwd=tmp_path, text=True, encoding="utf-8"
    )
    assert "outside" in printed
    assert "delta_beta" in printed
    saved = {path.name: path.stat().st_size for path in (tmp_path / "dfdx-quickstart").iterdir()}
    assert saved.keys() == {"binned.png", "patterns.png", "report.html"}
    assert min(saved.values()) > 10_000


NEW_VERB = """
import altair as alt
import numpy as np
from dfdx.core.table import Chart, Plan, Result, Shape, typed
from dfdx.core.verb import verb

def draw(canvas):
    rows = np.arange(len(canvas.table))
    chart = canvas.compose([alt.Chart().mark_point().encode(x="highest:Q")])
    data = canvas.data(rows, canvas.numbers("highest"))
    return canvas.finish(chart, data, alt.TitleParams("Top"))

SHAPE = Shape(typed("float", "highest"), chart=Chart("highest", {"top": draw}))

@verb(SHAPE)
def top(request, *, times=1, **_):
    'The highest probability.'
    def compute(assessment):
        scores = assessment.scores
        return Result({"highest": times * scores.p[scores.groups.lasts]})
    return Plan(SHAPE.columns, compute)
"""


def test_a_new_verb_with_a_chart_is_one_file(request):
    def forget():
        del dfdx.Model.top, accessor.Logdx.top, SHAPES["top"]
        accessor.VERBS.remove("top")

    exec(NEW_VERB, {})
    request.addfinalizer(forget)
    data = simulate(200)
    for kind in KINDS:
        table = run(kind, data, "top", "y", ["p"], by="h", times=2)
        assert list(table.columns) == ["h", "model", "highest"]
        close(table.highest, 2 * data.groupby("h").p.max())
    table = data.logdx.fit("y ~ g", by="h").top()
    close(table.highest, data.groupby(["h", "g"]).y.mean().groupby("h").max())
    (rows,) = table.logdx.plot().to_dict()["datasets"].values()
    assert [row["group"] for row in rows] == ["h = u", "h = v"]
    with pytest.raises(dfdx.DfdxError, match="Did you mean times="):
        data.logdx.top("y", "p", time=2)
