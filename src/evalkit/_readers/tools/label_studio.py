"""Label Studio's JSON export. Only submitted annotations count: no draft, prediction or skipped task."""

from typing import Any

from evalkit._errors import BadInputError
from evalkit._readers.cells import as_word, quoted
from evalkit._readers.columns import Request, Role, fold
from evalkit._readers.files import decode
from evalkit._readers.json_rows import parse_rows
from evalkit._readers.tools.samples import Rating, Row, Sample, users_id

_CONTROLS = ("choices", "rating", "number")


def samples(request: Request, data: bytes) -> list[Sample]:
    tasks = parse_rows(request, decode(data, request.name))[0]
    labelling = request.role in (Role.LABELS, Role.RATINGS)
    submitted = [
        [entry for entry in task.get("annotations", ()) if labelling and not entry.get("was_cancelled")]
        for task in tasks
    ]
    control = _control(
        request, [part for entries in submitted for entry in entries for part in entry["result"]]
    )
    found = []
    for task, entries in zip(tasks, submitted, strict=True):
        place = f"task {task['id']}"
        task_id = users_id(request, task["data"], place)
        # Label Studio's own number pairs with nothing outside it, so it serves only for agreement.
        if task_id is None and request.role is not Role.RATINGS:
            raise request.error(place, "its data has no id. Name the field with --column id=NAME.")
        ratings = [_rating(entry, control) for entry in entries]
        found.append(Sample(task_id or str(task["id"]), place, {}, task["data"], ratings))
    return found


def _control(request: Request, parts: list[Row]) -> str | None:
    """The name of the control that holds the label."""
    names = [*dict.fromkeys(part["from_name"] for part in parts if part["type"] in _CONTROLS)]
    wanted = request.mapping.get("label", "label")
    if wanted in names:
        return wanted
    if len(names) > 1:
        raise BadInputError(
            f"{request.name}: the label could be any of {', '.join(map(quoted, names))}. "
            "Choose with --column label=NAME."
        )
    return names[0] if names else None


def _rating(annotation: Row, control: str | None) -> Rating:
    answers: dict[str, list[str]] = {}
    notes = []
    for part in annotation["result"]:
        if part["type"] in (*_CONTROLS, "textarea"):
            value = part["value"]["text" if part["type"] == "textarea" else part["type"]]
            words = [as_word(entry) or "" for entry in (value if isinstance(value, list) else [value])]
            # Two choices stay two, and so are refused as a label.
            answers.setdefault(part["from_name"], []).extend(words)
            notes += words if part["type"] == "textarea" else []
    details: dict[str, Any] = {name: "\n".join(words) for name, words in answers.items()}
    user = annotation["completed_by"]
    user = user if isinstance(user, dict) else {"id": user}
    details |= {
        "user_id": user["id"],
        "first_name": user.get("first_name"),
        "last_name": user.get("last_name"),
    }
    if "rationale" not in map(fold, details):
        details["rationale"] = "\n".join(notes)
    return Rating(str(user.get("email") or user["id"]), details.get(control or ""), details)
