"""One call to a model: its key, its time limit and its retries.

The SDKs' own retries are off. They repeat a call that timed out, which may be billed each time, and their
waits cannot be interrupted; Anthropic's waits for as long as any Retry-After says.
"""

import os
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import Event
from urllib.parse import parse_qsl

from evalkit._judges.backoff import LONGEST_WAIT, RateLimit, asked_wait, backoff
from evalkit._judges.causes import STOPS, meaning
from evalkit._judges.model import TOO_SLOW, Access, Model, Prompt, Reply, StatusError
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault, NoVerdictError
from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._workspace.stopping import Overdue, aside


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
            f"{connection.model} is a recorded judge, which cannot be called. Give --verdicts."
        )
    if not connection.has_credential():
        raise BadInputError(
            f'{connection.model} has no credential. Set {variable}, or api_key_env = "" if it needs no key.'
        )
    key = os.environ[variable].strip() if variable else ""
    if not re.fullmatch(r"[!-~]*", key):
        raise BrokenRunError(f"{variable} holds a space or a character that no key has. Set it again.")
    return key


def _persist(
    model: Model, prompt: Prompt, connection: Connection, key: str, left: Event, limit: RateLimit
) -> Reply:
    retries = 0
    while True:
        turn, wait, limited, advice = limit.turn(), 0.0, False, None
        if left.is_set():
            raise NoVerdictError(Fault.unavailable, "the run is over")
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
