"""Many calls at once.

Daemon threads work inside a notebook's event loop, and unlike a ThreadPoolExecutor's they are not waited
for after Ctrl-C.
"""

import sys
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import TypeVar

from evalkit._judges.verdict import Answer, Fault, NoVerdictError, Verdict

T = TypeVar("T")
Arrivals = Generator[tuple[str, Answer], None, None]

GIVEN_UP = "given up, after many calls in a row failed"
_PATIENCE_SECONDS = 5


def dispatch(
    call: Callable[[T], Answer], concurrency: int, requests: Mapping[str, T], sent: set[str]
) -> Arrivals:
    """Each request's key with its answer, as they arrive. Close it to stop the calls."""
    ready, arrivals = SimpleQueue[str | None](), SimpleQueue[tuple[str, Answer | BaseException]]()
    stopped = Event()

    def work() -> None:
        while (key := ready.get()) is not None and not stopped.is_set():
            sent.add(key)
            try:
                arrivals.put((key, call(requests[key])))
            except NoVerdictError as error:
                arrivals.put((key, error.answer))
            except BaseException as error:
                stopped.set()
                arrivals.put((key, error))

    waiting = iter(requests)
    try:
        for _ in range(min(concurrency, len(requests))):
            Thread(target=work, daemon=True).start()
        # Enough that no thread idles while a reply is being cached, yet few that Ctrl-C could lose.
        for _ in range(2 * concurrency - 1):
            ready.put(next(waiting, None))
        while True:
            try:
                key, outcome = arrivals.get(timeout=0.2)  # On Windows, Ctrl-C does not end a wait.
            except Empty:
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            yield key, outcome
            ready.put(next(waiting, None))
    finally:
        stopped.set()
        for _ in range(concurrency):
            ready.put(None)


def until_hopeless(arrivals: Arrivals, keys: Iterable[str], concurrency: int) -> Arrivals:
    """An answer for each key: those that arrive and then, if too many in a row fail, a fault."""
    unanswered, failures, last_answer = dict.fromkeys(keys), 0, monotonic()
    with closing(arrivals):
        while unanswered and (
            failures < max(concurrency, 4) or monotonic() - last_answer < _PATIENCE_SECONDS
        ):
            key, answer = next(arrivals)
            del unanswered[key]
            yield key, answer
            failed = answer.verdict.fault in (Fault.unavailable, Fault.timed_out)
            failures, last_answer = (failures + 1, last_answer) if failed else (0, monotonic())
    yield from ((key, Answer(Verdict(fault=Fault.unavailable), GIVEN_UP)) for key in unanswered)


def with_progress(arrivals: Iterable[T], total: int, description: str) -> Iterable[T]:
    if not (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__):
        return arrivals
    from tqdm.auto import tqdm

    return tqdm(arrivals, total=total, desc=description, unit="call", leave=False)
