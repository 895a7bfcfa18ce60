"""Many calls at once.

Daemon threads work inside a notebook's event loop, and unlike a ThreadPoolExecutor's they are not waited
for after Ctrl-C.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import Generic, Self, TypeVar

from evalkit._judges.verdict import Answer, Fault, NoVerdictError, Verdict

T = TypeVar("T")

GIVEN_UP = "given up, after many calls in a row failed"
_PATIENCE_SECONDS = 5


class Dispatch(Generic[T]):
    """Yields each request's key with its answer, on the caller's thread, as they arrive."""

    def __init__(self, call: Callable[[T], Answer], requests: Mapping[str, T], concurrency: int) -> None:
        self._call, self._requests, self._concurrency = call, requests, concurrency
        self._ready: SimpleQueue[str | None] = SimpleQueue()
        self._arrivals: SimpleQueue[tuple[str, Answer | BaseException]] = SimpleQueue()
        self._stopped = Event()
        self.sent: set[str] = set()

    def __enter__(self) -> Self:
        for _ in range(min(self._concurrency, len(self._requests))):
            Thread(target=self._work, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        for _ in range(self._concurrency):
            self._ready.put(None)

    def __iter__(self) -> Iterator[tuple[str, Answer]]:
        waiting, unanswered = iter(self._requests), dict.fromkeys(self._requests)
        failures, last_answer = 0, monotonic()
        # Enough that no thread idles while a reply is being cached, yet few that Ctrl-C could lose.
        self._release(islice(waiting, 2 * self._concurrency - 1))
        while unanswered:
            key, outcome = self._next()
            if isinstance(outcome, BaseException):
                raise outcome
            del unanswered[key]
            yield key, outcome
            if outcome.verdict.fault in (Fault.unavailable, Fault.timed_out):
                failures += 1
            else:
                failures, last_answer = 0, monotonic()
            if failures >= max(self._concurrency, 4) and monotonic() - last_answer > _PATIENCE_SECONDS:
                break
            self._release(islice(waiting, 1))
        self._stopped.set()
        for key in unanswered:
            yield key, Answer(Verdict(fault=Fault.unavailable), GIVEN_UP)

    def _release(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._ready.put(key)

    def _work(self) -> None:
        while (key := self._ready.get()) is not None and not self._stopped.is_set():
            self.sent.add(key)
            try:
                self._arrivals.put((key, self._call(self._requests[key])))
            except NoVerdictError as error:
                self._arrivals.put((key, Answer(Verdict(fault=error.fault), str(error))))
            except BaseException as error:
                self._stopped.set()
                self._arrivals.put((key, error))

    def _next(self) -> tuple[str, Answer | BaseException]:
        while True:
            with suppress(Empty):  # On Windows, Ctrl-C does not end a wait.
                return self._arrivals.get(timeout=0.2)


def with_progress(arrivals: Iterable[T], total: int, description: str) -> Iterable[T]:
    if not (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__):
        return arrivals
    from tqdm.auto import tqdm

    return tqdm(arrivals, total=total, desc=description, unit="call", leave=False)
