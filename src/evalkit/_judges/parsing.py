"""From the text of a reply to a verdict. Whatever is in doubt is a fault."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from evalkit._judges.verdict import Fault, NoVerdictError, Verdict
from evalkit._readers.cells import as_word, readings
from evalkit._scales import PASS_FAIL, Point, Scale

_THINKING = re.compile(r"(?:[<◁]|\[(?=/?THINK))(/?)((?i:(?:seed:)?think|thinking|thoughts?|reasoning))[>▷\]]")
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_OBJECT_START = re.compile(r'\{\s*"')
_ADVICE = "; check that the rubric asks for no format of its own, or use a stronger model"


def read_verdict(reply: str, graded: str, scale: Scale = PASS_FAIL) -> tuple[Verdict, str]:
    """The verdict in a reply about the text `graded`, and the judge's short reason."""
    key = scale.question.key
    allowed: list[Point] = scale.question.schema[key].get("enum", [])
    points = {_spelling(point): point for point in allowed}
    fields = _decision(key, points or ("true", "false"), reply, graded)
    if not points:
        return _pass_or_fail(fields), _text(fields, "reason")
    word = _spelling(fields[key]) if type(fields[key]) in (int, float, str) else ""
    if word not in points and (word := _spelling(readings(word).get(".", ""))) not in points:
        raise NoVerdictError(Fault.unreadable, f'"{key}" in the reply is not one of {", ".join(points)}')
    return Verdict.of(points[word]), _text(fields, "reason")


def _spelling(point: Point) -> str:
    return (as_word(point) or "").casefold()


def _pass_or_fail(fields: dict[str, Any]) -> Verdict:
    passed = fields["pass"]
    if not isinstance(passed, bool):
        raise NoVerdictError(Fault.unreadable, '"pass" in the reply is not true or false')
    score = fields.get("score", float(passed))
    if type(score) not in (int, float) or not 0 <= score <= 1:
        raise NoVerdictError(Fault.unreadable, '"score" in the reply is not a number from 0 to 1')
    if score < 0.5 if passed else score > 0.5:
        raise NoVerdictError(Fault.conflicting, '"pass" and "score" in the reply contradict each other')
    return Verdict(passed=passed, score=score)


def _decision(key: str, words: Iterable[str], reply: str, graded: str) -> dict[str, Any]:
    """The only JSON object in the reply that has `key`, provided that it is the judge's own."""
    # A decision in any notation: JSON, JSON inside a string, Python, YAML.
    gap, values = r"""[\\"'*\s]*""", "|".join(map(re.escape, words))
    decision = re.compile(rf'\b{key}{gap}[:=]{gap}(?:{values})\b|"{key}"\s*:', re.IGNORECASE)
    # LaTeX such as \( is no JSON escape, so its backslash is doubled.
    reply = _after_thinking(_BACKSLASH.sub(lambda found: found[1] or "\\\\", reply), graded)
    found = [(start, end, fields) for start, end, fields in _objects(reply) if key in fields]
    if not found:
        raise NoVerdictError(Fault.unreadable, f'the reply has no JSON object with "{key}"{_ADVICE}')
    start, end, fields = found[0]
    before, source, after = reply[:start], reply[start:end], reply[end:]
    if sum(-1 if closes else 1 for closes, _ in _THINKING.findall(before)) > 0:
        raise NoVerdictError(
            Fault.unreadable, "the only verdict is inside the judge's thinking, not its answer"
        )
    keys = [name.lower() for name in _keys(source)]
    repeated = keys.count(key) > 1 or keys.count("score") > 1
    if len(found) > 1 or repeated or decision.search(f"{before} {after}"):
        raise NoVerdictError(Fault.conflicting, f"the reply has more than one verdict{_ADVICE}")
    # Text gains nothing by planting a fail.
    if fields[key] is not False and (decision.search(graded) or _letters(source) in _letters(graded)):
        known = _letters(graded)
        own_words = any(_letters(_text(fields, name)) not in known for name in ("analysis", "reason"))
        if not own_words or _letters(source) in known or _letters(after):
            raise NoVerdictError(
                Fault.conflicting,
                "the verdict may be a quotation from the graded text, and not the judge's own",
            )
    return fields


def _after_thinking(reply: str, graded: str) -> str:
    reply = reply.lstrip()
    if (opening := _THINKING.match(reply)) and not opening[1]:
        return reply.partition(f"{opening[0][0]}/{opening[0][1:]}")[2]
    # Some chat templates open the block in the prompt, so that the reply only closes it. The tag ends
    # nothing if it is in a JSON string, if it may be a quotation, or if the reply began with its answer.
    if reply.startswith(("{", "```")) or _THINKING.search(graded):
        return reply
    spans = [range(start, end) for start, end, _ in _objects(reply)]
    tags = (tag for tag in _THINKING.finditer(reply) if tag[1])
    return reply[next((tag.end() for tag in tags if not any(tag.start() in span for span in spans)), 0) :]


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The outermost JSON objects in a text, each with its start and end."""
    decoder = json.JSONDecoder(strict=False)  # Models put real line breaks in strings.
    position = 0
    while opening := _OBJECT_START.search(text, position):
        try:
            fields, position = decoder.raw_decode(text, opening.start())
        except ValueError:
            position = opening.start() + 1
        except RecursionError:
            raise NoVerdictError(Fault.unreadable, "the reply is nested too deeply") from None
        else:
            yield opening.start(), position, fields


def _keys(source: str) -> list[str]:
    """Every key at any depth, with the repeats that a dict would hide."""
    keys: list[str] = []
    json.loads(source, strict=False, object_pairs_hook=lambda pairs: keys.extend(k for k, _ in pairs))
    return keys


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    return value.strip() if isinstance(value, str) else ""


def _letters(text: str) -> str:
    """What a quotation keeps when its spacing, case, escapes and quotation marks change."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    # Beyond U+FFFF, a letter's escapes are not letters themselves.
    return re.sub(r"\\[nrtbf]|[\W_\U00010000-\U0010ffff]", "", re.sub(r"\\+", r"\\", text)).casefold()
