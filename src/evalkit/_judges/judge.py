"""The extension point: a judge is a function from a prompt to a reply."""

from dataclasses import dataclass
from typing import Any, Protocol

from evalkit._judges.verdict import Fault
from evalkit._result import Frozen


@dataclass(frozen=True)
class Prompt:
    """Our instructions, the fenced text to grade, and the JSON Schema of the reply that we ask for."""

    system: str
    user: str
    schema: dict[str, Any]


class Reply(Frozen):
    """What a model sent back. `fault` is set if it stopped for any reason but being done."""

    text: str
    fault: Fault | None = None
    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0


class Judge(Protocol):
    """Makes one attempt at one prompt, and is called from several threads at once.

    Raises StatusError for an HTTP error, and NoVerdictError for any other failure of the call.
    """

    def __call__(self, prompt: Prompt, /) -> Reply: ...


class StatusError(Exception):
    """The server answered with an HTTP error."""

    def __init__(self, status: int, body: str, retry_after: str | None = None) -> None:
        super().__init__(f"HTTP {status}")
        self.status, self.body, self.retry_after = status, body, retry_after
