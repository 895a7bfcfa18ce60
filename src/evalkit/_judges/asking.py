"""From requests to answers: each distinct request is looked up, or else sent and cached."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Protocol, TypeVar

from evalkit._judges.cache import Cache
from evalkit._judges.dispatch import Arrivals, until_hopeless, with_progress
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Answer, Fault, Usage, Verdict

_NO_WORK = Answer(Verdict(fault=Fault.ungradable), "the item has no output, transcript or workspace")
_NOT_CACHED = Answer(Verdict(fault=Fault.missing), "the cache has no verdict on the item")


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
