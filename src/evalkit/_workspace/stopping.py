"""Running a user's code as a script would, and stopping it when its time is up.

A script runs on the main thread, which alone may use `signal.alarm` or the SQLite connection that it opened.
There a signal ends a sleep, a wait or a regular expression. Where no signal can be sent, the code runs on
one other thread, which is left behind if it is stuck.
"""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Event, Thread, current_thread, get_ident, local, main_thread
from traceback import walk_stack
from types import FrameType
from typing import Any
from weakref import finalize

Job = Callable[[], Any]

# In fifths of a second after the time is up: until no `except` may catch it, and until all hope is gone.
_POLITE, _STUCK = 5, 25
_caller = local()

if_stuck: Callable[[], object] | None = None
"""Called from another thread if the code is inside a compiled function that no signal ends."""


class Overdue(BaseException):
    def __str__(self) -> str:
        return "took too long"


def within(seconds: float, job: Job) -> Any:
    """What the job returns or raises, or else an Overdue. One caller's jobs all run on the same thread."""
    if current_thread() is main_thread() and hasattr(signal, "pthread_kill"):
        with _no_running_loop():
            return _here(seconds, job)
    return aside(seconds, job, interrupt=True)


def aside(seconds: float, job: Job, *, interrupt: bool) -> Any:
    """The same on another thread. An interruption there may leave a lock held."""
    worker = _caller.worker = getattr(_caller, "worker", None) or Worker()
    worker.submit(job, (ended := SimpleQueue[Any]()).put)
    try:
        return ended.get(timeout=seconds)
    except Empty:
        _caller.worker = None
        if interrupt:
            worker.stop()
        return Overdue()


def outcome(job: Job) -> Any:
    try:
        return job()
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and current_thread() is main_thread():
            raise
        return error


def _here(seconds: float, job: Job) -> Any:
    done, thread, tracer, signals = Event(), get_ident(), sys.gettrace(), 0

    def watch() -> None:
        nonlocal signals
        while not done.wait(0.2 if signals else seconds):
            signals += 1
            signal.pthread_kill(thread, signal.SIGURG)  # It is ignored by default, should it come late.
            if signals == _STUCK and if_stuck:
                if_stuck()

    def interrupt(_: int, frame: FrameType | None) -> None:
        frames = [one for one, _ in walk_stack(frame)]
        inside = frames[: next((n for n, one in enumerate(frames) if one.f_code is outcome.__code__), 0)]
        if signals > _POLITE:
            sys.settrace(lambda *_: None)
            for one in inside:
                one.f_trace = _raise_again
        if signals and inside:
            raise Overdue

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGURG, signal.SIGVTALRM)}
    try:
        # A regular expression lets no other thread run, the watching one included, until a signal comes.
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.05)
        Thread(target=watch, daemon=True).start()
        result = outcome(job)
    finally:
        done.set()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if signals > _POLITE:
            sys.settrace(tracer)
    # It may have caught the interruption, and returned a guess.
    return Overdue() if signals else result


def _raise_again(_: FrameType, event: str, __: object) -> Any:
    """Traces a function, so that the first line of its `except` raises too."""
    if event == "line":
        raise Overdue
    return _raise_again


@contextmanager
def _no_running_loop() -> Iterator[None]:
    """A notebook's cell runs inside an event loop, where `asyncio.run` is refused. That loop waits."""
    import asyncio

    loop: Any = asyncio._get_running_loop()
    if task := loop and asyncio.current_task():
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)


class Worker:
    """A thread that, unlike an executor's, does not keep Python from exiting. It ends when it is dropped."""

    def __init__(self) -> None:
        self._jobs = SimpleQueue[Job | None]()
        self._thread = Thread(target=self._work, args=[self._jobs], daemon=True)
        self._thread.start()
        finalize(self, self._jobs.put, None)

    @staticmethod
    def _work(jobs: SimpleQueue[Job | None]) -> None:
        with suppress(SystemExit):
            while job := jobs.get():
                job()

    def submit(self, job: Job, then: Callable[[Any], object]) -> None:
        context = copy_context()
        self._jobs.put(lambda: then(context.run(outcome, job)))

    def stop(self) -> None:
        """An endless loop ends now, and a blocked call when it returns."""
        import ctypes

        thread = ctypes.c_ulong(self._thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
