"""One call to a model: its key, its time limit and its retries.

The SDKs' own retries are off. They repeat a call that timed out, which may be billed each time, and their
waits cannot be interrupted; Anthropic's waits for as long as any Retry-After says.
"""

import os
import random
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from threading import Event, Lock
from urllib.parse import parse_qsl

from evalkit._judges.causes import STOPS, meaning
from evalkit._judges.model import TOO_SLOW, Access, Model, Prompt, Reply, StatusError
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault, NoVerdictError
from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._workspace.stopping import Overdue, aside

LONGEST_WAIT = 120
# Providers count requests and tokens by the minute.
_PATIENCE = 60


def backoff(failures: int) -> float:
    return float(min(0.5 * 2**failures, 8))


def asked_wait(headers: Mapping[str, str]) -> float:
    """In seconds. Retry-After may also be a date (RFC 9110, section 10.2.3)."""
    from email.utils import mktime_tz, parsedate_tz

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    date = parsedate_tz(headers.get("retry-after"))
    return max(mktime_tz(date) - time.time(), 0) if date else 0


class RateLimit:
    """Pauses that all workers take together, until a minute of them has brought no answer."""

    def __init__(self, left: Event, retries: int) -> None:
        self._left, self._retries = left, retries
        self._pausing = Lock()
        self._pauses = 0
        self._in_a_row: list[float] = []

    def turn(self) -> int:
        """Waits for a pause to end, and tells how many there have been."""
        with self._pausing:
            return self._pauses

    def lifted(self) -> None:
        self._in_a_row = []

    def pause(self, turn: int, asked: float) -> bool:
        """Whether to try again, after a call that began at `turn` met the limit."""
        with self._pausing:
            if turn == self._pauses:  # Otherwise another worker has paused for it.
                earlier = self._in_a_row
                if not self._retries or (sum(earlier) >= _PATIENCE and len(earlier) >= self._retries):
                    return False
                usual = backoff(len(earlier))
                earlier.append(max(asked, usual))
                self._left.wait(asked or usual)
                self._pauses += 1
        return True


@contextmanager
def connect(connection: Connection) -> Iterator[Model]:
    """The provider's model. It tries again where that may help, until the block is left."""
    key = _key(connection)
    provider = import_module(f"evalkit._judges.providers.{connection.provider}")
    # Given no key, the SDKs look for one. They also add headers from the environment, which may hold one.
    headers = "" if key else os.environ.get(f"{connection.provider.upper()}_CUSTOM_HEADERS", "")
    unwanted = [line.partition(":")[0].strip() for line in headers.splitlines() if ":" in line]
    # The SDKs would put the path after a query, such as Azure's ?api-version=.
    address = connection.base_url or os.environ.get(f"{connection.provider.upper()}_BASE_URL", "")
    url, _, query = address.partition("?")
    client = {"api_key": key or "none", "base_url": url or None, "default_query": dict(parse_qsl(query))}
    options, left = {"max_retries": 0, "timeout": connection.timeout}, Event()
    limit = RateLimit(left, connection.retries)
    with provider.connect(connection, Access(client | options, unwanted)) as model:
        try:
            yield lambda prompt: _persist(model, prompt, connection, key, left, limit)
        finally:
            left.set()


def _key(connection: Connection) -> str:
    variable = connection.key_variable
    if not connection.is_live:
        raise BadInputError(
            f"{connection.model} is a recorded judge, which evalkit cannot call. Give --verdicts a file "
            "of its verdicts."
        )
    if not connection.has_credential():
        raise BadInputError(
            f"The model {connection.model} has no credential: the environment variable {variable} is unset "
            f"or empty. Set {variable} to the API key or, if the server needs no key, give the judge "
            'api_key_env = "".'
        )
    key = os.environ[variable].strip() if variable else ""
    if not re.fullmatch(r"[!-~]*", key):
        raise BrokenRunError(
            f"The environment variable {variable} holds a space or another character that no API key has. "
            f"Copy the key into {variable} again."
        )
    return key


def _persist(
    model: Model, prompt: Prompt, connection: Connection, key: str, left: Event, limit: RateLimit
) -> Reply:
    retries = 0
    while True:
        turn, wait, limited, advice = limit.turn(), 0.0, False, None
        if left.is_set():
            raise NoVerdictError(Fault.unavailable, "the run was stopped before this item was sent")
        try:
            reply = _attempt(model, prompt, connection.timeout)
        except StatusError as error:
            body = error.body.replace(key, "[key]") if key else error.body  # Servers repeat a key.
            failure = meaning(error.status, body, connection)
            wait, limited = asked_wait(error.headers), error.status in (429, 529)
            advice = {"true": True, "false": False}.get(error.headers.get("x-should-retry", ""))
        except NoVerdictError as error:
            failure = error
        else:
            limit.lifted()
            return reply
        passing = isinstance(failure, NoVerdictError) and failure.fault is Fault.unavailable
        if not (passing if advice is None else advice) or wait > LONGEST_WAIT:
            raise failure
        if limited and passing:
            if not limit.pause(turn, wait):
                raise failure
        elif retries < connection.retries:
            left.wait(wait or backoff(retries) * random.uniform(0.75, 1))
            retries += 1
        else:
            raise failure


def _attempt(model: Model, prompt: Prompt, seconds: float) -> Reply:
    """An SDK's timeout is for each read, and so never ends a server that sends a space now and then."""
    reply: Reply | BaseException = aside(seconds, lambda: model(prompt), interrupt=False)
    if isinstance(reply, Overdue):
        raise NoVerdictError(Fault.timed_out, TOO_SLOW)
    if isinstance(reply, BaseException):
        raise reply
    if STOPS.get(reply.stop.lower()) is Fault.unavailable:
        raise NoVerdictError(Fault.unavailable, f'the server broke off its reply, saying "{reply.stop}"')
    return reply
