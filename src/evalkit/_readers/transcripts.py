"""Chat transcripts. Of a message, only the fields named here are taken, so no score can ride along."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import Any

from evalkit._readers.blocks import call_of, is_call, is_result, result_of, shown, typed
from evalkit._readers.cells import CellError, as_name, as_text
from evalkit._readers.json_text import found, parsed, text_of
from evalkit._readers.shapes import CALL_FIELDS, TURNS, Block, snake
from evalkit._readers.unread import NO_CALLERS, hidden_calls, hidden_in_part
from evalkit._values.item_view import Message, ToolCall

# What else OpenAI's Responses API lists beside the messages.
_OTHER_ITEMS = re.compile(r"reasoning|compaction|program.*|mcp_.*|tool_search_output")
# Fields that hold no part of what was said, so that a message may well be empty beside them.
_ABOUT = re.compile(
    r"role|type|name|function|source|model|status|channel|phase|(.*_)?metadata|usage|additional_kwargs|kind|scores?|label|time.*|created.*"
    r"|(finish|stop)_reason|(.*_)?id|content|parts"
)
_MARKED = re.compile(r"audio|images?|reasoning.*|thinking.*")

_OFFERED = ("tools", "functions", "tool_config", "mcp_servers")
_OF_A_CALL = {"result", "output", "tool_call_id", "call_id", "tool_args"}
_NAMES = {"name", "tool_name"}
_USUAL = frozenset({"role", "content", "name", "tool_calls", "tool_call_id", "refusal", "id", "status"})
_LISTING = {"tool_calls", "function_call", "additional_kwargs", *CALL_FIELDS}
_WAY_OUT = 'Write the transcript as [{"role": "user", "content": "…"}, …].'


def as_transcript(cell: object) -> tuple[Message, ...]:
    """Messages in the shape of a provider, of a framework in `shapes`, or of evalkit itself."""
    value, closing = parsed(cell), []
    if isinstance(value, dict) and {"messages", "contents"} & value.keys():
        request = snake(value)
        system = request.get("system") or request.get("system_instruction")
        opening = system if isinstance(system, dict) and "parts" in system else {"content": system}
        value = _objects(request.pop("messages", None) or request.pop("contents", None))
        value = [opening | {"role": "system"}, *value] if system else value
        closing = [{key: _used(x) if key in _OFFERED else x for key, x in request.items()}]
    entries = _objects(value)
    if entries and entries[0].get("kind") == "request" and (system := entries[0].get("instructions")):
        entries = [{"role": "system", "content": system}, *entries]  # Pydantic AI
    try:
        messages = [message for entry in entries for turn in _turns(entry) for message in _messages(turn)]
    except (AttributeError, LookupError, TypeError):
        raise CellError(f"has a message in a shape that evalkit cannot read. {_WAY_OUT}") from None
    if marks := closing and hidden_calls(closing[0], [call for m in messages for call in m.tool_calls]):
        messages.append(Message(role="assistant", content="\n".join(marks)))
    return tuple(messages)


def _used(offered: Any) -> list[Block]:
    """Agno lists the calls that were made where others list the tools on offer."""
    tools = offered if isinstance(offered, list) else []
    return [tool for tool in tools if isinstance(tool, dict) and _OF_A_CALL & snake(tool).keys()]


def _objects(value: Any, what: str = "chat messages") -> list[Block]:
    if value is not None and not (isinstance(value, list) and all(isinstance(v, dict) for v in value)):
        raise CellError(f"has {found(value)} where a list of {what} belongs. {_WAY_OUT}")
    return value or []


def _turns(entry: Block) -> list[Block]:
    """Any entry of a transcript, as turns with a role and content."""
    entry = snake(entry)
    if "role" in entry and "parts" not in entry and "blocks" not in entry:
        return [entry]
    if "role" not in entry and (
        is_call(entry) or is_result(entry) or _OTHER_ITEMS.fullmatch(text_of(entry.get("type")))
    ):
        return [{"role": "assistant", "content": [entry]}]
    turns = next(filter(None, (shape(entry) for shape in TURNS)), [entry])
    if "role" not in turns[0]:
        raise CellError(f'has a message with no "role": {found(entry)}. {_WAY_OUT}')
    return turns


def _messages(entry: Block) -> list[Message]:
    role = text_of(entry["role"])
    content: Any = entry.get("content")
    if len(entry) == 2 and type(content) is str:  # Most messages, and twice as fast.
        return [Message(role=role, content=text_of(content))]
    messages: list[Message] = []
    said: list[Any] = []
    calls: list[ToolCall] = []

    def spoken() -> Message:
        return Message(
            role=role,
            content=shown(said, in_full=role == "tool"),
            tool_calls=tuple(calls),
            tool_call_id=as_text(entry.get("tool_call_id")),
            name=as_text(entry.get("name", entry.get("function"))),
        )

    def made() -> list[ToolCall]:
        return [*(call for message in messages for call in message.tool_calls), *calls]

    def answer(block: Block) -> None:
        if calls:
            messages.append(spoken())
            del said[:], calls[:]
        messages.append(result_of(block))

    for block in map(typed, content) if isinstance(content, list) else [content]:
        result = isinstance(block, dict) and is_result(block)
        if isinstance(block, dict) and role != "tool" and is_call(block):
            calls.append(call_of(block, said))
        elif not result:
            said.append(block)
            if type(block) is not str and role not in NO_CALLERS:
                said += hidden_in_part(block)
        # Anthropic puts results in the user's turn. A tool that the provider runs has its result in the
        # assistant's turn, or in the very block of its call.
        if result:
            answer(block)
    usual, rest = entry.keys() <= _USUAL, dict(entry)
    for field, blocks in () if _LISTING.isdisjoint(entry) else _listed_calls(rest):
        earlier = made()
        for block in blocks:
            call = call_of(block, said)
            if not any(_repeats(call, one) for one in earlier):
                # A streamed block may have the call's id and not yet its arguments.
                calls[:] = [one for one in calls if not (one in earlier and _repeats(one, call))] + [call]
                if field in CALL_FIELDS and is_result(block):
                    answer(block)
    said += filter(None, [entry.get("refusal")])
    if isinstance(entry.get("error"), dict):  # A tool that failed, in Inspect.
        said.append(f"[error] {text_of(entry['error'].get('message'))}")
    if not usual and role not in NO_CALLERS:
        said += hidden_calls({key: x for key, x in rest.items() if x and key not in _USUAL}, made())
    if (message := spoken()).content or calls:
        messages.append(message)
    elif not messages:
        said = _unread(entry)
        messages.append(spoken())
    return messages


def _repeats(call: ToolCall, other: ToolCall) -> bool:
    """Whether a call is the other one again, as another field of the turn has it."""
    if call.name != other.name or (call.id and other.id and call.id != other.id):
        return False
    with suppress(CellError):
        return parsed(call.arguments) in (parsed(other.arguments), {}, None)
    return call.arguments == other.arguments


def _listed_calls(entry: Block) -> Iterator[tuple[str, list[Block]]]:
    """The calls that a turn lists beside its content, by field. Each field is taken out of the turn."""
    yield "tool_calls", _objects(entry.pop("tool_calls", None), "tool calls")
    if isinstance(entry.get("function_call"), dict):
        yield "function_call", [entry.pop("function_call")]
    for field in CALL_FIELDS:
        listed = entry.get(field)
        if isinstance(listed, list) and all(isinstance(x, dict) and _NAMES & snake(x).keys() for x in listed):
            yield field, [call | {"type": "tool_call"} for call in entry.pop(field)]
    if isinstance(extra := entry.get("additional_kwargs"), dict):  # LangChain, Langfuse and LlamaIndex
        entry["additional_kwargs"] = extra = snake(extra)
        yield from _listed_calls(extra)


def _unread(entry: Block) -> list[Block]:
    """Marks for what a message that seems empty holds elsewhere. Anything not known is refused."""
    kinds = (list, dict) if entry.get("content") == "" else (list, dict, str)
    keys = [k for k, value in entry.items() if value and type(value) in kinds and not _ABOUT.fullmatch(k)]
    if unknown := next(filterfalse(_MARKED.fullmatch, keys), None):
        raise CellError(
            f'has a message with empty "content" and a field that evalkit does not know, '
            f'"{as_name(unknown)}". If that field holds the text, rename it to "content"; if not, remove it.'
        )
    return [{"type": key} for key in keys]
