"""Finding a tool's calls in a transcript."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evalkit._values.errors import BadInputError
from evalkit._values.item_view import Message
from evalkit.scorers._parsing import includes, json_value
from evalkit.scorers._score import UnusableCaseError

Transcript = Sequence[Mapping[str, Any] | Message] | str
# A name with a bracket or a quote would match no call, and so let `tool_not_called` pass anything.
_WRITTEN = re.compile(r"\s*([\w./:@-]*)\s*(\{.*\})?\s*", re.DOTALL)


def matching_calls(transcript: Transcript, expected: str) -> set[bool | None]:
    """For the calls of the expected tool, whether each has the arguments; None if they are not JSON."""
    name, wanted = _call(expected)
    given = [
        call.arguments
        for message in _messages(transcript)
        for call in message.tool_calls
        if call.name == name
    ]
    if not wanted:
        return {True for _ in given}
    values = (json_value(text or "{}") for text in given)
    return {includes(value[0], wanted) if value and isinstance(value[0], dict) else None for value in values}


def _call(expected: str) -> tuple[str, dict[Any, Any]]:
    """From `refund`, `refund {"order": 7}` or `{"name": "refund", "arguments": {"order": 7}}`."""
    if (written := _WRITTEN.fullmatch(expected)) and (value := json_value(written[2] or "{}")):
        name, arguments = written[1], value[0]
        if not name and arguments.keys() <= {("name", 1), ("arguments", 1)}:
            name, arguments = arguments.get(("name", 1)), arguments.get(("arguments", 1), {})
        if name and isinstance(name, str) and isinstance(arguments, dict):
            return name, arguments
    raise UnusableCaseError(
        'needs a tool\'s name in `expected`, then any arguments as JSON: refund {"order": 7}'
    )


def _messages(transcript: Transcript) -> Sequence[Message]:
    if all(isinstance(message, Message) for message in transcript):
        return transcript  # type: ignore[return-value]
    from evalkit._readers.cells import CellError
    from evalkit._readers.transcripts import as_transcript

    try:
        return as_transcript(transcript)
    except CellError as error:
        raise BadInputError(f"transcript {error}") from None
