"""The numerical settings under which a verb runs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np

_limiting = threading.Lock()


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def computing() -> Iterator[None]:
    """Hold BLAS to one thread, lest its threads and ours fight for the cores, and let division by
    zero give the inf and NaN of undefined values in silence.

    The first setting is global, and threadpoolctl lets only the thread that set it restore it. So
    one verb at a time holds it, and no verb waits for it.
    """
    with ExitStack() as stack:
        if _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_controller().limit(limits=1, user_api="blas"))
        with np.errstate(all="ignore"):
            yield
