from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.clusters import Dask, Spark
from tests.helpers import KINDS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=500)
settings.load_profile("seeded")


@pytest.fixture(params=KINDS, scope="session")
def kind(request):
    return request.param


@pytest.fixture(params=[*KINDS, "stream"])
def route(request, monkeypatch):
    """A kind of frame, where a lazy one comes both whole and in small batches."""
    if request.param != "stream":
        return request.param
    monkeypatch.setattr("dfdx.frames.lazy_frame.KEPT_VALUES", 0)
    monkeypatch.setattr("dfdx.frames.lazy_frame.BATCH_ROWS", 256)
    return "lazy"


@pytest.fixture(scope="module", params=[Dask, Spark], ids=["distributed-Dask", "distributed-Spark"])
def cluster(request):
    with ExitStack() as stack:
        yield request.param(stack)
