import numpy as np
import pandas as pd

from tests.helpers import close, simulate


def test_a_forest_has_each_interval_of_each_group_and_model():
    table = simulate(900).assign(q=lambda d: d.p / 2).logdx.metrics("y", ["p", "q"], by="g")
    drawn = pd.DataFrame(table.logdx.plot().to_dict()["datasets"].popitem()[1])
    slopes = drawn[drawn.measure == "Calibration slope"]
    assert list(zip(slopes.line, slopes.model, strict=True)) == list(
        zip(table.g, table.model, strict=True)
    )
    close(slopes[["value", "low", "high"]], table.filter(regex="slope(_low|_high)?$"))


def test_any_number_of_dates_make_a_line():
    data = simulate(4000).assign(day=lambda d: np.datetime64("2024-01-01") + d.index.values % 80)
    chart = data.logdx.metrics("y", "p", by="day").logdx.plot()
    days = pd.to_datetime([row["date"] for row in chart.data.values], unit="ms")
    assert set(days) == set(data.day)


def test_the_smooth_curve_is_square_and_shows_the_spread_of_risk():
    for intercept, scale in ((-0.5, "linear"), (-5.5, "log")):
        data = simulate(20_000, intercept=intercept)
        chart = data.logdx.reliability("y", "p", smooth=True).logdx.plot()
        x, y = (chart.to_dict()["layer"][0]["encoding"][axis]["scale"] for axis in "xy")
        assert (x, x["type"], chart.width) == (y, scale, chart.height)
        bars = pd.DataFrame(chart.data.values).dropna(subset="up")
        counts = np.histogram(data.p[data.y == 0], [0, *bars["to"]])[0]
        heights = bars.down - bars.down.min()
        close(heights[1:] / heights[1:].max(), counts[1:] / counts[1:].max(), 0.05)


def test_a_forest_states_its_figures():
    table = pd.DataFrame({"g": ["a", "b", "c"], "auc": [0.75, 0.5, np.nan]})
    table = table.assign(auc_low=[0.7312, np.nan, np.nan], auc_high=[0.7688, np.nan, np.nan])
    figures = [row["figures"] for row in table.logdx.plot().data.values]
    assert figures == ["0.750 (0.731 to 0.769)", "0.500", ""]
