"""One call to a model: its key, its retries, and what each way of failing means.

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
from evalkit._judges.model import Access, Model, Prompt, Reply, StatusError
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault, NoVerdictError
from evalkit._values.errors import BadInputError, BrokenRunError

# Servers agree on no status or code for these, so their words have to be read.
_TOO_LONG = r"context[ _](length|size|window|limit)|(prompt|input) is too long|request too large"
_BAD_KEY = r"(invalid|incorrect)[ _]api[ _]key|api key not valid|pass a valid api key|api_key_invalid"
_NO_CREDIT = r"insufficient_quota|credit balance|reached your [\w ]*usage limits"
_FLAGGED = r"content_(filter|policy)|invalid_prompt|requires moderation|flagged_input"
_NO_MODEL = (
    r"model_not_found|(invalid|unknown)[ _]model|not a valid model|model \S+ (not found|does not exist)"
)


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
    left = Event()
    limit = RateLimit(left, connection.retries)
    with provider.connect(connection, Access(client | {"max_retries": 0}, unwanted)) as model:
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
        turn, wait, limited = limit.turn(), 0.0, False
        if left.is_set():
            raise NoVerdictError(Fault.unavailable, "the run is over")
        try:
            reply = model(prompt)
        except StatusError as error:
            body = error.body.replace(key, "[key]") if key else error.body  # Servers repeat a key.
            failure = _meaning(error.status, body, connection)
            wait, limited = asked_wait(error.headers), error.status in (429, 529)
        except NoVerdictError as error:
            failure = error
        else:
            limit.lifted()
            return reply
        passing = isinstance(failure, NoVerdictError) and failure.fault is Fault.unavailable
        if not passing or wait > LONGEST_WAIT:
            raise failure
        if limited:
            if not limit.pause(turn, wait):
                raise failure
        elif retries < connection.retries:
            left.wait(wait or backoff(retries) * random.uniform(0.75, 1))
            retries += 1
        else:
            raise failure


def _meaning(status: int, body: str, connection: Connection) -> NoVerdictError | BrokenRunError:
    """A fault of this item, or the end of the run, whose message never quotes the server."""

    def says(pattern: str) -> bool:
        return re.search(pattern, body, re.IGNORECASE) is not None

    server, said = f"The server of {connection.model}", f"the server said (HTTP {status}): {body}"
    # First, since such a body quotes the graded text, which may hold any of the other words.
    if status in (400, 403) and says(_FLAGGED):
        return NoVerdictError(Fault.refused, said)
    if status in (401, 403) or (status == 400 and says(_BAD_KEY)):
        if variable := connection.key_variable:
            return BrokenRunError(
                f"{server} rejected the key in {variable} (HTTP {status}). Set a valid key."
            )
        return BrokenRunError(f"{server} wants a key (HTTP {status}). Name its variable in api_key_env.")
    if status == 402 or (status in (400, 429) and says(_NO_CREDIT)):
        return BrokenRunError(
            f"{server} says that the account has no credit, or is at its usage limit (HTTP {status}). "
            "Add credit or raise the limit."
        )
    if status in (404, 405) or (status == 400 and says(_NO_MODEL)):
        return BrokenRunError(
            f"{server} knows no such model or path (HTTP {status}). Check model and base_url."
        )
    if status == 413 or says(_TOO_LONG):
        return NoVerdictError(Fault.too_long, said)
    if status in (408, 409, 429) or status >= 500:
        return NoVerdictError(Fault.unavailable, said)
    return NoVerdictError(Fault.rejected, said)
