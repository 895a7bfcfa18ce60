"""From requests to answers: each distinct request is looked up, or else sent, many at once, and cached.

Daemon threads work inside a notebook's event loop, and unlike a ThreadPoolExecutor's they are not waited
for after Ctrl-C.
"""

import sys
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import Protocol, TypeVar

from evalkit._judges.cache import Cache
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Answer, Fault, NoVerdictError, Usage, Verdict

_NO_WORK = Answer(Verdict(fault=Fault.ungradable), "the item has no output, transcript or workspace")
_NOT_CACHED = Answer(
    Verdict(fault=Fault.missing), "the cache has no verdict on the item, and the judge was not called"
)
T = TypeVar("T")
Arrivals = Generator[tuple[str, Answer], None, None]

GIVEN_UP = "evalkit gave up after many calls in a row had failed; fix their error, and run this again"
_PATIENCE_SECONDS = 5


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


R = TypeVar("R", bound=Keyed)


def ask(
    connection: Connection,
    requests: Sequence[R | None],
    send: Callable[[Mapping[str, R], set[str]], Arrivals] | None,
    cache: Cache | None,
    on_answer: Callable[[int, Answer], None],
) -> Usage:
    """Hand each request's index and answer to `on_answer`, on arrival. None is an item with no work.

    `send` makes the calls, and adds each one's key to a set. Without it, what is not cached is missing.
    """
    places: dict[str, list[int]] = {}
    pending: dict[str, R] = {}
    for index, request in enumerate(requests):
        if request is None:
            on_answer(index, _NO_WORK)
        else:
            pending[key := request.key] = request
            places.setdefault(key, []).append(index)

    sent: set[str] = set()
    cached = input_tokens = output_tokens = unmetered = 0
    for key, answer in (cache.read(pending) if cache else {}).items():
        del pending[key]
        cached += len(places[key])
        for index in places[key]:
            on_answer(index, answer)
    if pending:
        answers = send(pending, sent) if send else ((key, _NOT_CACHED) for key in pending)
        with closing(until_hopeless(answers, pending, connection.workers)) as arrivals:
            for key, answer in with_progress(arrivals, len(pending), connection.model):
                input_tokens += answer.input_tokens
                output_tokens += answer.output_tokens
                unmetered += answer.unmetered
                if cache and answer.verdict.fault is None:
                    cache.write(key, answer)
                for index in places[key]:
                    on_answer(index, answer)
    return Usage(
        calls=len(sent),
        cached=cached,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost_usd=None if unmetered else connection.cost(input_tokens, output_tokens),
        unmetered=unmetered,
    )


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
