"""Finding a tool's calls in a transcript."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evalkit._readers.cells import CellError, as_name
from evalkit._readers.transcripts import as_transcript
from evalkit._readers.unread import near_match, possible_call
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import Message
from evalkit.scorers._parsing import includes, json_value
from evalkit.scorers._score import UnusableCaseError

Transcript = Sequence[Mapping[str, Any] | Message] | str
# A name with a bracket or a quote would match no call, and so let `tool_not_called` pass anything.
_WRITTEN = re.compile(r"\s*([\w./:@-]*)\s*(\{.*\})?\s*", re.DOTALL)


class UnreadError(BadInputError):
    """A model writes its calls' names, so the `stored` message names at most a field or a kind of part."""

    def __init__(self, message: str, stored: str | None = None) -> None:
        super().__init__(message)
        self.stored = stored or message


def matching_calls(transcript: Transcript, expected: str, *, forbidden: bool = False) -> set[bool | None]:
    """For the calls of the expected tool, whether each has the arguments; None if they are not JSON.

    Raises UnreadError if none has them, and the transcript may hold a call that was not understood
    or, of a `forbidden` tool, a call under another name.
    """
    name, wanted = _call(expected)
    messages = _messages(transcript)
    given = [call.arguments for message in messages for call in message.tool_calls if call.name == name]
    values = (json_value(text if wanted else "{}") for text in given)
    found = {includes(value[0], wanted) if value and isinstance(value[0], dict) else None for value in values}
    if True not in found and (unread := possible_call(messages, name)):
        raise UnreadError(
            f"the transcript has {unread}, so evalkit cannot tell whether the tool was called; log each "
            'call in its message\'s "tool_calls"'
        )
    if forbidden and found <= {False} and (near := near_match(messages, name)) is not None:
        raise UnreadError(
            f'the transcript has a call of "{as_name(near)}", which may be a call of "{name}" under another '
            "name or wrapped in another call; write the name in `expected` as the transcript has it, or log "
            "each call under its tool's own name",
            f'the transcript has a call that may be "{name}" under another name; `--explain` names it',
        )
    return found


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
    try:
        return as_transcript(transcript)
    except CellError as error:
        raise BadInputError(f"transcript {error}") from None
