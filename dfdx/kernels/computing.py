"""The numerical settings under which a verb runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

_lock = threading.Lock()
_users: list[Any] = []


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def computing() -> Iterator[None]:
    """Hold BLAS to one thread, lest its threads and ours fight for the cores, and let division by
    zero give the inf and NaN of undefined values in silence.

    The first setting is global, so the first user sets it and the last restores it.
    """
    with _lock:
        _users.append(_users[0] if _users else _controller().limit(limits=1, user_api="blas"))
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with _lock:
            limiter = _users.pop()
            if not _users:
                limiter.restore_original_limits()
