"""Calls that a server left in the assistant's text, or that a logger saved as text."""

import json
import re
from functools import lru_cache

CALL_WORD = r"(tool|function)[_▁-]?(call|use)"
# These hold a call whatever follows, since a model's built-in tool may go unnamed.
_TOKENS = r"<\|?(tool_call|tool_use|function_calls|python_tag)\|?>|<function=|\[TOOL_CALLS\]"
_TAG = rf"(?i:<(?!\s)[^<>\n]{{0,40}}{CALL_WORD})"
_MARKUP = (
    rf"{_TAG}|(?i:<(invoke|tool|tool_name|function)[ >]|<end_code>"
    r"|\bto=functions\.|```tool|\bfunctools\[|\[tool_request\])"
)
# For a field's text, which is read before any tool is named.
ANY_CALL = re.compile(
    rf"{_TOKENS}|{_TAG}"
    r"""|\A[\s\[]*\{(?=.*["']name["']).*["'](tool_use|tool_calls?|function_call|arguments|parameters)["']""",
    re.DOTALL,
)
NAMESPACE = r"([\w./:-]{0,80}([./:]|__))?"
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_DUMPED = re.compile(r"""\s*(["']?[\[{]+\s*(["']|\\"|\w+\()|\w+\(|content=)""")


def may_call(text: str, tool: str) -> bool:
    """Prose, code and data that only mention the tool are no call of it."""
    named, as_value, as_statement = _patterns(tool)
    if re.search(_TOKENS, text):
        return True
    if not named.search(text):
        return False
    dumped = _DUMPED.match(text) and re.search(rf"(?i){CALL_WORD}|\barguments=", text)
    return bool(
        dumped
        or re.search(_MARKUP, text)
        or as_value.search(text)
        or as_statement.search(_CODE.sub("", text))
    )


def names_as_tool(text: str, tool: str) -> bool:
    """Whether JSON in the text has the tool under a key such as "name"."""
    return bool(_patterns(tool)[1].search(text))


@lru_cache(maxsize=256)
def _patterns(tool: str) -> tuple[re.Pattern[str], ...]:
    name = f"({re.escape(tool)}|{re.escape(json.dumps(tool)[1:-1])})"
    full, quote = NAMESPACE + name, r"""\\*["']"""
    key = r"((tool|function|recipient|action)_?)?name|tool|function|action|command|recipient"
    statements = (
        rf"(^[ \t]*|\[|\), ){full}\(",  # Llama's [refund(order=7)]
        rf"^[ *#]*(?i:action|tool|function)[ *]*:[\s*]*{full}[ *\r]*($|[\[({{])",  # ReAct
        rf"<{full}>|\bto={full}\b",
    )
    return (
        re.compile(rf"(?i)(?<![a-z]){name}(?![a-z])"),
        re.compile(rf"""(?i)["'](({key}){quote}\s*:\s*{quote}|tool-){full}{quote}"""),
        re.compile("|".join(statements), re.MULTILINE),
    )
