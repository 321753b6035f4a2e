"""Check a model on the bundled, simulated data: two tables, their charts, and a report."""

from pathlib import Path

import dfdx

df = dfdx.datasets.clinic()
formula = "y ~ age + bmi + smoker + diabetes + treatment"
folder = Path("dfdx-quickstart")
folder.mkdir(exist_ok=True)

bins = df.logdx.binned("y", "p", bins=10)
print("Binned residuals of the probabilities in p")
print(bins[["n", "observed", "expected", "residual", "z", "outside"]].round(3), end="\n\n")
bins.logdx.plot().save(folder / "binned.png", scale_factor=2)

patterns = df.logdx.patterns("y ~ smoker + diabetes + treatment")
print("Covariate patterns of y ~ smoker + diabetes + treatment")
shown = ["smoker", "diabetes", "treatment", "n", "observed", "expected", "delta_beta", "flagged"]
print(patterns[shown].round(2).to_string(), end="\n\n")
patterns.logdx.plot().save(folder / "patterns.png", scale_factor=2)

report = df.drop(columns="p").logdx.report(formula, pairs=True)
print(f"Findings for {formula}", report, sep="\n", end="\n\n")
report.save(folder / "report.html")
print(f"Saved binned.png, patterns.png and report.html in {folder}")
