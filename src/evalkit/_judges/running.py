"""A python judge's calls: in turn or several at once, with one event loop for all that are `async`."""

import asyncio
import inspect
from collections.abc import Iterator
from functools import partial
from threading import local
from typing import Any

from evalkit._workspace.stopping import Job, Overdue, Worker, within

# How long past its timeout a coroutine may hold up the loop.
_GRACE_SECONDS = 0.5
# The loop is never closed, since a client or a semaphore belongs for good to the first loop that uses it.
_caller = local()


def outcomes(jobs: Iterator[tuple[str, Job]], at_once: int, seconds: float) -> Iterator[tuple[str, Any]]:
    """Each job's key, with what it returned or raised, or an Overdue."""
    running: dict[asyncio.Task[Any], str] = {}

    def finished() -> Iterator[tuple[str, Any]]:
        first = asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        ended = within(seconds + _GRACE_SECONDS, partial(_loop().run_until_complete, first))
        for task in [task for task in running if task.done() or isinstance(ended, BaseException)]:
            yield running.pop(task), Overdue() if task.cancel() or task.cancelled() else task.result()

    try:
        for key, job in jobs:
            started = within(seconds, job) if at_once == 1 else _aside(job)
            if inspect.isawaitable(started):
                running[_loop().create_task(_awaited(started, seconds))] = key
            else:
                yield key, started
            while len(running) >= at_once:
                yield from finished()
        while running:
            yield from finished()
    finally:
        for task in running:
            task.cancel()


def _loop() -> asyncio.AbstractEventLoop:
    loop = getattr(_caller, "loop", None)
    if loop is None or loop.is_running():  # On a thread that is stuck.
        loop = _caller.loop = asyncio.new_event_loop()
    return loop


async def _aside(job: Job) -> Any:
    worker, ended, loop = Worker(), asyncio.Queue[Any](), asyncio.get_running_loop()
    worker.submit(job, lambda result: loop.call_soon_threadsafe(ended.put_nowait, result))
    try:
        return await ended.get()
    finally:
        worker.stop()


async def _awaited(result: Any, seconds: float) -> Any:
    try:
        async with asyncio.timeout(seconds) as limit:
            while inspect.isawaitable(result):
                result = await result
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        result = error
    return Overdue() if limit.expired() else result
