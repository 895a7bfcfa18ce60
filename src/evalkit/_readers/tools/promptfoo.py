"""promptfoo's results, as JSON or JSON Lines."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from evalkit._digest import digest
from evalkit._readers.columns import Request
from evalkit._readers.files import decode
from evalkit._readers.json_rows import parse_rows
from evalkit._readers.tools.samples import Rating, Row, Sample, bounded, users_id

# `error` is set on a failed assertion (1) as well, so only this tells that the run broke.
_ERROR = "2"


def samples(request: Request, data: bytes) -> list[Sample]:
    rows = parse_rows(request, decode(data, request.name))[0]
    if len(rows) == 1 and "results" in rows[0]:
        rows = rows[0]["results"]["results"]
    # Rows are written as they finish, and their own ids change from run to run.
    rows = sorted(rows, key=lambda row: (int(row["testIdx"]), int(row["promptIdx"])))
    providers = {*map(_provider, rows)}
    prompts = [*dict.fromkeys(row["prompt"]["label"] for row in rows)]
    repeated = len(rows) > len({digest(_identity(row["testCase"])) for row in rows})
    seen: Counter[str] = Counter()
    found = []
    for row in rows:
        place = f"test {int(row['testIdx']) + 1}"
        test = row["testCase"]
        extras = (test.get("vars") or {}) | (test.get("metadata") or {})
        first = users_id(request, extras, place) or digest(_identity(test))[:12]
        name = first + f"@{_provider(row)}" * (len(providers) > 1)
        name += f"@prompt{prompts.index(row['prompt']['label']) + 1}" * (len(prompts) > 1)
        seen[name] += 1
        broke = row["failureReason"] == _ERROR
        columns = {
            "input": row["prompt"]["raw"],
            "output": None if broke else (row.get("response") or {}).get("output"),
            "reference": _reference(test, extras),
        }
        if repeated:
            columns["cluster"] = extras.get("cluster", first)
        ratings = [Rating("promptfoo")] if broke else [*_ratings(row)]
        found.append(Sample(name, place, columns, extras, ratings, seen[name]))
    return found


def _identity(test: Row) -> object:
    """What names a test that has no id. Ids are stored, so this never changes."""
    return [test.get("vars") or {}, test.get("description")]


def _provider(row: Row) -> str:
    return str(row["provider"].get("label") or row["provider"]["id"])


def _reference(test: Row, extras: Row) -> object:
    equal = [check.get("value") for check in test.get("assert") or () if check["type"] == "equals"]
    literal = len(equal) == 1 and not any(mark in str(equal[0]) for mark in ("{{", "file://"))
    return extras.get("reference", extras.get("expected", equal[0] if literal else None))


def _ratings(row: Row) -> Iterator[Rating]:
    """The test's own verdict, then one for each metric or, where none is named, type of assertion."""
    checks = (row.get("gradingResult") or {}).get("componentResults") or []
    # promptfoo passes a test that asserts nothing.
    yield _rating("promptfoo", checks, row["success"], [row])
    metrics = defaultdict(list)
    for check in checks:
        if assertion := check.get("assertion"):
            metrics[assertion.get("metric") or assertion["type"]].append(check)
    for metric, own in metrics.items():
        yield _rating(metric, own, all(check["pass"] is True for check in own), own)


def _rating(judge: str, checks: list[Row], passed: bool, scored: list[Row]) -> Rating:
    if not checks or any((check.get("metadata") or {}).get("graderError") for check in checks):
        return Rating(judge)
    scores = [float(part["score"]) for part in scored if part.get("score") is not None]
    return Rating(judge, passed, {"score": bounded(fmean(scores) if scores else None)})
