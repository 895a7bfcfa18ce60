"""Chat transcripts and workspaces. Only the fields named here are taken, so no score can ride along."""

from collections.abc import Iterator
from typing import Any

from evalkit._item_view import Message, ToolCall
from evalkit._readers.cells import CellError, as_text, as_word, encodable
from evalkit._readers.json_text import DECODER, explain

_TEXT_BLOCKS = ("text", "input_text", "output_text", "refusal")
_CALL_BLOCKS = ("tool_use", "server_tool_use")

_NOT_MESSAGES = 'is not a list of chat messages. Write it as [{"role": "user", "content": "…"}, …].'


def as_transcript(cell: object) -> tuple[Message, ...]:
    """Messages in the shape of OpenAI, Anthropic, Inspect or evalkit itself."""
    value = _parsed(cell)
    if isinstance(value, dict) and "messages" in value:
        system = [{"role": "system", "content": value["system"]}] if value.get("system") else []
        value = [*system, *_objects(value["messages"])]
    return tuple(message for entry in _objects(value) for message in _messages(entry))


def as_workspace(cell: object) -> dict[str, str]:
    value = _parsed(cell)
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise CellError('is not an object of files. Write it as {"path": "text", …}.')
    # Parquet and pandas give every row every key, with null where a row lacks it.
    return {encodable(path): _text(content) for path, content in value.items() if content is not None}


def as_list(cell: object) -> tuple[str, ...]:
    value = _parsed(cell)
    if value is not None and (not isinstance(value, list) or None in value):
        raise CellError('is not a list of texts. Write it as ["one", "another"].')
    return tuple(map(_text, value or ()))


def _parsed(cell: object) -> Any:
    """Native values go through text as well, which makes them plain JSON within the limits."""
    text = as_word(cell)
    try:
        return text and DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise CellError(explain(error)) from None


def _objects(value: object) -> list[dict[str, Any]]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise CellError(_NOT_MESSAGES)
    return value


def _messages(entry: dict[str, Any]) -> Iterator[Message]:
    kind, role = entry.get("type"), as_text(entry.get("role"))
    # OpenAI's Responses API lists calls, their results and reasoning beside the messages.
    if role is None and kind == "function_call":
        yield Message(role="assistant", tool_calls=(_call(entry),))
    elif role is None and kind == "function_call_output":
        yield Message(
            role="tool", content=_content(entry.get("output")), tool_call_id=as_text(entry.get("call_id"))
        )
    elif role is None and kind == "reasoning":
        yield Message(role="assistant", content=_block(entry))
    elif role is None:
        raise CellError(_NOT_MESSAGES)
    else:
        yield from _turn(role, entry)


def _turn(role: str, entry: dict[str, Any]) -> Iterator[Message]:
    content = entry.get("content")
    calls = [*_objects(entry.get("tool_calls"))]
    if isinstance(entry.get("function_call"), dict):
        calls.append(entry["function_call"])
    said, answered = [], False
    blocks: list[Any] = content if isinstance(content, list) else [content]
    for block in blocks:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_result":  # Anthropic puts these in the user's turn.
            answered = True
            text = "[error] " * bool(block.get("is_error")) + _content(block.get("content"))
            yield Message(role="tool", content=text, tool_call_id=as_text(block.get("tool_use_id")))
        elif kind in _CALL_BLOCKS:
            calls.append(block)
        else:
            said.append(block)
    said.append(entry.get("refusal"))
    if isinstance(entry.get("error"), dict):  # A tool that failed, in Inspect.
        said.append(f"[error] {_text(entry['error'].get('message'))}")
    text = _content(said)
    if text or calls or not answered:
        yield Message(
            role=role,
            content=text,
            tool_calls=tuple(map(_call, calls)),
            tool_call_id=as_text(entry.get("tool_call_id")),
            name=as_text(entry.get("name", entry.get("function"))),
        )


def _call(call: dict[str, Any]) -> ToolCall:
    function = call.get("function")
    details = function if isinstance(function, dict) else call
    name = as_text(details.get("name", function))
    if name is None:
        raise CellError("has a tool call with no name. Add the tool's name.")
    arguments = _text(details.get("arguments", details.get("input")))
    return ToolCall(name=name, arguments=arguments, id=as_text(call.get("call_id", call.get("id"))))


def _content(content: object) -> str:
    return "\n".join(filter(None, map(_block, content if isinstance(content, list) else [content])))


def _block(block: object) -> str:
    if not isinstance(block, dict) or not isinstance(block.get("type"), str):
        return _text(block)
    if block["type"] in _TEXT_BLOCKS:
        return _text(block.get("text", block.get("refusal")))
    return f"[{_text(block['type'])} not shown]"


def _text(value: object) -> str:
    return as_text(value) or ""
