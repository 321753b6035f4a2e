import pytest

from dfdx import DfdxError, DfdxWarning
from tests.helpers import close, simulate
from tests.oracles import glm


def test_the_most_influential_are_refitted_first():
    data = simulate(400)
    flagged = data.logdx.patterns("y ~ x").query("flagged")
    with pytest.warns(DfdxWarning, match=f"Of {len(flagged)} flagged patterns, the 3"):
        table = data.logdx.sensitivity("y ~ x", max_refits=3)
    assert set(table.pattern.dropna()) == set(flagged.nlargest(3, "delta_beta").pattern)
    assert table.pattern.notna().all()  # leaving out what chance flags would raise a false alarm


def test_the_joint_refit_leaves_out_outliers_and_influential_patterns():
    data = simulate(400)
    data.loc[:1, ["x", "y"]] = [[-14, 1], [-13, 1]]
    odd = data.logdx.patterns("y ~ x").query("outlier or influential")
    assert set(odd.x) == {-14, -13}
    joint = data.logdx.sensitivity("y ~ x").query("pattern.isna()")
    close(joint.estimate_without, glm("y ~ x", data[2:]).params)
    close(
        joint.percent_change,
        100 * (joint.estimate_without - joint.estimate) / joint.estimate.abs(),
    )


def test_losing_the_baseline_leaves_its_contrasts_undefined():
    assert simulate(90).logdx.sensitivity("y ~ g", patterns=[0]).estimate_without.isna().all()


@pytest.mark.parametrize("patterns", [[3], [-1], ["a"], range(5000)])
def test_bad_patterns(patterns):
    with pytest.raises(DfdxError, match="pattern"):
        simulate(90).logdx.sensitivity("y ~ g", patterns=patterns)
