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

from evalkit._errors import BadInputError
from evalkit._readers import limits
from evalkit._readers.cells import as_text, encodable, quoted
from evalkit._readers.files import decode, read_bytes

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
    except RecursionError:
        raise BadInputError(
            f"{name} is nested over the limit of {limits.NESTING} levels. Flatten it."
        ) from None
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
    hint = "Keep one of the two." if cause.startswith("cannot") else next(hints, "Correct the line.")
    return f"{name}, line {number[1]}: this is not valid TOML ({cause}). {hint}"


def _fault(faults: list[ErrorDetails], data: dict[str, Any], text: str, model: type[BaseModel]) -> str:
    fault = faults[0]
    path = _path(fault, data)
    key = ".".join(map(str, path))
    if fault["type"] == "extra_forbidden":
        return f": unknown key {quoted(key)}. {_instead(path, fault['input'], text, model)}"
    if fault["type"] == "missing":
        return f": the key {quoted(key)} is missing. Add it."
    if fault["type"] in ("union_tag_invalid", "union_tag_not_found"):
        tag = quoted(key + "." + fault["ctx"]["discriminator"].strip("'"))
        if allowed := fault["ctx"].get("expected_tags"):
            return f", key {tag}: {quoted(fault['ctx']['tag'])} is not allowed. It must be one of {allowed}."
        return f": the key {tag} is missing. Add it."
    where = f", key {quoted(key)}" if key else ""
    # A value that fits no member of a union has one fault for each.
    same = [other for other in faults if _path(other, data) == path]
    if own := [other for other in same if other["type"] == "value_error"]:
        return f"{where}: {own[0]['msg'].removeprefix('Value error, ')}"
    rules = [
        _TYPES.get(other["type"], other["msg"].removeprefix("Input should be ").split(", unable")[0])
        for other in same
    ]
    rule = " or ".join(dict.fromkeys(rules)).replace("False", "false")
    value = fault["input"]
    if isinstance(value, dict) and (hint := _dotted(path, value, text)):
        return f"{where}: this is not a table. {hint}"
    shown = (
        quoted(value)
        if isinstance(value, str)
        else "this"
        if isinstance(value, dict | list)
        else as_text(value)
    )
    advice = f"It must be {rule}" if rule[0].islower() or rule[0] in "'0123456789" else rule
    return f"{where}: {shown or 'nan'} is not allowed. {advice}."


def _path(fault: ErrorDetails, data: Any) -> list[str | int]:
    """The keys that lead to a fault, without the names that pydantic adds for a union's members."""
    path = []
    for step in fault["loc"]:
        if (isinstance(data, dict) and step in data) or (
            isinstance(data, list) and isinstance(step, int) and step < len(data)
        ):
            path.append(step)
            data = data[step]  # type: ignore[index]
    return [*path, fault["loc"][-1]] if fault["type"] == "missing" else path


def _instead(path: list[str | int], value: object, text: str, model: type[BaseModel]) -> str:
    if hint := _dotted(path, value, text):
        return hint
    key = str(path[-1])
    schema = model.model_json_schema()
    known = [*dict.fromkeys(_keys(schema, schema, path[:-1]))]
    if len(path) > 1 and key in _keys(schema, schema, []):
        return "Move it above the first [table]."
    if tables := [name for name in known if key in _keys(schema, schema, [*path[:-1], name])]:
        return f"Move it under [{'.'.join(map(str, [*path[:-1], tables[0]]))}]."
    if nearest := difflib.get_close_matches(key.lower(), known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Remove it, or use one of: {', '.join(known)}."


def _dotted(path: list[str | int], value: object, text: str) -> str | None:
    """TOML reads [llama3.3] as the table 3 inside the table llama3."""
    steps = [*map(str, path), *(value if isinstance(value, dict) else ())][: len(path) + 1]
    for first in reversed(range(len(steps) - 1)):
        pair = re.escape(".".join(steps[first : first + 2]))
        if steps[first + 1][:1].isdigit() and (name := re.search(rf"(?<![\"'\w]){pair}[\w.-]*", text)):
            return f'A dot splits a name unless it is in quotes: write "{name[0]}".'
    return None


def _keys(root: dict[str, Any], schema: Any, path: list[str | int]) -> Iterator[str]:
    """The keys that a JSON Schema allows in the table at `path`."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    for member in schema.get("anyOf", schema.get("oneOf", [])):
        yield from _keys(root, member, path)
    named = schema.get("properties", {})
    if not path:
        yield from named
        return
    others = [
        schema.get("additionalProperties"),
        schema.get("items"),
        *schema.get("patternProperties", {}).values(),
    ]
    for inner in [named[path[0]]] if path[0] in named else others:
        yield from _keys(root, inner, path[1:])
