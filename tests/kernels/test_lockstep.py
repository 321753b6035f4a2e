import threading

import pytest

from dfdx.kernels import lockstep
from dfdx.kernels.lockstep import ask, together


class Doubler:
    def __init__(self):
        self.passes = []

    def __call__(self, questions):
        self.passes.append(questions)
        return [2 * question for question in questions]

    def repeatedly(self, times):
        value = times
        for _ in range(times):
            (value,) = ask(self, [value])
        return value


def test_nested_work_shares_its_passes():
    doubler = Doubler()
    found = together(lambda each: together(doubler.repeatedly, each), [[1, 3], [], [0, 2]])
    assert found == [[2, 24], [], [0, 8]]
    assert doubler.passes == [[1, 3, 2], [6, 4], [12]]


def test_only_so_many_wait_at_once(monkeypatch):
    monkeypatch.setattr(lockstep, "_MOST_WAITING", 2)
    doubler = Doubler()
    assert together(doubler.repeatedly, [1] * 5) == [2] * 5
    assert list(map(len, doubler.passes)) == [2, 2, 1]


def test_a_failed_pass_cannot_be_swallowed_and_leaves_no_thread():
    threads = []

    def fail(_):
        raise OSError("the file is gone")

    def work(_):
        threads.append(threading.current_thread())
        try:
            return ask(fail, [1])
        except Exception:
            return None

    with pytest.raises(OSError, match="is gone"):
        together(lambda _: together(work, range(2)), range(2))
    for thread in threads:
        thread.join(10)
    assert [thread.is_alive() for thread in threads] == [False] * 4
