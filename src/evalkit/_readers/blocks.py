"""The blocks of a chat message, as each provider spells them: text, tool calls and their results."""

import re
from functools import lru_cache
from typing import Any

from evalkit._readers.cells import CellError, as_text
from evalkit._readers.json_text import text_of
from evalkit._readers.shapes import Block, snake, usual_part
from evalkit._readers.unread import mark
from evalkit._values.item_view import Message, ToolCall

_TEXT = ("text", "input_text", "output_text", "refusal")
_CALL = re.compile(r"(.*_)?tool_use|.*[_-]call|mcp_approval_request|executable_code")
_RESULT = re.compile(r"(.*_)?(tool|execution)[_-]result|.*_call_(output|response)|function_response")
# Gemini's and Bedrock's parts have no type, but one of these keys.
_is_part = lru_cache(256)(re.compile(rf"{_CALL.pattern}|{_RESULT.pattern}|(inline|file)_data").fullmatch)
_MEDIA = re.compile(r"((input|output)_)?(image(_url)?|audio|video)|input_file|computer_screenshot|base64")
_OPAQUE = ("cache_control", "encrypted_content", "internal")
_IDS = ("tool_use_id", "call_id", "tool_call_id", "id")
_ENVELOPE = (*_IDS, "type", "name", "status", "caller", "container_id", "is_error", "error")
_ARGUMENTS = ("arguments", "input", "args", "action", "input_parameters", "tool_kwargs", "raw_input")
_NAMES = ("name", "tool_name", "function_name")
# A provider's own tool is named by the type alone, as in web_search_call.
_BUILT_IN = re.compile(
    r"\w+_search|computer|code_interpreter|image_generation|(local_)?shell|apply_patch|executable_code"
)
_MAYBE_ARGUMENTS = re.compile("arg|param|input|payload|body|query|options|value|^data$")
_RESULTS = ("output", "outputs", "result", "results", "response")


def typed(block: Any) -> Any:
    """A part with a type that a provider would give it."""
    if not isinstance(block, dict) or (block := usual_part(block)).get("type") is not None:
        return block
    part = snake(block)
    for kind, fields in part.items():
        if isinstance(fields, dict) and _is_part(kind):
            return fields | {"type": kind}
    if "text" in part and part.keys() <= {"text", "thought", "thought_signature"}:
        return {"type": "thinking" if part.get("thought") else "text", "text": part["text"]}
    return block


def is_call(block: Any) -> bool:
    return _sort(_kind(block))[0]


def is_result(block: Any) -> bool:
    call, result = _sort(_kind(block))
    return result or (call and any(map(block.get, [*_RESULTS, "error"])))


@lru_cache(maxsize=256)
def _sort(kind: str) -> tuple[bool, bool]:
    return bool(_CALL.fullmatch(kind)), bool(_RESULT.fullmatch(kind))


def call_of(block: Block, unread: list[Any]) -> ToolCall:
    """What may be the tool's real name, or its arguments, and is not understood gets a mark in `unread`."""
    call, kind = snake(block), _kind(block)
    function = call.get("function", call.get("custom"))
    details = function if isinstance(function, dict) else call
    built_in = (
        None if not kind or kind.startswith(("function", "custom", "tool")) else kind.removesuffix("_call")
    )
    if type(name := details.get("name")) is not str:
        details = snake(details)
        names = [*map(details.get, _NAMES), function, *map(call.get, _NAMES)]
        name = next((one for one in names if isinstance(one, str | int)), None)
    name = as_text(name)
    if name is None and not built_in:
        raise CellError('has a tool call with no name. Add the name of the tool, as "name".')
    if name is None and not _BUILT_IN.fullmatch(built_in or ""):
        unread.append(mark(kind))
    given = [details[key] for key in _ARGUMENTS if key in details]
    if given:
        # A block that was streamed has its arguments beside an empty `input`.
        arguments = given[0] or details.get("partial_json") or given[0]
    elif built_in and (name is None or _BUILT_IN.fullmatch(built_in)):
        arguments = _rest(details, *_RESULTS)
    else:
        arguments = details.get("parameters")
    if arguments is None:
        unread += [mark(key) for key, x in (call | details).items() if x and _MAYBE_ARGUMENTS.search(key)]
    return ToolCall(name=built_in or "" if name is None else name, arguments=text_of(arguments), id=_id(call))


def result_of(block: Block) -> Message:
    result = snake(block)
    given = [result[key] for key in ("content", *_RESULTS) if key in result]
    if _kind(result) == "image_generation_call":
        given = [{"type": "image"}]
    elif not given and not is_call(result):
        given = [_rest(result)]
    parts = [part for value in given for part in (value if isinstance(value, list) else [value])]
    states = {text_of(result.get(key)) for key in ("status", "outcome")}
    failed = result.get("is_error") or result.get("error") or states & {"error", "failed", "OUTCOME_FAILED"}
    text = "[error] " * bool(failed) + shown([result.get("error"), *parts], in_full=True)
    name = None if _id(result) else as_text(result.get("name"))
    return Message(role="tool", content=text, tool_call_id=_id(result), name=name)


def shown(blocks: list[Any], *, in_full: bool) -> str:
    """Text as it is, and a mark for any other block, unless it is a tool's result and so shown `in_full`."""

    def text(block: Any) -> str:
        if not (kind := _kind(block)):
            return text_of(block)
        if kind in _TEXT and (keys := [key for key in ("text", "refusal", "content") if key in block]):
            return text_of(block[keys[0]])
        return text_of(_readable(block) if in_full else f"[{kind} not shown]")

    return "\n".join(filter(None, map(text, blocks)))


def _readable(value: Any) -> Any:
    """With a mark in place of each picture, sound or encoded file."""
    if isinstance(value, list):
        return [*map(_readable, value)]
    if _MEDIA.fullmatch(kind := _kind(value)) or (kind == "document" and "document" in value):
        return f"[{kind} not shown]"
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items() if key not in _OPAQUE}
    return value


def _kind(block: Any) -> str:
    return block["type"] if isinstance(block, dict) and isinstance(block.get("type"), str) else ""


def _id(block: Block) -> str | None:
    return next((as_text(block[key]) for key in _IDS if key in block), None)


def _rest(block: Block, *aside: str) -> Block | None:
    return {key: value for key, value in block.items() if key not in (*_ENVELOPE, *aside)} or None
