"""What a provider supplies: a model is a function from a prompt to a reply."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from evalkit._judges.verdict import Fault, NoVerdictError
from evalkit._values.digest import digest
from evalkit._values.frozen import Frozen

TOO_SLOW = "the server did not answer in time; raise the judge's timeout, or lower its concurrency"


class Prompt(NamedTuple):
    """Our instructions, the fenced text to grade, and the JSON Schema of the reply that we ask for."""

    system: str
    user: str
    schema: dict[str, Any]

    @property
    def key(self) -> str:
        return digest([self.system, self.user])


class Reply(Frozen):
    """What a model sent back. `stop` is the server's word for why it ended."""

    text: str
    stop: str = ""
    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    # Billed as output, but left out of that count.
    thinking_tokens: int = 0


Model = Callable[[Prompt], Reply]
"""Makes one attempt, on several threads at once. Raises StatusError, or else NoVerdictError."""


class Access(NamedTuple):
    """The arguments of an SDK's client, and the headers from the environment that it must not send."""

    client: dict[str, Any]
    unwanted_headers: list[str]


@dataclass(repr=False)
class StatusError(Exception):
    """The server answered with an HTTP error, or under a status of success with no reply."""

    status: int
    body: str
    headers: Mapping[str, str]


def exchange(sdk: ModuleType, request: Callable[[], Any], read: Callable[[Any], Reply]) -> Reply:
    """Make a request and read its JSON. OpenAI's and Anthropic's SDKs name their errors alike."""
    try:
        response = request().http_response
    except sdk.APIStatusError as error:
        # The error's own text leaves out the code, and all of a body that is a list, as Gemini's is.
        raise StatusError(error.status_code, error.response.text, error.response.headers) from None
    except sdk.APITimeoutError:
        raise NoVerdictError(Fault.timed_out, TOO_SLOW) from None
    except sdk.APIConnectionError as error:
        raise NoVerdictError(Fault.unavailable, f"no connection to the server: {error.__cause__}") from None
    with suppress(AttributeError, LookupError, TypeError, ValueError, RecursionError):
        return read(response.json())
    # Once a model has started, OpenRouter reports an error under HTTP 200 (openrouter.ai/docs/errors).
    code = re.search(r'"(?:code|status|status_code)": *"?([45]\d\d)\b', response.text)
    raise StatusError(int(code[1]) if code else response.status_code, response.text, response.headers)
