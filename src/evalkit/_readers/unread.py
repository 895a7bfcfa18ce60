"""What a transcript has that is not understood, and could be a tool call.

A list of known shapes is always behind. So such a thing leaves a mark in its message, which a judge and an
annotator see, and which keeps a tool check from passing.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from evalkit._readers.cells import as_name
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
    r"|time|ms|duration|latency|status|mode|callbacks?|caller)(?![a-z])"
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
# A server that does not parse its model's calls leaves them in the text, and so may a logger.
_IN_TEXT = re.compile(
    r"<\|?(tool_call|tool_use|function_calls|python_tag)\|?>|<function=|\[TOOL_CALLS\]"
    r"""|\A[\s\[]*\{(?=.*["']name["']).*["'](tool_use|tool_calls?|function_call|arguments|parameters)["']""",
    re.DOTALL,
)


def mark(field: str) -> str:
    return f"[{as_name(field)}, which may hold a tool call, not shown]"


def hidden_calls(fields: Block, calls: Sequence[ToolCall]) -> list[str]:
    """A mark for each field that may hold a call, other than one of `calls` again."""
    known = {call.name for call in calls}
    if not calls and _is_calling(kind := str(fields.get("type")).lower()):
        return [mark(kind)]
    return [
        mark(key) for key, value in fields.items() if {*_tools(key, value, not _NAMING.search(key))} - known
    ]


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
    if not value or _ABOUT_CALLING.search(key):
        return
    if isinstance(value, list):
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
    elif type(value) is str and (calling or _IN_TEXT.search(value)) and value not in ("all", "none", "[]"):
        yield value


@lru_cache(maxsize=1024)
def _is_calling(word: str) -> bool:
    return bool(_CALLING.search(word))


_is_no_call = lru_cache(maxsize=256)(_NO_CALL.fullmatch)


def possible_call(messages: Sequence[Message], tool: str) -> str | None:
    """What in the messages may be a call of the tool, although none was read."""
    calls: list[ToolCall] = []
    for message in messages:
        calls += message.tool_calls
        if message.role in _RESULTS:
            if message.name in (None, tool) and not any(_answers(message, call) for call in calls):
                return "a tool's result without its call"
            continue
        for kind, certain in _MARK.findall(message.content) if "not shown]" in message.content else ():
            if certain or (
                (_is_calling(kind) if message.role in NO_CALLERS else True) and not _is_no_call(kind)
            ):
                return f'a part or field that is not understood, "{as_name(kind)}"'
        if message.role not in NO_CALLERS:
            if re.search("call|use|action|invo", message.role.lower()) and not message.tool_calls:
                return f'a turn whose role, "{as_name(message.role)}", is not understood'
            if _IN_TEXT.search(message.content):
                return "what looks like a tool call in the text of a turn"
    return None


def _answers(result: Message, call: ToolCall) -> bool:
    same_id = result.tool_call_id in (None, call.id) or call.id is None
    return same_id and result.name in (None, call.name)
