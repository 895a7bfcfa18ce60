"""TOML files, checked against a model."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evalkit._readers import limits
from evalkit._readers.cells import as_text, encodable, quoted
from evalkit._readers.files import decode, read_bytes
from evalkit._readers.json_text import explain
from evalkit._values.errors import BadInputError

M = TypeVar("M", bound=BaseModel)

# The first pattern that matches the faulty line gives the way out.
_HINTS = {
    r"\x00": "Save the file as UTF-8.",
    r"(^|[=\[,{])\s*[“”„‘’«]|[”“’»]\s*$": 'Use straight quotes ("), not typographic ones.',
    r"(^|=)\s*[\u00a0\u200b]|\u00a0\s*(=|$)": "Replace the invisible or non-breaking space with a plain one.",
    r"=\s*[+-]?\d+,\d": "Write a number with a decimal point and no commas, as in 0.85.",
    r"=\s*[+-]?\.\d": "Put a zero before the decimal point, as in 0.85.",
    r"=\s*[\d.]+\s*%": "Write a share as a fraction, as in 0.85.",
    r"=\s*(?!true|false)(?i:true|false|yes|no)\b": "Write true or false, in lower case.",
    r'=\s*".*\\[^"\\nt]': "Double each backslash, or put the text in single quotes.",
    r"^\s*\[[^\"']*[^\w\s.\[\]-].*\]": 'Put the name in quotes, as in ["llama3.3:70b"].',
    r"^\s*[\w-]+\s*:": "Write key = value, with an equals sign.",
    r"^\s*(;|//)": "Begin a comment with #.",
    r"=\s*\[?\s*(?!true|false)[^\W\d]": 'Put text in quotes, as in key = "text".',
    r'^[^"]*"[^"]*$': 'Close the quote; text of several lines goes between """ and """.',
}
_TYPES = {"string_type": "text in quotes", "model_type": "a table", "dict_type": "a table"} | dict.fromkeys(
    ["tuple_type", "list_type", "frozen_set_type"], 'a list, as in ["a"]'
)


def read_toml(path: str | os.PathLike[str], model: type[M], *, as_first_release: bool = False) -> M:
    """The first release lost the blank lines of a file with CR line ends, and records hold what it read."""
    name = encodable(Path(path).name)
    text = decode(read_bytes(path, name, limits.TOML_BYTES), name)
    # CR CR LF is one line end, which was converted twice.
    text = re.sub(r"\r+\n?" if as_first_release else r"(?<!\r)\r++\n|\r", "\n", text)
    try:
        data = tomllib.loads(text)
    except RecursionError as error:
        raise BadInputError(f"{name} {explain(error)}") from None
    except ValueError as error:
        raise BadInputError(_syntax(name, text, str(error))) from None
    try:
        settings = model.model_validate(data)
    except ValidationError as error:
        # A misspelled key is also a missing one, and the misspelling is the cause.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise BadInputError(f"{name}{_fault(faults, data, text, model)}") from None
    if key := next(_switches_read_as_numbers(data, settings.model_dump(by_alias=True)), None):
        raise BadInputError(f"{name}, key {quoted(key)}: true or false is not allowed. Give a number.")
    return settings


def _switches_read_as_numbers(given: dict[str, Any], taken: Any) -> Iterator[str]:
    """pydantic takes `false` for 0, which would turn a threshold off."""
    for key, value in given.items() if isinstance(taken, dict) else ():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _switches_read_as_numbers(value, taken.get(key)))
        elif isinstance(value, bool) and type(taken.get(key)) in (int, float):
            yield key


def _syntax(name: str, text: str, message: str) -> str:
    cause, _, place = message.partition(" (at ")
    cause = cause[0].lower() + cause[1:]
    number = re.match(r"line (\d+)", place)
    if number is None:
        return f"{name}: {cause} at the end of the file. Close any open quote or bracket."
    line = text.split("\n")[int(number[1]) - 1]
    hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, line[:500]))
    hint = "This key or table is defined earlier too. Keep one of the two."
    hint = hint if cause.startswith("cannot") else next(hints, "Correct the line.")
    return f"{name}, line {number[1]}: this is not valid TOML ({cause}). {hint}"


def _fault(faults: list[ErrorDetails], data: dict[str, Any], text: str, model: type[BaseModel]) -> str:
    kind, value, context = faults[0]["type"], faults[0]["input"], faults[0].get("ctx", {})
    path = _path(faults[0], data)
    key = quoted(".".join(path))
    # TOML reads [llama3.3] as the table 3 inside the table llama3.
    for name, first in re.findall(r"(?m)^[ \t\[]*(?:[\w-]+\.)*?(([\w-]+)\.\d[\w.-]*) *[]=]", text):
        if first in path[-2:]:
            return f', key {key}: a dot splits a name unless it is in quotes: write "{name}".'
    if kind == "extra_forbidden":
        return f": unknown key {key}. {_instead(path, model.model_json_schema())}"
    if kind in ("missing", "union_tag_not_found"):
        return f": the key {key} is missing. Add it; the templates in protocols/ show each key."
    where = f", key {key}" if path else ""
    if tags := context.get("expected_tags"):
        return f"{where}: {quoted(context['tag'])} is not allowed. It must be one of {tags}."
    # A value that fits no member of a union has one fault for each.
    same = [other for other in faults if _path(other, data) == path]
    if own := [other for other in same if other["type"] == "value_error"]:
        return f"{where}: {own[0]['msg'].removeprefix('Value error, ')}"
    rules = [_TYPES.get(f["type"], re.sub("^Input should be |, unable.*", "", f["msg"])) for f in same]
    rule = " or ".join(dict.fromkeys(rules)).replace("False", "false")
    plain = "this" if isinstance(value, dict | list) else as_text(value)
    shown = quoted(value) if isinstance(value, str) else plain
    return f"{where}: {shown or 'nan'} is not allowed. {'' if rule[0].isupper() else 'It must be '}{rule}."


def _path(fault: ErrorDetails, data: Any) -> list[str]:
    """The keys that lead to a fault, without the names that pydantic adds for a union's members."""
    path = []
    for step in fault["loc"]:
        if isinstance(data, dict | list) and step in (data if isinstance(data, dict) else range(len(data))):
            path.append(str(step))
            data = data[step]  # type: ignore[index]
    absent = fault["loc"][-1] if fault["type"] == "missing" else fault.get("ctx", {}).get("discriminator")
    return [*path, str(absent).strip("'")] if absent else path


def _instead(path: list[str], schema: dict[str, Any]) -> str:
    *table, key = path
    known = [*dict.fromkeys(_keys(schema, schema, table))]
    if table and key in _keys(schema, schema, []):
        return "Move it above the first [table]."
    if inner := [name for name in known if key in _keys(schema, schema, [*table, name])]:
        return f"Move it under [{'.'.join([*table, inner[0]])}]."
    nearest = difflib.get_close_matches(key.lower(), known, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Remove it, or use one of: {', '.join(known)}."


def _keys(root: dict[str, Any], schema: Any, path: list[str]) -> Iterator[str]:
    """The keys that a JSON Schema allows in the table at `path`."""
    schema = root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    for member in schema.get("anyOf", schema.get("oneOf", [])):
        yield from _keys(root, member, path)
    named = schema.get("properties", {})
    any_name = next(iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties"))
    if not path:
        yield from named
    elif isinstance(inner := named.get(path[0], any_name or schema.get("items")), dict):
        yield from _keys(root, inner, path[1:])
