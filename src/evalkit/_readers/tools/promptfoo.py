"""promptfoo's results, as JSON or JSON Lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from evalkit._readers.columns import Request, Role
from evalkit._readers.files import decode
from evalkit._readers.json_rows import parse_rows
from evalkit._readers.tools.samples import Rating, Row, Sample, bounded, users_id
from evalkit._values.digest import digest

# Values of `failureReason`. `error` is set on a failed assertion (1) too, so only this tells of a broken run.
_NO_FAILURE, _ERROR = "0", "2"
# What promptfoo writes in place of text that it was told to leave out, or took for a secret.
_NO_OUTPUT, _NO_PROMPT, _REDACTED = "[output stripped]", "[prompt stripped]", "[REDACTED]"
_BY_HAND = "Manual result (overrides"


def samples(request: Request, data: bytes) -> list[Sample]:
    rows = parse_rows(request, decode(data, request.name))[0]
    if len(rows) == 1 and "results" in rows[0]:
        rows = rows[0]["results"]["results"]
    # Rows are written as they finish, and their own ids change from run to run.
    rows = sorted(rows, key=lambda row: (int(row["testIdx"]), int(row["promptIdx"])))
    providers = {*map(_provider, rows)}
    prompts = [*dict.fromkeys(row["prompt"]["label"] for row in rows)]
    repeated = len(rows) > len({digest(_identity(row["testCase"])) for row in rows})
    seen: Counter[object] = Counter()
    found = []
    for row in rows:
        place, test = f"test {int(row['testIdx']) + 1}", row["testCase"]
        extras = (test.get("vars") or {}) | (test.get("metadata") or {})
        first = users_id(request, extras, place) or digest(_identity(test))[:12]
        if first == _REDACTED:
            raise request.error(
                place,
                f"promptfoo took the id for a secret and wrote {_REDACTED} in its place. Give the tests "
                "shorter ids, and run promptfoo again.",
            )
        extras = {name: None if value == _REDACTED else value for name, value in extras.items()}
        name = first + f"@{_provider(row)}" * (len(providers) > 1)
        name += f"@prompt{prompts.index(row['prompt']['label']) + 1}" * (len(prompts) > 1)
        # Two tests that merely share an id are not two trials of one.
        same = (name, row["promptIdx"], digest(_identity(test))) if request.trials else name
        seen[same] += 1
        columns = _texts(row, request.role) | {"reference": _reference(test, extras)}
        if repeated:
            columns["cluster"] = extras.get("cluster", first)
        ratings = [Rating("promptfoo")] if row["failureReason"] == _ERROR else [*_ratings(row, request)]
        found.append(Sample(name, place, columns, extras, ratings, seen[same]))
    return found


def _identity(test: Row) -> object:
    """What names a test that has no id. Ids are stored, so this never changes."""
    return [test.get("vars") or {}, test.get("description")]


def _provider(row: Row) -> str:
    return str(row["provider"].get("label") or row["provider"]["id"])


def _texts(row: Row, role: Role) -> Row:
    response, prompt = row.get("response") or {}, row["prompt"]["raw"]
    if role is Role.ITEMS and prompt != _NO_PROMPT:
        # A provider, or an attack in a red-team run, may have sent another prompt than the test's.
        prompt = response.get("prompt") or (row.get("metadata") or {}).get("redteamFinalPrompt") or prompt
    lost = row["failureReason"] == _ERROR or response.get("output") == _NO_OUTPUT
    return {
        "input": None if prompt in (_NO_PROMPT, _REDACTED) else prompt,
        "output": None if lost else response.get("output"),
    }


def _reference(test: Row, extras: Row) -> object:
    equal = [check for check in test.get("assert") or () if check["type"] == "equals"]
    value = equal[0].get("value") if len(equal) == 1 and not equal[0].get("transform") else None
    literal = not any(mark in str(value) for mark in ("{{", "file://", _REDACTED))
    return extras.get("reference", extras.get("expected", value if literal else None))


def _ratings(row: Row, request: Request) -> Iterator[Rating]:
    """The test's own verdict, then one for each metric or, where none is named, type of assertion."""
    grading, test = row.get("gradingResult") or {}, row["testCase"]
    results = grading.get("componentResults") or []
    checks = [check for check in _outermost(results) if not _by_hand(check)]
    passed, score, reason = row["success"], row.get("score"), grading.get("reason")
    if _by_hand(grading) or any(map(_by_hand, results)):
        # A rating in the viewer overwrites the result and the score, but not `failureReason`.
        passed, score, reason = row["failureReason"] == _NO_FAILURE, None, None
        if passed and "threshold" not in test and not all(check["pass"] for check in checks):
            passed = None
    yield _rating(request, "promptfoo", checks, passed, score, reason)
    metrics = defaultdict(list)
    for name, check in _named(checks, test.get("vars") or {}, ()):
        metrics[name].append(check)
    named = row.get("namedScores") or {}
    for name, own in metrics.items():
        scores = [float(check["score"]) for check in own if check.get("score") is not None]
        score = named.get(name, fmean(scores) if scores else None)
        reason = "\n".join(filter(None, (check.get("reason") for check in own)))
        yield _rating(request, name, own, all(check["pass"] is True for check in own), score, reason)
    yield from (Rating(name, value=value) for name, value in named.items() if name not in metrics)
    if request.role is Role.RATINGS:
        yield from (Rating("human", check["pass"]) for check in results if _by_hand(check))


def _outermost(results: list[Row]) -> Iterator[Row]:
    """promptfoo lists each result's parts again after it."""
    parts: list[Row] = []
    for result in results:
        if parts and all(parts[0].get(key) == result.get(key) for key in ("pass", "score", "reason")):
            parts.pop(0)
        else:
            parts = [*(result.get("componentResults") or ())]
            yield result


def _named(checks: list[Row], variables: Row, above: tuple[str, ...]) -> Iterator[tuple[str, Row]]:
    """Each result that has a name. A part never speaks for the whole that it shares a name with."""
    for check in checks:
        assertion = _assertion(check)
        written = assertion.get("metric") or assertion.get("type") or ""
        name = re.sub(r"{{\s*(\w+)\s*}}", lambda found: str(variables.get(found[1], found[0])), written)
        if name and name not in above:
            yield name, check
        yield from _named([*_outermost(check.get("componentResults") or [])], variables, (*above, name))


def _assertion(check: Row) -> Row:
    return check.get("assertion") or (check.get("metadata") or {}).get("assertionSet") or {}


def _by_hand(result: Row) -> bool:
    return _assertion(result).get("type") == "human" or str(result.get("reason")).startswith(_BY_HAND)


def _grader_failed(check: Row) -> bool:
    own = (check.get("metadata") or {}).get("graderError")
    return bool(own) or any(map(_grader_failed, check.get("componentResults") or ()))


def _rating(
    request: Request, judge: str, checks: list[Row], passed: object, score: str | float | None, reason: object
) -> Rating:
    if not checks or any(map(_grader_failed, checks)):
        return Rating(judge)
    if request.mapping.get("label") == "score":
        return Rating(judge, details={"reason": reason}, value=score)
    # promptfoo passes a test that asserts nothing, and any assertion of weight 0.
    asserted = any(float(_assertion(check).get("weight", 1)) for check in checks)
    details = {"score": None if score is None else bounded(float(score)), "reason": reason}
    return Rating(judge, passed if asserted else None, details)
