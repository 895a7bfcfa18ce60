"""One call to a model: its key, its retries, and what each way of failing means.

The SDKs' own retries are off. They repeat a call that timed out, which may be billed each time, and their
waits cannot be interrupted; Anthropic's waits for as long as any Retry-After says.
"""

import os
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import count
from threading import Event

from evalkit._errors import BadInputError, BrokenRunError
from evalkit._judges.model import Access, Model, Prompt, Reply, StatusError
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault, NoVerdictError

_LONGEST_WAIT = 120
# Servers agree on no status or code for these, so their words have to be read.
_TOO_LONG = r"context[ _](length|size|window|limit)|(prompt|input) is too long|request too large"
_BAD_KEY = r"(invalid|incorrect)[ _]api[ _]key|api key not valid"
_NO_CREDIT = r"insufficient_quota|credit balance"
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
    left = Event()
    client = {"api_key": key or "none", "base_url": connection.base_url, "max_retries": 0}
    with provider.connect(connection, Access(client, unwanted)) as model:
        try:
            yield lambda prompt: _persist(model, prompt, connection, key, left)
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


def _persist(model: Model, prompt: Prompt, connection: Connection, key: str, left: Event) -> Reply:
    retries = count()
    while True:
        wait = 0.0
        try:
            return model(prompt)
        except StatusError as error:
            # Servers repeat a key in their errors.
            failure = _meaning(
                error.status, error.body.replace(key, "[key]") if key else error.body, connection
            )
            wait = _seconds(error.retry_after)
        except NoVerdictError as error:
            failure = error
        retry = next(retries)
        passing = isinstance(failure, NoVerdictError) and failure.fault is Fault.unavailable
        if not passing or retry == connection.retries or wait > _LONGEST_WAIT:
            raise failure
        backoff = min(0.5 * 2**retry, 8) * random.uniform(0.75, 1)
        if left.wait(wait or backoff):
            raise failure


def _meaning(status: int, body: str, connection: Connection) -> NoVerdictError | BrokenRunError:
    """A fault of this item, or the end of the run, whose message never quotes the server."""

    def says(pattern: str) -> bool:
        return re.search(pattern, body, re.IGNORECASE) is not None

    server = f"The server of {connection.model}"
    if status in (401, 403) or (status == 400 and says(_BAD_KEY)):
        if variable := connection.key_variable:
            return BrokenRunError(
                f"{server} rejected the key in {variable} (HTTP {status}). Set a valid key."
            )
        return BrokenRunError(f"{server} wants a key (HTTP {status}). Name its variable in api_key_env.")
    if status == 402 or (status in (400, 429) and says(_NO_CREDIT)):
        return BrokenRunError(f"{server} says that the account has no credit (HTTP {status}). Add some.")
    if status in (404, 405) or (status == 400 and says(_NO_MODEL)):
        return BrokenRunError(
            f"{server} knows no such model or path (HTTP {status}). Check model and base_url."
        )
    if status == 413 or says(_TOO_LONG):
        return NoVerdictError(Fault.too_long, body)
    if status in (408, 409, 429) or status >= 500:
        return NoVerdictError(Fault.unavailable, body)
    return NoVerdictError(Fault.refused if says("content_(filter|policy)") else Fault.rejected, body)


def _seconds(retry_after: str | None) -> float:
    """Retry-After is a number of seconds or a date (RFC 9110, section 10.2.3)."""
    from email.utils import mktime_tz, parsedate_tz

    if retry_after and re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(mktime_tz(date) - time.time(), 0) if date else 0
