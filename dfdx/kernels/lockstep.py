"""Let many computations share each pass over the data, while each reads as if it ran alone.

Each has a thread, but only one thread runs at a time, so they are coroutines that need no `yield`.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")
Serve: TypeAlias = Callable[[list[Any]], list[Any]]  # one pass, with an answer for each question
_MOST_WAITING = 1_000
_current = threading.local()


class _Cancelled(BaseException):
    """Not an Exception, so that no computation takes a failed pass for a failure of its own."""


class _Task:
    def __init__(self, work: Callable[[Any], Any], item: Any, room: int) -> None:
        self.request: tuple[Serve, list[Any]] | None = None
        self.result: Any = None
        self.error: BaseException | None = None
        self.room = room
        self._answers: SimpleQueue[list[Any] | None] = SimpleQueue()
        self._paused: SimpleQueue[None] = SimpleQueue()
        threading.Thread(target=self._run, args=(work, item), daemon=True).start()

    @np.errstate(all="ignore")
    def _run(self, work: Callable[[Any], Any], item: Any) -> None:
        _current.task = self
        try:
            self._wait()
            self.result = work(item)
        except BaseException as error:
            self.error = error
        self._paused.put(None)

    def _wait(self) -> list[Any]:
        if (answers := self._answers.get()) is None:
            raise _Cancelled
        return answers

    def ask(self, serve: Serve, questions: list[Any]) -> list[Any]:
        self.request = serve, questions
        self._paused.put(None)
        return self._wait()

    def resume(self, answers: list[Any]) -> None:
        """Run until the next question, or the end."""
        self.request = None
        self._answers.put(answers)
        self._paused.get()
        if self.error is not None:
            raise self.error

    def cancel(self) -> None:
        self._answers.put(None)


def ask(serve: Serve, questions: list[Any]) -> list[Any]:
    """`serve(questions)`. Within `together`, the others' questions join these."""
    task = getattr(_current, "task", None)
    return serve(questions) if task is None else task.ask(serve, questions)


def together(work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`work` for each item. All must ask the same `serve`. They may call `together` themselves."""
    listed, tasks = list(items), list[_Task]()
    room = getattr(getattr(_current, "task", None), "room", _MOST_WAITING)
    try:
        for item in listed:
            tasks.append(_Task(work, item, max(room // len(listed), 1)))
            tasks[-1].resume([])
            while _waiting(tasks, room):
                _answer(tasks)
        while _waiting(tasks, 1):
            _answer(tasks)
    finally:
        for task in tasks:
            task.cancel()
    return [task.result for task in tasks]


def _waiting(tasks: Sequence[_Task], least: int) -> bool:
    return len(tasks) >= least and sum(task.request is not None for task in tasks) >= least


def _answer(tasks: Sequence[_Task]) -> None:
    requests = [(task, *task.request) for task in tasks if task.request is not None]
    answers = iter(ask(requests[0][1], [each for *_, questions in requests for each in questions]))
    for task, _, questions in requests:
        task.resume(list(islice(answers, len(questions))))
