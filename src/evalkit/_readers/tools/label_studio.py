"""Label Studio's JSON export. Only submitted annotations count: no draft, prediction or skipped task."""

from evalkit._readers.cells import LoneOne, as_word, quoted
from evalkit._readers.columns import Request, Role, fold
from evalkit._readers.files import decode
from evalkit._readers.json_rows import parse_rows
from evalkit._readers.tools.samples import Rating, Row, Sample, users_id
from evalkit._values.errors import BadInputError

_CONTROLS = ("choices", "rating", "number")
# Where a control's answer is, if not under its type.
_ANSWER = {"textarea": "text", "pairwise": "selected"}
# An answer with one of these is about a span or a shape, and not about the task.
_REGION = {"start", "x", "points", "rle", "ranges"}
# By `last_action`, annotations that are not the standing answer of the person whom they name.
_NOT_OWN = {
    "rejected": "was rejected by a reviewer",
    "fixed_and_accepted": "was changed by a reviewer",
    "prediction": "was copied from a model's prediction",
    "propagated_annotation": "was copied from another task",
}


def samples(request: Request, data: bytes) -> list[Sample]:
    tasks = parse_rows(request, decode(data, request.name))[0]
    if not all(isinstance(task.get("data"), dict) for task in tasks):
        raise BadInputError(
            f"{request.name} is not Label Studio's full export. Its other exports overwrite your ids with "
            "Label Studio's task numbers. Export the project again as JSON (not JSON-MIN)."
        )
    labelling = request.role in (Role.LABELS, Role.RATINGS)
    submitted = [_submitted(task) if labelling else [] for task in tasks]
    parts = [part for entries in submitted for entry in entries for part in _parts(entry)]
    controls = _controls(request, parts)
    lone = set() if request.mapping.get("pass") == "1" else _only_ones(parts)
    found = []
    for task, entries in zip(tasks, submitted, strict=True):
        place = f"task {task['id']}"
        task_id = users_id(request, task["data"], place)
        # Label Studio's own number pairs with nothing outside it, so it serves only for agreement.
        if task_id is None and request.role is not Role.RATINGS:
            cause = "the task's data has no id. Name the field that holds your ids with --column id=NAME."
            raise request.error(place, cause)
        if causes := [_NOT_OWN[e["last_action"]] for e in entries if e.get("last_action") in _NOT_OWN]:
            raise request.error(
                place,
                f"an annotation {causes[0]}, so it may not be its author's own answer. In Label Studio, have "
                "the author submit the annotation again or delete it, then export again.",
            )
        ratings = [_rating(entry, control, control in lone) for entry in entries for control in controls]
        found.append(Sample(task_id or str(task["id"]), place, {}, task["data"], ratings))
    return found


def _submitted(task: Row) -> list[Row]:
    return [e for e in task.get("annotations", ()) if not (e.get("was_cancelled") or e.get("skipped"))]


def _parts(annotation: Row) -> list[Row]:
    """A relation between two regions is the one result that no control gives."""
    return [part for part in annotation["result"] or () if part["type"] != "relation"]


def _controls(request: Request, parts: list[Row]) -> list[str]:
    """The control that holds the label or, where each is a criterion, all of them."""
    kinds = {part["from_name"]: part["type"] for part in parts}
    usual = [name for name, kind in kinds.items() if kind in _CONTROLS]
    names = usual or [name for name, kind in kinds.items() if kind != "textarea"]
    wanted = request.mapping.get("label")
    criteria = request.role is Role.LABELS and request.mapping.get("criterion") == "control"
    chosen = [name for name in (kinds if wanted else names) if fold(name) == fold(wanted or "label")]
    if len(chosen) != 1 and ((wanted and kinds) or (names[1:] and not criteria)):
        raise BadInputError(
            f"{request.name}: the label could be any of {', '.join(map(quoted, names or kinds))}, the "
            "questions (controls) of the labelling form. Choose one with --column label=NAME. Or, if each "
            "question is one of the study's criteria, pass exactly --column criterion=control."
        )
    return chosen or names or [""]


def _only_ones(parts: list[Row]) -> set[str]:
    """The controls of stars or numbers that nobody set to anything but 1."""
    given = [(p["from_name"], p["value"].get(p["type"])) for p in parts if p["type"] in ("rating", "number")]
    return {name for name, _ in given} - {name for name, value in given if value and float(value) != 1}


def _rating(annotation: Row, control: str, only_ones: bool) -> Rating:
    answers: dict[str, list[str]] = {}
    notes = []
    for part in _parts(annotation):
        kind, value = part["type"], part["value"]
        if kind == "textarea" or not _REGION & value.keys():
            value = value.get(_ANSWER.get(kind, kind), value)
        words = [as_word(entry) or "" for entry in (value if isinstance(value, list) else [value])]
        own = answers.setdefault(part["from_name"], [])
        own += words
        if kind == "textarea":
            notes += words
        else:
            # Choices are listed in the order of the clicks. Two stay two, and so are refused as a label.
            own.sort()
    details: Row = {name: "\n".join(words) for name, words in answers.items()}
    user, label = annotation["completed_by"], details.get(control)
    user = user if isinstance(user, dict) else {"id": user}
    details |= {"user_id": user["id"]} | {name: user.get(name) for name in ("first_name", "last_name")}
    details.setdefault("control", control)
    if "rationale" not in map(fold, details):
        details["rationale"] = "\n".join(notes)
    return Rating(
        str(user.get("email") or user["id"]), LoneOne(label) if label and only_ones else label, details
    )
