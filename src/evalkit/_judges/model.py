"""What a provider supplies: a model is a function from a prompt to a reply."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from evalkit._judges.verdict import Fault, NoVerdictError
from evalkit._values.digest import digest
from evalkit._values.frozen import Frozen


class Prompt(NamedTuple):
    """Our instructions, the fenced text to grade, and the JSON Schema of the reply that we ask for."""

    system: str
    user: str
    schema: dict[str, Any]

    @property
    def key(self) -> str:
        return digest([self.system, self.user])


class Reply(Frozen):
    """What a model sent back. `fault` is set if it stopped for any reason but being done."""

    text: str
    fault: Fault | None = None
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
    """The server answered with an HTTP error."""

    status: int
    body: str
    headers: Mapping[str, str]


@contextmanager
def errors_of(sdk: ModuleType) -> Iterator[None]:
    """Turns the errors of OpenAI's or Anthropic's SDK, which name them alike, into ours."""
    try:
        yield
    except sdk.APIStatusError as error:
        # The error's own text leaves out the code, and all of a body that is a list, as Gemini's is.
        raise StatusError(error.status_code, error.response.text, error.response.headers) from None
    except sdk.APITimeoutError:
        raise NoVerdictError(Fault.timed_out, "the server did not answer in time") from None
    except sdk.APIConnectionError as error:
        raise NoVerdictError(Fault.unavailable, f"no connection: {error.__cause__}") from None
    except (AttributeError, LookupError, TypeError, ValueError):  # The SDKs do not validate replies.
        raise NoVerdictError(Fault.unreadable, "the reply is no chat message; check base_url") from None
