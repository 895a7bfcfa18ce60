"""What a transcript has that is not understood, and could be a tool call.

A list of known shapes is always behind. So such a thing leaves a mark in its message, which a judge and an
annotator see, and which keeps a tool check from passing.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from evalkit._readers.cells import as_name
from evalkit._readers.in_text import ANY_CALL, CALL_WORD, NAMESPACE, may_call, names_as_tool
from evalkit._readers.shapes import Block, snake
from evalkit._values.item_view import Message, ToolCall

_RESULTS = ("tool", "function")
NO_CALLERS = ("user", "human", "system", "developer", *_RESULTS)

_CALLING = re.compile(
    r"(?<![a-z])(tool|func|call|action|invo[ck]|command|execut|mcp|plugin|skill|handoff|operation|recipient"
    r"|arg(ument)?s)"
)
# Such a word also names what was on offer, or a fact about a call.
_ABOUT_CALLING = re.compile(
    r"(?<![a-z])(ids?|count|num|tokens?|choice|expected|available|allowed|definitions?|schemas?|signatures?"
    r"|time|ms|duration|latency|status|mode|callbacks?|caller|tool_plan)(?![a-z])"
)
_ARGUMENTS = re.compile(r"(.*_)?(arg(ument)?s|kwargs|inputs?|param(eter)?s|payload)")
# Fields that name a person, a model or a source.
_NAMING = re.compile(
    r"author|user|sender|speaker|agent|model|provider|source|meta|citation|annotation|attach|file|document"
    r"|context|score|label|tag|feedback|eval|metric|usage"
)
_NO_CALL = re.compile(
    r"((input|output|summary)_)?(images?|audio|video|document|file|text)([_-](url|plain))?|speech|refusal"
    r"|(redacted_)?(thinking|reasoning)(_\w+)?|(inline_|file_)?data(-[\w-]+)?|binary|blob|uri|source(-\w+)?"
    r"|step-(start|finish)|cita\w+|cache(.point)?|compaction|search_result|container_upload|program(_output)?"
    r"|mcp_(list_tools|approval_response)|tool_search_output|tool-(approval-\w+|error)|computer_screenshot"
)
_MARK = re.compile(r"^\[([^\s\]]+)(, which may hold a tool call,)? not shown\]$", re.MULTILINE)
_RESULT_ROLE = re.compile(r"(?i)(tool|function)([ _-]?(result|response|output)s?)?|ipython|observation")
# A code agent calls its tools from the code that it runs.
_RUNS_CODE = re.compile(r"interpreter|python|exec|run_code")
# Gradio shows a call as a message with such a title.
_TITLE = re.compile(r"^\W*(Used|Using) tool\b")
_STOP_REASON = re.compile(r"(finish|stop|done)_?[rR]eason")


def mark(field: str) -> str:
    return f"[{as_name(field)}, which may hold a tool call, not shown]"


def hidden_calls(fields: Block, calls: Sequence[ToolCall]) -> list[str]:
    """A mark for each field that may hold a call, other than one of `calls` again."""
    known = {call.name for call in calls}
    if not calls and _is_calling(kind := str(fields.get("type", fields.get("event"))).lower()):
        return [mark(kind)]
    if not calls and (reason := _stopped_to_call(fields)):
        return [mark(reason)]
    return [
        mark(key) for key, value in fields.items() if {*_tools(key, value, not _NAMING.search(key))} - known
    ]


def _stopped_to_call(fields: Block) -> str | None:
    """The field which says that the model stopped in order to call a tool."""
    for key, value in fields.items():
        if type(value) is dict and (inner := _stopped_to_call(value)):
            return inner
        if "eason" in key and _STOP_REASON.fullmatch(key) and re.search(CALL_WORD, str(value).lower()):
            return key
    return None


def hidden_in_part(part: Any) -> list[str]:
    """The same of a part. One of an unknown type has a mark already, if its type can be read as one."""
    kind = part.get("type") if isinstance(part, dict) else None
    if not kind or not isinstance(kind, str):
        return [mark("content")] if {*_tools("", part, named=False)} else []
    if not _is_no_call(kind):
        return [] if as_name(kind) == kind else [mark(kind)]
    hidden = [value for key, value in part.items() if value and (type(value) is not str or _is_calling(key))]
    return [mark(kind)] if hidden and {*_tools("", part, named=False)} else []


def _tools(key: str, value: Any, named: bool) -> Iterator[str]:
    """The name of each tool that a value may call, or "" if it has none. With `named`, a name is enough."""
    calling = _is_calling(key)
    if not value or (_ABOUT_CALLING.search(key) and not ("status" in key and type(value) in (list, dict))):
        return
    if value is True and calling and "result" in key:  # Open WebUI's source that a tool gave
        yield ""
    elif isinstance(value, list) and named and [*map(type, value[:2])] == [str, dict]:
        yield value[0]  # A name, then arguments
    elif isinstance(value, list):
        for one in value:
            yield from _tools(key, one, named)
    elif isinstance(value, dict):
        fields = snake(value)
        name = fields.get("tool_name", fields.get("name"))
        calling = calling or _is_calling(str(fields.get("type", fields.get("kind"))).lower())
        if type(name) is str and (calling or named or any(map(_ARGUMENTS.fullmatch, fields))):
            yield name
        else:
            inner = [
                tool for k, one in fields.items() for tool in _tools(k, one, named and not _NAMING.search(k))
            ]
            yield from inner or [""] * (calling and any(one and one != "0" for one in fields.values()))
    elif type(value) is str and value not in ("all", "none", "[]"):
        yield from [value] * bool(calling or ANY_CALL.search(value) or _TITLE.search(value))


@lru_cache(maxsize=1024)
def _is_calling(word: str) -> bool:
    return bool(_CALLING.search(word))


_is_no_call = lru_cache(maxsize=256)(_NO_CALL.fullmatch)


def possible_call(messages: Sequence[Message], tool: str) -> str | None:
    """What in the messages may be a call of the tool, although none was read."""
    calls: list[ToolCall] = []
    waiting: list[ToolCall] = []
    for message in messages:
        calls += message.tool_calls
        waiting += message.tool_calls
        alone = _RESULT_ROLE.fullmatch(message.role) and not _is_answer(message, calls, waiting)
        if alone and _is_near(message.name or "", tool):
            return "a tool's result without its call"
        if message.role in _RESULTS:
            continue
        for kind, certain in _MARK.findall(message.content) if "not shown]" in message.content else ():
            if certain or (
                (_is_calling(kind) if message.role in NO_CALLERS else True) and not _is_no_call(kind)
            ):
                return f'a part or field that is not understood, "{as_name(kind)}"'
        if message.role not in NO_CALLERS:
            if re.search("call|use|action|invo", message.role.lower()) and not message.tool_calls:
                return f'a turn whose role, "{as_name(message.role)}", is not understood'
            if may_call(message.content, tool):
                return "what looks like a tool call in the text of a turn"
    return None


def _is_answer(result: Message, calls: Sequence[ToolCall], waiting: list[ToolCall]) -> bool:
    """A call leaves `waiting` with its first result, and only its id can give it a second."""
    key = result.tool_call_id
    own = [call for call in calls if key and call.id == key and result.name in (None, call.name)]
    for call in waiting:
        if call in own if own else None in (key, call.id) and result.name in (None, call.name):
            waiting.remove(call)
            return True
    return bool(own)


def near_match(messages: Sequence[Message], tool: str) -> str | None:
    """The name of a call that may be the tool's under a prefix, or may wrap a call of the tool."""
    for call in (call for message in messages for call in message.tool_calls if call.name != tool):
        wraps = _is_calling(call.name.lower()) or call.name in ("parallel", "batch")
        runs = _RUNS_CODE.search(call.name) and re.search(rf"(\b|\\n){re.escape(tool)}\(", call.arguments)
        if runs or _is_near(call.name, tool) or (wraps and names_as_tool(call.arguments, tool)):
            return call.name
    return None


@lru_cache(maxsize=1024)
def _is_near(name: str, tool: str) -> bool:
    return not name.strip() or any(
        re.match(rf"(?i)\s*{NAMESPACE}{re.escape(short)}($|:\d|[\s(<])", long)
        for short, long in ((tool, name), (name, tool))
    )
