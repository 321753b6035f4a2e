"""Redraw the pictures in the docs: `python docs/pictures.py`."""

from pathlib import Path

import dfdx


def main() -> None:
    df = dfdx.datasets.clinic()
    model = df.logdx.fit("y ~ age + smoker + diabetes + treatment")
    curved = df.logdx.fit("y ~ age * smoker + rcs(bmi, 4) + diabetes")
    charts = {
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
    folder = Path(__file__).parent / "img"
    folder.mkdir(exist_ok=True)
    for name, chart in charts.items():
        chart.save(folder / f"{name}.png", scale_factor=1.4)


if __name__ == "__main__":
    main()
