import subprocess
import sys

# In a process of its own, since a fault here would outlast the test.
OVERLAPPING_VERBS = """
from concurrent.futures import ThreadPoolExecutor
from threading import Event
import scipy.linalg, dfdx
from threadpoolctl import threadpool_info, threadpool_limits

def limits():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

def fit(inside, leave):
    def wait(x):
        inside.set()
        assert leave.wait(30)
        return x
    dfdx.coefficients(dfdx.datasets.clinic(200), "y ~ wait(age)", context={"wait": wait})

before, events = limits(), [(Event(), Event()) for _ in range(2)]
with ThreadPoolExecutor(2) as pool:
    running = []
    for inside, leave in events:
        running.append(pool.submit(fit, inside, leave))
        assert inside.wait(20)
    assert limits() <= {1}
    for (_, leave), verb in zip(events, running):  # the first to start is the first to end
        leave.set()
        verb.result()
    assert limits() == before
    for count in (2, 1):
        with threadpool_limits(count):
            assert limits() <= {count}
"""


def test_blas_is_as_before_once_verbs_have_run_in_a_thread_pool():
    subprocess.run([sys.executable, "-c", OVERLAPPING_VERBS], check=True, timeout=120)
