"""Chat transcripts. Of a message, only the fields named here are taken, so no score can ride along."""

import re
from collections.abc import Iterator
from typing import Any

from evalkit._readers.blocks import Block, call_of, is_call, is_result, result_of, shown, snake, typed
from evalkit._readers.cells import CellError, as_text
from evalkit._readers.structured import parsed, text_of
from evalkit._values.item_view import Message, ToolCall

# What else OpenAI's Responses API lists beside the messages.
_OTHER_ITEMS = re.compile(r"reasoning|compaction|program.*|mcp_.*|tool_search_output")
# Fields that hold no part of what was said, so that a message may well be empty beside them.
_ABOUT = re.compile(
    r"role|type|name|function|source|model|status|channel|phase|metadata|usage|scores?|label|time.*|created.*"
    r"|(finish|stop)_reason|(.*_)?id|content|parts"
)
_MARKED = re.compile(r"audio|images?|reasoning.*|thinking.*")

_NOT_MESSAGES = 'is not a list of chat messages. Write it as [{"role": "user", "content": "…"}, …].'


def as_transcript(cell: object) -> tuple[Message, ...]:
    """Messages in the shape of OpenAI, Anthropic, Gemini, OpenTelemetry, Inspect or evalkit itself."""
    value = parsed(cell)
    if isinstance(value, dict) and {"messages", "contents"} & value.keys():
        request = snake(value)
        system = request.get("system") or request.get("system_instruction")
        opening = system if isinstance(system, dict) and "parts" in system else {"content": system}
        value = _objects(request.get("messages", request.get("contents")))
        value = [opening | {"role": "system"}, *value] if system else value
    return tuple(message for entry in _objects(value) for message in _messages(_turn(snake(entry))))


def _objects(value: Any) -> list[Block]:
    if value is not None and not (isinstance(value, list) and all(isinstance(v, dict) for v in value)):
        raise CellError(_NOT_MESSAGES)
    return value or []


def _turn(entry: Block) -> Block:
    """Any entry of a transcript, with a role and a list of blocks."""
    if "parts" in entry and "content" not in entry:
        # Gemini calls the assistant "model", and may leave out the user's role.
        role = entry.get("role", "user")
        entry = entry | {"role": "assistant" if role == "model" else role, "content": entry["parts"]}
    if "role" not in entry:
        if not (is_call(entry) or is_result(entry) or _OTHER_ITEMS.fullmatch(text_of(entry.get("type")))):
            raise CellError(_NOT_MESSAGES)
        return {"role": "assistant", "content": [entry]}
    return entry


def _messages(entry: Block) -> Iterator[Message]:
    role, content = text_of(entry["role"]), entry.get("content")
    said: list[Any] = []
    calls: list[ToolCall] = []
    answered = False

    def spoken() -> Message:
        return Message(
            role=role,
            content=shown(said, in_full=role == "tool"),
            tool_calls=tuple(calls),
            tool_call_id=as_text(entry.get("tool_call_id")),
            name=as_text(entry.get("name", entry.get("function"))),
        )

    blocks: list[Any] = [*map(typed, content)] if isinstance(content, list) else [content]
    for block in blocks:
        result = isinstance(block, dict) and is_result(block)
        if isinstance(block, dict) and role != "tool" and is_call(block):
            calls.append(call_of(block))
        elif not result:
            said.append(block)
        # Anthropic puts results in the user's turn. A tool that the provider runs has its result in the
        # assistant's turn, or in the very block of its call.
        if result:
            if calls:
                yield spoken()
                said, calls = [], []
            yield result_of(block)
            answered = True
    legacy = [entry["function_call"]] if isinstance(entry.get("function_call"), dict) else []
    calls += map(call_of, [*_objects(entry.get("tool_calls")), *legacy])
    said += filter(None, [entry.get("refusal")])
    if isinstance(entry.get("error"), dict):  # A tool that failed, in Inspect.
        said.append(f"[error] {text_of(entry['error'].get('message'))}")
    if (message := spoken()).content or calls:
        yield message
    elif not answered:
        said = _unread(entry)
        yield spoken()


def _unread(entry: Block) -> list[Block]:
    """Marks for what a message that seems empty holds elsewhere. Anything not known is refused."""
    kinds = (list, dict) if entry.get("content") == "" else (list, dict, str)
    keys = [k for k, value in entry.items() if value and type(value) in kinds and not _ABOUT.fullmatch(k)]
    if not all(map(_MARKED.fullmatch, keys)):
        raise CellError('has a message whose content is in a field that is not known. Put it in "content".')
    return [{"type": key} for key in keys]
