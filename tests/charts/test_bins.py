import numpy as np
import pandas as pd
import pytest

from tests.charts.test_charts import drawn, records
from tests.helpers import quietly, simulate


@pytest.mark.parametrize("plot", ["residual", "calibration"])
def test_a_one_sided_band_reaches_past_every_point(plot):
    table = simulate(900).logdx.binned("y", "p", alternative="underpredicts")
    chart = table.logdx.plot(plot)
    rows = records(chart)
    assert (rows.band_low <= rows["residual" if plot == "residual" else "observed_rate"]).all()
    texts, marks = drawn(chart)
    assert marks["rule"] > len(table)
    assert "The test is one-sided: only too many events count." in texts


def test_a_master_scale_gets_log_axes_on_a_square():
    data = pd.DataFrame(
        {"p": [3e-4, 1e-3, 5e-3, 0.02, 0.76], "n": [900] * 4 + [1], "d": [0, 1, 4, 20, 1]}
    )
    chart = data.logdx.binned("d", "p", trials="n").logdx.plot("calibration")
    texts, marks = drawn(chart)
    assert {"Mean predicted probability (log scale)", "Observed event rate (log scale)"} <= {*texts}
    assert marks["symbol"] == 5
    assert chart.width == chart.height


def test_every_level_and_every_month_is_labelled():
    data = simulate(3000).assign(
        to=lambda d: [f"T{i % 103}" for i in d.index], year=lambda d: 2020 + d.k
    )
    chart = data.logdx.binned("y", "p", on="to").logdx.plot()
    assert set(data.to) <= set(drawn(chart)[0])
    assert chart.width >= 11 * 103
    texts = drawn(data.logdx.binned("y", "p", on="year").logdx.plot("calibration"))[0]
    assert [text for text in texts if text.startswith("2")] == list(map(str, np.arange(2020, 2025)))


@pytest.mark.parametrize(
    ("verb", "options"), [("binned", {}), ("reliability", {}), ("reliability", {"smooth": True})]
)
def test_a_band_that_is_withheld_is_not_claimed(verb, options):
    with quietly():
        table = getattr(simulate(900).logdx, verb)("y", "p", cluster="g", **options)
    chart = table.logdx.plot()
    assert not [text for text in drawn(chart)[0] if "Shaded" in text]
    if verb == "binned":
        assert set(records(chart).status) == {"No band: too few clusters"}


@pytest.mark.parametrize(("bins", "areas"), [(30, 0), (100, 1)])
def test_each_bin_has_its_own_band_unless_they_are_many(bins, areas):
    marks = drawn(simulate(3000).logdx.binned("y", "p", bins=bins).logdx.plot())[1]
    assert marks.get("area", 0) == areas


@pytest.mark.parametrize(("least", "scale"), [(1, "log"), (0, "compressed")])
def test_a_skewed_column_is_spread_out(least, scale):
    data = simulate(3000).assign(votes=lambda d: np.floor(np.exp(3 * d.x)) + least)
    texts = drawn(data.logdx.binned("y", "p", on="votes", bins=20).logdx.plot())[0]
    assert f"votes ({scale} scale)" in texts


def test_slanted_labels_are_all_shown():
    data = simulate(900).assign(play=lambda d: [f"In play, kind {i % 14}" for i in d.index])
    assert set(data.play) <= set(drawn(data.logdx.binned("y", "p", on="play").logdx.plot())[0])


def test_the_band_of_a_tiny_grade_does_not_squash_the_others():
    grades = pd.DataFrame({"grade": list("ABCDE"), "p": [0.01, 0.02, 0.03, 0.05, 0.14]})
    for last, is_log in ((3, True), (3000, False)):
        data = grades.assign(loans=[3000] * 4 + [last], y=lambda d: (d.p * d.loans).round())
        chart = data.logdx.binned("y", "p", on="grade", trials="loans").logdx.plot("calibration")
        assert ("(log scale)" in chart.to_json()) == is_log


def test_short_labels_that_would_touch_are_turned():
    data = simulate(900).assign(grade=lambda d: [f"{'ABCDEFG'[i % 7]}{i % 5}" for i in d.index])
    assert '"labelAngle": -90' in data.logdx.binned("y", "p", on="grade").logdx.plot().to_json()


def test_many_dates_held_as_text_get_a_time_axis():
    days = pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d")
    data = simulate(2000).assign(day=lambda d: days[d.index % 200])
    texts = drawn(data.logdx.binned("y", "p", on="day").logdx.plot())[0]
    assert "April" in texts


def test_a_lone_bin_s_axis_shows_where_it_lies():
    data = simulate(200).assign(p=0.47, dose=0.25)
    assert "0.4" in drawn(data.logdx.binned("y", "p").logdx.plot())[0]
    assert "0.25" in drawn(data.logdx.binned("y", "p", on="dose").logdx.plot())[0]
