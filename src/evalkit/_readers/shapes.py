"""How frameworks spell a turn and its parts. Each entry turns one spelling into the providers' own."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from typing import Any

Block = dict[str, Any]

# Where a turn may list its calls, beside `tool_calls`: DeepEval, LangChain, and version 4 of Vercel's AI SDK.
CALL_FIELDS = ("tools_called", "mcp_tools_called", "invalid_tool_calls", "tool_invocations")

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}
_PYDANTIC_ROLES = {"system-prompt": "system", "user-prompt": "user", "retry-prompt": "user"}
_GEMINI_KEYS = {"text", "inline_data", "file_data", "function_call", "function_response"}
_VERCEL_KEYS = {"type", "tool_call_id", "state", "input", "output", "error_text"}


def snake(block: Block) -> Block:
    """The fields that are set. Gemini's REST API writes functionCall where its SDK writes function_call."""
    return {k if k.islower() else _snake(k): v for k, v in block.items() if v is not None}


@lru_cache(maxsize=1024)
def _snake(key: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()


def _langchain(turn: Block) -> list[Block] | None:
    """Also ragas. `messages_to_dict` puts the fields under `data`, and `dumpd` under `kwargs`."""
    kind = turn["id"][-1] if "lc" in turn and isinstance(turn.get("id"), list) else turn.get("type")
    fields: Any = turn.get("data", turn.get("kwargs", turn))
    if "role" in turn or not isinstance(fields, dict) or "content" not in fields:
        return None
    role = fields.get("role") or _ROLES.get(str(kind).partition("Message")[0].lower())
    failure: Block = {"error": {}} if (role, fields.get("status")) == ("tool", "error") else {}
    return [snake(fields) | failure | {"role": role}] if role else None


def _pydantic_ai(turn: Block) -> list[Block] | None:
    parts = turn.get("parts")
    if not (
        isinstance(parts, list) and parts and all(isinstance(p, dict) and "part_kind" in p for p in parts)
    ):
        return None
    usual = turn.get("role", "user" if turn.get("kind") == "request" else "assistant")
    rest = {key: value for key, value in turn.items() if key != "parts"}
    groups = groupby(parts, lambda part: _PYDANTIC_ROLES.get(part["part_kind"], usual))
    return [rest | {"role": role, "content": [*group]} for role, group in groups]


def _parts(turn: Block) -> list[Block] | None:
    """Gemini, OpenTelemetry, Vercel's AI SDK and, as `blocks`, LlamaIndex."""
    key = "parts" if "parts" in turn else "blocks"
    if key not in turn:
        return None
    parts = turn[key] if isinstance(turn[key], list) else [turn[key]]
    kinds = {part.get("type") if isinstance(part, dict) else "text" for part in parts}
    # Version 4 of Vercel's has the text twice.
    if "content" in turn and "tool-invocation" not in kinds:
        return None
    # Gemini calls the assistant "model", and may leave out the user's role.
    if (role := turn.get("role")) is None:
        known = (_GEMINI_KEYS & snake(x).keys() for x in parts if isinstance(x, dict) and not x.get("type"))
        role = "user" if kinds <= {None, "text"} and all(known) else "assistant"
    rest = {name: value for name, value in turn.items() if name != key}
    return [rest | {"role": "assistant" if role == "model" else role, "content": turn[key]}]


TURNS: tuple[Callable[[Block], list[Block] | None], ...] = (_pydantic_ai, _parts, _langchain)


def _pydantic_ai_part(part: Block) -> Block:
    kind, content = part["part_kind"], part.get("content")
    if kind.endswith("tool-return") or (kind == "retry-prompt" and part.get("tool_name")):
        failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "denied")
        return part | {"type": "tool_result", "is_error": failed}
    if kind == "user-prompt" and isinstance(content, list):
        content = "\n".join(x if isinstance(x, str) else f"[{x.get('kind')} not shown]" for x in content)
    return part | {"type": "text" if kind in _PYDANTIC_ROLES else kind, "content": content}


def _vercel_part(part: Block) -> Block:
    """A call and its result in one. The type has the tool's name, unless the tool is dynamic."""
    call = snake(part.get("toolInvocation") or part)
    if not (call.keys() <= _VERCEL_KEYS or {"tool_call_id", "state"} <= call.keys() or "tool_name" in call):
        return part
    name = call.get("tool_name", part["type"].removeprefix("tool-"))
    return call | {"type": "tool_call", "name": name, "error": call.get("error_text")}


def _opentelemetry_part(part: Block) -> Block:
    """A tool that the server runs has its details one level down, under the part's own type."""
    details = {key: value for key, value in part[part["type"]].items() if key != "type"}
    key = "arguments" if part["type"] == "server_tool_call" else "response"
    return {"name": part[part["type"]].get("type")} | part | {key: details.get(key, details)}


# By the key that marks each.
PARTS: dict[str, Callable[[Block], Block]] = {
    "part_kind": _pydantic_ai_part,
    "block_type": lambda part: part | {"type": part["block_type"]},
    "server_tool_call": _opentelemetry_part,
    "server_tool_call_response": _opentelemetry_part,
}
_VERCEL = re.compile(r"dynamic-tool|tool-(?!(call|result|error|approval-(request|response))$).+")


def usual_part(part: Block) -> Block:
    if not PARTS.keys().isdisjoint(part) and (key := next((key for key in PARTS if part.get(key)), None)):
        return PARTS[key](part)
    kind = part.get("type")
    return _vercel_part(part) if isinstance(kind, str) and _VERCEL.fullmatch(kind) else part
