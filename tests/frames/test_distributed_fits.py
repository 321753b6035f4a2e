"""Fits on Dask and Spark that have more patterns than may reach the driver."""

import pytest

import dfdx
from dfdx import limits
from tests.core.test_streamed import awkward, table
from tests.helpers import same_table

HARD = "y ~ rcs(x, 3) + scale(z) + C(rare) + barren"


@pytest.fixture(autouse=True)
def few_patterns(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_VALUES", 3000)
    monkeypatch.setattr(limits, "DRIVER_VALUES", 6000)


@pytest.mark.slow
def test_a_fit_with_knots_rare_levels_separation_groups_and_clusters(cluster):
    data = awkward(3000).sort_values("x", ignore_index=True)
    frame, options = cluster.spread(data), {"by": "h", "cluster": "site"}
    same_table(*(table(each, "coefficients", HARD, **options) for each in (frame, data)), 1e-7)
    with pytest.raises(dfdx.DfdxError, match="distinct rows"):
        dfdx.patterns(frame, HARD)


def test_partitions_of_pandas_with_dask_s_own_threads():
    data = awkward(1500).sort_values("x", ignore_index=True)
    frame = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    same_table(*(table(each, "effects", "y ~ x + C(rare)") for each in (frame, data)), 1e-7)


@pytest.mark.slow
def test_a_task_that_fails_once_in_a_later_pass_changes_nothing(cluster, tmp_path):
    data = awkward(3000)
    (tmp_path / "failed").touch()
    frame = cluster.failing_once(cluster.spread(data), tmp_path)
    model = dfdx.fit(frame, "y ~ x + g", sampling_weights="w")
    (tmp_path / "failed").unlink()
    same_table(model.coefficients(), dfdx.coefficients(data, "y ~ x + g", sampling_weights="w"))
    assert (tmp_path / "failed").exists()
