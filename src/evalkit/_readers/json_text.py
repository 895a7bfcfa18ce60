"""Parsing JSON so that numbers keep their spelling and no repeated key hides a value."""

import json
import re
from typing import Any

from evalkit._readers import limits
from evalkit._readers.cells import JsonNumber

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[{]++|[\]}]')


class _RepeatedKeyError(ValueError):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKeyError
    return members


DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=JsonNumber, parse_int=JsonNumber)


def explain(error: ValueError | RecursionError) -> str:
    """What is wrong with some JSON, without any of its text."""
    if isinstance(error, RecursionError):
        return f"is nested over the limit of {limits.NESTING} levels. Flatten it."
    if not isinstance(error, json.JSONDecodeError):
        return "has the same key twice in one object. Keep one."
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "ends in the middle of a value. It may be cut off: write it again."
    problem = error.msg.removesuffix(" at").lower()
    return f"is not valid JSON ({problem} at column {error.colno}). Write it with a JSON library."


def decode_deep_row(text: str, start: int) -> tuple[Any, int]:
    """Parse the object at `start`, giving as text any member that is nested over the limit."""
    pieces: list[str] = []
    copied = opened = start
    depth = deepest = 0
    for token in _TOKEN.finditer(text, start):
        if token[0][0] in "[{":
            if depth <= 1:
                opened, deepest = token.start() + 1 - depth, 0
            depth += len(token[0])
            deepest = max(deepest, depth)
        elif token[0] in "]}":
            depth -= 1
            if depth == 1 and deepest > limits.NESTING + 1:
                pieces += text[copied:opened], json.dumps(text[opened : token.end()])
                copied = token.end()
            if depth == 0 and pieces:
                return DECODER.decode("".join(pieces) + text[copied : token.end()]), token.end()
            if depth == 0:
                break
    return DECODER.raw_decode(text, start)
