"""Redraw the pictures in the README and the docs: `python docs/pictures.py`. It needs Chromium."""

import contextlib
import doctest
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import vl_convert
from PIL import Image
from playwright.sync_api import sync_playwright

import dfdx

DOCS = Path(__file__).resolve().parent
GUIDES = ["biostatistics", "credit", "machine-learning"]


def of_verbs() -> dict[str, Any]:
    df = dfdx.datasets.clinic()
    model = df.logdx.fit("y ~ age + smoker + diabetes + treatment")
    curved = df.logdx.fit("y ~ age * smoker + rcs(bmi, 4) + diabetes")
    return {
        "binned": df.logdx.binned("y", "p", bins=30).logdx.plot(),
        "calibration": df.logdx.binned("y", "p", bins=15).logdx.plot("calibration"),
        "on": df.logdx.binned("y", "p", on="bmi", bins=25).logdx.plot(),
        "patterns": model.patterns().logdx.plot(),
        "bubble": model.patterns().logdx.plot("bubble"),
        "coefficients": model.coefficients().logdx.plot(),
        "effects": curved.effects().logdx.plot(),
        "curves": curved.effects(curve=True).logdx.plot(),
        "anova": curved.anova().logdx.plot(),
        "dfbeta": model.dfbeta().logdx.plot(),
        "sensitivity": model.sensitivity(max_refits=100).logdx.plot(),
        "roc": df.logdx.roc("y", "p").logdx.plot(),
        "decision": df.logdx.thresholds("y", "p").logdx.plot(),
        "rates": df.logdx.thresholds("y", "p").logdx.plot("rates"),
        "compare": df.logdx.compare("y", ["age", "p"], ranks_only=True, by="site").logdx.plot(),
        "drift": df.logdx.drift(
            "y", "p", over="site", baseline="North", columns=["age", "bmi"]
        ).logdx.plot(),
        "reliability": df.logdx.reliability("y", "p").logdx.plot(),
        "smooth": df.logdx.reliability("y", "p", smooth=True).logdx.plot(),
        "metrics": df.logdx.metrics("y", "p", by="site").logdx.plot(),
        "validate": df[:600].logdx.validate("y ~ age + bmi + treatment + site").logdx.plot(),
        "scan": df.logdx.scan("y", "p").logdx.plot(),
    }


def of_guide(guide: str) -> Iterator[tuple[str, str]]:
    """Runs its examples. The page shows the x.svg that they save as img/<guide>-x.png."""
    text, names = (DOCS / f"{guide}.md").read_text(encoding="utf-8"), {}
    with contextlib.redirect_stdout(io.StringIO()):
        for example in doctest.DocTestParser().get_examples(text):
            if example.exc_msg is None:
                exec(example.source, names)
    for name in re.findall(rf"img/{guide}-(\w+)\.png", text):
        yield f"{guide}-{name}", Path(f"{name}.svg").read_text(encoding="utf-8")


def of_report() -> bytes:
    """The top of the page that the README's example saves."""
    dfdx.datasets.clinic().logdx.report("y", "p").save("report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 565})
        page.goto(Path("report.html").resolve().as_uri(), wait_until="networkidle")
        return page.screenshot()


def keep(name: str, png: bytes) -> None:
    """With a palette, which makes the file a third of the size."""
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image = image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    image.save(DOCS / "img" / f"{name}.png", optimize=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        keep("report", of_report())
        for name, chart in of_verbs().items():
            keep(name, vl_convert.vegalite_to_png(chart.to_dict(), scale=1.4))
        for guide in GUIDES:
            for name, svg in of_guide(guide):
                keep(name, vl_convert.svg_to_png(svg, scale=1.4))


if __name__ == "__main__":
    main()
